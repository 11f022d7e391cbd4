"""A teammate's change as data, file by file, with each file's owner and reason and what stands in its way."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gitteam.checks.gate_runs import gate_runs
from gitteam.checks.pipeline import GateReport, evaluate, last_failed_gates
from gitteam.errors import Finding, Refusal
from gitteam.git.filediff import Delta, FileDiff, deltas, file_diffs
from gitteam.git.merges import merged_tree
from gitteam.git.repo import Repo
from gitteam.git.runner import nul_joined
from gitteam.git.worktree import Worktree
from gitteam.ledger.amendments import amendments_of
from gitteam.ledger.events import summary_of
from gitteam.ledger.landings import find_landing
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import GATE_FAILED, GATE_UNCHECKED, UNAPPROVED, rule
from gitteam.model.task import Decision, Task
from gitteam.reports.documents import decision_document, verdict_document
from gitteam.reports.owners import owned
from gitteam.reports.teammate import standing_document
from gitteam.rules import review
from gitteam.rules.manifests import is_lock_file
from gitteam.rules.path_matching import matching
from gitteam.team.patterns import parse_pattern
from gitteam.text import quoted
from gitteam.work.worktrees import head_of, uncommitted_paths

_REVIEWS = ("approve", "reject", "override")
_GENERATED_NAME = re.compile(r"(\.min\.(js|css)|\.(js|css)\.map|_pb2(_grpc)?\.pyi?|\.pb\.go|\.g\.dart)$")
_GENERATED_MARK = re.compile(r"@generated|\bgenerated\b.*\bdo not edit\b", re.IGNORECASE)


def changes_document(snapshot: Snapshot, task: Task, at: str | None, reviewer: str, only_new: bool) -> dict[str, Any]:
    """Describe the work at the commit `at`, or else as it is now; for a landed task, what its landing changed."""
    return {
        **standing_document(snapshot, task),
        "task_id": task.id,
        "task": task.text,
        "amendments": [amendment.as_json() for amendment in amendments_of(snapshot, task)],
        "summary": summary_of(snapshot.repo, snapshot.state.oid, task),
        "is_open": task.live,
        "removed": task.removed or None,
        **(_open_work(snapshot, task, at, reviewer, only_new) if task.live else _landed_work(snapshot, task)),
    }


def _open_work(snapshot: Snapshot, task: Task, at: str | None, reviewer: str, only_new: bool) -> dict[str, Any]:
    repo = snapshot.repo
    latest = report = evaluate(snapshot, task, head_of(repo, task))
    if at and not latest.still_valid(at):
        report = evaluate(snapshot, task, at)
    last = _last_review(repo, task, reviewer)
    # Both sides are merged into today's target, so that what others have landed since is no part of it.
    old = merged_tree(repo, snapshot.target, last.subject)[0] if last and only_new else snapshot.target
    on_this = [one for one in task.verdicts if report.still_valid(one.commit)] or task.verdicts
    verdict, decision = on_this[-1] if on_this else None, review.current_decision(task, report.still_valid)
    checkout = repo.worktree_of(task.id)
    return {
        "commit": report.change.head,
        "is_latest": report is latest,
        "last_review": last and decision_document(last) | {"is_current": report.still_valid(last.subject)},
        "only_new": bool(last and only_new),
        "decision": decision and decision_document(decision),
        "verdict": verdict and verdict_document(verdict) | {"is_current": report.still_valid(verdict.commit)},
        "obstacles": _obstacles(repo, task, report),
        "overridden": [finding.as_json() for finding in report.overridden],
        "warnings": [finding.as_json() for finding in report.warnings],
        "uncommitted": uncommitted_paths(Worktree(checkout), task) if checkout and checkout.links_back else [],
        "files": _files(snapshot, task, old, report.change.tree, report.change.conflicts),
    }


def _landed_work(snapshot: Snapshot, task: Task) -> dict[str, Any]:
    landing = find_landing(snapshot.repo, task, snapshot.target)
    if landing is None:
        message = f"the work of {quoted(task.name)} is not on {snapshot.repo.target}"
        raise Refusal("show the change", Finding("no-branch", message, f"run gitteam log {task.name}"))
    return {
        "commit": landing.after,
        "is_latest": True,
        "only_new": False,
        **dict.fromkeys(["last_review", "decision"]),
        "verdict": verdict_document(task.verdicts[-1]) | {"is_current": True} if task.verdicts else None,
        **{key: [] for key in ("obstacles", "overridden", "warnings", "uncommitted")},
        "files": _files(snapshot, task, landing.before, landing.after, []),
    }


def _last_review(repo: Repo, task: Task, reviewer: str) -> Decision | None:
    own = (one for one in reversed(task.decisions) if one.counts and one.kind in _REVIEWS and one.by == reviewer)
    # The subject of a plan's rejection is no commit.
    return next((one for one in own if repo.commit(one.subject)), None)


def _obstacles(repo: Repo, task: Task, report: GateReport) -> list[dict[str, Any]]:
    """List what keeps the change from landing. `override` is what `approve` takes to waive one, if it can be."""
    rows = [
        one.as_json() | {"override": one.rule if rule(one.rule).overridable and one.rule != UNAPPROVED else None}
        for one in report.findings
    ]
    passed_since = [gate["name"] for run in gate_runs(repo, task.id)[-1:] for gate in run["gates"] if not gate["rule"]]
    for rule_id, gate in last_failed_gates(repo, task, report.still_valid):
        if not (review.is_waived(report.waivers, rule_id, gate) or gate in passed_since):
            failed = Finding(rule_id, f"gate {quoted(gate)} did not pass on this change")
            is_named = rule_id in (GATE_FAILED, GATE_UNCHECKED)
            rows.append(failed.as_json() | {"override": f"{rule_id}:{gate}" if is_named else rule_id})
    return rows


def _files(snapshot: Snapshot, task: Task, old: str, new: str, conflicts: Sequence[str]) -> list[dict[str, Any]]:
    repo = snapshot.repo
    work, earlier_names = _with_renames(repo, old, new, task.record_path)
    paths = [delta.path for delta in work]
    reasons: dict[str, str] = {}
    # The narrowest note says the most, so it is applied last.
    notes = [(matching([parse_pattern(note.pattern)], paths, repo.spelling), note.why) for note in task.code_view]
    for matched, why in sorted(notes, key=lambda note: -len(note[0])):
        reasons |= dict.fromkeys(matched, why)
    marked, rows = _marked_as_generated(snapshot, paths), []
    for diff in file_diffs(repo, work):
        path = diff.delta.path
        ownership = owned(snapshot.policy, [], path)
        rows.append(
            file_document(diff)
            | {"renamed_from": earlier_names.get(path), "reason": reasons.get(path, "")}
            | {"owner": ownership.owner, "ownership": ownership.rule, "has_conflict": path in conflicts}
            | {"is_generated": path in marked or _looks_generated(diff)}
        )
    return rows


def file_document(diff: FileDiff) -> dict[str, Any]:
    """`old` and `new` are the lines of both versions. `removed` and `added` number those that differ, from 1."""
    delta = diff.delta
    return {
        "path": delta.path,
        "status": "added" if delta.is_new else "deleted" if delta.is_deleted else "changed",
        "modes": [delta.old_mode, delta.new_mode],
        "blobs": [delta.old_oid, delta.new_oid],
        "unshown": diff.unshown,
        "old": list(diff.old),
        "new": list(diff.new),
        "removed": list(diff.removed),
        "added": list(diff.added),
        "lacks_final_newline": "\n\\ No newline" in diff.hunks,
    }


def _with_renames(repo: Repo, old: str, new: str, left_out: str) -> tuple[list[Delta], dict[str, str]]:
    """List the changed files with a renamed one as a single change, and map its new name to its old one."""
    found = {delta.path: delta for delta in deltas(repo, old, new) if delta.path != left_out}
    if not (any(one.is_new for one in found.values()) and any(one.is_deleted for one in found.values())):
        return list(found.values()), {}
    options = ("-r", "-z", "--name-status", "--find-renames", "--diff-filter=R")
    fields = repo.git("diff-tree", *options, old, new, "--").fields
    earlier_names = {}
    for before, after in zip(fields[1::3], fields[2::3], strict=True):
        if before in found and after in found:
            gone, earlier_names[after] = found.pop(before), before
            found[after] = replace(found[after], old_mode=gone.old_mode, old_oid=gone.old_oid)
    return list(found.values()), earlier_names


def _marked_as_generated(snapshot: Snapshot, paths: list[str]) -> set[str]:
    """Ask the target's attributes, so that no branch can have its own files folded away."""
    command = ("-c", f"attr.tree={snapshot.target}", "check-attr", "-z", "--stdin", "linguist-generated")
    fields = snapshot.repo.git(*command, stdin=nul_joined(paths), ok=None).fields if paths else []
    return {path for path, value in zip(fields[::3], fields[2::3], strict=False) if value in ("set", "true")}


def _looks_generated(diff: FileDiff) -> bool:
    """A mark in the file's head counts only if the earlier version had it."""
    path = diff.delta.path
    has_mark = any(_GENERATED_MARK.search(line[:300]) for line in diff.old[:5])
    return is_lock_file(path) or _GENERATED_NAME.search(path) is not None or has_mark
