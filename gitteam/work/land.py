"""Land a teammate's branch: gate it, then move the target to exactly the commit that was tested."""

from dataclasses import dataclass

from gitteam.checks.pipeline import Report, evaluate, run_commands
from gitteam.errors import CouldNotCheck, Finding, failure
from gitteam.git.advance import advance, worktree_on
from gitteam.git.lock import team_lock, waiting_lock
from gitteam.git.repo import Repo
from gitteam.ledger.landed import changed_since_landing
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.narration import say
from gitteam.rules.task import Task
from gitteam.text import quoted
from gitteam.work.desk import head_of
from gitteam.work.landing_commit import landing_commit

_ATTEMPTS = 20


@dataclass(frozen=True)
class Landed:
    """`report` is None if the task had landed before."""

    task: Task
    commit: str
    report: Report | None


def land(repo: Repo, name: str) -> Landed:
    # Two landings at once would each make the other's test run worthless.
    with waiting_lock(f"{repo.local_dir}/locks/landing", "another landing"):
        for _ in range(_ATTEMPTS):
            if landed := _attempt(repo, name):
                transact(repo)
                return landed
            say(f"{quoted(repo.target)} or the task changed while the gates ran; checking again")
    message = f"{quoted(repo.target)} moved during each of {_ATTEMPTS} attempts"
    raise CouldNotCheck(f"land {quoted(name)}", Finding("target-busy", message, "try again later", unchecked=True))


def _attempt(repo: Repo, name: str) -> Landed | None:
    snapshot = Snapshot.take(repo)
    task = snapshot.state.named(name)
    if task.completion and task.has_landed and not changed_since_landing(repo, task, snapshot.target):
        return Landed(task, task.completion.landed, None)
    report = evaluate(snapshot, task, head_of(repo, task))
    if not report.findings:
        commit = landing_commit(snapshot, task, report, snapshot.target, report.change.tree)
        run_commands(snapshot, report, commit)
    if report.findings:
        TaskFiles(repo, task.id).log_refusal("land", report.findings)
        raise failure(f"land {quoted(name)}", report.findings)
    for warning in report.warnings:
        say(f"warning: {warning.message}")
    return Landed(task, commit, report) if _move_target(snapshot, task, commit) else None


def _move_target(snapshot: Snapshot, task: Task, commit: str) -> bool:
    repo = snapshot.repo
    with team_lock(repo):
        # A doubt, a rejection or a grant to someone else may have come in while the commands ran.
        if Snapshot.take(repo).state.tasks.get(task.id) != task:
            return False
        worktree = worktree_on(repo, repo.target)
        if not advance(repo, repo.target, snapshot.target, commit, worktree, f"land {task.name}"):
            return False
    if worktree and (complaint := worktree.run_hook("post-merge", "0")):
        say(f"warning: the project's post-merge hook failed:\n{complaint}")
    return True
