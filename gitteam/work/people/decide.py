"""A person's decisions. Each is first proposed, so that what is recorded is what the person saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gitteam.errors import BadInput, Finding, Refusal, require_none
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import Event, now
from gitteam.ledger.transaction import transact
from gitteam.rules import allowance
from gitteam.rules.ownership import RECORDS, PathSet
from gitteam.rules.task import Decision, Task
from gitteam.text import counted, indented, listed, one_line, quoted
from gitteam.work.inputs import checked_text
from gitteam.work.people.person import Person
from gitteam.work.teammate.record_commit import commit_record


@dataclass(frozen=True)
class Proposal:
    """`shown` is what the person must read, and `question` what they say yes to.

    `apply` runs under the team lock, once the decisions are on the task, and returns the event.
    """

    task: Task
    decisions: list[Decision]
    question: str
    apply: Callable[[Snapshot, Task], Event]
    shown: str = ""


def record(snapshot: Snapshot, proposal: Proposal, person: Person) -> Event:
    from gitteam.ledger.record import view

    repo, task_id = snapshot.repo, proposal.task.id
    decisions = [person.put_name_to(snapshot, task_id, decision) for decision in proposal.decisions]
    events: list[Event] = []

    def edit(fresh: Snapshot) -> Event:
        task = fresh.task(task_id)
        task.decisions += decisions
        event = proposal.apply(fresh, task)
        event.summary = f"{one_line(person.name)} {event.summary}"
        event.trailers.append(("Decided-By", one_line(person.name)))
        events[:] = [event]
        return event

    # Finished work must not turn stale because a person answered or granted something.
    for task in transact(repo, edit).state.live():
        if task.completion and (before := snapshot.state.tasks.get(task.id)) and view(before) != view(task):
            commit_record(repo, task, f"Note a decision in the record of {task.name}")
    return events[0]


def answer(task: Task, item_id: str, text: str) -> Proposal:
    text, item_id = checked_text(text, "the answer"), item_id.upper()
    asked = {one.id: one.text for one in task.questions} | {one.id: one.text for one in task.uncertainties}
    if item_id not in asked:
        message = f"{quoted(task.name)} has no question or uncertainty {quoted(item_id)}"
        hint = f"it has {listed(list(asked), 20)}" if asked else f"to send it a message: gitteam tell {task.name} TEXT"
        raise BadInput("answer", Finding("unknown-question", message, hint))
    summary = f"answered {item_id} ({one_line(asked[item_id], 80)}): {one_line(text, 200)}"
    return Proposal(
        task,
        [Decision("answer", "", now(), item_id, text)],
        f"Answer {item_id} of {task.name} with {quoted(one_line(text, 200))}?",
        lambda _, fresh: Event("answer", fresh, summary, text if text != one_line(text, 200) else ""),
        f"{item_id}:\n{indented(asked[item_id])}",
    )


def grant(snapshot: Snapshot, task: Task, paths: Sequence[str]) -> Proposal:
    require_none("grant them", _ungrantable(snapshot, task, paths))
    taken = _held_by_others(snapshot, task, paths)
    notes = [f"This takes {listed(held)} from {other.name}, whose changes there cannot land." for other, held in taken]

    def apply(fresh: Snapshot, grantee: Task) -> Event:
        require_none("grant them", _ungrantable(fresh, grantee, paths))
        moves = []
        for other, held in _held_by_others(fresh, grantee, paths):
            lost = set(held)
            other.claims = [path for path in other.claims if path not in lost]
            other.grants = [path for path in other.grants if path not in lost]
            moves.append(f"; {listed(held)} moved from {other.name}")
        grantee.grants = list(dict.fromkeys([*grantee.grants, *paths]))
        return Event("grant", grantee, f"granted {listed(list(paths))} to {grantee.name}{''.join(moves)}")

    question = f"Let {task.name} write {listed(list(paths), 50)} for this task?"
    return Proposal(task, [Decision("grant", "", now(), paths=list(paths))], question, apply, "\n".join(notes))


def extend(snapshot: Snapshot, task: Task, amounts: dict[str, float]) -> Proposal:
    """With no amounts, what has run out is given once more. Any hold is lifted."""
    role = snapshot.role(task.role)
    limits = {"rounds": ("judge", role.judge), "dollars": ("budget", role.budget), "seconds": ("timeout", role.timeout)}
    for key in (limits[unit][0] for unit in amounts if limits[unit][1] is None):
        message = f"role {quoted(role.name)} has no {key} ({snapshot.team.at(role.line)})"
        raise BadInput("extend the task", Finding("nothing-to-extend", message, "leave that option out"))
    amounts = amounts or allowance.usual_extension(role, task)
    if not amounts and task.hold is None:
        hint = "to give it more in advance, add --rounds, --budget or --time"
        raise Refusal("extend the task", Finding("nothing-to-extend", f"{quoted(task.name)} is at no limit", hint))
    spelt: dict[str, Callable[[float], str]] = {
        "rounds": lambda number: counted(int(number), "more judge round"),
        "dollars": lambda number: f"{allowance.in_dollars(number)} more",
        "seconds": lambda number: f"{allowance.in_time(number)} more",
    }
    more = " and ".join(spelt[unit](number) for unit, number in amounts.items()) or "another try"

    def apply(_: Snapshot, fresh: Task) -> Event:
        fresh.hold = None
        return Event("extend", fresh, f"gave {fresh.name} {more}")

    decision = Decision("extend", "", now(), amounts=amounts)
    # Below its first line, a hold's message is what an agent or a gate printed.
    cause, _, details = (task.hold.message if task.hold else "").partition("\n")
    return Proposal(task, [decision], f"Give {task.name} {more}?", apply, f"{cause}\n{indented(details)}".rstrip())


def _held_by_others(snapshot: Snapshot, task: Task, paths: Sequence[str]) -> list[tuple[Task, list[str]]]:
    spelling = snapshot.repo.spelling
    wanted = PathSet.of(paths, spelling)
    others = (other for other in snapshot.state.live() if other.id != task.id)
    held = (
        (one, [path for path in [*one.claims, *one.grants] if wanted.covers(spelling.fold(path))]) for one in others
    )
    return [(other, taken) for other, taken in held if taken]


def _ungrantable(snapshot: Snapshot, task: Task, paths: Sequence[str]) -> list[Finding]:
    role, spelling = snapshot.role(task.role), snapshot.repo.spelling
    if role.read_only:
        message = f"role {quoted(role.name)} is read-only ({snapshot.team.at(role.line)}), which no grant changes"
        return [Finding("read-only", message, "give the work to another role")]
    findings = [
        Finding("protected-path", f"{quoted(path)} is written by gitteam from the ledger", "leave it out", path=path)
        for path in paths
        if spelling.fold(path).startswith(f"{RECORDS}/")
    ]
    wanted = PathSet.of(paths, spelling)
    for other in (other for other in snapshot.state.live() if other.id != task.id):
        for folder in (held for held in other.held_grants() if not wanted.covers(spelling.fold(held))):
            for path in (path for path in paths if PathSet.of([folder], spelling).covers(spelling.fold(path))):
                message = f"{quoted(path)} is inside {quoted(folder)}, which is granted to {quoted(other.name)}"
                hint = f"grant the whole folder, or have {other.name} release it"
                findings.append(Finding("claimed-path", message, hint, path=path))
    return findings
