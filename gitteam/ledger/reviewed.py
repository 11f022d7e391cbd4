"""Remember reviewed commits without putting them into the ledger, which may be shared.

This clone keeps each under a ref that is never pushed. For all other clones, an event names its fingerprint.
"""

import contextlib
import hashlib
import os
from typing import NamedTuple

from gitteam.git import objects
from gitteam.git.filediff import deltas
from gitteam.git.reader import is_object_id
from gitteam.git.repo import Repo
from gitteam.git.runner import GitFailed
from gitteam.ledger.events import task_events
from gitteam.model.names import REVIEWED_REF
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.text import command

REVIEWED = "Reviewed"


class Fingerprint(NamedTuple):
    """Identifies a change without giving it away: the commit that it starts from, and a hash of what differs."""

    base: str
    digest: str

    def __str__(self) -> str:
        return f"{self.base} {self.digest}"

    @classmethod
    def parse(cls, text: str) -> "Fingerprint | None":
        base, _, digest = text.partition(" ")
        return cls(base, digest) if is_object_id(base) and digest else None


def digest_of(repo: Repo, task: Task, old: str, new: str) -> str:
    """Hash the path, modes and blobs of each file that differs between two trees, apart from the task's record."""

    def compute() -> str:
        changed = (one for one in deltas(repo, old, new) if one.path != task.record_path)
        rows = (f"{one.old_mode} {one.new_mode} {one.old_oid} {one.new_oid} {one.path}\0" for one in changed)
        return hashlib.sha256(os.fsencode("".join(rows))).hexdigest()

    return repo.remembered(("digest", task.id, old, new), compute)


def fingerprint_of(repo: Repo, task: Task, commit: str, target: str) -> Fingerprint | None:
    """Take the fingerprint of what a commit adds to the target. None if it is missing or shares no history."""
    base = repo.merge_base(target, commit) if repo.commit(commit) else None
    return Fingerprint(base, digest_of(repo, task, base, commit)) if base else None


def reviewed_trailer(commit: str, fingerprint: Fingerprint) -> tuple[str, str]:
    return REVIEWED, f"{commit} {fingerprint}"


def recorded_fingerprints(repo: Repo, ledger: str | None, task: Task, commit: str) -> list[Fingerprint]:
    """List the fingerprints that the task's events give for a commit, newest first."""
    values = (value for event in reversed(task_events(repo, ledger, task.id)) for value in event.values(REVIEWED))
    texts = dict.fromkeys(value.removeprefix(f"{commit} ") for value in values if value.startswith(f"{commit} "))
    return list(filter(None, map(Fingerprint.parse, texts)))


def keep(repo: Repo, commit: str) -> None:
    """Keep a commit from being pruned in this clone, whatever becomes of its branch. Call it under the team lock."""
    # A ref that a crash left empty or locked must not stop the team: the fingerprint still tells the change.
    with contextlib.suppress(GitFailed):
        old = repo.commit(REVIEWED_REF)
        parents = [*filter(None, [old]), commit]
        new = objects.write_commit(repo, objects.tree_of(repo, commit), parents, f"Keep {commit}\n")
        if repo.swap_ref(REVIEWED_REF, new, old, "reviewed"):
            return
    file = f"{repo.common_dir}/{REVIEWED_REF}"
    fix = command("rm", "-f", file, f"{file}.lock")
    warn(f"git cannot update {REVIEWED_REF}, which keeps {commit[:12]} from being pruned; to fix that, run {fix}")
