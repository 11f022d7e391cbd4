"""What this clone last fetched from the team's remote. Nothing here talks to it."""

from gitteam.errors import Finding
from gitteam.git.remote import likely_remote
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.model.names import LEDGER_BRANCH, REMOTE_KEY


def remote_name(repo: Repo) -> str | None:
    """Name the remote that the ledger is shared through, or that a first `sync` would choose."""
    return repo.config.get(REMOTE_KEY) or likely_remote(repo, repo.config.get(TARGET_KEY))


def as_fetched(repo: Repo, branch: str) -> str | None:
    name = remote_name(repo)
    return repo.commit(f"refs/remotes/{name}/{branch}") if name else None


def unshared_ledger(repo: Repo) -> list[Finding]:
    if REMOTE_KEY in repo.config or not as_fetched(repo, LEDGER_BRANCH):
        return []
    message = f"{remote_name(repo)} has a ledger that this clone does not share, so other machines' claims are unseen"
    return [Finding("unshared-ledger", message, "to join them, run gitteam sync")]
