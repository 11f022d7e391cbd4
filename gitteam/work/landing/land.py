"""The merge queue: gate branches in batches, and move the target only to a commit that was tested."""

from collections.abc import Sequence

from gitteam.checks.commands import SETUP, GateResult, lack_of_gates_for
from gitteam.checks.pipeline import GateReport, evaluate, note_failed_gates
from gitteam.errors import CouldNotCheck, Finding, GitteamError, failure
from gitteam.git.advance import MOST_ATTEMPTS, advance, dirty_target, edits_in_the_way, kept_moving, undo_half_move
from gitteam.git.lock import landing_lock, team_lock
from gitteam.git.repo import Repo
from gitteam.git.worktree import worktree_to_follow
from gitteam.ledger.landed import changed_since_landing, is_undone, undone
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.rules import CONFLICT, SETUP_FAILED, TARGET_BROKEN
from gitteam.model.state import TaskState
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules.progress import is_for_review
from gitteam.rules.reproducible import is_reproducible
from gitteam.team.model import Gate
from gitteam.text import quoted
from gitteam.work.landing import requests, send_back
from gitteam.work.landing.batches import Batch, BatchEntry, unwaived
from gitteam.work.landing.landing_commit import Messages, landing_message
from gitteam.work.landing.requests import Landed, Outcome
from gitteam.work.landing.send_back import branchs_fault, targets_fault
from gitteam.work.people.attention import note_refusal, unblock
from gitteam.work.progress import progress
from gitteam.work.worktrees import head_of


def land(repo: Repo, name: str) -> Landed:
    """Land one task, or raise the reason why it cannot land."""
    outcome = land_all(repo, [name])[name]
    if isinstance(outcome, GitteamError):
        raise outcome
    return outcome


def ready_names(repo: Repo) -> list[str]:
    """List the teammates that are ready to land, in the order in which they finished."""
    snapshot = Snapshot.take(repo)
    finished = {task.id: task.completion.at for task in snapshot.state.live() if task.completion}
    if finished:
        # A broken team file is an error, not an empty queue.
        _ = snapshot.team
    names = []
    for task in map(snapshot.task, sorted(finished, key=lambda task_id: finished[task_id])):
        now, name = progress(snapshot, task), task.name
        is_unpushed = now.awaits_only_approval and not now.pull_request
        if now.state != TaskState.READY and not (is_unpushed and is_for_review(snapshot.team, now, lands=True)):
            continue
        if now.must_read_first:
            warn(f"{name} is left out, as it has yet to read a message; run gitteam run {name}, or land it by name")
        else:
            names.append(name)
    return names


def land_all(repo: Repo, names: Sequence[str]) -> dict[str, Outcome]:
    """Land what can land, together with what other commands are waiting to land."""
    state = Snapshot.take(repo).state
    ids = {name: state.named(name).id for name in names}
    # Two landings at once would each make the other's test run worthless.
    with (
        requests.queued(repo, list(ids.values())) as own,
        landing_lock(repo),
    ):
        outcomes: dict[str, Outcome] = {}
        for request in own:
            if found := request.outcome():
                outcomes[request.task_id] = found
        if len(outcomes) < len(own):
            waiting = requests.unanswered(repo)
            queue = _Queue(repo, [request.task_id for request in waiting])
            try:
                queue.run()
            except GitteamError as error:
                # The other commands find no answer, and try for themselves.
                outcomes = dict.fromkeys(ids.values(), error) | outcomes
            for request in waiting:
                if request.task_id in queue.outcomes:
                    request.answer(queue.outcomes[request.task_id])
            outcomes |= queue.outcomes
    return {name: outcomes[task_id] for name, task_id in ids.items()}


class _Queue:
    def __init__(self, repo: Repo, task_ids: Sequence[str]) -> None:
        self._repo = repo
        self._task_ids = list(dict.fromkeys(task_ids))
        self._messages: Messages = {}
        self.outcomes: dict[str, Outcome] = {}

    def run(self) -> None:
        with team_lock(self._repo):
            undo_half_move(self._repo)
        setbacks = 0
        while pending := [task_id for task_id in self._task_ids if task_id not in self.outcomes]:
            if self._one_batch(pending):
                setbacks = 0
                continue
            setbacks += 1
            if setbacks == MOST_ATTEMPTS:
                raise CouldNotCheck("land", kept_moving(self._repo.target))
            say(f"{quoted(self._repo.target)} or a task changed while the gates ran; checking again")
        try:
            self._retry_after_broken_target(transact(self._repo))
        except GitteamError as error:
            warn(f"the ledger will note the landing later: {error.findings[0].message}")

    def _retry_after_broken_target(self, snapshot: Snapshot) -> None:
        """Let the tasks that stopped at a broken target try again, if gates have passed on what has just landed."""
        if any(isinstance(one, Landed) and one.report and one.report.gates for one in self.outcomes.values()):
            for task in snapshot.state.live():
                if task.block and task.block.rule == TARGET_BROKEN:
                    unblock(self._repo, task.id, [TARGET_BROKEN])

    def _one_batch(self, pending: list[str]) -> bool:
        """Test and land one batch. Returns False if the target or a task changed meanwhile."""
        snapshot = Snapshot.take(self._repo)
        checked = [self._check(snapshot, task_id) for task_id in pending]
        candidates = self._clear_of_edits([one for one in checked if one])
        if not candidates:
            return True
        batch = Batch(snapshot, candidates, self._messages)
        passing, failures = batch.search()
        if passing and not self._move_target(snapshot, batch.entries[:passing]):
            return False
        for entry in batch.entries[:passing]:
            entry.report.warnings += batch.flakes
        if failures:
            self._blame(snapshot, batch, passing, failures)
        return True

    def _check(self, snapshot: Snapshot, task_id: str) -> tuple[Task, GateReport] | None:
        """Check every gate but the commands. Returns None if that settles the task's outcome."""
        try:
            task = snapshot.task(task_id)
            if task.completion and task.has_landed:
                if is_undone(self._repo, task, snapshot.target):
                    raise failure(f"land {quoted(task.name)}", [undone(self._repo, task)])
                since = changed_since_landing(self._repo, task, snapshot.target)
                if all(map(is_reproducible, since)):
                    self.outcomes[task_id] = Landed(task, task.completion.landed, None)
                    return None
            report = evaluate(snapshot, task, head_of(self._repo, task), may_stack=False)
            if not report.findings:
                # Here, a commit-msg hook that refuses stops this task alone, and before any gate has run.
                landing_message(snapshot, task, report, self._messages)
        except GitteamError as error:
            self.outcomes[task_id] = error
            return None
        if not report.findings:
            return task, report
        if any(finding.rule == CONFLICT for finding in report.findings):
            send_back.return_conflicting(snapshot, task, report)
        self._refuse(task, report.findings)
        return None

    def _clear_of_edits(self, candidates: list[tuple[Task, GateReport]]) -> list[tuple[Task, GateReport]]:
        """Refuse the branches that would overwrite a person's uncommitted edits, and return the others."""
        with team_lock(self._repo):
            worktree = worktree_to_follow(self._repo, self._repo.target)
        if worktree is None or worktree.operation() or not candidates:
            return candidates
        incoming = {path: report.change.tree for _, report in candidates for path in report.change.paths}
        blocked = set(edits_in_the_way(self._repo, worktree, incoming))
        for task, report in candidates:
            if paths := sorted(blocked.intersection(report.change.paths)):
                self._refuse(task, [dirty_target(worktree, paths)])
        return [(task, report) for task, report in candidates if task.id not in self.outcomes]

    def _move_target(self, snapshot: Snapshot, entries: list[BatchEntry]) -> bool:
        repo = self._repo
        with team_lock(repo):
            # A doubt, a rejection or a grant to someone else may have come in while the commands ran.
            tasks = Snapshot.take(repo).state.tasks
            if any(tasks.get(entry.task.id) != entry.task for entry in entries):
                return False
            worktree, reason = worktree_to_follow(repo, repo.target), " ".join(entry.task.name for entry in entries)
            if not advance(repo, repo.target, snapshot.target, entries[-1].commit, worktree, f"land {reason}"):
                return False
        for entry in entries:
            self.outcomes[entry.task.id] = Landed(entry.task, entry.commit, entry.report)
            entry.report.warn_of_waived_gates()
            entry.report.warnings += lack_of_gates_for(snapshot.team, entry.task.name, entry.gates)
        for message in dict.fromkeys(warning.message for entry in entries for warning in entry.report.warnings):
            warn(message)
        if worktree and not repo.lacks_hook(worktree.checkout, "post-merge"):
            worktree.run_hook_or_warn("post-merge", "0")
        return True

    def _blame(self, snapshot: Snapshot, batch: Batch, position: int, failures: list[GateResult]) -> None:
        """Send back the entry at `position`, unless the target fails the same run on its own."""
        culprit, gates = batch.entries[position], batch.gates_of_first(position + 1)
        own = batch.target_failures
        # What has just landed ran only its own gates, so a run with the culprit's too may fail without it.
        if not own and gates != batch.gates_of_first(position):
            own = batch.shared_with_target(failures, gates, position)
        if own:
            for entry in batch.entries[position:]:
                in_its_way = unwaived(own, [entry.report.waivers])
                if met := [one for one in in_its_way if _would_meet(entry.gates, one, gates)]:
                    note_failed_gates(self._repo, entry.report, met)
                    self._refuse(entry.task, [targets_fault(snapshot, one, gates) for one in met])
            return
        note_failed_gates(self._repo, culprit.report, failures)
        findings = [one.finding for one in failures if one.finding]
        # Setup is the branch's fault here. A timeout may be the machine's, as this work has passed the gates before.
        findings = [branchs_fault(self._repo.target, one) if one.rule == SETUP_FAILED else one for one in findings]
        if definite := [finding for finding in findings if not finding.unchecked]:
            clashing = batch.clashing_with(position, failures)
            findings = send_back.return_failing(snapshot, culprit.task, culprit.report, definite, clashing)
        self._refuse(culprit.task, findings)

    def _refuse(self, task: Task, findings: list[Finding]) -> None:
        note_refusal(self._repo, task.id, "land", findings)
        self.outcomes[task.id] = failure(f"land {quoted(task.name)}", findings)


def _would_meet(needed: list[Gate], failed: GateResult, run: list[Gate]) -> bool:
    """True if a run of the `needed` gates would meet this failure of `run`: the same gate, after the same others."""
    names = [gate.name for gate in needed]
    if failed.name not in names:
        return bool(names) and failed.name == SETUP
    count = names.index(failed.name) + 1
    return needed[:count] == run[:count] or bool(failed.finding and failed.finding.unchecked)
