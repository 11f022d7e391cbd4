"""The forges that host pull requests and run CI. To add one, implement `Forge` and give it a row in `FORGES`.

Each loads its client only when asked for one: most runs of `check` need none, and HTTP takes two starts to import.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from gitteam.forges.forge import Forge, Job
from gitteam.forges.gitea import Gitea
from gitteam.forges.github import GitHub
from gitteam.forges.gitlab import GitLab
from gitteam.forges.site import Site, site_of
from gitteam.git.remote import Remote
from gitteam.team.model import Team

if TYPE_CHECKING:
    from gitteam.forges.client import Client

FORGES: dict[str, Forge] = {"github": GitHub(), "gitlab": GitLab(), "gitea": Gitea()}


def forge_of(site: Site | None, team: Team) -> Forge | None:
    """The forge that the team file names, or else the remote's host."""
    return FORGES.get(team.forge or (site and site.forge) or "")


def client_of(remote: Remote, team: Team) -> Client | None:
    """The remote's repository on its forge. None if neither the team file nor the remote's URL names a forge.

    This asks the forge nothing.
    """
    site = site_of(remote)
    forge = forge_of(site, team)
    return forge.client(remote, site) if forge else None


def current_job(env: Mapping[str, str]) -> Job | None:
    """The CI job that these variables describe, or None outside CI."""
    unknown = Job() if env.get("CI", "").lower() not in ("", "0", "false") else None
    return next(filter(None, (forge.ci_job(env) for forge in FORGES.values())), unknown)
