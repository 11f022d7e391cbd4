"""Let `land` calls that run at once share a batch: whoever has the landing lock answers those who wait.

A request is a file that its owner keeps locked, so one that a killed command left behind is ignored.
The answer is a JSON file beside it.
"""

import contextlib
import json
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gitteam.checks.commands import GateResult
from gitteam.checks.pipeline import GateReport
from gitteam.errors import BadInput, CouldNotCheck, Finding, GitteamError, Refusal
from gitteam.git.layout import write_file
from gitteam.git.lock import lock_if_free
from gitteam.git.merges import Change
from gitteam.git.repo import Repo
from gitteam.ledger import state
from gitteam.model.task import Task

_ERRORS = {kind.outcome: kind for kind in (Refusal, BadInput, CouldNotCheck)}


@dataclass(frozen=True)
class Landed:
    """A task that is on the target. `report` is None if it had landed before."""

    task: Task
    commit: str
    report: GateReport | None


Outcome = Landed | GitteamError


class LandRequest:
    """One task's place in the queue."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._answer = path.with_suffix(".json")
        self.task_id = path.stem.partition("@")[2]

    def answer(self, outcome: Outcome) -> None:
        write_file(str(self._answer), json.dumps(_outcome_to_json(outcome)).encode())

    def outcome(self) -> Outcome | None:
        """Read the answer. One that cannot be read counts as none, so the task is checked again."""
        try:
            return _outcome_from_json(json.loads(self._answer.read_bytes()))
        except (FileNotFoundError, ValueError, LookupError, TypeError, GitteamError):
            return None

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
        self._answer.unlink(missing_ok=True)


@contextlib.contextmanager
def queued(repo: Repo, task_ids: Sequence[str]) -> Iterator[list[LandRequest]]:
    """Put a request for each task in the queue, for the length of the block."""
    # A process id would not tell threads apart.
    caller = uuid.uuid4().hex[:12]
    with contextlib.ExitStack() as held:
        own = []
        for number, task_id in enumerate(task_ids):
            path = Path(repo.local_dir, "queue", f"{time.time_ns()}-{number:04}-{caller}@{task_id}.ticket")
            # It gets its name only once it is locked, or it would look abandoned.
            held.enter_context(lock_if_free(f"{path}.new"))
            os.rename(f"{path}.new", path)
            own.append(LandRequest(path))
            held.callback(own[-1].discard)
        yield own


def unanswered(repo: Repo) -> list[LandRequest]:
    """List the waiting requests, oldest first, and delete abandoned ones. Call it under the landing lock."""
    waiting = []
    for path in sorted(Path(repo.local_dir, "queue").glob("*.ticket")):
        with lock_if_free(str(path)) as abandoned:
            if abandoned:
                LandRequest(path).discard()
            elif LandRequest(path).outcome() is None:
                waiting.append(LandRequest(path))
    return waiting


def _outcome_to_json(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, GitteamError):
        findings = [finding.as_json() for finding in outcome.findings]
        return {"error": outcome.outcome, "action": outcome.action, "findings": findings}
    task = outcome.task
    return {
        "task": json.loads(state.encode(task)[f"{task.id}.json"]),
        "claims": task.claims,
        "commit": outcome.commit,
        "report": _report_to_json(outcome.report) if outcome.report else None,
    }


def _outcome_from_json(stored: dict[str, Any]) -> Outcome:
    if "error" in stored:
        return _ERRORS[stored["error"]](stored["action"], *_findings(stored["findings"]))
    task = state.decode("the answer", json.dumps(stored["task"]).encode())
    task.claims = stored["claims"]
    return Landed(task, stored["commit"], _report_from_json(stored["report"], task) if stored["report"] else None)


def _report_to_json(report: GateReport) -> dict[str, Any]:
    """Encode the report of a landed task, which has no conflicts and no findings."""
    change = report.change
    return {
        "target": change.target,
        "head": change.head,
        "tree": change.tree,
        "paths": change.paths,
        "warnings": [finding.as_json() for finding in report.warnings],
        "overridden": [finding.as_json() for finding in report.overridden],
        "gates": [
            {
                "name": gate.name,
                "output": gate.output,
                "seconds": gate.seconds,
                "cached": gate.cached,
                "finding": gate.finding.as_json() if gate.finding else None,
            }
            for gate in report.gates
        ],
    }


def _report_from_json(stored: dict[str, Any], task: Task) -> GateReport:
    change = Change(stored["target"], stored["head"], stored["tree"], stored["paths"], conflicts=[])
    report = GateReport(change, task.role, task, still_valid=lambda reviewed: reviewed == change.head)
    report.warnings, report.overridden = _findings(stored["warnings"]), _findings(stored["overridden"])
    for gate in stored["gates"]:
        finding = Finding(**gate["finding"]) if gate["finding"] else None
        report.gates.append(GateResult(gate["name"], gate["output"], gate["seconds"], gate["cached"], finding))
    return report


def _findings(stored: list[dict[str, Any]]) -> list[Finding]:
    return [Finding(**fields) for fields in stored]
