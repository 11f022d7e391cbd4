"""Return hooks, settings and git config to how they were.

Your own later edits stay, and so does whatever holds work or history: the team file, branches,
teammates' worktrees and the ledger.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.errors import Finding, Refusal
from gitteam.git.repo import Repo
from gitteam.text import command, quoted
from gitteam.work.identity import current_actor
from gitteam.work.setup.install import uninstall

GROUP = "set up"


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    marker = repo.here.marker()
    if acting := current_actor(repo).name or (marker and marker.name):
        message = f"this is teammate {quoted(acting)}, which cannot take the guards out"
        raise Refusal("uninstall", Finding("wrong-teammate", message, "a person runs it in the main checkout"))
    left = uninstall(repo)
    commands = [command("git", "worktree", "remove", path) for path in left.worktrees]
    commands += [command("git", "update-ref", "-d", ref) for ref in left.refs]
    lines = ["removed gitteam's hooks, settings and git config; committed files and branches stay"]
    if commands:
        lines += ["these hold work or history; to delete them too:", *(f"  {one}" for one in commands)]
    return Answer({"kept": asdict(left)}, "\n".join(lines))
