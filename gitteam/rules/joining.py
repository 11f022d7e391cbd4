"""Merge two versions of a task, and find names and paths that two ledgers gave to different teammates."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gitteam.errors import Finding
from gitteam.model.task import Question, Task, Uncertainty
from gitteam.rules.ownership import PathSet
from gitteam.rules.path_matching import PathFolding
from gitteam.text import command, path_argument, quoted


def merged(base: Any, ours: Any, theirs: Any) -> Any:
    """Merge JSON values three ways, without knowing their fields. `theirs` was shared first, and wins a tie."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    if isinstance(ours, dict) and isinstance(theirs, dict):
        base = base or {}
        dropped = base.keys() - (ours.keys() & theirs.keys())
        keys = [key for key in theirs | ours if key not in dropped]
        return {key: merged(base.get(key), ours.get(key), theirs.get(key)) for key in keys}
    if isinstance(ours, list) and isinstance(theirs, list):
        return _merged_lists(base or [], ours, theirs)
    if {type(ours), type(theirs)} <= {int, float}:
        # Totals, such as time spent: both sides added to them.
        return ours + theirs - (base or 0)
    return theirs or ours


def _merged_lists(base: list[Any], ours: list[Any], theirs: list[Any]) -> list[Any]:
    if all(isinstance(item, str) for item in (*ours, *theirs)):
        dropped = set(base) - (set(ours) & set(theirs))
        return [item for item in dict.fromkeys([*theirs, *ours]) if item not in dropped]
    # Entries are changed in place and added at the end, so the common ones are found by position.
    common = min(len(base), len(ours), len(theirs))
    items = [merged(*versions) for versions in zip(base[:common], ours, theirs, strict=False)] + theirs[common:]
    for item in (item for item in ours[common:] if item not in theirs[common:]):
        if isinstance(item, dict) and "id" in item and any(other["id"] == item["id"] for other in items):
            item = item | {"id": f"{item['id'].rstrip('0123456789')}{len(items) + 1}"}
        items.append(item)
    return items


def new_ids(ours: Task, theirs: Task) -> dict[str, str]:
    """Map the ids of our doubts and questions to those that they have in a join with `theirs`.

    Each machine numbers its own, so they are matched by what they say. Those that `theirs` lacks follow its last.
    """
    ids = {}
    for letter, own, other in (
        ("U", ours.uncertainties, theirs.uncertainties),
        ("Q", ours.questions, theirs.questions),
    ):
        joined = _ids_by_content(other)
        for content, old_id in _ids_by_content(own).items():
            ids[old_id] = joined.setdefault(content, f"{letter}{len(joined) + 1}")
    return ids


def _ids_by_content(items: Sequence[Uncertainty | Question]) -> dict[tuple[object, ...], str]:
    ids: dict[tuple[object, ...], str] = {}
    times: Counter[tuple[str, ...]] = Counter()
    for item in items:
        content = (item.text, *item.paths) if isinstance(item, Question) else (item.text,)
        times[content] += 1
        ids[content, times[content]] = item.id
    return ids


def renumbered(task: Task, ids: Mapping[str, str]) -> Task:
    """Return a task with other ids for its doubts and questions. Answers and verdicts follow them.

    An override of open doubts needs no change: it counts them, so it ends when a join adds one.
    """
    return replace(
        task,
        uncertainties=[replace(doubt, id=ids.get(doubt.id, doubt.id)) for doubt in task.uncertainties],
        questions=[replace(question, id=ids.get(question.id, question.id)) for question in task.questions],
        verdicts=[replace(given, covers=[ids.get(one, one) for one in given.covers]) for given in task.verdicts],
        decisions=[decision.following(ids) for decision in task.decisions],
    )


def merged_task(base: dict[str, Any] | None, ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """Merge the stored forms of a task, once `base` and `ours` are renumbered to fit `theirs`."""
    task = dict(merged(base, ours, theirs))
    for key in ("uncertainties", "questions"):
        old, own, other = ({item["id"]: item for item in side[key]} if side else {} for side in (base, ours, theirs))
        task[key] = [
            merged(old.get(one), own[one], other[one]) if one in own and one in other else item
            for one, item in (other | own).items()
        ]
    return task


class Clash(NamedTuple):
    """`task` is the later of two that have one name or path. `command` is one way to settle it."""

    task: Task
    finding: Finding
    command: str


def clashes(live: Sequence[Task], spelling: PathFolding, *, share_files: bool = False) -> list[Finding]:
    return [clash.finding for clash in clashing(live, spelling, share_files=share_files)]


def clashing(live: Sequence[Task], spelling: PathFolding, *, share_files: bool) -> list[Clash]:
    """Find the names that two teammates have at once, and the paths too unless the team may `share_files`."""
    findings = []
    named: dict[str, Task] = {}
    claimed: dict[str, Task] = {}
    granted = [(task, PathSet.of(paths, spelling)) for task in live if (paths := task.held_grants())]
    for task in live:
        if (namesake := named.setdefault(task.name.lower(), task)) is not task:
            findings.append(_one_name(namesake, task))
        for path in () if share_files else dict.fromkeys([*task.claims, *task.held_grants()]):
            folded = spelling.fold(path)
            holders = [claimed.setdefault(folded, task), *(other for other, held in granted if held.covers(folded))]
            if rival := next((other for other in holders if other is not task), None):
                findings.append(_one_path(rival, task, path))
    return list({(one.finding.rule, one.finding.path or one.finding.message): one for one in findings}.values())


def _one_name(first: Task, second: Task) -> Clash:
    message = f"tasks {quoted(first.id)} and {quoted(second.id)} are both named {quoted(second.name)}"
    hint = f"on each machine the name means its own; land or remove one {second.name} before the other opens a PR"
    return Clash(second, Finding("name-taken", message, hint), command("gitteam", "show", second.name))


def _one_path(first: Task, second: Task, path: str) -> Clash:
    message = f"{quoted(path)} is held by both {quoted(first.id)} and {quoted(second.id)}"
    release = command("gitteam", "release", "--as", second.name, path_argument(path))
    grant = command("gitteam", "grant", first.name, path_argument(path))
    hint = f"give it to one of them: run {release}, or {grant}"
    return Clash(second, Finding("claimed-path", message, hint, path=path), release)
