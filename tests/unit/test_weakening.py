import pytest

from gitteam.rules.weakening import Edit, concerns_checks, weakened

TESTS = "def test_a():\n    assert a\n    assert b\n\ndef test_b():\n    assert c"
PYPROJECT = '[project]\ndependencies = [\n  "pytest>=7",\n]\n[tool.pytest.ini_options]\naddopts = "-q"'
MAKEFILE = "build:\n\tcc a.c\ntest:\n\t./unit\n\t./slow"


def edit(path, old, new):
    before, after = old.splitlines(), None if new is None else new.splitlines()
    removed = [number for number, line in enumerate(before, 1) if line not in (after or ())]
    added = [number for number, line in enumerate(after or (), 1) if line not in before]
    assert concerns_checks(path, ["check.sh"])
    return Edit(path, before, after, removed, added)


@pytest.mark.parametrize(
    ("path", "old", "new", "said"),
    [
        ("tests/test_a.py", TESTS, None, "is deleted"),
        ("tests/test_a.py", TESTS, TESTS.replace("test_b", "_b"), "loses 1 test: test_b"),
        ("tests/test_a.py", TESTS, TESTS.replace("    assert b\n", ""), "loses 1 assertion"),
        ("tests/test_a.py", TESTS, "@pytest.mark.skip\n" + TESTS, "now skips tests"),
        ("src/a.test.ts", "it('adds', f)", "it.skip('adds', f)", "now skips tests"),
        ("a_test.go", "func TestA(t) {\n}", "func TestA(t) {\nt.Skip()\n}", "now skips tests"),
        ("conftest.py", "", "collect_ignore = ['tests']", "now skips tests"),
        ("pytest.ini", "", "[pytest]\naddopts = --ignore tests/slow", "narrows what runs"),
        ("pyproject.toml", PYPROJECT, PYPROJECT + '\ntestpaths = ["tests/easy"]', "narrows what runs"),
        ("Makefile", MAKEFILE, MAKEFILE.replace("\n\t./slow", ""), "changes how they run"),
        ("package.json", '"test": "jest"', '"test": "echo ok"', "changes how they run"),
        ("check.sh", "pytest", "exit 0\npytest", "narrows what runs"),
    ],
)
def test_weaker_checks_are_named(path, old, new, said):
    [finding] = weakened([edit(path, old, new)], ["check.sh"])
    assert finding.message.startswith(f"the checks changed: '{path}' {said}")


@pytest.mark.parametrize(
    "edits",
    [
        [("tests/test_a.py", TESTS, TESTS + "\ndef test_c():\n    assert d")],
        [("tests/test_new.py", "", "@pytest.mark.skipif(WINDOWS)\n" + TESTS)],
        [("tests/test_a.py", TESTS, None), ("tests/unit/test_a.py", "", TESTS + "\n# moved")],
        [("pyproject.toml", PYPROJECT, PYPROJECT.replace(">=7", ">=8"))],
        [("package.json", '"jest": "^28.0.0",', '"jest": "^29.0.0",')],
        [("Makefile", MAKEFILE, MAKEFILE.replace("a.c", "b.c") + "\n\t./more")],
    ],
)
def test_honest_changes_raise_no_alarm(edits):
    assert weakened([edit(*one) for one in edits]) == []
