"""Say who may write a path, and which line says so.

With no PATH it lists every tracked file. It reads the team file on the target.
"""

import os
import sys
from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.reports.owners import owners
from gitteam.text import shown
from gitteam.work.inputs import repository_paths

GROUP = "look"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="*", help="files, which need not exist")
    parser.add_argument("--stdin", action="store_true", help="read paths from stdin, split at NULs or else at lines")


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    given = list(args.paths)
    if args.stdin:
        data = sys.stdin.buffer.read()
        given += [os.fsdecode(path) for path in (data.split(b"\0") if b"\0" in data else data.splitlines()) if path]
    found = owners(repo, repository_paths(repo, given) if given or args.stdin else Worktree(repo.here).tracked())
    width = min(60, max((len(one.path) for one in found), default=0))
    lines = [
        f"{shown(one.path):<{width}}  {one.owner or one.rule}"
        + (f" ({one.source})" if one.source else "")
        + (f", held by {one.held_by}" if one.held_by else "")
        for one in found
    ]
    return Answer({"paths": [vars(one) for one in found]}, "\n".join(lines))
