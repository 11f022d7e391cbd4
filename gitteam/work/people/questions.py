"""Questions from a teammate to a person."""

from collections import Counter
from collections.abc import Sequence

from gitteam.errors import Finding, Refusal
from gitteam.git.repo import Repo
from gitteam.ledger.local import AUTOMATIC_QUESTIONS, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact_with_result
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import rule
from gitteam.model.task import Question, Task
from gitteam.rules.ownership import check_paths
from gitteam.text import listed, one_line
from gitteam.work.inputs import checked_text
from gitteam.work.people.notify import notify

REFUSALS_BEFORE_ASKING = 3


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
