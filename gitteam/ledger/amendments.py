"""What people have added to a task since it was given: their messages, answers and rejections."""

from dataclasses import dataclass

from gitteam.git import history
from gitteam.git.history import Commit
from gitteam.ledger.events import task_events
from gitteam.ledger.reviewed import recorded_fingerprints
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.actor import A_PERSON
from gitteam.model.events import EventKind
from gitteam.model.task import Decision, Task

TOLD_BY = "Told-By"


@dataclass(frozen=True)
class Amendment:
    """`kind` is tell, answer or reject. `about` says what was answered or rejected, and `asked` quotes the teammate."""

    kind: str
    by: str
    text: str
    about: str = ""
    asked: str = ""

    @property
    def action(self) -> str:
        return {"tell": "said", "answer": f"answered {self.about}", "reject": f"rejected {self.about}"}[self.kind]

    def as_json(self) -> dict[str, str]:
        return {"kind": self.kind, "by": self.by, "text": self.text, "about": self.about, "asked": self.asked}


def message_summary(sender: str, text: str) -> str:
    return f"message from {sender}: {text}"


def amendments_of(snapshot: Snapshot, task: Task) -> list[Amendment]:
    """List a task's amendments, oldest first. A message from an agent is none.

    Messages are stored only as events, which every ledger format can hold. Decisions are read from the task,
    where their signatures are checked, and their events give only the order.
    """
    decided = {
        kind: [decision for decision in task.decisions if decision.kind == kind]
        for kind in (EventKind.ANSWER.value, EventKind.REJECT.value)
    }
    found: list[Amendment | None] = []
    for event in task_events(snapshot.repo, snapshot.state.oid, task.id):
        if event.value("Event") == EventKind.TELL:
            found.append(_from_message(snapshot, event))
        elif waiting := decided.get(event.value("Event")):
            found.append(_from_decision(snapshot, task, waiting.pop(0)))
    found += [_from_decision(snapshot, task, decision) for rest in decided.values() for decision in rest]
    return [amendment for amendment in found if amendment]


def _from_message(snapshot: Snapshot, event: Commit) -> Amendment | None:
    # The subject decides, since release 0.1.0 writes no trailer.
    lead_in = f"{event.value('Teammate')}: {message_summary(A_PERSON, '')}"
    if not event.subject.startswith(lead_in):
        return None
    text = history.body_of(snapshot.repo, event.oid) or event.subject.removeprefix(lead_in)
    return Amendment("tell", event.value(TOLD_BY) or A_PERSON, text)


def _from_decision(snapshot: Snapshot, task: Task, decision: Decision) -> Amendment | None:
    if not decision.counts:
        return None
    if decision.kind == "answer":
        return Amendment("answer", decision.by, decision.text, decision.subject, task.asked().get(decision.subject, ""))
    # The subject is a commit, which only its event may tell of here, or else the digest of a plan.
    repo, subject = snapshot.repo, decision.subject
    is_work = repo.commit(subject) or recorded_fingerprints(repo, snapshot.state.oid, task, subject)
    about = f"the work at {subject[:12]}" if is_work else "the plan"
    return Amendment("reject", decision.by, decision.text, about)
