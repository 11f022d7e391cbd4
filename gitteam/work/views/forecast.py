"""Which live branches change the same files, and which of those will not merge."""

import itertools
from collections import defaultdict
from dataclasses import dataclass

from gitteam.errors import GitteamError
from gitteam.git.cache import Cache
from gitteam.git.merges import merged_tree, trial_merge
from gitteam.git.merging import conflicts_of_pairs
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules.ownership import RECORDS


@dataclass(frozen=True)
class Overlap:
    """`between` names two teammates, or one if the other side is the target. `conflicts` are among `paths`."""

    between: list[str]
    paths: list[str]
    conflicts: list[str]


@dataclass(frozen=True)
class Forecast:
    """`unchecked` says, by teammate, why a trial merge gave no answer."""

    overlaps: list[Overlap]
    unchecked: dict[str, str]


def forecast(snapshot: Snapshot) -> Forecast:
    """It looks at commits only. Each trial merge is remembered until one of its sides moves."""
    repo, cache, live = snapshot.repo, Cache(snapshot.repo.local_dir), snapshot.state.live()
    tips = repo.refs(*(f"refs/heads/{task.branch}" for task in live)) if live else {}
    heads = {task.name: tips[ref] for task in live if (ref := f"refs/heads/{task.branch}") in tips}
    earlier: dict[tuple[str, str], tuple[list[str], list[str]]] = cache.get("forecast") or {}
    merges: dict[tuple[str, str], tuple[list[str], list[str]]] = {}
    known, result = dict(earlier), Forecast([], {})

    def merge(name: str, ours: str, theirs: str) -> tuple[list[str], list[str]]:
        try:
            if (ours, theirs) in known:
                merges[ours, theirs] = known[ours, theirs]
            elif ours == snapshot.target:
                change = trial_merge(repo, ours, theirs)
                merges[ours, theirs] = (_work(change.paths), _work(change.conflicts))
            else:
                merges[ours, theirs] = ([], merged_tree(repo, ours, theirs)[1])
        except GitteamError as error:
            result.unchecked[name] = error.findings[0].message
        return merges.get((ours, theirs), ([], []))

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
    if fresh := [pair for one, other in shared if (pair := (heads[one], heads[other])) not in earlier]:
        found = conflicts_of_pairs(repo, fresh)
        known |= {pair: ([], conflicts) for pair, conflicts in found.items()}
    for (one, other), paths in shared.items():
        clashing = set(merge(one, heads[one], heads[other])[1])
        result.overlaps.append(Overlap([one, other], paths, [path for path in paths if path in clashing]))
    if merges.keys() != earlier.keys():
        cache.put("forecast", merges)
    return result


def _work(paths: list[str]) -> list[str]:
    return [path for path in paths if not path.startswith(f"{RECORDS}/")]
