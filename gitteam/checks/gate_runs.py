"""A task's runs of the gate commands on this machine, kept for people to read. No check relies on them."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gitteam.git.repo import Repo
from gitteam.ledger.local import GATE_RUNS, TaskFiles
from gitteam.model.task import Task

if TYPE_CHECKING:
    from gitteam.checks.commands import GateResult

_KEPT_RUNS, _RUNS_WITH_OUTPUT = 50, 3
_MOST_OUTPUT_CHARACTERS = 20_000


def gate_runs(repo: Repo, task_id: str) -> list[dict[str, Any]]:
    """List the runs, oldest first. In all but the latest few, each gate's `output` is None."""
    return TaskFiles(repo, task_id).read_as(GATE_RUNS, _parse) or []


def note_gate_run(repo: Repo, task: Task | None, commit: str, results: Sequence[GateResult]) -> None:
    if task is None or not results:
        return
    runs = gate_runs(repo, task.id)
    if runs and runs[-1]["commit"] == commit and all(result.cached for result in results):
        return
    runs.append({"ended": time.time(), "commit": commit, "gates": [_gate(result) for result in results]})
    for run in runs[:-_RUNS_WITH_OUTPUT]:
        for gate in run["gates"]:
            gate["output"] = None
    # The gates' answer stands even where this cannot be written.
    with contextlib.suppress(OSError):
        TaskFiles(repo, task.id).write(GATE_RUNS, json.dumps(runs[-_KEPT_RUNS:]))


def _gate(result: GateResult) -> dict[str, Any]:
    finding = result.finding
    output = result.output or (finding.output if finding else "")
    return {
        "name": result.name,
        "seconds": result.seconds,
        "remembered": result.cached,
        "rule": finding and finding.rule,
        "message": finding and finding.message,
        "output": output[-_MOST_OUTPUT_CHARACTERS:],
    }


def _parse(text: str) -> list[dict[str, Any]]:
    return [
        {"ended": float(run["ended"]), "commit": str(run["commit"]), "gates": [dict(gate) for gate in run["gates"]]}
        for run in json.loads(text)
    ]
