"""Read the task lists that the planner has written, and run one after it has been edited."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from gitteam.api.calls import Call, Calls, Document, bad_usage, passed, require_positive
from gitteam.api.running import hand_over
from gitteam.git.layout import read_text, write_file
from gitteam.ledger.plans import costs_of, kept_plans, new_plan_file
from gitteam.text import quoted

_MOST_LISTED = 10


class TaskLists(Calls):
    def task_lists(self) -> Document:
        """The lists that `plan` made last on this machine, newest first."""
        from gitteam.rules.plans import heading

        with self._call("status") as call:
            rows = [
                {"id": plan_id, "goal": heading(read_text(path) or "", "Goal"), "time": os.path.getmtime(path)}
                for plan_id, path in list(kept_plans(call.repo).items())[:_MOST_LISTED]
            ]
            return passed({"lists": rows})

    def task_list(self, plan_id: str) -> Document:
        """One of `task_lists`, with its tasks as `plan` returns them, and the roles that they may have."""
        from gitteam.reports.documents import entry_document
        from gitteam.reports.overview import writing_roles
        from gitteam.rules.allowance import Spend
        from gitteam.rules.plans import heading
        from gitteam.runner.task_list import parse_tasks

        with self._call("status") as call:
            path, snapshot = _file_of(call, plan_id), call.snapshot()
            text = read_text(path) or ""
            tasks = [entry_document(entry) for entry in parse_tasks(os.fsencode(text + "\n"), path, snapshot.team)]
            data = {"id": plan_id, "goal": heading(text, "Goal"), "notes": heading(text, "Notes"), "tasks": tasks}
            return passed({**data, "roles": writing_roles(snapshot), "spend": Spend.of(costs_of(path)).as_json()})

    def run_list(
        self, plan_id: str, tasks: Sequence[Mapping[str, Any]], *, land: bool = False, budget: float | None = None
    ) -> Document:
        """Run `tasks` in the background, in place of those of a kept list. `budget` covers its planner too."""
        from gitteam.rules.allowance import Spend
        from gitteam.rules.plans import as_task_list, heading

        require_positive("run", budget=budget)
        with self._call("run") as call:
            path = _file_of(call, plan_id)
            goal, edited = heading(read_text(path) or "", "Goal"), new_plan_file(call.repo)
            write_file(edited, os.fsencode(as_task_list(goal, [dict(task) for task in tasks], "")))
            spent = Spend.of(costs_of(path)).known
            return hand_over(call, [], edited, land, budget, detach=True, spent=spent) | {"file": edited}


def _file_of(call: Call, plan_id: str) -> str:
    if path := kept_plans(call.repo).get(plan_id):
        return path
    raise bad_usage("find the task list", f"no plan has the id {quoted(plan_id)}", "plan the goal again")
