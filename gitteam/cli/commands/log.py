"""Show the audit trail, refusals included."""

import time
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.text import one_line
from gitteam.work.audit import audit_trail

GROUP = "look"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="only this teammate")
    parser.add_argument("-n", "--last", metavar="N", type=int, help="only the last N entries")


def run(args: Namespace) -> Answer:
    entries = [entry for entry in audit_trail(Repo.open()) if args.name in (None, entry.teammate)]
    if args.last is not None:
        entries = entries[max(0, len(entries) - args.last) :]
    width = max((len(entry.teammate) for entry in entries), default=0)
    lines = [
        f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(entry.time))}  {entry.teammate:<{width}}  "
        + one_line(entry.summary)
        for entry in entries
    ]
    return Answer({"events": [asdict(entry) for entry in entries]}, "\n".join(lines) or "nothing has happened yet")
