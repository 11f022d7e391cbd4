import pytest

from gitteam.guards.caller import FileEdit
from gitteam.reports.forecast import sequence_slot
from gitteam.rules.conflicts import their_hunks


@pytest.mark.parametrize(
    ("edit", "before", "after"),
    [
        (FileEdit("new"), None, b"new"),
        (FileEdit("b", "a"), b"a c", b"b c"),
        (FileEdit("b", "a"), b"a a", None),
        (FileEdit("b", "a", everywhere=True), b"a a", b"b b"),
        (FileEdit("b", "x", everywhere=True), b"a", None),
        (FileEdit("b", "a"), None, None),
        (FileEdit("x\ny", "a\nb"), b"a\r\nb\r\n", b"x\r\ny\r\n"),
    ],
)
def test_the_file_that_an_edit_gives(edit, before, after):
    assert edit.applied_to(before) == after


def test_only_the_other_sides_lines_of_gits_own_markers_are_taken():
    merged = (
        "<<<< 1\r\nours\r\n|||| 0\r\nbase\r\n====\r\ntheirs\r\n>>>> 2:moved\r\n>>>> quoted\n<<<< 1\nx\n====\n>>>> 2\n"
    )

    assert their_hunks(merged, "2") == ["theirs", ""]


@pytest.mark.parametrize(
    ("path", "slot"),
    [
        ("db/0012_users.py", ("db/", "12", "db/0012_users.py")),
        ("007-use-git.md", ("", "7", "007-use-git.md")),
        ("sql/V1.2__add.sql", ("sql/", "V1.2", "sql/V1.2__add.sql")),
        ("db/3_users/up.sql", ("db/", "3", "db/3_users")),
        ("db/0002_2fa.sql", ("db/", "2", "db/0002_2fa.sql")),
        ("db/002.do.users.sql", ("db/", "2", "db/002.do.users.sql")),
        ("V1_2__add.sql", ("", "V1_2", "V1_2__add.sql")),
        ("adr-007-git.md", ("", "adr-007", "adr-007-git.md")),
        ("2024_05_06_000001_users.php", ("", "2024_05_06_000001", "2024_05_06_000001_users.php")),
        ("posts/2024-05-06-hello.md", None),
        ("posts/2024-05-06.md", None),
        ("releases/1.2.3.md", None),
        ("pages/404.html", None),
        ("src/v8_flags.c", None),
    ],
)
def test_sequence_numbers(path, slot):
    assert sequence_slot(path) == slot
