"""Questions from a teammate to a person, and messages to a teammate."""

from collections import Counter
from collections.abc import Sequence

from gitteam.errors import Finding, Refusal
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.task import Question, Task
from gitteam.rules.ownership import check_paths
from gitteam.text import command, listed, one_line
from gitteam.work.inputs import checked_text
from gitteam.work.people.notify import notify

REFUSALS_BEFORE_ASKING = 3
_ASKED_FOR_IT = f"refused {REFUSALS_BEFORE_ASKING} times: "
_GRANTABLE = ("foreign-path", "protected-path", "unowned-path", "contested-path", "claimed-path")

MOST_MESSAGE_CHARACTERS = 4000


def open_questions(snapshot: Snapshot, task: Task) -> list[Question]:
    unanswered = [question for question in task.questions if not task.answer_to(question.id)]
    return [question for question in unanswered if not question.paths or still_refused(snapshot, task, question.paths)]


def waits_only_on_refusals(snapshot: Snapshot, task: Task) -> bool:
    """Its questions were filed for it by `note_refusal`, so it may well have found another way."""
    questions = open_questions(snapshot, task)
    return bool(questions) and not task.block and all(one.text.startswith(_ASKED_FOR_IT) for one in questions)


def still_refused(snapshot: Snapshot, task: Task, paths: Sequence[str]) -> list[Finding]:
    return check_paths(snapshot.policy, snapshot.write_context(task), paths).findings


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
        return Event(EventKind.ASK, task, f"asks {question.id} {one_line(text, 100)}")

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


def tell(repo: Repo, name: str, sender: str, text: str) -> Task:
    text = checked_text(text, "the message", MOST_MESSAGE_CHARACTERS)

    def edit(snapshot: Snapshot) -> Event:
        summary = f"message from {sender}: {one_line(text, 100)}"
        return Event(EventKind.TELL, snapshot.state.named(name), summary, "" if one_line(text, 100) == text else text)

    return transact(repo, edit).state.named(name)
