"""Commands that show the team and its work."""

import os
import sys
import time
from argparse import ArgumentParser, Namespace
from functools import partial

from gitteam.api import Document, Team
from gitteam.cli.command import Answer, Command, add_teammate, spend_of, team_here
from gitteam.cli.next_step import SPAWN, caller
from gitteam.cli.piped import Piped
from gitteam.model.task import Verdict
from gitteam.rules.allowance import in_time
from gitteam.rules.review import verdict_lines
from gitteam.text import indented, one_line, shown

_STEP_MARKS = {"open": " ", "finished": "x", "dropped": "-"}


class _Looking(Command):
    GROUP = "look"


class Status(_Looking):
    """Show where each teammate stands, and which branches will conflict."""

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--watch", action="store_true", help="keep it live; in a pipe, print it at each change")

    def run(self, args: Namespace) -> Answer:
        team = team_here()
        if args.json and not args.watch:
            return Answer(team.status())
        from gitteam.cli import board_view

        look = partial(team.status, most_landed=None if args.json else board_view.MOST_FINISHED)
        board = look()
        if not args.watch:
            return Answer(board, draw=lambda: board_view.print_board(board))
        board_view.watch(look, board, as_json=args.json)
        raise SystemExit(0)


class Show(_Looking, Piped):
    """Show one teammate's task, intent, plan, files, doubts and ports.

    It works for a removed teammate too. If several had the name, give the task's id.
    """

    def configure(self, parser: ArgumentParser) -> None:
        add_teammate(parser)
        parser.add_argument("--output", action="store_true", help="print what its agent did under gitteam run")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.show(args.name, output=args.output)

    def text(self, document: Document, args: Namespace) -> str:
        return _saved_output(document) if args.output else _task(document)

    def next_step(self, document: Document, args: Namespace) -> str:
        if args.output:
            return f"gitteam show {args.name}"
        # For one that is at work, the board's next command is this one.
        if document["next"] == f"gitteam show {document['name']}":
            return f"gitteam wait {document['name']}" if caller().may_lead else ""
        return str(document["next"])

    def is_piped(self, document: Document, args: Namespace) -> bool:
        return bool(args.output)


class Log(_Looking, Piped):
    """Show the audit trail, refusals included."""

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", nargs="?", help="only this teammate")
        parser.add_argument("-n", "--last", metavar="N", type=int, help="only the last N entries")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.log(args.name, last=args.last)

    def text(self, document: Document, args: Namespace) -> str:
        width, lines = max((len(event["teammate"]) for event in document["events"]), default=0), []
        for event in document["events"]:
            when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event["time"]))
            lines.append(f"{when}  {event['teammate']:<{width}}  {one_line(event['summary'])}")
        return "\n".join(lines) if lines or args.last == 0 else "nothing has happened yet"

    def next_step(self, document: Document, args: Namespace) -> str:
        return f"gitteam show {args.name}" if args.name else "gitteam status"


class Owner(_Looking, Piped):
    """Say who may write a path, and which line says so.

    With no PATH it lists every tracked file. It reads the team file as committed on the branch that work lands on.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", metavar="PATH", nargs="*", help="files, which need not exist")
        parser.add_argument(
            "--stdin", action="store_true", help="read paths from stdin, split at NULs or else at lines"
        )

    def call(self, team: Team, args: Namespace) -> Document:
        if not args.stdin:
            return team.owner(args.paths or None)
        data = sys.stdin.buffer.read()
        piped = data.split(b"\0") if b"\0" in data else data.splitlines()
        return team.owner([*args.paths, *(os.fsdecode(path) for path in piped if path)])

    def text(self, document: Document, args: Namespace) -> str:
        width, lines = min(60, max((len(one["path"]) for one in document["paths"]), default=0)), []
        for one in document["paths"]:
            source = f" ({one['source']})" if one["source"] else ""
            holder = f", held by {one['held_by']}" if one["held_by"] else ""
            lines.append(f"{shown(one['path']):<{width}}  {one['owner'] or one['rule']}{source}{holder}")
        return "\n".join(lines)

    def next_step(self, document: Document, args: Namespace) -> str:
        holders = {one["held_by"] for one in document["paths"]} - {None}
        if holders:
            return f"gitteam show {holders.pop()}" if len(holders) == 1 else "gitteam status"
        if not caller().may_lead:
            return "gitteam brief"
        roles = {one["owner"] for one in document["paths"]} - {None}
        return f"gitteam spawn {roles.pop()} 'TASK'" if len(roles) == 1 else SPAWN


class Review(_Looking, Piped):
    """Print what a reviewer reads: the task, the record and the whole change."""

    def configure(self, parser: ArgumentParser) -> None:
        add_teammate(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        return team.review(args.name)

    def text(self, document: Document, args: Namespace) -> str:
        return str(document["text"])

    def next_step(self, document: Document, args: Namespace) -> str:
        step, name = str(document["next"]), document["name"]
        return f"{step}, or gitteam reject {name} TEXT" if step == f"gitteam approve {name}" else step


class Judge(_Looking):
    """Have the role's judge score a teammate's finished work.

    A change that already has a score is not scored again.
    """

    def configure(self, parser: ArgumentParser) -> None:
        add_teammate(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        return team.judge(args.name)

    def text(self, document: Document, args: Namespace) -> str:
        lines = verdict_lines(Verdict(**document["verdict"]))
        if not document["new"]:
            lines[0] += " (given earlier; the work has not changed)"
        return "\n".join(lines)

    def next_step(self, document: Document, args: Namespace) -> str:
        return str(document["next"])


def _task(task: Document) -> str:
    spend = f"{spend_of(task['spend'])}, in {in_time(task['seconds'])} of work"
    sections = {
        "task": task["task"].splitlines(),
        "what people added to it": [_amendment(given) for given in task["amendments"]],
        "intent": task["intent"].splitlines(),
        "summary": task["summary"].splitlines(),
        "its agent's closing message": "\n\nthen, after more work:\n".join(task["closing_messages"]).splitlines(),
        "confidence": [f"{task['confidence']}: {one_line(task['reason'])}"] if task["confidence"] else [],
        "plan": [_step(number, step) for number, step in enumerate(task["plan"], 1)],
        "files": [f"{note['files']}: {one_line(note['why'])}" for note in task["code_view"]],
        "claims": task["claims"],
        "grants": task["grants"],
        "uncertainties": [_uncertainty(doubt) for doubt in task["uncertainties"]],
        "last verdict": verdict_lines(Verdict(**task["verdicts"][-1])) if task["verdicts"] else [],
        "spend": [spend] if task["launches"] else [],
        "needs a person": [f"{need['message']} ({need['command']})" for need in task["needs"]],
    }
    lines = [
        f"{task['name']} ({task['role']}): {task['state']}" + (f", {task['detail']}" if task["detail"] else ""),
        f"branch {task['branch']}" + (f" in {task['worktree']}" if task["worktree"] else ""),
        *([f"ports {ports['first']} to {ports['last']}"] if (ports := task["ports"]) else []),
        *(f"{title}:\n" + indented("\n".join(items), "  ") for title, items in sections.items() if items),
    ]
    return "\n".join(lines)


def _amendment(given: Document) -> str:
    from gitteam.ledger.amendments import Amendment

    return one_line(f"{given['by']} {Amendment(**given).action}: {given['text']}")


def _step(number: int, step: Document) -> str:
    why = f" ({one_line(step['why'])})" if "why" in step else ""
    return f"[{_STEP_MARKS[step['state']]}] {number}. {one_line(step['step'])}{why}"


def _uncertainty(doubt: Document) -> str:
    closing = next((f"{key}: {doubt[key]}" for key in ("answer", "evidence") if key in doubt), "open")
    return one_line(f"{doubt['id']} {doubt['doubt']} ({closing})")


def _saved_output(document: Document) -> str:
    lines = [document["output"] or "gitteam run has saved no output for it"]
    if pid := document["silent_process"]:
        lines.append(
            f"its process {pid} runs but has not checked in. If it has a terminal, look there: Claude Code may be"
            f" asking whether you trust the folder, which only you can answer. gitteam stop {document['name']} ends it."
        )
    return "\n".join(lines)
