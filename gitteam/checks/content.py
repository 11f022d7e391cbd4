"""The gates that look for things which work only in the teammate's own worktree, or nowhere."""

import os
from collections import Counter

from gitteam.errors import Finding
from gitteam.git import objects
from gitteam.git.filediff import Delta, deltas, matches_in
from gitteam.git.inventory import is_published
from gitteam.git.layout import Checkout, relative_to
from gitteam.git.merges import Change
from gitteam.git.repo import Repo
from gitteam.model.task import Task
from gitteam.text import command, quoted

_MARKER = "^(<{3,} |>{3,} |={3,}\r?$)"
# The attribute conflict-marker-size can make markers shorter. Those count only with all three of their lines.
_USUAL_MARKER_SIZE = 7


def conflict_markers(repo: Repo, change: Change, name: str) -> list[Finding]:
    """Report files that gain conflict markers. `name` is the teammate's, for the hint."""
    override = f"gitteam approve {name} --override conflict-markers --why TEXT"
    hint = f"settle the conflict and commit; if the markers are meant, a person runs {override}"
    findings = []
    for delta in deltas(repo, change.target, change.tree, "--text", "-G^<<<+ "):
        if delta.path in change.conflicts or delta.is_deleted or delta.is_submodule:
            continue
        before = _conflicts_in(repo, delta.old_oid) if delta.old_mode.startswith("100") else 0
        if _conflicts_in(repo, delta.new_oid) > before:
            message = f"{quoted(delta.path)} holds conflict markers"
            findings.append(Finding("conflict-markers", message, hint, path=delta.path))
    return findings


def outside_references(repo: Repo, change: Change, task: Task) -> tuple[list[Finding], list[Finding]]:
    """Find links and submodules that lead to what only this machine has. Returns the refusals and the warnings."""
    home = repo.worktree_of(task.id)
    refusals, warnings = [], []
    for delta in deltas(repo, change.target, change.tree):
        if delta.is_link and (place := _other_checkout(repo, home or repo.here, delta)):
            message = f"{quoted(delta.path)} is a link into the checkout {quoted(place)}"
            remove = command("git", "rm", "--cached", "--", delta.path)
            hint = f"take it out of the branch with {remove}, or make it relative and keep it inside the repository"
            refusals.append(Finding("outside-link", message, hint, path=delta.path))
        elif delta.is_submodule:
            published = is_published(f"{(home or repo.here).root}/{delta.path}", delta.new_oid)
            subject = f"the submodule {quoted(delta.path)} points to {delta.new_oid[:12]}"
            if published is None:
                message = f"{subject}, and no clone here shows that its remote has that commit"
                warnings.append(Finding("unpushed-submodule", message, "make sure that it is pushed", path=delta.path))
            elif not published:
                hint = "push that commit from the submodule, or point to one that is pushed; gitteam ask if you may not"
                message = f"{subject}, which is on no branch of its remote"
                refusals.append(Finding("unpushed-submodule", message, hint, path=delta.path))
    return refusals, warnings


def _conflicts_in(repo: Repo, blob: str) -> int:
    found = Counter(marker.strip() for marker in matches_in(repo, blob, _MARKER))
    total = 0
    for size in {len(marker) for marker in found}:
        needed = "<>" if size >= _USUAL_MARKER_SIZE else "<=>"
        total += min(found[char * size] for char in needed)
    return total


def _other_checkout(repo: Repo, home: Checkout, link: Delta) -> str | None:
    """The checkout that a link leaves the tree for. An absolute link into its own worktree does so once it lands."""
    destination = os.fsdecode(objects.read_blobs(repo, [link.new_oid])[0])
    from_top = os.path.normpath(os.path.join(os.path.dirname(link.path), destination))
    if not os.path.isabs(from_top) and from_top.split("/")[0] != "..":
        return None
    resolved = os.path.realpath(os.path.join(home.root, from_top))
    roots = [*(checkout.root for checkout in repo.checkouts()), repo.common_dir]
    return next((root for root in roots if relative_to(resolved, root) is not None), None)
