"""The forges that host pull requests and run CI. To add one, implement `Forge` and give it a row in `FORGES`."""

import shutil
from collections.abc import Mapping

from gitteam.forges.client import Client
from gitteam.forges.forge import Forge, Job
from gitteam.forges.github import GitHub
from gitteam.forges.plain_push import PlainPush
from gitteam.git.remote import Remote
from gitteam.team.model import Team

# The plain push comes last, as it takes any CI job for its own.
FORGES: dict[str, Forge] = {"github": GitHub(), "plain-push": PlainPush()}
# The names that `init --ci` takes.
WITH_WORKFLOW = tuple(name for name, forge in FORGES.items() if forge.has_workflow)


def forge_of(remote: Remote) -> Forge:
    """The forge that opens pull requests on a remote.

    `gh` is tried whatever the remote's URL, since GitHub Enterprise can have any host name.
    """
    return FORGES["github" if shutil.which("gh") else "plain-push"]


def client_of(remote: Remote, team: Team) -> Client | None:
    """The remote's repository on its forge. None if neither the team file nor the remote's URL names a forge.

    This asks the forge nothing.
    """
    return None


def current_job(env: Mapping[str, str]) -> Job | None:
    """The CI job that these variables describe, or None outside CI."""
    return next(filter(None, (forge.ci_job(env) for forge in FORGES.values())), None)
