"""Get a person's attention: ask a question, block a task until they act, and notify them."""

import os
from collections import Counter
from collections.abc import Sequence

from gitteam.errors import Finding, GitteamError, Refusal
from gitteam.git.repo import Repo
from gitteam.git.runner import outside_git_environment
from gitteam.ledger.local import ANNOUNCED, AUTOMATIC_QUESTIONS, UNSENT, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact, transact_with_result
from gitteam.model.events import Event, EventKind
from gitteam.model.names import TEAMMATE_VARIABLE
from gitteam.model.rules import COULD_NOT_CHECK, TARGET_BROKEN, UNAPPROVED_PLAN, rule
from gitteam.model.task import Block, Question, Task
from gitteam.narration import warn
from gitteam.rules.completion import cannot_start, open_uncertainties
from gitteam.rules.ownership import check_paths
from gitteam.text import listed, one_line
from gitteam.work.inputs import checked_text
from gitteam.workspace.processes import run_shell

REFUSALS_BEFORE_ASKING = 3
_NOTIFY_TIMEOUT_SECONDS = 10


def open_questions(snapshot: Snapshot, task: Task) -> list[Question]:
    unanswered = [question for question in task.questions if not task.answer_to(question.id)]
    return [question for question in unanswered if not question.paths or still_refused(snapshot, task, question.paths)]


def waits_only_on_refusals(snapshot: Snapshot, task: Task) -> bool:
    """True if gitteam filed all of the task's open questions, so that it may well have found another way."""
    questions = open_questions(snapshot, task)
    automatic = (TaskFiles(snapshot.repo, task.id).read(AUTOMATIC_QUESTIONS) or "").split()
    return bool(questions) and not task.block and all(question.id in automatic for question in questions)


def still_refused(snapshot: Snapshot, task: Task, paths: Sequence[str]) -> list[Finding]:
    return check_paths(snapshot.policy, snapshot.write_context(task), paths).findings


def ask(repo: Repo, task_id: str, text: str, paths: Sequence[str] = ()) -> Question:
    """Park a question. Asking the same again adds nothing."""
    text = checked_text(text, "the question")

    def edit(snapshot: Snapshot) -> tuple[Event | None, tuple[Question, bool]]:
        task = snapshot.task(task_id)
        if paths and not still_refused(snapshot, task, paths):
            message = f"nothing stops {task.name} from writing {listed(list(paths))}"
            raise Refusal("ask", Finding("nothing-to-grant", message, "go ahead, or ask without --path"))
        for earlier in open_questions(snapshot, task):
            if earlier.paths == list(paths) and (paths or earlier.text == text):
                return None, (earlier, False)
        question = Question(f"Q{len(task.questions) + 1}", text, list(paths))
        task.questions.append(question)
        return Event(EventKind.ASK, task, f"asks {question.id} {one_line(text, 100)}"), (question, True)

    snapshot, (question, is_new) = transact_with_result(repo, edit)
    if is_new:
        notify(snapshot, f"{snapshot.task(task_id).name} asks: {text} (gitteam inbox)")
    return question


def note_refusal(repo: Repo, task_id: str, checkpoint: str, findings: Sequence[Finding]) -> None:
    """Log a refusal. A teammate that keeps being refused one path is stuck, so that goes to the inbox, once."""
    files = TaskFiles(repo, task_id)
    files.log_refusal(checkpoint, findings)
    grantable = {finding.path: finding for finding in findings if finding.path and rule(finding.rule).grantable}
    times = Counter((refusal["rule"], refusal["path"]) for refusal in (files.refusals() if grantable else ()))
    stuck = [path for path, finding in grantable.items() if times[finding.rule, path] >= REFUSALS_BEFORE_ASKING]
    if not stuck:
        return
    snapshot = Snapshot.take(repo)
    task = snapshot.task(task_id)
    asked = {path for question in task.questions for path in question.paths}
    paths = [path for path in stuck if path not in asked]
    if paths and still_refused(snapshot, task, paths):
        question = ask(repo, task_id, f"refused {REFUSALS_BEFORE_ASKING} times: {grantable[paths[0]].message}", paths)
        files.write(AUTOMATIC_QUESTIONS, f"{files.read(AUTOMATIC_QUESTIONS) or ''} {question.id}")


def block_task(repo: Repo, task_id: str, rule: str, message: str) -> None:
    """Make a task `needs-human`. The lines of `message` after its first are details for the inbox."""
    wanted = Block(rule, message.strip())

    def edit(snapshot: Snapshot) -> tuple[Event | None, bool]:
        task = snapshot.task(task_id)
        if task.block == wanted:
            return None, False
        task.block = wanted
        return Event(EventKind.BLOCK, task, f"needs a human: {one_line(message, 200)}"), True

    snapshot, is_new = transact_with_result(repo, edit)
    if is_new:
        notify(snapshot, f"{snapshot.task(task_id).name} needs a human: {message}")


def block_unchecked(repo: Repo, task_id: str, cause: Finding) -> None:
    """Block a task because a check got no answer. The inbox shows the cause with its output and its hint."""
    rule, hint = COULD_NOT_CHECK, cause.hint
    if cause.rule == TARGET_BROKEN:
        name = Snapshot.take(repo).task(task_id).name
        rule, hint = TARGET_BROKEN, f"fix {repo.target} first, or give that job to this agent: gitteam tell {name} TEXT"
    block_task(repo, task_id, rule, "\n".join(filter(None, [cause.message, cause.output, hint])))


def unblock(repo: Repo, task_id: str, rules: Sequence[str]) -> None:
    """Lift the task's block if it has one of these rules."""

    def edit(snapshot: Snapshot) -> Event | None:
        task = snapshot.state.tasks.get(task_id)
        if task is None or task.block is None or task.block.rule not in rules:
            return None
        rule, task.block = task.block.rule, None
        return Event(EventKind.RETRY, task, f"is tried again after {rule}")

    transact(repo, edit)


def notify(snapshot: Snapshot, line: str) -> None:
    """Run the team file's `notify` with the line as one more argument. Never under the team lock."""
    try:
        notifier = snapshot.team.notify
    except GitteamError:
        return
    if notifier:
        script = f'{notifier.rstrip()} "$GITTEAM_MESSAGE"'
        env = outside_git_environment() | {"GITTEAM_MESSAGE": one_line(line, 500)}
        ran = run_shell(script, snapshot.repo.git.directory, env, timeout=_NOTIFY_TIMEOUT_SECONDS, label="notify")
        if ran.code != 0:
            warn(f"notify failed: {one_line(ran.output, 200)}")
            if task := snapshot.state.find(os.environ.get(TEAMMATE_VARIABLE, "")):
                files = TaskFiles(snapshot.repo, task.id)
                files.write(UNSENT, f"{files.read(UNSENT) or ''}\n{one_line(line, 500)}")


def notify_unsent(snapshot: Snapshot, task: Task) -> None:
    """Send what could not be sent from the agent's environment, which may lack what `notify` needs."""
    files = TaskFiles(snapshot.repo, task.id)
    unsent = files.read(UNSENT) or ""
    files.delete(UNSENT)
    for line in filter(None, unsent.splitlines()):
        notify(snapshot, line)


def notify_of_declarations(snapshot: Snapshot, task: Task) -> None:
    """Announce a plan or an uncertainty that waits for a person, each once."""
    role = snapshot.team.role(task.role) if snapshot.has_rules else None
    if role is None:
        return
    files, name = TaskFiles(snapshot.repo, task.id), task.name
    doubts = open_uncertainties(role, task) if role.resolve_by == "human" else []
    waiting = {doubt.id: f"{name} is unsure: {doubt.text} (gitteam inbox)" for doubt in doubts}
    if any(finding.rule == UNAPPROVED_PLAN for finding in cannot_start(snapshot.team, role, task)):
        waiting[task.plan_digest] = f"the plan of {name} waits for approval (gitteam approve {name})"
    announced = (files.read(ANNOUNCED) or "").split()
    if new := [key for key in waiting if key not in announced]:
        files.write(ANNOUNCED, " ".join([*announced, *new]))
    for key in new:
        notify(snapshot, waiting[key])
