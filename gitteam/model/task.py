"""The facts about a task that the ledger stores and the gates read.

An attribute is stored only if it has a row in `FIELDS`, in ledger/state.py.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field, replace
from itertools import takewhile
from typing import Any

from gitteam.model.names import record_path

# Follows the signature of an answer whose subject was renumbered. A field of its own would not fit ledger format 1.
_SIGNED_AS = "\nSigned-Subject: "
# Stands in a verdict's `covers` once a person has amended the task, for the same reason.
_OUTDATED = "outdated"
# How the reason starts for which `undo` returns work to its teammate.
UNDONE_BY = "its landing was undone by"


@dataclass
class Stored:
    """A task or a part of one. It carries the fields that a later gitteam stored, so that a write keeps them."""

    unknown_fields: dict[str, Any] = field(default_factory=dict, kw_only=True, repr=False, compare=False)


@dataclass
class Step(Stored):
    text: str
    state: str = "open"  # or finished, or dropped with a `why`
    why: str = ""


@dataclass
class FileNote(Stored):
    """An entry of the code view: which files change, and why."""

    pattern: str
    why: str


@dataclass
class Uncertainty(Stored):
    id: str
    text: str
    evidence: str = ""


@dataclass
class Question(Stored):
    """A question that waits for a person. One with `paths` needs no answer once the teammate may write them all."""

    id: str
    text: str
    paths: list[str] = field(default_factory=list)


@dataclass
class Completion(Stored):
    """A pass of `done` on `commit`.

    `landed` is the target's commit at which its record was first seen there. `returned` says why the
    work went back to the teammate, which voids this completion.
    """

    commit: str
    at: str
    gates: list[str] = field(default_factory=list)
    landed: str = ""
    returned: str = ""


@dataclass
class Verdict(Stored):
    """A judge's score for `commit`. `covers` names the uncertainties whose evidence it was shown."""

    commit: str
    at: str
    judge: str
    score: float
    findings: list[dict[str, Any]] = field(default_factory=list)
    covers: list[str] = field(default_factory=list)
    # As in a verdict's JSON document, from which the views build it again. Read it with `is_outdated`.
    outdated: InitVar[bool] = False

    def __post_init__(self, outdated: bool) -> None:
        if outdated:
            self.covers = [*self.doubts_covered, _OUTDATED]

    @property
    def is_outdated(self) -> bool:
        """True if a person has amended the task since the judge read it."""
        return _OUTDATED in self.covers

    @property
    def doubts_covered(self) -> list[str]:
        return [doubt for doubt in self.covers if doubt != _OUTDATED]

    def outdate(self) -> None:
        if not self.is_outdated:
            self.covers.append(_OUTDATED)


@dataclass
class Decision(Stored):
    """What a human decided.

    kind          subject                   also
    approve       the reviewed commit
    approve-plan  `Task.plan_digest`
    override      the reviewed commit       `rule`; the reason in `text`; `amounts`: the uncertainties that it waives;
                                            `paths`: the names of the gates that it waives, or empty for all
    reject        that commit, or the plan  the reason in `text`
    answer        an id such as U1 or Q1    the answer in `text`
    grant                                   `paths`; a folder ends in a slash
    extend                                  `amounts`: rounds, dollars, seconds
    """

    kind: str
    by: str
    at: str
    subject: str = ""
    text: str = ""
    rule: str = ""
    paths: list[str] = field(default_factory=list)
    amounts: dict[str, float] = field(default_factory=dict)
    signature: str = ""
    # Never stored: worked out from the target's `approvers` each time the ledger is read.
    counts: bool = True

    def following(self, ids: Mapping[str, str]) -> Decision:
        """Return an answer as it must be once its doubt or question has the new id in `ids`. Other kinds stay."""
        if self.kind != "answer" or ids.get(self.subject, self.subject) == self.subject:
            return self
        signed = self.as_signed()
        is_noted = signed.signature and signed.subject != ids[self.subject]
        note = _SIGNED_AS + signed.subject if is_noted else ""
        return replace(self, subject=ids[self.subject], signature=signed.signature + note)

    def as_signed(self) -> Decision:
        """Return the decision as the person signed it, before any renumbering."""
        signature, is_noted, subject = self.signature.partition(_SIGNED_AS)
        if self.kind != "answer" or not is_noted or subject[:1] != self.subject[:1]:
            return self
        return replace(self, subject=subject, signature=signature)


@dataclass
class Block(Stored):
    """Why a task cannot go on until a person acts."""

    rule: str
    message: str


@dataclass
class Task(Stored):
    id: str
    name: str
    role: str
    text: str
    branch: str
    base: str
    created: str
    after: list[str] = field(default_factory=list)
    batch_key: str = ""
    intent: str = ""
    confidence: str = ""
    reason: str = ""
    plan: list[Step] = field(default_factory=list)
    code_view: list[FileNote] = field(default_factory=list)
    claims: list[str] = field(default_factory=list)
    grants: list[str] = field(default_factory=list)
    uncertainties: list[Uncertainty] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    completions: list[Completion] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    # US dollars by launch, keyed SESSION/LAUNCH; None where its cost cannot be known.
    spend: dict[str, float | None] = field(default_factory=dict)
    seconds: float = 0
    block: Block | None = None
    pull_request: str = ""
    removed: str = ""
    # In place of the role's.
    model: str = ""
    # Stored only where `owns_branch` cannot tell from the branch's name.
    made_branch: bool = False
    # Keyed like `spend`, for the launches that reported tokens in place of dollars.
    tokens: dict[str, int] = field(default_factory=dict)

    @property
    def record_path(self) -> str:
        return record_path(self.id)

    @property
    def owns_branch(self) -> bool:
        """True if the branch was made for this teammate, and not adopted. Ledger format 1 knows only one such name."""
        return self.made_branch or self.branch == f"team/{self.name}"

    @property
    def completion(self) -> Completion | None:
        return self.completions[-1] if self.completions else None

    @property
    def has_landed(self) -> bool:
        return self.completion is not None and bool(self.completion.landed)

    @property
    def was_reopened(self) -> bool:
        """True if `undo` has reverted its latest landing, and it has not landed again."""
        since = takewhile(lambda completion: not completion.landed, reversed(self.completions))
        return any(completion.returned.startswith(UNDONE_BY) for completion in since)

    @property
    def live(self) -> bool:
        """True until the task lands or is removed. A landed task is live while it still has claims or grants."""
        return not self.removed and (not self.has_landed or bool(self.claims or self.grants))

    @property
    def plan_digest(self) -> str:
        """A hash of the intent and the steps, so that an approval covers only the plan that was shown."""
        # It loads OpenSSL, which a command that only reads has no other use for.
        import hashlib

        parts = "\0".join([self.intent, *(step.text for step in self.plan)])
        return hashlib.sha256(parts.encode(errors="surrogateescape")).hexdigest()

    def decided(self, kind: str) -> list[Decision]:
        return [decision for decision in self.decisions if decision.kind == kind and decision.counts]

    def asked(self) -> dict[str, str]:
        """Map the id of each question and doubt to its text."""
        return {one.id: one.text for one in self.questions} | {one.id: one.text for one in self.uncertainties}

    def answer_to(self, item_id: str) -> Decision | None:
        return next((answer for answer in reversed(self.decided("answer")) if answer.subject == item_id), None)

    def held_grants(self) -> list[str]:
        """The paths in `grants` that a valid decision granted."""
        decided = {path for decision in self.decided("grant") for path in decision.paths}
        return [path for path in self.grants if path in decided]
