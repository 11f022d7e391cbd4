"""Send a teammate a message. A person's amends its task, and one to a landed teammate starts a follow-up."""

from dataclasses import dataclass

from gitteam.errors import Finding, Refusal
from gitteam.git.repo import Repo
from gitteam.ledger.amendments import TOLD_BY, message_summary
from gitteam.ledger.landed import changed_since_landing, is_being_undone, is_undone
from gitteam.ledger.landings import reverted_by
from gitteam.ledger.local import SESSION, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.actor import A_PERSON, Actor
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import LANDING_UNDONE
from gitteam.model.task import Task
from gitteam.rules.reproducible import is_reproducible
from gitteam.text import command, listed, one_line, quoted
from gitteam.work import worktrees
from gitteam.work.inputs import checked_text
from gitteam.work.people.decide import git_identity, note_amendment
from gitteam.work.spawn import Request, spawn

MOST_MESSAGE_CHARACTERS = 4000


@dataclass(frozen=True)
class Sent:
    """`task` has the message. If that is a new task, it `follows` the one that had landed."""

    task: Task
    amends: bool = False
    follows: Task | None = None


def send(repo: Repo, actor: Actor, name: str, text: str) -> Sent:
    """Send the message, or make it a follow-up if the work has landed and the sender may start tasks."""
    snapshot = Snapshot.take(repo)
    task = snapshot.state.named(name)
    if not (actor.may_lead and is_finished(snapshot, task)):
        task = tell(repo, name, actor.title, text)
        # It may have landed just before the message came.
        if not is_finished(snapshot := Snapshot.take(repo), task):
            return Sent(task, amends=actor.is_human)
    return Sent(_follow_up(snapshot, task, actor.title, text), follows=task) if actor.may_lead else Sent(task)


def tell(repo: Repo, name: str, sender: str, text: str) -> Task:
    """Record the message, and return the task. `sender` is an actor's title."""
    text = checked_text(text, "the message", MOST_MESSAGE_CHARACTERS)

    def edit(snapshot: Snapshot) -> Event:
        task, short = snapshot.state.named(name), one_line(text, 100)
        event = Event(EventKind.TELL, task, message_summary(sender, short), "" if short == text else text)
        if sender == A_PERSON and not is_finished(snapshot, task):
            note_amendment(task)
            event.trailers.append((TOLD_BY, one_line(git_identity(repo))))
        return event

    return transact(repo, edit).state.named(name)


def is_finished(snapshot: Snapshot, task: Task) -> bool:
    """True if the task's work has landed and is still on the target, so that no agent will take it up again."""
    return not task.live and not is_undone(snapshot.repo, task, snapshot.target)


def _follow_up(snapshot: Snapshot, landed: Task, sender: str, text: str) -> Task:
    """Give a landed teammate the message as a new task, with the same name, worktree and agent session."""
    repo, text = snapshot.repo, checked_text(text, "the message", MOST_MESSAGE_CHARACTERS)
    if findings := _obstacles(snapshot, landed):
        raise Refusal(f"start a follow-up for {quoted(landed.name)}", *findings)
    request = Request(
        landed.role, text, landed.name, [landed.name], model=landed.model, follows=True, by_person=sender == A_PERSON
    )
    task = spawn(repo, request).task
    if session := TaskFiles(repo, landed.id).read(SESSION):
        TaskFiles(repo, task.id).write(SESSION, session)
    # A session that goes on gets no new prompt with its task, so it learns of this one as it does of any message.
    summary = f"follow-up task from {sender}; the earlier work has landed, and the branch starts again at {repo.target}"
    return transact(repo, lambda fresh: Event(EventKind.TELL, fresh.task(task.id), summary, text)).task(task.id)


def _obstacles(snapshot: Snapshot, landed: Task) -> list[Finding]:
    repo, name = snapshot.repo, landed.name
    anew = f"give the work to a new teammate: {command('gitteam', 'spawn', landed.role)} 'TASK'"
    if reverted_by(snapshot, landed) or is_being_undone(landed):
        message = f"the landing of {quoted(name)} was reverted, so a follow-up would lack that work"
        return [Finding(LANDING_UNDONE, message, f"reopen it with gitteam undo {name}, then tell it again; or {anew}")]
    if repo.worktree_of(landed.id) is None:
        return [Finding("no-worktree", f"{quoted(name)} has landed, and has no worktree here", anew)]
    if findings := worktrees.off_branch(worktrees.worktree_of(repo, landed), landed):
        return findings
    if paths := [path for path in changed_since_landing(repo, landed, snapshot.target) if not is_reproducible(path)]:
        message = f"its worktree has changed since it landed: {listed(paths)}"
        hint = f"to land that first, commit it and run gitteam done --as {name}; or {anew}"
        return [Finding("uncommitted-work", message, hint)]
    return []
