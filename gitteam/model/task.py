"""The facts about a task that the ledger stores and the gates read."""

from __future__ import annotations

from dataclasses import dataclass, field

from gitteam.model.names import record_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@dataclass
class Step:
    text: str
    state: str = "open"  # or finished, or dropped with a `why`
    why: str = ""


@dataclass
class FileNote:
    """An entry of the code view: which files change, and why."""

    pattern: str
    why: str


@dataclass
class Uncertainty:
    id: str
    text: str
    evidence: str = ""


@dataclass
class Question:
    """Parked for a human. With `paths`, it lapses as soon as the teammate may write them all."""

    id: str
    text: str
    paths: list[str] = field(default_factory=list)


@dataclass
class Completion:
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
class Verdict:
    """A judge's score for `commit`. `covers` names the uncertainties whose evidence it was shown."""

    commit: str
    at: str
    judge: str
    score: float
    findings: list[dict[str, Any]] = field(default_factory=list)
    covers: list[str] = field(default_factory=list)


@dataclass
class Decision:
    """What a human decided.

    kind          subject                   also
    approve       the reviewed commit
    approve-plan  `Task.plan_digest`
    override      the reviewed commit       `rule`; the reason in `text`; `amounts`: the uncertainties that it waives
    reject        the reviewed commit       the reason in `text`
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


@dataclass
class Block:
    """Why a task stopped at a human."""

    rule: str
    message: str


@dataclass
class Task:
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

    @property
    def record_path(self) -> str:
        return record_path(self.id)

    @property
    def completion(self) -> Completion | None:
        return self.completions[-1] if self.completions else None

    @property
    def has_landed(self) -> bool:
        return self.completion is not None and bool(self.completion.landed)

    @property
    def live(self) -> bool:
        """A landed task is live again while it holds files that it changed since."""
        return not self.removed and (not self.has_landed or bool(self.claims or self.grants))

    @property
    def plan_digest(self) -> str:
        """Names the intent and the steps, so that an approval covers only the plan that was shown."""
        import hashlib

        parts = "\0".join([self.intent, *(step.text for step in self.plan)])
        return hashlib.sha256(parts.encode(errors="surrogateescape")).hexdigest()

    def decided(self, kind: str) -> list[Decision]:
        return [decision for decision in self.decisions if decision.kind == kind and decision.counts]

    def answer_to(self, item_id: str) -> Decision | None:
        return next((answer for answer in reversed(self.decided("answer")) if answer.subject == item_id), None)

    def held_grants(self) -> list[str]:
        """`grants` lists what is held now; a path counts only with a decision behind it."""
        decided = {path for decision in self.decided("grant") for path in decision.paths}
        return [path for path in self.grants if path in decided]
