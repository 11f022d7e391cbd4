"""Turn a goal into a task list, and run it."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from gitteam.api.calls import Call, Calls, Document, as_json, bad_usage, passed, require_positive
from gitteam.api.running import hand_over
from gitteam.errors import BadInput, Finding, GitteamError, Refusal
from gitteam.git.layout import write_file
from gitteam.model.rules import DECLINED, RUN_BUDGET
from gitteam.narration import say, warn
from gitteam.text import command, counted, quoted
from gitteam.work.inputs import MOST_TASK_CHARACTERS, checked_text, read_file

if TYPE_CHECKING:
    from gitteam.rules.allowance import Spend


class Planning(Calls):
    def plan(
        self,
        goal: str,
        *,
        output: str | os.PathLike[str] | None = None,
        run: bool = False,
        land: bool = False,
        budget: float | None = None,
        detach: bool = False,
        yes: bool | Callable[[str], bool] = False,
    ) -> Document:
        """Have the planner write a task list for the goal. The list is kept in `file`, whatever happens next.

        `run` also runs it, and needs `yes`: True, or a function that asks a person a question.
        `budget` covers the planner and the run together, and so does `spend`.
        """
        from gitteam.reports.documents import entry_document
        from gitteam.runner.planner import Planner

        require_positive("plan", budget=budget)
        if (land or detach) and not run:
            raise bad_usage("plan", f"--{'land' if land else 'detach'} is for a run of the plan", "add --run")
        goal = checked_text(goal, "the goal", MOST_TASK_CHARACTERS)
        with self._call("plan") as call:
            path = _output_path(call, os.fspath(output)) if output else None
            planner = Planner(call.snapshot(), goal, budget)
            draft, spent = planner.plan(), planner.spend
            file = _write_output(path, planner.file, draft.text) if path else planner.file
            left = None if budget is None else budget - spent.known
            words = ["gitteam", "run", "--tasks", file, *(["--land"] if land or not run else [])]
            words += ["--budget", f"{left:.4f}".rstrip("0").rstrip(".")] if left and left >= 1e-4 else []
            tasks = [entry_document(entry) for entry in draft.entries]
            data: Document = {"goal": goal, "tasks": tasks, "notes": draft.notes, "yaml": draft.text, "file": file}
            data |= {"warnings": as_json(draft.obstacles), "next": command(*words)}
            data |= {"planner_spend": spent.as_json(), "spend": spent.as_json()}
            if run:
                say(f"\n{draft.text}\nthis list is kept in {quoted(file)}")
            for obstacle in draft.obstacles:
                warn(f"{obstacle.message}; {obstacle.hint}")
            if not run:
                return passed(data)
            if left is not None and left <= 0:
                message = f"the planner has spent {spent}, which leaves nothing of the budget"
                finding = Finding(RUN_BUDGET, message, f"run {data['next']} --budget USD")
                raise Refusal("run the plan", finding, data=data)
            if not (yes(_question(len(tasks), land, left)) if callable(yes) else yes):
                hint = f"edit the list if you like, then run {data['next']}"
                raise Refusal("run the plan", Finding(DECLINED, "the answer was not yes", hint), data=data)
            # The file may have been edited while the question was open, and it is what counts.
            try:
                ran = hand_over(call, [], file, land, budget, detach=detach, spent=spent.known)
            except GitteamError as error:
                error.data = _with_run(data, error.data, spent)
                raise
            return _with_run(data, ran, spent)


def _question(count: int, land: bool, left: float | None) -> str:
    from gitteam.rules.allowance import in_dollars

    money = "with no budget" if left is None else f"with a budget of {in_dollars(left)}"
    return f"Run {'and land ' if land else ''}{counted(count, 'task')}, {money}?"


def _with_run(planned: Document, ran: Document, planner_spend: Spend) -> Document:
    """Join the two documents. The run's spend has the planner's in it, as far as that is known."""
    document = planned | ran
    if not planner_spend.complete:
        document["spend"] = document["spend"] | {"usd": None}
    if planner_spend.tokens and "spend" in ran:
        document["spend"]["tokens"] = planner_spend.tokens + ran["spend"].get("tokens", 0)
    if "teammates" in ran or "log" in ran:
        document["next"] = "gitteam wait" if "log" in ran else "gitteam report"
    return document


def _output_path(call: Call, given: str) -> str:
    """Check that the list can be written there, before anything is spent on it."""
    from gitteam.rules.plans import is_plan

    path, action = os.path.abspath(os.path.join(call.folder, given)), f"write {quoted(given)}"
    place = path if os.path.exists(path) else os.path.dirname(path)
    if given.endswith("/") or (os.path.exists(path) and not os.path.isfile(path)):
        problem = "it is not a file"
    elif not os.path.isdir(os.path.dirname(path)):
        problem = "its folder does not exist"
    elif not os.access(place, os.W_OK):
        problem = "permission denied"
    elif os.path.exists(path) and not call.actor.is_human and not is_plan(read_file(path)):
        # No hook sees this write.
        problem = "it exists, and an agent may replace only an earlier plan"
    else:
        return path
    raise BadInput(action, Finding("bad-usage", problem, "give --output another path", path=given))


def _write_output(path: str, kept: str, text: str) -> str:
    """Write the list and return its path. What it replaces is saved beside `kept`, the copy that gitteam keeps."""
    try:
        if os.path.exists(path) and (earlier := read_file(path)):
            write_file(saved := f"{kept}.replaced", earlier)
            say(f"what was in {quoted(path)} is saved as {quoted(saved)}")
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
    except (OSError, BadInput) as error:
        cause = error.findings[0].message if isinstance(error, BadInput) else error.strerror
        hint = f"the list is kept; run {command('gitteam', 'run', '--tasks', kept)}"
        raise BadInput(f"write {quoted(path)}", Finding("bad-usage", str(cause), hint), data={"file": kept}) from None
    return path
