"""Supervise agents through work, gates and review.

With no NAME and no --tasks, it runs every teammate that has a worktree here. It ends when each is
ready or landed (exit code 0), or waits for something that only a person can give.
"""

import os
from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import read_input
from gitteam.cli.deciding import at_terminal, option_value
from gitteam.errors import BadInput, Finding, Refusal, failure
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import RETRIED_BY_RUN
from gitteam.rules.allowance import Spend
from gitteam.runner.detached import detach
from gitteam.runner.loop import Loop, Orders
from gitteam.runner.summary import RunRow, as_table, summarise, task_row
from gitteam.runner.supervisor import Plan, Supervisor, check_plan
from gitteam.runner.task_list import parse_tasks
from gitteam.team import values
from gitteam.text import quoted
from gitteam.work import worktrees
from gitteam.work.identity import current_actor, require_permission
from gitteam.work.people.blocks import unblock

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates to start or resume")
    parser.add_argument("--tasks", metavar="FILE", help="a YAML list of {id, role, task, files, after} to work off")
    parser.add_argument("--land", action="store_true", help="land what is ready, or open its pull request")
    parser.add_argument("--budget", metavar="USD", type=option_value(values.dollars), help="for this whole run")
    parser.add_argument("--budget-action", choices=("pause", "notify"), default="pause", help="once that is spent")
    parser.add_argument("--detach", action="store_true", help="go on in the background")
    parser.add_argument("--interactive", action="store_true", help="give one teammate's agent this terminal")


def run(args: Namespace) -> Answer:
    snapshot = Snapshot.take(repo := Repo.open())
    require_permission(current_actor(repo), "run")
    entries = parse_tasks(read_input(args.tasks), args.tasks, snapshot.team) if args.tasks else []
    tasks = [snapshot.state.named(name) for name in dict.fromkeys(args.names)]
    for task in (task for task in tasks if task.live):
        worktrees.worktree_of(repo, task)
    if not (tasks or entries):
        tasks = [task for task in snapshot.state.live() if repo.worktree_of(task.id)]
    if not (tasks or entries):
        return Answer({"teammates": []}, "nobody has work to do; start with gitteam spawn ROLE TASK")
    plan = Plan([task.id for task in tasks], entries, args.land, args.budget, args.budget_action)
    if args.interactive and (len(tasks) != 1 or entries or args.detach or not at_terminal()):
        message = "--interactive needs a terminal and exactly one teammate, without --tasks or --detach"
        raise BadInput("run", Finding("bad-usage", message, "run gitteam run NAME --interactive in a terminal each"))
    check_plan(snapshot, plan, interactive=args.interactive)
    if args.interactive:
        return _answer(_run_here(snapshot, plan), None)
    if args.detach:
        pid, log = detach(repo, plan)
        return Answer({"pid": pid, "log": log}, f"running in the background; its log is {log}\nnext: gitteam wait")
    supervisor = Supervisor(repo, plan)
    supervisor.run()
    return _answer(summarise(supervisor), supervisor.spend)


def _run_here(snapshot: Snapshot, plan: Plan) -> list[RunRow]:
    repo, task = snapshot.repo, snapshot.task(plan.task_ids[0])
    files = TaskFiles(repo, task.id)
    if files.live_process():
        message = f"another process already works on {quoted(task.name)}"
        raise Refusal("run", Finding("already-running", message, f"run gitteam stop {task.name} first"))
    files.note_process(os.getpid())
    unblock(repo, task.id, RETRIED_BY_RUN)
    try:
        Loop(repo, Orders(task.id, plan.land, interactive=True)).run()
    finally:
        files.write("process", "ended")
    return list(filter(None, [task_row(Snapshot.take(repo), task.id, [])]))


def _answer(rows: list[RunRow], spent: Spend | None) -> Answer:
    teammates = [
        {"name": row.name, "role": row.role, "state": row.state, "detail": row.detail}
        | {"spend": row.spend.as_json() if row.spend else None}
        for row in rows
    ]
    findings = [finding for row in rows for finding in row.findings]
    data = {"teammates": teammates, "spend": spent.as_json() if spent else None}
    return Answer({**data}, as_table(rows, spent), errors=[failure("finish the work", findings)] if findings else [])
