"""Open or update the pull request of a branch that is pushed."""

from typing import NamedTuple

from gitteam.forges import forge_of
from gitteam.forges.client import Proposal
from gitteam.git.remote import Remote
from gitteam.team.model import Team


class Published(NamedTuple):
    """`outcome` is opened, updated, or pushed: then a person opens it, at `url` if that is known."""

    outcome: str
    url: str | None
    number: int | None = None


def publish(remote: Remote, team: Team, proposal: Proposal) -> Published:
    """An open pull request is updated, and moved to `proposal.base`. Without one, a new one is opened.

    So whoever must not replace a closed one asks `Client.find` first.
    """
    forge = forge_of(remote)
    if done := forge.open_or_update(remote, proposal.base, proposal.branch, proposal.title, proposal.body):
        return Published(*done)
    return Published("pushed", forge.link_to_open(remote, proposal.base, proposal.branch))
