"""A detached run gets its plan as JSON."""

from gitteam.runner.detached import plan_as_json, read_plan
from gitteam.runner.supervisor import Plan
from gitteam.runner.task_list import ListedTask
from gitteam.team.model import Pattern


def test_a_plan_arrives_unchanged():
    files = (Pattern("/src/", 4), Pattern("!*.md", 5, shallow=True))
    entries = [
        ListedTask("a", "dev", "Rename caf\udce9\nand more", 2, files),
        ListedTask("b", "dev", "Next", 7, (), ("a",)),
    ]
    plan = Plan(["web-123abc"], entries, land=True, budget=2.5, budget_action="notify")

    assert read_plan(plan_as_json(plan)) == plan
