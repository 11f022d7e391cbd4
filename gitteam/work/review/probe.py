"""Find out whether reviews can be read, before any pull request waits for one."""

from gitteam.errors import Finding, GitteamError
from gitteam.forges import client_of
from gitteam.forges.client import ForgeFailed, NotSignedIn
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.sync import team_remote
from gitteam.model.rules import FORGE_UNREAD


def probe_forge(snapshot: Snapshot) -> tuple[str, list[Finding]]:
    """Any finding is only a warning, since a person can open each pull request by hand."""
    try:
        if client := client_of(team_remote(snapshot.repo), snapshot.team):
            return f"signed in as {client.me().login}", []
        cause = "the remote's address does not tell which forge it is"
        hint = f"set forge: github, gitlab or gitea in {snapshot.team.file}, and commit that"
    except GitteamError as error:
        cause, hint = error.findings[0].message, error.findings[0].hint
    return "", [Finding(FORGE_UNREAD, f"no review will reach an agent: {cause}", hint)]


def require_accepted_sign_in(snapshot: Snapshot) -> None:
    """Raise if the forge refuses the token. To have none is a choice: then a person opens the pull requests."""
    if client := client_of(team_remote(snapshot.repo), snapshot.team):
        try:
            client.me()
        except ForgeFailed as error:
            if isinstance(error, NotSignedIn) and error.is_refused:
                raise
