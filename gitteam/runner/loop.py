"""Take one task through work, gates and judge, until it is ready or something other than its agent must act."""

from dataclasses import dataclass
from functools import partial

from gitteam.agent_clis import cli_of
from gitteam.agent_clis.command import READ_ONLY_GIT_DIR
from gitteam.checks.pipeline import evaluate
from gitteam.errors import CouldNotCheck, GitteamError, Refusal, describe
from gitteam.git.repo import Repo
from gitteam.ledger.local import AWAITS_GATES, READ_CURSOR, SESSION, TaskFiles
from gitteam.ledger.messages import has_unread_message, take_messages
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import AGENT_FAILED, CANNOT_COMMIT, STUCK, rule
from gitteam.model.state import TaskState
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules import allowance, review
from gitteam.rules.progress import is_for_review
from gitteam.runner import launch
from gitteam.runner.feedback import catch_up, feedback_for
from gitteam.runner.judge import OutOfShare, block_if_out_of_rounds, judge
from gitteam.runner.launch import Ending
from gitteam.runner.launch_teammate import block_if_at_limit, launch_teammate
from gitteam.runner.own_sandbox import denials_in
from gitteam.runner.retries import Retries, through_outages
from gitteam.work import worktrees
from gitteam.work.landing.deliver import Delivered, deliver, propose
from gitteam.work.landing.send_back import assign_fault, return_failing
from gitteam.work.people.attention import block_task, block_unchecked, notify_of_declarations, notify_unsent
from gitteam.work.progress import awaits_only_gates, progress
from gitteam.work.review.probe import require_accepted_sign_in
from gitteam.work.setup.obstacles import commit_obstacles
from gitteam.work.spawn import finish_if_cut_short
from gitteam.work.teammate.turn_end import done_unattended, require_some_work

# The first launch and three more, with no new verdict between them.
_MOST_FRUITLESS_LAUNCHES = 4
# With no work between them. Another task's landing can void a verdict, but not again and again.
_MOST_JUDGINGS_IN_A_ROW = 3
# With no launch that ended well between them.
_MOST_REPLACED_SESSIONS = 2
_ROOM_FOR_MESSAGES = 20_000


@dataclass(frozen=True)
class Orders:
    """What a worker is to do. `share` is the part of the run's budget that this task may spend."""

    task_id: str
    land: bool = False
    share: float | None = None
    interactive: bool = False


class Loop:
    def __init__(self, repo: Repo, orders: Orders) -> None:
        self._repo, self._orders, self._id = repo, orders, orders.task_id
        self._spent_before = allowance.spend(Snapshot.take(repo).task(self._id)).known
        self._retries = Retries(TaskFiles(repo, self._id))
        # The next launch starts a new session, in place of one that cannot be resumed.
        self._afresh, self._replacements = False, 0
        self._launches = 0
        self._fruitless = 0
        self._judgings_in_a_row = 0
        # Why the gate commands last refused. Reading the branch does not show that.
        self._refusal = ""
        # The latest launch that ended without an error.
        self._last = Ending()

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
        """Take the task's next step. Returns whether there is more to do, as do the methods that it calls."""
        task = snapshot.state.tasks.get(self._id)
        if task is None:
            return False
        notify_unsent(snapshot, task)
        notify_of_declarations(snapshot, task)
        now = progress(snapshot, task)
        state = now.state
        if now.is_complete and is_for_review(snapshot.team, now, lands=self._orders.land):
            return self._put_up_for_review(snapshot, task)
        if state is TaskState.LANDED or state.is_parked:
            return False
        has_message = has_unread_message(self._repo, task.id, snapshot.state.oid)
        if state.needs_agent and not (has_message or self._refusal) and awaits_only_gates(self._repo, task):
            TaskFiles(self._repo, self._id).delete(AWAITS_GATES)
            self._complete()
            return True
        if state.needs_agent or self._refusal or has_message:
            return self._work(snapshot, task)
        if state is TaskState.DONE:
            return self._judge(task)
        return self._orders.land and self._land(task)

    def _work(self, snapshot: Snapshot, task: Task) -> bool:
        if self._orders.interactive and self._launches and not self._afresh:
            return False
        feedback = feedback_for(snapshot, task, self._refusal)
        if block_if_out_of_rounds(snapshot, task) or block_if_at_limit(snapshot, task):
            return False
        if self._fruitless >= _MOST_FRUITLESS_LAUNCHES:
            self._give_up(feedback)
            return False
        share = self._share_left(task)
        feedback += catch_up(snapshot, task)
        head = self._repo.branch_tip(task.branch)
        ending = self._launch(snapshot, task, feedback, share)
        if ending.timed_out or ending.result.hit_budget:
            return True
        if problem := ending.result.error:
            if not self._has_completed_since(task):
                return self._after_failure(ending, problem)
            warn(f"its agent failed after the work had passed gitteam done: {problem}")
        self._retries.reset()
        self._replacements, self._fruitless, self._refusal = 0, self._fruitless + 1, ""
        self._complete()
        self._last = ending
        # Plain output does not show what the agent tried.
        is_plain = not cli_of(snapshot.role(task.role)).has_structured_output
        if (ending.result.obstacle or (is_plain and self._refusal)) and not self._has_completed_since(task):
            self._name_obstacle(ending.result.obstacle, head)
        return True

    def _give_up(self, feedback: list[str]) -> None:
        message = f"its agent ran {self._fruitless} times without getting further\n" + "\n".join(feedback)[:2000]
        if said := self._last.last_words:
            message += f"\nIt printed last:\n{said}"
        if obstacle := self._last.result.obstacle:
            self._block_at_obstacle(obstacle, message)
        else:
            block_task(self._repo, self._id, STUCK, message)

    def _name_obstacle(self, obstacle: str, head_before: str | None) -> None:
        """Stop at once if a setting or a sandbox explains why the agent could not commit, or if it is stuck already."""
        snapshot = Snapshot.take(self._repo)
        task = snapshot.task(self._id)
        role, checkout = snapshot.role(task.role), worktrees.worktree_of(self._repo, task).checkout
        if causes := commit_obstacles(snapshot, role, checkout) or denials_in(role, obstacle):
            self._block_at_obstacle(*(line for one in causes for line in (one.message, one.hint)), obstacle)
        elif obstacle and task.block and task.block.rule == STUCK:
            self._block_at_obstacle(obstacle, task.block.message)
        elif obstacle == READ_ONLY_GIT_DIR and self._repo.branch_tip(task.branch) == head_before:
            self._block_at_obstacle(obstacle)

    def _block_at_obstacle(self, *lines: str) -> None:
        block_task(self._repo, self._id, CANNOT_COMMIT, "its agent cannot declare or commit: " + "\n".join(lines))

    def _launch(self, snapshot: Snapshot, task: Task, feedback: list[str], share: float | None) -> Ending:
        """Launch the agent with the feedback and its unread messages.

        If the launch is cut short, the messages stay unread, so that no work lands which ignores them.
        """
        files = TaskFiles(self._repo, self._id)
        # A new session knows none of the messages of the earlier launches.
        repeating = self._afresh or not (cli_of(snapshot.role(task.role)).resumes and files.read(SESSION))
        cursor = files.read(READ_CURSOR)
        unread_text = take_messages(
            self._repo, self._id, snapshot.state.oid or "", _ROOM_FOR_MESSAGES, repeating=repeating
        )
        self._launches, self._judgings_in_a_row, ran_to_end = self._launches + 1, 0, False
        try:
            told = [*feedback, *filter(None, [unread_text])]
            ending = launch_teammate(
                snapshot, task, told, share, interactive=self._orders.interactive, afresh=self._afresh
            )
            self._afresh &= not (ending.stream.has_answered or self._orders.interactive)
            ran_to_end = not (ending.timed_out or ending.result.error or ending.result.hit_budget)
            return ending
        finally:
            if cursor and not ran_to_end and not self._has_completed_since(task):
                files.write(READ_CURSOR, cursor)

    def _has_completed_since(self, before: Task) -> bool:
        task = Snapshot.take(self._repo).state.tasks.get(self._id)
        return task is not None and len(task.completions) > len(before.completions)

    def _after_failure(self, ending: Ending, problem: str) -> bool:
        result = ending.result
        if (result.session_forgotten or result.session_refused) and self._replacements < _MOST_REPLACED_SESSIONS:
            why = "its earlier session is gone" if result.session_forgotten else f"its session cannot go on ({problem})"
            say(f"{why}, so it starts a new one; its work is kept")
            self._afresh, self._replacements = True, self._replacements + 1
            return True
        if self._retries.wait_after(result):
            return True
        block_task(self._repo, self._id, AGENT_FAILED, f"its agent failed: {problem}\n{ending.last_words}")
        return False

    def _complete(self) -> None:
        """Run `done` for an agent that exited without passing it."""
        snapshot = Snapshot.take(self._repo)
        task = snapshot.task(self._id)
        if progress(snapshot, task).state.needs_agent:
            try:
                require_some_work(snapshot, task)
                done_unattended(self._repo, task)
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

    def _put_up_for_review(self, snapshot: Snapshot, task: Task) -> bool:
        """Push the work, and reply if it answers a review. Fixes that were left uncommitted would be missing."""
        if self._launches and worktrees.uncommitted_paths(worktrees.worktree_of(self._repo, task), task):
            try:
                done_unattended(self._repo, task)
            except Refusal as refusal:
                self._refused(refusal)
                return self._work(snapshot, task)
        return self._land(task, only_for_review=True)

    def _deliver(self, task: Task, *, only_for_review: bool) -> Delivered:
        repo, name = self._repo, task.name
        delivered = propose(repo, name, may_await_review=True) if only_for_review else deliver(repo, name)
        # Nobody reads a worker's warning that its token has run out.
        if delivered.outcome == "pushed":
            require_accepted_sign_in(Snapshot.take(repo))
        return delivered

    def _land(self, task: Task, *, only_for_review: bool = False) -> bool:
        push = partial(self._deliver, task, only_for_review=only_for_review)
        try:
            say(through_outages(TaskFiles(self._repo, self._id), push).describe(self._repo.target))
        except (Refusal, CouldNotCheck) as error:
            snapshot = Snapshot.take(self._repo)
            task = snapshot.task(self._id)
            if (now := progress(snapshot, task)).state == TaskState.READY or now.awaits_only_approval:
                self._not_landed(snapshot, task, error)
            elif isinstance(error, CouldNotCheck):
                raise
            say(str(error))
            return True
        return False

    def _not_landed(self, snapshot: Snapshot, task: Task, error: GitteamError) -> None:
        """Send back work that fails a command, or stop at a person for anything else, such as uncommitted edits."""
        # The merge queue has tried the target alone already. Opening a pull request has not.
        if snapshot.team.landing == "pr" or task.pull_request:
            error = assign_fault(self._repo, self._id, error)
        if not (failing := [one for one in error.findings if rule(one.rule).from_command and not one.unchecked]):
            block_unchecked(self._repo, self._id, error.findings[0])
            raise error
        return_failing(snapshot, task, evaluate(snapshot, task, worktrees.head_of(self._repo, task)), failing, [])

    def _refused(self, refusal: GitteamError) -> None:
        say(str(refusal))
        self._refusal = describe(refusal.findings)

    def _share_left(self, task: Task) -> float | None:
        if self._orders.share is None:
            return None
        if (left := self._orders.share - allowance.spend(task).known + self._spent_before) <= 1e-6:
            raise OutOfShare
        return left
