"""Let a teammate commit and run gitteam from inside the sandbox that its CLI brings."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from gitteam.agent_clis import cli_of
from gitteam.agent_clis.base import Job
from gitteam.errors import Finding
from gitteam.git.layout import Checkout
from gitteam.model.names import RELAY_VARIABLE
from gitteam.model.rules import CANNOT_COMMIT
from gitteam.sandbox.relay import Client, serving
from gitteam.team.model import Role
from gitteam.text import quoted
from gitteam.vendor_sandbox import drop_finished_picks


@dataclass(frozen=True)
class _SharedGitDir:
    """The agent works in the real git dir, so there is nothing to take over, only something to tidy up."""

    checkout: Checkout

    def exchange(self) -> None:
        drop_finished_picks(self.checkout.git_dir)

    def check_index(self, path: str) -> None:
        """It can write the real index too."""


@contextmanager
def with_a_way_out(job: Job, checkout: Checkout, branch: str) -> Iterator[Job]:
    """Serve the agent's gitteam commands and git hooks from outside, and open to it only what a commit writes."""
    if job.role.sandbox or not cli_of(job.role).has_own_sandbox:
        yield job
        return
    with serving(Client(checkout.common_dir, checkout.root, job.identity), _SharedGitDir(checkout)) as mailbox:
        writable = [mailbox, *_written_by_a_commit(checkout, branch)]
        yield replace(job, env={**job.env, RELAY_VARIABLE: mailbox}, writable=writable)


def denials_in(role: Role, obstacle: str) -> list[Finding]:
    """Name the CLI's sandbox if a commit failed on a write that it denies, as when a hook stashes or fills a cache."""
    is_denial = re.search(r"(?<!packed-refs\.lock': )(Read-only file system|Operation not permitted)", obstacle)
    if role.sandbox or not cli_of(role).has_own_sandbox or not is_denial:
        return []
    hint = (
        f"give role {quoted(role.name)} sandbox: true, in which git stash and tools' caches work,"
        " or have the commit hook write only in the worktree"
    )
    return [Finding(CANNOT_COMMIT, f"the sandbox of {role.cli} refused a write that the commit needs", hint)]


def _written_by_a_commit(checkout: Checkout, branch: str) -> list[str]:
    common = checkout.common_dir
    # git renames a lock file over a ref, so no less than the ref's folder will do.
    of_branch = [os.path.dirname(f"{common}/{top}/heads/{branch}") for top in ("refs", "logs/refs")]
    if os.path.isdir(f"{common}/reftable"):
        of_branch = [f"{common}/reftable"]
    for folder in of_branch:
        os.makedirs(folder, exist_ok=True)
    if_in_use = filter(os.path.isdir, (f"{common}/lfs", f"{common}/rr-cache"))
    return [checkout.git_dir, f"{common}/objects", *of_branch, *if_in_use]
