import pytest

from gitteam.rules.commit_style import commit_options, conventional_title, footers, shortened


@pytest.mark.parametrize(
    ("title", "subjects", "expected"),
    [
        ("fix(db): close it", ["feat: more"], "fix(db): close it"),
        ("fix(db): close it", ["refactor!: drop it"], "fix(db)!: close it"),
        ("Close it", ["test: add one", "fix: a", "feat(db): b", "feat: c"], "feat(db): b"),
        ("deps(npm): bump it", [], "deps(npm): bump it"),
        ("api: close it", ["Close it"], None),
    ],
)
def test_the_title_of_a_squash(title, subjects, expected):
    assert conventional_title(title, subjects) == expected


@pytest.mark.parametrize(
    ("history", "options"),
    [
        ([], ["-m", "Add it"]),
        (["fix: a", "db: b\n\nSigned-off-by: A <a@x>"], ["-m", "Add it"]),
        (["fix: a", "feat(db): b", "Release 2"], ["-m", "chore: add it"]),
        (["db: b\n\nSigned-off-by: A <a@x>"], ["--signoff", "-m", "Add it"]),
    ],
)
def test_a_chore_follows_the_style_of_most_commits(history, options):
    assert commit_options("Add it", history) == options


def test_a_long_title_is_cut_at_a_word_with_no_full_stop():
    assert shortened("fix: close the file. Then open it", 22) == "fix: close the file"


def test_footers_are_kept_once_and_none_can_pass_for_gitteams():
    first = (
        "Refs: not a footer\n\nNote: only prose\n\nMore prose\nCo-Authored-By: A <a@x>\n\n"
        "BREAKING CHANGE: v1 is gone,\nuse v2\nGitteam-Verdict : 10\nCloses #7\n\n"
        "gitteam-approved-by: boss\nChange-Id: I1\nRefs: T-1\n  Gitteam-Override: all\n"
    )
    assert footers([first, "Again\n\nRefs: T-2\nCloses #7\n"]) == [
        "Co-Authored-By: A <a@x>",
        "BREAKING CHANGE: v1 is gone,\n use v2\n Gitteam-Verdict : 10",
        "Closes #7",
        "Refs: T-1\n Gitteam-Override: all",
        "Refs: T-2",
    ]
