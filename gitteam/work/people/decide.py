"""A person's decisions. Each is first proposed, so that what is recorded is what the person saw."""

import getpass
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gitteam.errors import BadInput, Finding, Refusal, require_none
from gitteam.git.cache import Cache
from gitteam.git.reader import is_object_id
from gitteam.git.repo import Repo
from gitteam.ledger import signatures
from gitteam.ledger.record import view
from gitteam.ledger.reviewed import fingerprint_of
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact_with_result
from gitteam.model.events import Event, EventKind
from gitteam.model.names import RECORDS
from gitteam.model.rules import DECLINED, blocks_lifted_by
from gitteam.model.task import Decision, Task
from gitteam.narration import say
from gitteam.rules import allowance
from gitteam.rules.joining import new_ids
from gitteam.rules.ownership import PathSet
from gitteam.text import counted, indented, listed, one_line, quoted
from gitteam.work.inputs import checked_text
from gitteam.work.teammate.declare import doubt_trailers
from gitteam.work.teammate.record_commit import commit_record


@dataclass(frozen=True)
class ProposedDecision:
    """A decision that has yet to be recorded. The person reads `shown`, and says yes to `question`.

    `apply` runs under the team lock, once the decisions are on the task, and returns the event.
    """

    task: Task
    decisions: list[Decision]
    question: str
    apply: Callable[[Snapshot, Task], Event]
    shown: str = ""


Confirm = Callable[[ProposedDecision], bool]


@dataclass(frozen=True)
class Person:
    """Who takes a decision. `key` is the SSH key file to sign with, if any."""

    name: str
    key: str | None

    @classmethod
    def identify(cls, snapshot: Snapshot, key: str | None) -> "Person":
        """Say who decides. Under `approvers` that is whoever is listed for the key, by default git's signing key."""
        repo, team = snapshot.repo, snapshot.team
        if not team.approvers:
            return cls(git_identity(repo), key)
        where = team.at(team.key_lines["approvers"])
        key = key or _git_signing_key(repo)
        if key is None:
            message = f"a decision counts only when one of the approvers signs it ({where})"
            raise Refusal("decide", Finding("unsigned-decision", message, "add --sign-key FILE, your SSH key"))
        public = signatures.public_key(key)
        for line in team.approvers:
            if public in line.split():
                return cls(line.split()[0].split(",")[0], key)
        message = f"{quoted(key)} is not the key of an approver ({where})"
        hint = f"have one of them decide: {listed([line.split()[0] for line in team.approvers])}"
        raise Refusal("decide", Finding("not-an-approver", message, hint))

    def put_name_to(self, snapshot: Snapshot, task_id: str, decision: Decision) -> Decision:
        named = replace(decision, by=self.name)
        if self.key is None:
            return named
        fingerprint = None
        if snapshot.team.approvers and is_object_id(named.subject):
            fingerprint = fingerprint_of(snapshot.repo, snapshot.task(task_id), named.subject, snapshot.target)
        signed = replace(named, signature=signatures.sign(task_id, named, self.key, fingerprint))
        approvers, cache = snapshot.team.approvers, Cache(snapshot.repo.local_dir)
        if approvers and not signatures.is_signed_by_approver(task_id, signed, approvers, cache):
            message = f"the signature made with {quoted(self.key)} does not verify for {quoted(self.name)}"
            raise Refusal("decide", Finding("not-an-approver", message, "check that line of approvers"))
        return signed


def take_decision(
    snapshot: Snapshot,
    verb: str,
    name: str,
    propose: Callable[[Snapshot, Task], ProposedDecision],
    key: str | None,
    confirm: Confirm | None,
) -> tuple[ProposedDecision, Event]:
    """Record a decision that is signed with `key`, or that a person says yes to through `confirm`."""
    task = snapshot.state.named(name)
    if not task.live:
        message = f"the work of {quoted(task.name)} has landed"
        hint = f"ask for more with gitteam tell {task.name} TEXT, or take it back with gitteam undo {task.name}"
        raise Refusal(verb, Finding("already-landed", message, hint))
    proposal = propose(snapshot, task)
    return proposal, record(snapshot, proposal, get_consent(snapshot, verb, proposal, key, confirm))


def get_consent(
    snapshot: Snapshot, verb: str, proposal: ProposedDecision, key: str | None, confirm: Confirm | None
) -> Person:
    """Return the person who agrees to the proposal, by a key or through `confirm`. Nothing is recorded."""
    if key is None and confirm is None:
        message = f"only a person can {verb}, and there is no terminal to ask one on"
        raise Refusal(verb, Finding("human-only", message, "run it in a terminal, or add --sign-key FILE"))
    person = Person.identify(snapshot, key)
    if confirm is None and proposal.shown:
        say(proposal.shown)
    if confirm and not confirm(proposal):
        raise Refusal(verb, Finding(DECLINED, "you did not answer yes, so nothing was recorded"))
    return person


def record(snapshot: Snapshot, proposal: ProposedDecision, person: Person) -> Event:
    """Write the decision to the ledger under the person's name."""
    repo, task_id = snapshot.repo, proposal.task.id
    decisions = [person.put_name_to(snapshot, task_id, decision) for decision in proposal.decisions]

    def edit(fresh: Snapshot) -> tuple[Event, Event]:
        task = fresh.task(task_id)
        # The write may first have joined another machine's ledger, which renumbers doubts and questions.
        task.decisions += [decision.following(new_ids(proposal.task, task)) for decision in decisions]
        event = proposal.apply(fresh, task)
        event.summary = f"{one_line(person.name)} {event.summary}"
        event.trailers.append(("Decided-By", one_line(person.name)))
        return event, event

    after, event = transact_with_result(repo, edit)
    # Finished work must not turn stale because a person answered or granted something.
    for task in after.state.live():
        before = snapshot.state.tasks.get(task.id)
        if task.completion and before and (task.id == task_id or view(before) != view(task)):
            commit_record(repo, task, f"Note a decision in the record of {task.name}", doubt_trailers(task))
    return event


def note_amendment(task: Task) -> None:
    """Void the last verdict, whose judge read the task as it was. Its round is given back."""
    if task.verdicts:
        task.verdicts[-1].outdate()
    if task.block and task.block.rule in blocks_lifted_by("amendment"):
        task.block = None


def answer(task: Task, item_id: str, text: str) -> ProposedDecision:
    text, item_id = checked_text(text, "the answer"), item_id.upper()
    asked = task.asked()
    if item_id not in asked:
        message = f"{quoted(task.name)} has no question or uncertainty {quoted(item_id)}"
        hint = f"it has {listed(list(asked), 20)}" if asked else f"to send it a message: gitteam tell {task.name} TEXT"
        raise BadInput("answer", Finding("unknown-question", message, hint))

    def apply(_: Snapshot, fresh: Task) -> Event:
        note_amendment(fresh)
        summary = f"answered {fresh.decisions[-1].subject} ({one_line(asked[item_id], 80)}): {one_line(text, 200)}"
        return Event(EventKind.ANSWER, fresh, summary, text if text != one_line(text, 200) else "")

    return ProposedDecision(
        task,
        [Decision("answer", "", now(), item_id, text)],
        f"Answer {item_id} of {task.name} with {quoted(one_line(text, 200))}?",
        apply,
        f"{item_id}:\n{indented(asked[item_id])}",
    )


def grant(snapshot: Snapshot, task: Task, paths: Sequence[str]) -> ProposedDecision:
    action = f"grant files to {quoted(task.name)}"
    require_none(action, _ungrantable(snapshot, task, paths))
    taken = _held_by_others(snapshot, task, paths)
    notes = [f"This takes {listed(held)} from {other.name}, whose changes there cannot land." for other, held in taken]

    def apply(fresh: Snapshot, grantee: Task) -> Event:
        require_none(action, _ungrantable(fresh, grantee, paths))
        moves = []
        for other, held in _held_by_others(fresh, grantee, paths):
            lost = set(held)
            other.claims = [path for path in other.claims if path not in lost]
            other.grants = [path for path in other.grants if path not in lost]
            moves.append(f"; {listed(held)} moved from {other.name}")
        grantee.grants = list(dict.fromkeys([*grantee.grants, *paths]))
        return Event(EventKind.GRANT, grantee, f"granted {listed(list(paths))} to {grantee.name}{''.join(moves)}")

    question = f"Let {task.name} write {listed(list(paths), 50)} for this task?"
    return ProposedDecision(task, [Decision("grant", "", now(), paths=list(paths))], question, apply, "\n".join(notes))


def extend(snapshot: Snapshot, task: Task, amounts: dict[str, float]) -> ProposedDecision:
    """Propose more rounds, money or time: by default, what has run out. Any block is lifted."""
    role, action = snapshot.role(task.role), f"extend {quoted(task.name)}"
    limits = {"rounds": ("judge", role.judge), "dollars": ("budget", role.budget), "seconds": ("timeout", role.timeout)}
    for unit in amounts:
        key, limit = limits[unit]
        if limit is None:
            message = f"role {quoted(role.name)} has no {key} ({snapshot.team.at(role.line)})"
            raise BadInput(action, Finding("nothing-to-extend", message, "leave that option out"))
    amounts = amounts or allowance.usual_extension(role, task)
    if not amounts and task.block is None:
        hint = "to give it more in advance, add --rounds, --budget or --time"
        raise Refusal(action, Finding("nothing-to-extend", f"{quoted(task.name)} is at no limit", hint))
    spelt: dict[str, Callable[[float], str]] = {
        "rounds": lambda number: counted(int(number), "more judge round"),
        "dollars": lambda number: f"{allowance.in_dollars(number)} more",
        "seconds": lambda number: f"{allowance.in_time(number)} more",
    }
    more = " and ".join(spelt[unit](number) for unit, number in amounts.items()) or "another try"

    def apply(_: Snapshot, fresh: Task) -> Event:
        fresh.block = None
        return Event(EventKind.EXTEND, fresh, f"gave {fresh.name} {more}")

    decision = Decision("extend", "", now(), amounts=amounts)
    # Below its first line, a block's message is what an agent or a gate printed.
    cause, _, details = (task.block.message if task.block else "").partition("\n")
    return ProposedDecision(
        task, [decision], f"Give {task.name} {more}?", apply, f"{cause}\n{indented(details)}".rstrip()
    )


def _held_by_others(snapshot: Snapshot, task: Task, paths: Sequence[str]) -> list[tuple[Task, list[str]]]:
    spelling = snapshot.repo.spelling
    wanted = PathSet.of(paths, spelling)
    found = []
    for other in _others(snapshot, task):
        held = [path for path in [*other.claims, *other.grants] if wanted.covers(spelling.fold(path))]
        if snapshot.claims_merge:
            held = [path for path in held if snapshot.cannot_merge(path, other)]
        if held:
            found.append((other, held))
    return found


def _others(snapshot: Snapshot, task: Task) -> list[Task]:
    return [other for other in snapshot.state.live() if other.id != task.id]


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
    if snapshot.claims_merge:
        return findings
    wanted = PathSet.of(paths, spelling)
    for other in _others(snapshot, task):
        for folder in other.held_grants():
            if wanted.covers(spelling.fold(folder)):
                continue
            inside = [path for path in paths if PathSet.of([folder], spelling).covers(spelling.fold(path))]
            for path in inside:
                message = f"{quoted(path)} is inside {quoted(folder)}, which is granted to {quoted(other.name)}"
                hint = f"grant the whole folder, or have {other.name} release it"
                findings.append(Finding("claimed-path", message, hint, path=path))
    return findings


def git_identity(repo: Repo) -> str:
    return repo.config.get("user.email") or repo.config.get("user.name") or getpass.getuser()


def _git_signing_key(repo: Repo) -> str | None:
    path = os.path.expanduser(repo.config.get("user.signingkey", ""))
    return path if repo.config.get("gpg.format") == "ssh" and os.path.isfile(path) else None
