"""Show the audit trail, refusals included."""

import time
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.errors import BadInput, Finding
from gitteam.git.repo import Repo
from gitteam.reports.audit import audit_trail
from gitteam.team.reader import suggestion
from gitteam.text import one_line, quoted

GROUP = "look"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="only this teammate")
    parser.add_argument("-n", "--last", metavar="N", type=int, help="only the last N entries")


def run(args: Namespace) -> Answer:
    trail = audit_trail(Repo.open())
    entries = [entry for entry in trail if args.name in (None, entry.teammate)]
    if args.name is not None and not entries:
        hint = suggestion(args.name, dict.fromkeys(entry.teammate for entry in trail if entry.teammate), "teammates")
        raise BadInput("show the log", Finding("unknown-teammate", f"no teammate was named {quoted(args.name)}", hint))
    if args.last is not None:
        entries = entries[max(0, len(entries) - args.last) :]
    width = max((len(entry.teammate) for entry in entries), default=0)
    lines = [
        f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(entry.time))}  {entry.teammate:<{width}}  "
        + one_line(entry.summary)
        for entry in entries
    ]
    return Answer({"events": [asdict(entry) for entry in entries]}, "\n".join(lines) or "nothing has happened yet")
