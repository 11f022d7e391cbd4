"""Find out what a shell command really changed, once it has run. Nothing is reverted.

Outside edits are files that changed in another checkout while it ran. A person or another teammate works
there too, so the command may not be the cause, and the agent is never told to undo them.
"""

from __future__ import annotations

import os

from gitteam.errors import Finding, GitteamError
from gitteam.git.layout import Checkout, relative_to
from gitteam.git.worktree import Status, Worktree
from gitteam.guards.caller import Caller
from gitteam.guards.contention import Contention
from gitteam.guards.write_check import undelegated
from gitteam.guards.writes import check_and_claim, needs_more_facts, note_provisional_claims, release_provisional_claims
from gitteam.ledger.local import CHECKED_HEAD, REPORTED, TaskFiles
from gitteam.model.actor import LEAD
from gitteam.model.names import record_path
from gitteam.narration import warn
from gitteam.rules.ownership import wrong_checkout
from gitteam.rules.reproducible import is_reproducible
from gitteam.text import command as shell_words
from gitteam.work.identity import Teammate

_CLOCK_SLACK_SECONDS = 1
_NEVER_WRITE = "cat diff echo gitteam git-team grep head ls printf pwd rg sleep tail test true wc"
_OWN_DOING = (
    "gitteam: that command changed files that you may not write. Nothing was reverted.\n"
    "Undo it: git restore --staged --worktree PATH for a tracked file, rm for a new one."
)
_COMMITTED = (
    "gitteam: new commits on your branch change files that you may not write, so it cannot land. Nothing was\n"
    "reverted. Drop those commits, or put each file back and commit that:\n"
    'git restore --staged --worktree --source "$(git merge-base HEAD {target})" PATH'
)
_FOUND_THERE = (
    "gitteam: your worktree holds changes that you cannot commit, and that command did not make them. They may be\n"
    "a person's, so keep them out of your commits, and do not restore or delete what you did not write yourself."
)
_TOO_EARLY = "gitteam: you have changed files before you may. Leave them as they are, and settle this first."
_CONFLICTS = "gitteam: your changes conflict with other work. Nothing was reverted, and you may go on."
_OUTSIDE_EDITS = (
    "gitteam: files that you may not write changed while that command ran. They may be someone else's edits,\n"
    "so do not restore or delete them. If your command changed them, say so in your answer, and do not repeat it."
)


class AfterShell:
    """The findings after a command, grouped by what the agent should do about them."""

    def __init__(self) -> None:
        # The branch that the work lands on, for the advice on `committed`.
        self.target_branch = ""
        self.too_early: list[Finding] = []
        self.own_doing: list[Finding] = []
        self.committed: list[Finding] = []
        self.found_there: list[Finding] = []
        self.outside_edits: list[Finding] = []
        self.conflicts: list[Finding] = []

    def with_advice(self) -> list[tuple[str, list[Finding]]]:
        """Each group that has findings, with the advice that goes above it."""
        groups = (
            (_TOO_EARLY, self.too_early),
            (_OWN_DOING, self.own_doing),
            (_COMMITTED.format(target=shell_words(self.target_branch)), self.committed),
            (_FOUND_THERE, self.found_there),
            (_OUTSIDE_EDITS, self.outside_edits),
            (_CONFLICTS, self.conflicts),
        )
        return [(advice, findings) for advice, findings in groups if findings]


def check_after_shell(caller: Caller, command: str, started: float, tool: str) -> AfterShell:
    """Check what has changed since `started`, and claim what a teammate may keep. `tool` is named in its log."""
    actor, repo, result = caller.actor, caller.repo, AfterShell()
    if isinstance(actor, Teammate):
        root = actor.checkout.root
        status = Worktree(actor.checkout).status()
        earlier_head, committed = _newly_committed(caller, actor)
        committed -= {*status.changed, *status.untracked}
        refused, result.conflicts = _in_own_worktree(caller, actor, status, committed, earlier_head)
        for finding in _not_yet_reported(caller, actor, refused, tool):
            if not finding.path:
                result.too_early.append(finding)
            elif finding.path in committed:
                result.committed.append(finding)
                result.target_branch = caller.guard_cache.target_branch
            elif was_touched_since(f"{root}/{finding.path}", started):
                result.own_doing.append(finding)
            else:
                result.found_there.append(finding)
        for checkout in checkouts_in_reach(caller, command, actor.checkout):
            for path in outside_edits(caller, command, started, checkout):
                result.outside_edits.append(wrong_checkout(actor.name, f"{checkout.root}/{path}", f"{root}/{path}"))
    elif actor.kind == LEAD and caller.guard_cache.lead_must_delegate and repo.here.root != repo.common_dir:
        result.outside_edits = undelegated(caller, outside_edits(caller, command, started, repo.here))
    return result


def _newly_committed(caller: Caller, actor: Teammate) -> tuple[str | None, set[str]]:
    """If the branch has moved since the last check, return where it was and the files that it has changed since.

    No commit hook sees a cherry-pick or a reset. Each writes the index, so git is asked only when that has changed.
    """
    files, worktree = TaskFiles(caller.repo, actor.task_id), Worktree(actor.checkout)
    index = f"{actor.checkout.git_dir}/index"
    written = str(os.stat(index).st_ctime_ns) if os.path.exists(index) else "never"
    before, _, last_written = (files.read(CHECKED_HEAD) or "").partition(" ")
    # A detached HEAD is a rebase under way, or a look at another commit.
    if written == last_written or not worktree.branch() or not (head := worktree.commit()):
        return None, set()
    files.write(CHECKED_HEAD, f"{head} {written}")
    before = before if before.isalnum() else worktree.first_head() or caller.guard_cache.target
    return (None, set()) if before == head else (before, set(worktree.changed_between(before, head)))


def _in_own_worktree(
    caller: Caller, actor: Teammate, status: Status, committed: set[str], earlier_head: str | None
) -> tuple[list[Finding], list[Finding]]:
    """Return what the teammate may not change, and the new conflicts with other work in the rest."""
    worktree = Worktree(actor.checkout)
    release_provisional_claims(caller.repo, actor.task_id, actor.checkout.root, status.untracked)
    changed = [path for path in [*status.changed, *sorted(committed)] if path != record_path(actor.task_id)]
    untracked = [path for path in status.untracked if not is_reproducible(path)]
    if not (changed or untracked):
        return [], []
    guard_cache = caller.guard_cache
    if needs_more_facts(guard_cache, actor.task_id, changed):
        # A merge of the target, or a file put back, shows as a change too.
        for version in worktree.versions_of_target(guard_cache.target):
            changed = sorted({*changed} & {*worktree.differing(version)})
    paths = changed + untracked
    checked = check_and_claim(
        caller.repo, guard_cache, actor.task_id, paths, already_written=True, as_name=caller.as_name
    )
    note_provisional_claims(caller.repo, actor.task_id, sorted({*checked.to_claim} & {*untracked}))
    refused = {finding.path for finding in checked.findings}
    contention = Contention(caller.repo, guard_cache, actor.checkout, actor.task_id, caller.as_name)
    conflicts = contention.after_command([path for path in paths if path not in refused], earlier_head)
    return (guard_cache.cannot_start(actor.task_id) if paths else []) + checked.findings, conflicts


def _not_yet_reported(caller: Caller, actor: Teammate, findings: list[Finding], tool: str) -> list[Finding]:
    """Record and return the findings that are new since the last command. Repeating the others would be noise."""
    files = TaskFiles(caller.repo, actor.task_id)
    reported = (files.read(REPORTED) or "").split("\0")
    if (current := [finding.message for finding in findings] or [""]) != reported:
        files.write(REPORTED, "\0".join(current))
    fresh = [finding for finding in findings if finding.message not in reported]
    if fresh:
        from gitteam.work.people.attention import note_refusal

        # They are reported only once, so a ledger that cannot be written must not swallow them.
        try:
            note_refusal(caller.repo, actor.task_id, f"the check after {tool}", fresh)
        except GitteamError as error:
            warn(f"could not ask a person about these refusals: {error.findings[0].message}")
    return fresh


def checkouts_in_reach(caller: Caller, command: str, own: Checkout) -> list[Checkout]:
    """The other checkouts that a command may have changed: the one that it started in, and those that it names."""
    command, here = f"{command} ", caller.repo.here
    reached = [here] if here.git_dir != own.git_dir and here.root != here.common_dir else []
    elsewhere = command.replace(f"{own.root}/", "").replace(f"{own.root} ", "")
    main_root = os.path.dirname(caller.repo.common_dir)
    if "../" in elsewhere or main_root in elsewhere or os.path.dirname(own.root) in elsewhere:
        others = (one for one in caller.repo.checkouts() if one.git_dir not in (own.git_dir, here.git_dir))
        reached += [one for one in others if os.path.isdir(one.root) and _is_named(one, own, elsewhere)]
    return reached


def outside_edits(caller: Caller, command: str, started: float, checkout: Checkout) -> list[str]:
    """The files in a checkout that changed while the command ran, if it can have written there."""
    status = Worktree(checkout).status()
    paths = (path for path in [*status.changed, *status.untracked] if not is_reproducible(path))
    fresh = [path for path in paths if was_touched_since(f"{checkout.root}/{path}", started)]
    return fresh if fresh and _may_write(caller, command, checkout) else []


def was_touched_since(path: str, started: float) -> bool:
    """True if a file changed after that time. For a deleted file, the time of its folder counts."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    # tar, rsync -a and cp -p set the modification time, but nothing can set the time of the inode's last change.
    return os.lstat(path).st_ctime >= started - _CLOCK_SLACK_SECONDS


def _is_named(checkout: Checkout, own: Checkout, command: str) -> bool:
    spellings = (checkout.root, os.path.relpath(checkout.root, own.root))
    return any(f"{spelling}{end}" in command for spelling in spellings for end in "/ ;&)'\"\n")


def _may_write(caller: Caller, command: str, checkout: Checkout) -> bool:
    """False if the command cannot have written to the checkout, like `gitteam wait` or tests in its own worktree."""
    from gitteam.guards.shell.script import read_script
    from gitteam.guards.shell.words import UNKNOWN
    from gitteam.rules.git_usage import read_git_command

    script = read_script(command, caller.cwd, {})
    own = caller.actor.checkout if isinstance(caller.actor, Teammate) else None
    for run in script.invocations:
        git = read_git_command(run.args, run.cwd, run.env) if run.program == "git" else None
        if run.program in _NEVER_WRITE.split() or (git and not git.changes_checkout):
            continue
        folder, words = git.directory if git else run.cwd, " ".join([*run.args, ""])
        if own is None or relative_to(os.path.normpath(folder), own.root) is None:
            return True
        if _is_named(checkout, own, words.replace(own.root, "")) or (UNKNOWN in words and not git):
            return True
    # A redirect whose file was known has been checked before the command ran.
    return script.is_too_complex or any(UNKNOWN in path for path in script.redirected_to)
