"""The gates that need git to read a branch: its commits, its tests, its team file and what its files hold."""

from __future__ import annotations

import os
import re
from collections import Counter
from typing import TYPE_CHECKING

from gitteam.errors import BadInput, Finding
from gitteam.git import history, objects
from gitteam.git.layout import Checkout, relative_to
from gitteam.git.merges import Change, trial_merge
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.teamfile import CODEOWNERS_FILES, TEAM_FILES, rules_at
from gitteam.ledger.local import CHOSEN_START, TaskFiles
from gitteam.ledger.remote_refs import as_fetched, remote_name
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import REMOTE_KEY
from gitteam.model.task import Task
from gitteam.rules.weakening import Edit, concerns_checks, steers_tests, weakened
from gitteam.team.model import Team
from gitteam.text import command, counted, quoted

if TYPE_CHECKING:
    from gitteam.git.filediff import Delta

_MARKER = "^(<{3,} |>{3,} |[|]{7} |={3,}\r?$)"
# The attribute conflict-marker-size can make markers shorter. Those count only with all three of their lines.
_USUAL_MARKER_SIZE = 7


def target_behind(snapshot: Snapshot, task: Task, head: str) -> list[Finding]:
    """Report commits of the remote's target that the branch has merged, and this clone's target lacks."""
    repo = snapshot.repo
    if not (count := _count_brought_along(snapshot, task, head, as_fetched(repo, repo.target))):
        return []
    remote = remote_name(repo) or ""
    message = f"{quoted(task.branch)} holds {counted(count, 'commit')} of {remote}/{repo.target}"
    pull = f"on {repo.target}, a person runs {command('git', 'pull', '--no-rebase', remote, repo.target)}"
    hint = ("run gitteam sync" if REMOTE_KEY in repo.config else pull) + "; change nothing on the branch for this"
    return [Finding("target-behind", f"{message} that {quoted(repo.target)} here lacks", hint, unchecked=True)]


def target_ahead(remotes: Snapshot, task: Task, head: str) -> list[Finding]:
    """Report unpushed commits of the target that a pull request would publish. `remotes` is at the remote's target."""
    repo = remotes.repo
    if not (count := _count_brought_along(remotes, task, head, repo.target_tip())):
        return []
    remote, target = remote_name(repo) or "", repo.target
    message = f"{quoted(task.branch)} holds {counted(count, 'commit')} of {quoted(target)} that {quoted(remote)} lacks"
    rebase = command("git", "rebase", "--onto", f"{remote}/{target}", target)
    push = command("git", "push", remote, target)
    hint = f"a person runs {push} first; or leave them out: in its worktree, run {rebase}"
    return [Finding("target-ahead", message, hint, unchecked=True)]


def rests_on_unpushed(repo: Repo, reviewed: str, head: str) -> bool:
    """True if `reviewed` contains unpushed commits of the target, and `head` does not.

    The two merge alike here, but not on the remote, so CI would ask for a new review.
    """
    if TARGET_KEY not in repo.config or not (theirs := as_fetched(repo, repo.target)):
        return False
    base = repo.merge_base(repo.target_tip(), reviewed)
    return bool(base and history.commits(repo, "-1", base, "--not", theirs, head))


def stale_base(repo: Repo, task: Task, change: Change) -> list[Finding]:
    """Report commits that the target has dropped, if merging the branch would bring their work back or conflict.

    Only this clone's reflog knows them.
    """
    fork = repo.fork_point(f"refs/heads/{repo.target}", change.head)
    if fork is None or fork == change.target:
        return []
    on_purpose = [task.base] if TaskFiles(repo, task.id).read(CHOSEN_START) is not None else []
    former = history.commits(repo, "--first-parent", fork, "--not", change.target, repo.target_tip(), *on_purpose)
    dropped = [commit for commit in former if task.id not in commit.values("Task")]
    # That list is no proof, as git ends its walk too early where commit dates run backwards.
    if not dropped or repo.is_ancestor(fork, change.target):
        return []
    if not (change.conflicts or trial_merge(repo, change.target, fork).paths):
        return []
    message = f"{quoted(task.branch)} holds {counted(len(dropped), 'commit')} that {quoted(repo.target)} no longer has"
    rebase = command("git", "rebase", "--onto", repo.target, fork[:12])
    return [Finding("stale-base", message, f"in its worktree, run {rebase}, then gitteam done")]


def _count_brought_along(snapshot: Snapshot, task: Task, head: str, other: str | None) -> int:
    """Count the commits of `other`, another version of the target, that `head` has and the snapshot's lacks."""
    repo = snapshot.repo
    if other is None or other == snapshot.target:
        return 0
    theirs = history.commits(repo, "--first-parent", other, f"^{snapshot.target}")
    held = {commit.oid for commit in history.commits(repo, head, f"^{snapshot.target}")} if theirs else set()
    # After a fast-forward, the task's own commits are that target's too.
    return sum(commit.oid in held and task.id not in commit.values("Task") for commit in theirs)


def weakened_checks(repo: Repo, team: Team, change: Change) -> list[Finding]:
    """Warn of edits that make the tests or the gates ask for less."""
    gate_words = [word.removeprefix("./") for gate in team.gates for word in re.split(r"[\s;&|()'\"]+", gate.run)]
    paths = {path for path in change.paths if concerns_checks(path, gate_words)}
    if not paths:
        return []
    from gitteam.git.filediff import deltas, file_diffs

    touched = [delta for delta in deltas(repo, change.target, change.tree) if delta.path in paths]
    if all(delta.is_new and not steers_tests(delta.path) for delta in touched):
        return []
    edits = [
        Edit(diff.delta.path, diff.old, None if diff.delta.is_deleted else diff.new, diff.removed, diff.added)
        for diff in file_diffs(repo, touched)
    ]
    return weakened(edits, gate_words)


def changes_rules(change: Change) -> bool:
    """True if the change edits the team file or CODEOWNERS. A file that conflicts does not count."""
    touched = {*TEAM_FILES, *CODEOWNERS_FILES}.intersection(change.paths).difference(change.conflicts)
    return bool(touched) and set(TEAM_FILES).isdisjoint(change.conflicts)


def deletes_team_file(snapshot: Snapshot, change: Change) -> bool:
    return snapshot.has_rules and not objects.find_blobs(snapshot.repo, change.tree, *TEAM_FILES)


def broken_by(snapshot: Snapshot, change: Change) -> list[Finding]:
    """Report the errors that the team's rules would have after the change."""
    if changes_rules(change) and not deletes_team_file(snapshot, change):
        try:
            rules_at(snapshot.repo, change.tree)
        except BadInput as error:
            return error.findings
    return []


def conflict_markers(repo: Repo, change: Change, name: str) -> list[Finding]:
    """Report files that gain conflict markers. `name` is the teammate's, for the hint."""
    from gitteam.git.filediff import deltas

    override = f"gitteam approve {name} --override conflict-markers --why TEXT"
    hint = f"settle the conflict and commit; if the markers are meant, a person runs {override}"
    findings = []
    for delta in deltas(repo, change.target, change.tree, "--text", "-G^(<<<+|>>>>>>>+|[|]{7}) "):
        if delta.path in change.conflicts or delta.is_deleted or delta.is_submodule:
            continue
        before = _markers_in(repo, delta.old_oid) if delta.old_mode.startswith("100") else 0
        if _markers_in(repo, delta.new_oid) > before:
            message = f"{quoted(delta.path)} holds conflict markers"
            findings.append(Finding("conflict-markers", message, hint, path=delta.path))
    return findings


def outside_references(repo: Repo, change: Change, task: Task) -> tuple[list[Finding], list[Finding]]:
    """Find links and submodules that lead to what only this machine has. Returns the refusals and the warnings."""
    from gitteam.git.filediff import deltas

    home = repo.worktree_of(task.id)
    refusals, warnings = [], []
    for delta in deltas(repo, change.target, change.tree):
        if delta.is_link and (place := _other_checkout(repo, home or repo.here, delta)):
            message = f"{quoted(delta.path)} is a link into the checkout {quoted(place)}"
            remove = command("git", "rm", "--cached", "--", delta.path)
            hint = f"take it out of the branch with {remove}, or make it relative and keep it inside the repository"
            refusals.append(Finding("outside-link", message, hint, path=delta.path))
        elif delta.is_submodule:
            from gitteam.git.inventory import is_published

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


def _markers_in(repo: Repo, blob: str) -> int:
    """Count whole conflicts, and markers of the usual size even if alone. `=======` alone may underline a heading."""
    from gitteam.git.filediff import matches_in

    found = Counter(marker.strip() for marker in matches_in(repo, blob, _MARKER))
    total = sum(found[char * _USUAL_MARKER_SIZE] for char in "<|>")
    for size in {len(marker) for marker in found} - {_USUAL_MARKER_SIZE}:
        needed = "<>" if size > _USUAL_MARKER_SIZE else "<=>"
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
