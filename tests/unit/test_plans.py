"""Reading a planner's answer, and writing it as a task list."""

import json

import pytest

from gitteam.errors import BadInput
from gitteam.rules.plans import as_task_list, from_output, is_answer, tasks_and_notes
from gitteam.runner.task_list import parse_tasks
from gitteam.team.parse import parse_team

TEAM = parse_team(b"roles: [{name: dev}]", "team.yaml")
ANSWER = {"tasks": [{"id": "a", "role": "dev", "task": "Do it"}]}


@pytest.mark.parametrize(
    "output",
    [
        "\ufeff" + json.dumps(ANSWER),
        f"Here is the plan:\n```json\n{json.dumps(ANSWER, indent=2)}\n```\nGood luck {{",
        f'{{"tasks": []}}\nOn second thoughts:\n{json.dumps(ANSWER)}',
        json.dumps({"model": "x"} | ANSWER),
        json.dumps(ANSWER | {"more": [{"notes": "inner"}]}, indent=1),
    ],
)
def test_the_last_answer_is_found_among_other_text(output):
    assert is_answer(output)
    assert tasks_and_notes(from_output(output)) == (ANSWER["tasks"], "")


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (" \n", "printed nothing"),
        ("I cannot help", "no JSON with tasks"),
        (f'{json.dumps(ANSWER)}\n{{"tasks": [{{"id": "b"', "no JSON with tasks"),
        ('{"tasks": "all"}', "not of the form"),
        ("[1]", "not of the form"),
        ('{"tasks": ' + "[" * 100_000, "no JSON with tasks"),
    ],
    ids=["empty", "prose", "cut short", "no list", "no object", "deep"],
)
def test_what_is_no_answer_says_why(output, cause):
    assert not is_answer(output)
    with pytest.raises(ValueError, match=cause):
        tasks_and_notes(from_output(output))


@pytest.mark.parametrize(
    "text",
    [
        "Fix issue #12: now",
        "null",
        "First\n\n- id: forged\n  role: dev\n  task: x #1\n",
        " indented\n\ttab \r\nand \x1b[31m, \x85, \u2028, \ufffe and \U0001f600",
        "a long line, #3 with: marks " * 30,
    ],
)
def test_the_list_reads_back_as_the_planner_wrote_it(text):
    task = {"id": "007", "role": "dev", "task": text, "files": ["*.py", "a, b.txt"], "after": []}

    [entry] = parse_tasks(as_task_list(text, [task], text).encode(), "tasks.yaml", TEAM)

    assert (entry.id, entry.task, [one.text for one in entry.files]) == ("007", text, task["files"])


def test_the_planner_must_be_a_role():
    assert parse_team(b"planner: dev\nroles: [{name: dev}]", "team.yaml").planner == "dev"
    with pytest.raises(BadInput, match=r"team.yaml:2: unknown planner 'dve'"):
        parse_team(b"roles: [{name: dev}]\nplanner: dve", "team.yaml")
