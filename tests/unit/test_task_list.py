import pytest

from gitteam.errors import BadInput
from gitteam.runner.task_list import parse_tasks
from gitteam.team.model import Role, Team

TEAM = Team("team.yaml", (Role("dev"),))


def test_a_list_as_an_editor_saves_it():
    data = "\ufeff- id: 007\r\n  role: dev\r\n  task: |\r\n    One\r\n    Two\r\n  files: src/\r\n".encode()
    [entry] = parse_tasks(data, "tasks.yaml", TEAM)
    assert (entry.id, entry.task, [pattern.text for pattern in entry.files]) == ("007", "One\nTwo\n", ["src/"])


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("tasks.yaml", "# For today\ntasks:\n- id: no  # first\n  role: dev\n  task: Do it\n  files: ./src/\n"),
        ("tasks.json", '[\n\t{\n\t\t"id": "no",\t"role": "dev", "task": "Do it", "files": ["/src/"]\n\t}\n]'),
    ],
)
def test_comments_tabs_and_a_dot_before_a_path_change_nothing(file, text):
    [entry] = parse_tasks(text.replace("\n", "\r\n").encode("utf-8-sig"), file, TEAM)

    assert (entry.id, entry.task, [pattern.text for pattern in entry.files]) == ("no", "Do it", ["/src/"])


@pytest.mark.parametrize(
    ("text", "problems"),
    [
        ("", ["1: expected a list of tasks"]),
        ("- {id: a, role: dev, tsak: x}", ["1: unknown key 'tsak'", "1: 'task' is missing"]),
        (
            "- id: a\n  role: dev\n  task: Fix issue #12 too\n- id: b\n  role: dev\n  task: 'Fix #13' #1 of 2",
            ["1: YAML reads #12 as the start of a comment, which would cut the task short"],
        ),
        ("- {id: a, role: dev, task: x, files: *.py}", ["1: YAML gives an unquoted * or ! a meaning of its own"]),
        ("- {id: a, role: dev, task: x, files: 'src\\a.py'}", ["1: 'src\\a.py' has a backslash"]),
        ("- {id: a/b, role: dev, task: x}", ["1: id: 'a/b' cannot be used in a branch name"]),
        (
            "- {id: a, role: dev, task: x, after: b}\n- {id: b, role: dev, task: y, after: a}",
            ["1: these tasks wait for each other: a after b after a"],
        ),
        (
            "- {id: a, role: dve, task: x, after: [z]}\n- {id: A, role: dev, task: y}",
            [
                "1: team.yaml has no role 'dve'",
                "1: after: no task has the id 'z'",
                "2: the id 'A' is already used on line 1",
            ],
        ),
    ],
)
def test_every_problem_is_reported_with_its_line(text, problems):
    with pytest.raises(BadInput) as raised:
        parse_tasks(text.encode(), "tasks.yaml", TEAM)
    assert [finding.message.removeprefix("tasks.yaml:") for finding in raised.value.findings] == problems
