"""Stop a task at a human, and let the human know."""

import os
from collections import Counter
from collections.abc import Sequence

from gitteam.errors import Finding, GitteamError, Refusal
from gitteam.git.repo import Repo
from gitteam.git.runner import outside_git_environment
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import Event
from gitteam.ledger.transaction import transact
from gitteam.narration import say
from gitteam.rules.allowance import COULD_NOT_CHECK
from gitteam.rules.completion import cannot_start, open_uncertainties
from gitteam.rules.ownership import rule_on
from gitteam.rules.task import Hold, Question, Task
from gitteam.text import command, listed, one_line
from gitteam.work.actor import TEAMMATE_VARIABLE
from gitteam.work.inputs import checked_text

REFUSALS_BEFORE_ASKING = 3
_ASKED_FOR_IT = f"refused {REFUSALS_BEFORE_ASKING} times: "
_GRANTABLE = ("foreign-path", "protected-path", "unowned-path", "contested-path", "claimed-path")
_NOTIFY_TIMEOUT_SECONDS = 10
_UNSENT, _ANNOUNCED = "unsent", "announced"


def notify(snapshot: Snapshot, line: str) -> None:
    """Run the team file's `notify` with the line as one more argument. Never under the team lock."""
    from gitteam.workspace.shell import run_shell

    try:
        notifier = snapshot.team.notify
    except GitteamError:
        return
    if notifier:
        script = f'{notifier.rstrip()} "$GITTEAM_MESSAGE"'
        env = outside_git_environment() | {"GITTEAM_MESSAGE": one_line(line, 500)}
        ran = run_shell(script, snapshot.repo.git.directory, env, timeout=_NOTIFY_TIMEOUT_SECONDS, label="notify")
        if ran.code != 0:
            say(f"warning: notify failed: {one_line(ran.output, 200)}")
            if task := snapshot.state.find(os.environ.get(TEAMMATE_VARIABLE, "")):
                files = TaskFiles(snapshot.repo, task.id)
                files.write(_UNSENT, f"{files.read(_UNSENT) or ''}\n{one_line(line, 500)}")


def notify_unsent(snapshot: Snapshot, task: Task) -> None:
    """Send what could not be sent from the agent's environment, which may lack what `notify` needs."""
    files = TaskFiles(snapshot.repo, task.id)
    unsent = files.read(_UNSENT) or ""
    files.delete(_UNSENT)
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
    if any(finding.rule == "unapproved-plan" for finding in cannot_start(snapshot.team, role, task)):
        waiting[task.plan_digest] = f"the plan of {name} waits for approval (gitteam approve {name})"
    announced = (files.read(_ANNOUNCED) or "").split()
    if new := [key for key in waiting if key not in announced]:
        files.write(_ANNOUNCED, " ".join([*announced, *new]))
    for key in new:
        notify(snapshot, waiting[key])


def hold(repo: Repo, task_id: str, rule: str, message: str) -> None:
    """Make a task `needs-human`. The lines of `message` after its first are details for the inbox."""
    wanted = Hold(rule, message.strip())
    is_new: list[bool] = []

    def edit(snapshot: Snapshot) -> Event | None:
        task = snapshot.task(task_id)
        is_new[:] = [task.hold != wanted]
        task.hold = wanted
        return Event("hold", task, f"needs a human: {one_line(message, 200)}") if is_new[0] else None

    snapshot = transact(repo, edit)
    if is_new[0]:
        notify(snapshot, f"{snapshot.task(task_id).name} needs a human: {message}")


def hold_unchecked(repo: Repo, task_id: str, cause: Finding) -> None:
    """The hint goes to the inbox too: running it again is not always the way forward."""
    hold(repo, task_id, COULD_NOT_CHECK, "\n".join(filter(None, [cause.message, cause.output, cause.hint])))


def lift_hold(repo: Repo, task_id: str, rules: Sequence[str]) -> None:
    """Lift the task's hold if it has one of these rules."""

    def edit(snapshot: Snapshot) -> Event | None:
        task = snapshot.state.tasks.get(task_id)
        if task is None or task.hold is None or task.hold.rule not in rules:
            return None
        rule, task.hold = task.hold.rule, None
        return Event("retry", task, f"is tried again after {rule}")

    transact(repo, edit)


def open_questions(snapshot: Snapshot, task: Task) -> list[Question]:
    unanswered = [question for question in task.questions if not task.answer_to(question.id)]
    return [question for question in unanswered if not question.paths or still_refused(snapshot, task, question.paths)]


def waits_only_on_refusals(snapshot: Snapshot, task: Task) -> bool:
    """Its questions were filed for it by `note_refusal`, so it may well have found another way."""
    questions = open_questions(snapshot, task)
    return bool(questions) and not task.hold and all(one.text.startswith(_ASKED_FOR_IT) for one in questions)


def still_refused(snapshot: Snapshot, task: Task, paths: Sequence[str]) -> list[Finding]:
    return rule_on(snapshot.policy, snapshot.seat(task), paths).findings


def ask(repo: Repo, task_id: str, text: str, paths: Sequence[str] = ()) -> Question:
    """Park a question. Asking the same again adds nothing."""
    text = checked_text(text, "the question")
    outcome: list[tuple[Question, bool]] = []

    def edit(snapshot: Snapshot) -> Event | None:
        task = snapshot.task(task_id)
        if paths and not still_refused(snapshot, task, paths):
            message = f"nothing stops {task.name} from writing {listed(list(paths))}"
            raise Refusal("ask", Finding("nothing-to-grant", message, "go ahead, or ask without --path"))
        for earlier in open_questions(snapshot, task):
            if earlier.paths == list(paths) and (paths or earlier.text == text):
                outcome[:] = [(earlier, False)]
                return None
        question = Question(f"Q{len(task.questions) + 1}", text, list(paths))
        task.questions.append(question)
        outcome[:] = [(question, True)]
        return Event("ask", task, f"asks {question.id} {one_line(text, 100)}")

    snapshot = transact(repo, edit)
    question, is_new = outcome[0]
    if is_new:
        notify(snapshot, f"{snapshot.task(task_id).name} asks: {text} ({command('gitteam', 'inbox')})")
    return question


def note_refusal(repo: Repo, task_id: str, checkpoint: str, findings: Sequence[Finding]) -> None:
    """Log a refusal. A teammate that keeps hitting one path is stuck, so that goes to the inbox, once."""
    files = TaskFiles(repo, task_id)
    files.log_refusal(checkpoint, findings)
    if grantable := [finding for finding in findings if finding.rule in _GRANTABLE and finding.path]:
        times = Counter((refusal["rule"], refusal["path"]) for refusal in files.refusals())
        stuck = [finding for finding in grantable if times[finding.rule, finding.path] == REFUSALS_BEFORE_ASKING]
        paths = [finding.path for finding in stuck if finding.path]
        if paths and still_refused(snapshot := Snapshot.take(repo), snapshot.task(task_id), paths):
            ask(repo, task_id, _ASKED_FOR_IT + stuck[0].message, paths)
