"""Find out whether reviews can be read, before any pull request waits for one."""

from gitteam.errors import Finding, GitteamError
from gitteam.forges import client_of
from gitteam.forges.client import ForgeFailed, NotSignedIn
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.sync import team_remote
from gitteam.model.rules import FORGE_UNREAD
from gitteam.text import quoted


def probe_forge(snapshot: Snapshot) -> tuple[str, list[Finding]]:
    """Check the sign-in to the forge. A finding is only a warning, as a person can open pull requests by hand."""
    try:
        remote = team_remote(snapshot.repo)
        if client := client_of(remote, snapshot.team):
            return f"signed in as {client.me().login}", []
        cause = f"the address of the remote {quoted(remote.name)} does not tell which forge it is"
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
