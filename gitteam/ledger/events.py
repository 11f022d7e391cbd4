"""Read the ledger's history."""

from gitteam.git import history
from gitteam.git.history import Commit
from gitteam.git.repo import Repo
from gitteam.model.events import EventKind


def events(repo: Repo, tip: str, since: str | None = None) -> list[Commit]:
    """List the events up to `tip` that are not in the history of `since`, oldest first."""
    found: dict[str, Commit] = {}
    chains = [(tip, since)]
    while chains:
        start, stop = chains.pop()
        chain = history.commits(
            repo, "--first-parent", "--reverse", start, *(f"^{end}" for end in (stop, since) if end)
        )
        fresh = [commit for commit in chain if commit.oid not in found]
        found |= {commit.oid: commit for commit in fresh}
        joins = (commit for commit in fresh if commit.value("Event") == EventKind.JOIN and len(commit.parents) > 1)
        chains += [(commit.parents[1], commit.parents[0]) for commit in joins]
    return sorted(found.values(), key=lambda commit: commit.time)
