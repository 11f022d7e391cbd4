"""Predict which branches will conflict with the target or with each other, from their commits alone."""

import itertools
from collections import defaultdict
from dataclasses import dataclass

from gitteam.errors import GitteamError
from gitteam.git.cache import Cache
from gitteam.git.merges import conflicts_of_pairs, merged_tree, trial_merge
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS

# By the two commits of a trial merge: the paths that it changes, and those that conflict.
_Merges = dict[tuple[str, str], tuple[list[str], list[str]]]


@dataclass(frozen=True)
class Overlap:
    """Paths that two branches both change, and those of them that conflict."""

    # Two teammates, or one if the other side is the target.
    between: list[str]
    paths: list[str]
    conflicts: list[str]


@dataclass(frozen=True)
class Forecast:
    overlaps: list[Overlap]
    # By teammate, why a trial merge failed.
    unchecked: dict[str, str]


def forecast(snapshot: Snapshot) -> Forecast:
    """Find the overlaps of all live branches. Each trial merge is cached until one of its sides moves."""
    repo, cache, heads = snapshot.repo, Cache(snapshot.repo.local_dir), _heads(snapshot)
    cached: _Merges = cache.get("forecast") or {}
    used: _Merges = {}
    known, result = dict(cached), Forecast([], {})

    def merge(name: str, ours: str, theirs: str) -> tuple[list[str], list[str]]:
        try:
            if (ours, theirs) in known:
                used[ours, theirs] = known[ours, theirs]
            elif ours == snapshot.target:
                change = trial_merge(repo, ours, theirs)
                used[ours, theirs] = (_without_records(change.paths), _without_records(change.conflicts))
            else:
                used[ours, theirs] = ([], merged_tree(repo, ours, theirs)[1])
        except GitteamError as error:
            result.unchecked[name] = error.findings[0].message
        return used.get((ours, theirs), ([], []))

    writers: dict[str, list[str]] = defaultdict(list)
    for name, head in heads.items():
        paths, conflicts = merge(name, snapshot.target, head)
        if conflicts:
            result.overlaps.append(Overlap([name], conflicts, conflicts))
        for path in dict.fromkeys([*paths, *conflicts]):
            writers[path].append(name)
    shared: dict[tuple[str, str], list[str]] = defaultdict(list)
    for path, names in writers.items():
        for pair in itertools.combinations(names, 2):
            shared[pair].append(path)
    pairs = [(heads[one], heads[other]) for one, other in shared]
    if uncached := [pair for pair in pairs if pair not in cached]:
        known |= {pair: ([], conflicts) for pair, conflicts in conflicts_of_pairs(repo, uncached).items()}
    for (one, other), paths in shared.items():
        clashing = set(merge(one, heads[one], heads[other])[1])
        result.overlaps.append(Overlap([one, other], paths, [path for path in paths if path in clashing]))
    if used.keys() != cached.keys():
        cache.put("forecast", used)
    return result


def _heads(snapshot: Snapshot) -> dict[str, str]:
    """Map each live teammate whose branch is in this clone to the branch's tip."""
    refs = {task.name: f"refs/heads/{task.branch}" for task in snapshot.state.live()}
    tips = snapshot.repo.refs(*refs.values()) if refs else {}
    return {name: tips[ref] for name, ref in refs.items() if ref in tips}


def _without_records(paths: list[str]) -> list[str]:
    return [path for path in paths if not path.startswith(f"{RECORDS}/")]
