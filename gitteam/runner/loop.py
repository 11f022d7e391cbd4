"""Take one task through work, gates and judge, until it is ready or something other than its agent must act."""

import time
from dataclasses import dataclass

from gitteam.checks.pipeline import evaluate
from gitteam.errors import CouldNotCheck, GitteamError, Refusal, describe
from gitteam.git.repo import Repo
from gitteam.ledger.local import READ_CURSOR, TaskFiles
from gitteam.ledger.messages import has_unread_message, take_messages
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import AGENT_FAILED, STUCK
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules import allowance, review
from gitteam.rules.completion import cannot_start
from gitteam.runner import launch, prompts
from gitteam.runner.judge import OutOfShare, block_if_out_of_rounds, judge
from gitteam.runner.launch import Ending
from gitteam.runner.launch_teammate import block_if_at_limit, launch_teammate
from gitteam.work import worktrees
from gitteam.work.landing.deliver import deliver
from gitteam.work.landing.send_back import return_failing
from gitteam.work.people.blocks import block_task, block_unchecked
from gitteam.work.people.notify import notify_of_declarations, notify_unsent
from gitteam.work.progress import progress
from gitteam.work.spawn import finish_if_cut_short
from gitteam.work.teammate.done import done
from gitteam.work.teammate.turn_end import require_some_work
from gitteam.work.teammate.update import update

# The first launch and three more, with no new verdict between them.
_MOST_FRUITLESS_LAUNCHES = 4
# With no work between them. A landing beside the task can void a verdict, but not time after time.
_MOST_JUDGINGS_IN_A_ROW = 3
_ROOM_FOR_MESSAGES = 20_000


@dataclass(frozen=True)
class Orders:
    """`share` is the part of the run's budget that this task may spend."""

    task_id: str
    land: bool = False
    share: float | None = None
    interactive: bool = False


class Loop:
    def __init__(self, repo: Repo, orders: Orders) -> None:
        self._repo, self._orders, self._id = repo, orders, orders.task_id
        self._spent_before = allowance.spend(Snapshot.take(repo).task(self._id)).known
        self._delays = launch.retry_delays()
        self._api_failures = 0
        self._launches = 0
        self._fruitless = 0
        self._judgings_in_a_row = 0
        # What the gate commands last refused, which no later look at the branch would show.
        self._refusal = ""

    def run(self) -> None:
        """Raises `OutOfShare` if only the run's budget stands in the way."""
        launch.end_leftovers(TaskFiles(self._repo, self._id))
        try:
            finish_if_cut_short(Snapshot.take(self._repo), self._id)
            while self._step(Snapshot.take(self._repo)):
                pass
        except CouldNotCheck as error:
            block_unchecked(self._repo, self._id, error.findings[0])
            raise

    def _step(self, snapshot: Snapshot) -> bool:
        """Whether there is more to do."""
        task = snapshot.state.tasks.get(self._id)
        if task is None:
            return False
        notify_unsent(snapshot, task)
        notify_of_declarations(snapshot, task)
        if (state := progress(snapshot, task).state) in ("landed", "waiting", "needs-human"):
            return False
        if (
            state not in ("ready", "done")
            or self._refusal
            or has_unread_message(self._repo, task.id, snapshot.state.oid)
        ):
            return self._work(snapshot, task)
        if state == "done":
            return self._judge(task)
        return self._orders.land and self._land(task)

    def _work(self, snapshot: Snapshot, task: Task) -> bool:
        if self._orders.interactive and self._launches:
            return False
        feedback = self._feedback(snapshot, task)
        if block_if_out_of_rounds(snapshot, task) or block_if_at_limit(snapshot, task):
            return False
        if self._fruitless >= _MOST_FRUITLESS_LAUNCHES:
            message = f"its agent ran {self._fruitless} times without getting further\n" + "\n".join(feedback)[:2000]
            block_task(self._repo, self._id, STUCK, message)
            return False
        share = self._share_left(task)
        feedback += self._catch_up(snapshot, task)
        ending = self._launch(snapshot, task, feedback, share)
        if ending.timed_out or ending.stream.hit_budget:
            return True
        if problem := self._failure(snapshot, task, ending):
            if not self._has_completed_since(task):
                return self._after_failure(ending, problem)
            warn(f"its agent failed after the work had passed gitteam done: {problem}")
        self._api_failures, self._fruitless, self._refusal = 0, self._fruitless + 1, ""
        self._complete()
        return True

    def _launch(self, snapshot: Snapshot, task: Task, feedback: list[str], share: float | None) -> Ending:
        """What a launch that is cut short was told counts as unheard, so that no work lands without regard to it."""
        files = TaskFiles(self._repo, self._id)
        # A role's own command remembers nothing of its earlier launches.
        cursor, repeating = files.read(READ_CURSOR), bool(snapshot.role(task.role).command)
        unread_text = take_messages(
            self._repo, self._id, snapshot.state.oid or "", _ROOM_FOR_MESSAGES, repeating=repeating
        )
        self._launches, self._judgings_in_a_row, is_whole = self._launches + 1, 0, False
        try:
            told = [*feedback, *filter(None, [unread_text])]
            ending = launch_teammate(snapshot, task, told, share, interactive=self._orders.interactive)
            is_whole = not (ending.timed_out or self._failure(snapshot, task, ending))
            return ending
        finally:
            if cursor and not is_whole and not self._has_completed_since(task):
                files.write(READ_CURSOR, cursor)

    def _has_completed_since(self, before: Task) -> bool:
        task = Snapshot.take(self._repo).state.tasks.get(self._id)
        return task is not None and len(task.completions) > len(before.completions)

    def _feedback(self, snapshot: Snapshot, task: Task) -> list[str]:
        role, feedback = snapshot.role(task.role), []
        if self._refusal:
            feedback.append(f"Your work does not pass yet.\n{self._refusal}")
        elif task.completion:
            report = evaluate(snapshot, task, worktrees.head_of(self._repo, task), with_warnings=False)
            decision = review.current_decision(task, report.still_valid)
            waits = ("no-verdict", "low-score", *(() if decision and decision.kind == "reject" else ("unapproved",)))
            if findings := [finding for finding in report.findings if finding.rule not in waits]:
                feedback.append(f"Your work cannot land yet.\n{describe(findings)}")
        elif rejected := [one for one in cannot_start(snapshot.team, role, task) if one.rule == "rejected-plan"]:
            feedback.append(describe(rejected))
        if task.verdicts and task.verdicts[-1].score < role.judge_pass:
            feedback.append(prompts.low_score(role, task.verdicts[-1]))
        return feedback

    def _catch_up(self, snapshot: Snapshot, task: Task) -> list[str]:
        """What the teammate waited for is on the target, so its branch needs that first."""
        if not (task.after or any(question.paths for question in task.questions)):
            return []
        try:
            changed = update(snapshot, task)
        except Refusal as refusal:
            return [str(refusal)]
        return [f"What you waited for is free, and {self._repo.target} was merged into your branch."] * changed

    def _failure(self, snapshot: Snapshot, task: Task, ending: Ending) -> str | None:
        if not (snapshot.role(task.role).command or self._orders.interactive):
            return ending.stream.error
        return f"it exited with {ending.code}" if ending.code else None

    def _after_failure(self, ending: Ending, problem: str) -> bool:
        if ending.stream.may_pass_by_itself:
            # An agent that got several answers before this error was not held up by the last one.
            self._api_failures = 1 if ending.stream.result.get("num_turns", 0) > 2 else self._api_failures + 1
            if self._api_failures <= len(self._delays):
                delay = self._delays[self._api_failures - 1]
                say(f"{problem}; trying again in {allowance.in_time(delay)}")
                time.sleep(delay)
                return True
        block_task(self._repo, self._id, AGENT_FAILED, f"its agent failed: {problem}\n{ending.last_words}")
        return False

    def _complete(self) -> None:
        """An agent's exit proves nothing. If its `done` was missed, the gates are run for it."""
        snapshot = Snapshot.take(self._repo)
        task = snapshot.task(self._id)
        if progress(snapshot, task).state in ("assigned", "working", "stopped"):
            try:
                require_some_work(snapshot, task)
                done(self._repo, self._id)
            except Refusal as refusal:
                self._refused(refusal)

    def _judge(self, task: Task) -> bool:
        if self._judgings_in_a_row == _MOST_JUDGINGS_IN_A_ROW:
            message = f"it was judged {self._judgings_in_a_row} times in a row, and no verdict held"
            block_task(self._repo, self._id, STUCK, message)
            return False
        self._judgings_in_a_row += 1
        try:
            verdict = judge(self._repo, self._id, self._share_left(task), warns=False).verdict
        except Refusal as refusal:
            self._refused(refusal)
            return True
        self._fruitless = 0
        say("\n".join(review.verdict_lines(verdict)))
        return True

    def _land(self, task: Task) -> bool:
        try:
            say(deliver(self._repo, task.name).describe(self._repo.target))
        except Refusal as refusal:
            snapshot = Snapshot.take(self._repo)
            task = snapshot.task(self._id)
            if progress(snapshot, task).state == "ready":
                # Anything else that is in the way, such as a person's uncommitted edits, is not the agent's to mend.
                if not (failing := [finding for finding in refusal.findings if finding.rule == "gate-failed"]):
                    block_unchecked(self._repo, self._id, refusal.findings[0])
                    raise
                return_failing(
                    snapshot, task, evaluate(snapshot, task, worktrees.head_of(self._repo, task)), failing, []
                )
            say(str(refusal))
            return True
        return False

    def _refused(self, refusal: GitteamError) -> None:
        say(str(refusal))
        self._refusal = describe(refusal.findings)

    def _share_left(self, task: Task) -> float | None:
        if self._orders.share is None:
            return None
        if (left := self._orders.share - allowance.spend(task).known + self._spent_before) <= 1e-6:
            raise OutOfShare
        return left
