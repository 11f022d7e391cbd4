"""Make this Claude Code session the lead, and print its brief."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.ledger.local import Sessions
from gitteam.ledger.snapshot import Snapshot
from gitteam.reports.brief import lead_brief
from gitteam.work.identity import current_actor, require_permission
from gitteam.work.teammate.join import required_session

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    require_permission(current_actor(repo), "lead")
    brief = lead_brief(Snapshot.take(repo))
    Sessions(repo).make_lead(required_session("lead"))
    return Answer({"brief": brief}, brief)
