"""Watch a scripted team at work in a scratch repository.

It needs no account, and leaves the repository there to look at.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gitteam.cli.answer import Answer
from gitteam.cli.demo_story import Demo, play, scratch_folder
from gitteam.errors import BadInput, Finding
from gitteam.git.repo import require_recent_git
from gitteam.git.runner import Git
from gitteam.narration import say
from gitteam.text import command, printable, quoted

GROUP = "set up"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--dir", metavar="FOLDER", type=Path, help="a new folder for it (default: a temporary one)")


def run(args: Namespace) -> Answer:
    require_recent_git(Git("."))
    if args.dir and args.dir.exists() and not (args.dir.is_dir() and not any(args.dir.iterdir())):
        raise BadInput("run the demo", Finding("bad-usage", f"{quoted(str(args.dir))} is in use", "name a new folder"))
    show = say if args.json else lambda text: print(printable(text), flush=True)
    demo = Demo(args.dir.resolve() if args.dir else scratch_folder(), show)
    play(demo)
    look = f"{command('cd', str(demo.repo))}, then try gitteam status, gitteam log or git log --graph"
    return Answer({"repository": str(demo.repo)}, f"\n# The repository is still there: {look}")
