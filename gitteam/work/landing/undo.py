"""Revert a landing with a new commit, through the gates or a pull request, and reopen its task."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from gitteam.checks import commands
from gitteam.checks.branch import broken_by
from gitteam.checks.commands import GateResult
from gitteam.errors import CouldNotCheck, Finding, GitteamError, Refusal, failure, require_none
from gitteam.forges import description
from gitteam.forges.client import Proposal
from gitteam.forges.publishing import publish
from gitteam.git import history, objects
from gitteam.git.advance import MOST_ATTEMPTS, advance, kept_moving, undo_half_move
from gitteam.git.layout import read_local, write_file
from gitteam.git.lock import landing_lock, team_lock
from gitteam.git.merges import Change, changed_paths
from gitteam.git.remote import RemoteFailed
from gitteam.git.repo import Repo
from gitteam.git.worktree import worktree_to_follow
from gitteam.install.git_hooks import project_hooks_folder
from gitteam.ledger import store
from gitteam.ledger import sync as ledger_sync
from gitteam.ledger.landed import is_undone, last_landed, undone
from gitteam.ledger.landings import Landing, find_landing, reverted_by, without_landing, work_paths
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import CONFLICT, GATE_FAILED, LIVE_PROCESS
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.commit_style import shortened
from gitteam.text import command, listed, one_line, quoted
from gitteam.work.commit_message import Message, Wording
from gitteam.work.landing.batches import retry
from gitteam.work.landing.deliver import catch_up
from gitteam.work.landing.reopen import note_request, reopen
from gitteam.work.target import follow_target


@dataclass(frozen=True)
class Undone:
    """What became of a landing.

    `outcome` is reverted, or reopened if it had been reverted before; for a pull request it is opened, updated or
    pushed. After pushed, a person must open the pull request of `branch`, at `url` if that is known.
    """

    task: Task
    outcome: str
    commit: str
    paths: list[str]
    conflicts: Sequence[str] = ()
    branch: str | None = None
    url: str | None = None


def undo(repo: Repo, name: str, why: str = "") -> Undone:
    """Take a task's latest landing off the target, and reopen the task with its work."""
    catch_up(repo)
    snapshot = Snapshot.take(repo)
    task_id = snapshot.named_or_removed(name).id
    if snapshot.team.landing == "pr" and (proposed := _propose(repo, task_id, why)):
        return proposed
    with landing_lock(repo):
        with team_lock(repo):
            undo_half_move(repo)
        for _ in range(MOST_ATTEMPTS):
            snapshot = Snapshot.take(repo)
            task, landing = _landing_of(snapshot, task_id)
            if earlier := reverted_by(snapshot, task):
                return _reopened(repo, task, landing, earlier, why, "reopened")
            if snapshot.team.landing == "pr":
                message = f"its revert is merged, but {quoted(repo.target)} here does not have it yet"
                raise Refusal(_action(task), Finding("target-behind", message, "run gitteam sync, then this again"))
            revert = _tested_revert(snapshot, task, landing, why)
            if _move_target(snapshot, task, revert):
                return _reopened(repo, task, landing, revert, why, "reverted")
            say(f"{quoted(repo.target)} moved while the gates ran; checking again")
    raise CouldNotCheck(f"undo {quoted(name)}", kept_moving(repo.target))


def _action(task: Task) -> str:
    return f"undo {quoted(task.name)}"


def _handle(snapshot: Snapshot, task: Task) -> str:
    """What to call the task in a command: its name, unless a later task has that."""
    return task.name if snapshot.named_or_removed(task.name).id == task.id else task.id


def _landing_of(snapshot: Snapshot, task_id: str) -> tuple[Task, Landing]:
    repo, task = snapshot.repo, snapshot.any_task(task_id)
    assert task is not None
    if not task.has_landed:
        raise Refusal(_action(task), _not_landed(snapshot, task))
    if pid := TaskFiles(repo, task.id).live_process():
        hint = f"end it first: gitteam stop {task.name}"
        raise Refusal(_action(task), Finding(LIVE_PROCESS, f"its agent is running as process {pid}", hint))
    if landing := find_landing(repo, task, snapshot.target):
        return task, landing
    if is_undone(repo, task, snapshot.target):
        raise Refusal(_action(task), undone(repo, task))
    message = f"no commit of {quoted(repo.target)} here brings the record of {quoted(task.name)}"
    hint = "if it landed elsewhere, run gitteam sync; if history was rewritten, revert its commits with git revert"
    raise Refusal(_action(task), Finding("not-landed", message, hint))


def _not_landed(snapshot: Snapshot, task: Task) -> Finding:
    if last_landed(task):
        message = "its last landing is undone already, or it has finished more work since"
        return Finding("not-landed", message, f"see gitteam show {task.name}")
    namesakes = store.closed_named(snapshot.repo, snapshot.state, task.name)
    if landed := [one.id for one in namesakes if one.has_landed]:
        hint = f"an earlier task of that name has; to undo that one, run gitteam undo {landed[-1]}"
        return Finding("not-landed", "its task has not landed", hint)
    return Finding("not-landed", "its task has not landed", f"to drop the task, run gitteam remove {task.name}")


def _tested_revert(snapshot: Snapshot, task: Task, landing: Landing, why: str) -> str:
    """Write the revert on top of the snapshot's target and run the gates on it. No ref moves."""
    repo, target = snapshot.repo, snapshot.target
    tree, conflicts = without_landing(repo, task, landing, target)
    if conflicts:
        raise Refusal(_action(task), _later_changes(snapshot, task, landing, conflicts))
    if not (paths := work_paths(repo, target, tree)):
        message = f"{quoted(repo.target)} holds nothing of its work that a revert would change"
        raise Refusal(_action(task), Finding("not-landed", message, f"see gitteam show {_handle(snapshot, task)}"))
    revert = objects.write_commit(repo, tree, [target], _message(snapshot, task, landing, why), sign=True)
    require_none(_action(task), broken_by(snapshot, Change(target, revert, tree, paths, [])))
    gates, role = commands.applicable(repo, snapshot.team, task.role, paths), snapshot.team.role(task.role)

    def run() -> list[GateResult]:
        return [one for one in commands.run_gates(repo, snapshot.team, gates, revert, role) if one.finding]

    failures, flaky = retry(run(), gates, run)
    for one in flaky:
        warn(f"gate {quoted(one.name)} is flaky: it failed, and then passed on the same tree [flaky-gate]")
    if findings := [one.finding for one in failures if one.finding]:
        hint = f"later work may need it: undo that first, or {_by_hand(snapshot, task, landing)}"
        reworded = [
            Finding(one.rule, one.message.replace("on the merged tree", "without its work"), hint, output=one.output)
            if one.rule == GATE_FAILED
            else one
            for one in findings
        ]
        raise failure(_action(task), reworded)
    return revert


def _later_changes(snapshot: Snapshot, task: Task, landing: Landing, conflicts: list[str]) -> Finding:
    """Say who has changed the same lines since, and how to go on without overwriting that."""
    repo = snapshot.repo
    later = history.commits(repo, "--first-parent", "--max-count=200", snapshot.target, f"^{landing.after}")
    rivals = [one for one in later if one.parents and set(conflicts) & {*changed_paths(repo, one.parents[0], one.oid)}]
    names = list(dict.fromkeys(one.value("Teammate") or f"commit {one.oid[:12]}" for one in rivals))
    message = f"{listed(conflicts)}: changed since by {listed(names) or 'later work'}, which a revert would overwrite"
    hint = _by_hand(snapshot, task, landing)
    if rivals and (newest := rivals[0].value("Teammate")):
        hint = f"undo that first, with gitteam undo {newest}; or {hint}"
    return Finding(CONFLICT, message, hint, path=conflicts[0])


def _by_hand(snapshot: Snapshot, task: Task, landing: Landing) -> str:
    (last,) = history.commits(snapshot.repo, "-1", landing.after)
    what = ["--no-merges", f"{landing.before[:12]}..{last.oid[:12]}"]
    if last.parents[0] == landing.before:
        what = [*(["-m", "1"] if len(last.parents) > 1 else []), last.oid[:12]]
    revert = command("git", "revert", *what)
    return f"run {revert} yourself and fix what it leaves; gitteam undo {_handle(snapshot, task)} then reopens the task"


def _message(snapshot: Snapshot, task: Task, landing: Landing, why: str) -> str:
    """Word the revert. It has no trailer that names a teammate, as it is the person's change."""
    wording = Wording(snapshot, task, landing.after, since=landing.before)
    plain = shortened(f"Revert {task.name}: {wording.title}", 72) if wording.title else f"Revert {task.name}"
    typed = [f"{kind}: undo the work of {task.name}" for kind in ("revert", "chore")]
    (last,) = history.commits(snapshot.repo, "-1", landing.after)
    span = last.oid if last.parents[0] == landing.before else f"{last.oid}, and all since {landing.before}"
    message = Message(plain, [("Undoes", task.id)], f"{why}\n\nThis reverts commit {span}.".strip())
    return wording.accepted([*typed, plain] if wording.conventional_title else [plain, *typed], message).text


def _move_target(snapshot: Snapshot, task: Task, revert: str) -> bool:
    repo = snapshot.repo
    with team_lock(repo):
        worktree = worktree_to_follow(repo, repo.target)
        moved = advance(repo, repo.target, snapshot.target, revert, worktree, f"undo {task.name}")
    if moved and worktree:
        worktree.run_hook_or_warn("post-merge", "0")
    return moved


def _reopened(repo: Repo, task: Task, landing: Landing, revert: str, why: str, outcome: str) -> Undone:
    try:
        reopened = reopen(repo, task.id, landing, revert, why)
    except GitteamError:
        say(f"{task.name} is reverted on {repo.target} at {revert[:12]}; to reopen its task, run this command again")
        raise
    return Undone(reopened.task, outcome, revert, work_paths(repo, landing.before, landing.after), reopened.conflicts)


def _propose(repo: Repo, task_id: str, why: str) -> Undone | None:
    """Open or update the pull request of the revert. Returns None if the remote's target has the revert already."""
    remote, branch = ledger_sync.team_remote(repo), f"revert-{task_id}"
    tips = remote.fetch(repo.target, branch)
    for note in follow_target(remote, tips.get(repo.target)):
        warn(note)
    snapshot = Snapshot.at(repo, tips.get(repo.target) or repo.target_tip(), store.tip(repo))
    task, landing = _landing_of(snapshot, task_id)
    if reverted_by(snapshot, task):
        return None
    last_pushed, old = f"{repo.local_dir}/pushed/{quote(branch, safe='')}", tips.get(branch)
    if old and old != read_local(last_pushed, str) and not repo.is_ancestor(old, snapshot.target):
        message = f"{quoted(f'{remote.name}/{branch}')} has commits that were not pushed from here"
        hint = (
            f"merge its pull request; if nobody needs it, run {command('git', 'push', '--delete', remote.name, branch)}"
        )
        raise Refusal(_action(task), Finding("remote-ahead", message, hint))
    revert = _tested_revert(snapshot, task, landing, why)
    # First, so that the ledger has the request by the time that CI checks the branch.
    ledger_sync.share(remote)
    task = note_request(repo, task_id, f"{remote.name}/{branch}", why)
    if home := repo.main_checkout:
        remote.run_hooks_in(home.root, project_hooks_folder(repo))
    if complaint := remote.push({branch: (old, revert)}, run_hooks=True):
        message = f"the push of {branch} to {quoted(remote.name)} was refused"
        raise RemoteFailed("push-refused", message, "fix what git reports, and run this again", complaint)
    write_file(last_pushed, revert.encode())
    title = history.commits(repo, "-1", revert)[0].subject
    body = description.revert_body(task, landing.after, why)
    outcome, link, _ = publish(remote, snapshot.team, Proposal(repo.target, branch, title, body))
    if link and outcome != "pushed":
        task = note_request(repo, task_id, one_line(link), why)
    return Undone(task, outcome, revert, work_paths(repo, snapshot.target, revert), branch=branch, url=link)
