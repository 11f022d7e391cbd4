"""Block until teammates are finished, or need someone.

Exits with 0 if each has finished, 1 if one is stopped, stuck or waiting, and 3 after --timeout.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.errors import BadInput, Finding, Refusal
from gitteam.git.repo import Repo
from gitteam.team.values import duration
from gitteam.work.wait import wait

GROUP = "run a team"
_FINISHED = ("done", "ready", "landed")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="default: every teammate with a live task")
    parser.add_argument("--any", action="store_true", help="return as soon as one is no longer at work")
    parser.add_argument("--timeout", metavar="DURATION", help="give up after, say, 90s or 10m")


def run(args: Namespace) -> Answer:
    try:
        timeout = None if args.timeout is None else duration(args.timeout)
    except ValueError as error:
        raise BadInput("wait", Finding("bad-usage", *error.args)) from None
    rows = wait(Repo.open(), args.names, timeout, for_any=args.any)
    teammates = [
        {"name": task.name, "role": task.role, "state": now.state, "next": now.next_command} for task, now in rows
    ]
    lines = {task.name: f"{task.name} is {now.state}" + (f": {now.detail}" if now.detail else "") for task, now in rows}
    fine = (*_FINISHED, "working", "assigned") if args.any else _FINISHED
    if any(now.state not in fine or now.stopped_at_failure for _, now in rows):
        findings = [Finding(now.state, lines[task.name], f"run {now.next_command}") for task, now in rows]
        raise Refusal("see all of the work finished", *findings, data={"teammates": teammates})
    text = "\n".join(f"{lines[task.name]}; next: {now.next_command}" for task, now in rows)
    return Answer({"teammates": teammates}, text or "no teammate has a live task")
