import pytest

from gitteam.model.events import EventKind
from gitteam.model.task import Completion, Decision, Task, Verdict
from gitteam.rules.urgency import Circumstances, is_urgent
from gitteam.team.model import Role

USUAL = Circumstances(is_contested=False, is_first_claim=False, task_is_here=True)
DONE = {"completions": [Completion("c", "")]}
JUDGED = {"judge": "reviewer", "judge_pass": 7}


@pytest.mark.parametrize(
    ("kind", "task", "role", "changed", "expected"),
    [
        ("claim", {}, {}, {}, False),
        ("claim", {}, {}, {"is_contested": True}, True),
        ("claim", {}, {}, {"is_first_claim": True}, True),
        ("spend", {"pull_request": "url"}, {}, {}, False),
        ("declare", {}, {}, {}, False),
        ("declare", {}, {"approve_plan": True}, {}, True),
        ("tell", {}, {}, {}, False),
        ("tell", {}, {}, {"task_is_here": False}, True),
        ("doubt", {}, {}, {}, False),
        ("doubt", {}, {"resolve_by": "human"}, {}, True),
        ("doubt", DONE, {}, {}, True),
        ("done", DONE, {}, {}, True),
        ("done", DONE, JUDGED, {}, False),
        ("done", DONE | {"pull_request": "url"}, JUDGED, {}, True),
        ("verdict", DONE | {"verdicts": [Verdict("c", "", "reviewer", 6)]}, JUDGED, {}, False),
        ("verdict", DONE | {"verdicts": [Verdict("c", "", "reviewer", 7)]}, JUDGED, {}, True),
        ("doubt", DONE | {"decisions": [Decision("override", "ana", "")]}, JUDGED, {}, True),
        ("ask", {}, {}, {}, True),
        ("hold", {}, {}, {}, True),
    ],
)
def test_what_is_pushed_at_once(kind, task, role, changed, expected):
    task = Task("api-1", "api", "api", "Do it", "team/api", "base", "", **task)

    assert is_urgent(EventKind(kind), task, Role(name="api", line=1, **role), USUAL._replace(**changed)) == expected
