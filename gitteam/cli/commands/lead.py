"""Make this Claude Code session the lead, and print its brief."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.errors import require_none
from gitteam.git.repo import Repo
from gitteam.ledger.sessions import Sessions
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules.conduct import gitteam_command
from gitteam.work.actor import session_teammate
from gitteam.work.teammate.join import required_session
from gitteam.work.views.brief import lead_brief

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    if session_teammate(repo):
        require_none("lead", list(filter(None, [gitteam_command("teammate", "lead")])))
    brief = lead_brief(Snapshot.take(repo))
    Sessions(repo).make_lead(required_session("lead"))
    return Answer({"brief": brief}, brief)
