"""Who owns and who is changing each folder, and the two sides of a coming conflict."""

from collections import Counter, defaultdict, deque
from typing import Any

from gitteam.errors import BadInput, Finding
from gitteam.git import objects
from gitteam.git.cache import Cache
from gitteam.git.file_merge import Scratch
from gitteam.git.filediff import deltas, file_diffs
from gitteam.git.merges import merged_tree
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS
from gitteam.reports.changes import file_document
from gitteam.reports.forecast import forecast, live_work
from gitteam.reports.owners import owned
from gitteam.text import quoted

# Beyond this, a folder is listed only if someone changes a file in it.
_MOST_QUIET_FOLDERS = 120


def map_document(snapshot: Snapshot) -> dict[str, Any]:
    """List folders in the order of a tree. One is opened up if it has several owners, or if it is being changed.

    An owner is a role's name, or one of (shared), (protected), (contested) and (unowned).
    """
    ahead, direct = forecast(snapshot), _owners_by_folder(snapshot)
    conflicts: dict[str, list[list[str]]] = defaultdict(list)
    for overlap in ahead.overlaps:
        for path in overlap.conflicts:
            conflicts[path].append(overlap.between)
    owners: dict[str, Counter[str]] = defaultdict(Counter)
    for folder, counts in direct.items():
        for above in _with_parents(folder):
            owners[above].update(counts)
    files: dict[str, list[dict[str, Any]]] = defaultdict(list)
    writers: dict[str, Counter[str]] = defaultdict(Counter)
    for path, names in sorted(ahead.writers.items()):
        row = {"path": path, "owner": _owner(snapshot, path), "changed_by": names, "conflicts": conflicts.get(path, [])}
        files[_folder_of(path)].append(row)
        for above in _with_parents(_folder_of(path)):
            writers[above].update(names)
    folders = [
        {"path": folder, "owners": dict(owners[folder].most_common()), "changed_by": dict(writers.get(folder, {}))}
        | {"files": files.get(folder, [])}
        for folder in _worth_listing(owners, writers, {*direct, *files})
    ]
    return {
        "target": snapshot.repo.target,
        "roles": [role.name for role in snapshot.team.roles if not role.read_only],
        "teammates": {task.name: task.role for task in snapshot.state.live()},
        "folders": folders,
        "overlaps": [one.as_json() for one in ahead.overlaps],
        "number_clashes": [one.as_json() for one in ahead.number_clashes],
        "unchecked": ahead.unchecked,
    }


def conflict_document(snapshot: Snapshot, path: str, names: list[str]) -> dict[str, Any]:
    """Describe what each side did to one file, uncommitted edits included. With one name, the other is the target."""
    works = live_work(snapshot, {})
    if missing := [name for name in names if name not in works]:
        message = f"{quoted(missing[0])} has no unlanded work here"
        raise BadInput("show the conflict", Finding("unknown-teammate", message, "see gitteam status"))
    with Scratch(snapshot.repo, snapshot.target) as scratch:
        repo, commits = scratch.repo, []
        for work in (works[name] for name in names):
            edited = work.checkout if work.uncommitted else None
            commits.append(scratch.commit_of(edited, work.head, work.uncommitted) if edited else work.head)
        ours, theirs, *_ = *commits, snapshot.target
        base = repo.git("merge-base", ours, theirs).text
        tree, conflicts = merged_tree(repo, ours, theirs)
        titles = [*names, snapshot.repo.target][:2]
        sides = [
            {"name": title, "is_teammate": position < len(names), "file": _change_to(repo, path, base, commit)}
            for position, (title, commit) in enumerate(zip(titles, (ours, theirs), strict=True))
        ]
        merged = _change_to(repo, path, base, tree) if path in conflicts else None
    if merged:
        labels = {f"<<<<<<< {ours}": f"<<<<<<< {titles[0]}", f">>>>>>> {theirs}": f">>>>>>> {titles[1]}"}
        merged["new"] = [labels.get(line.removesuffix("\r"), line) for line in merged["new"]]
    return {"path": path, "sides": sides, "conflicts": path in conflicts, "merged": merged}


def _change_to(repo: Repo, path: str, old: str, new: str) -> dict[str, Any] | None:
    found = file_diffs(repo, [delta for delta in deltas(repo, old, new) if delta.path == path])
    return file_document(found[0]) if found else None


def _owner(snapshot: Snapshot, path: str) -> str:
    found = owned(snapshot.policy, [], path)
    return found.owner or f"({found.rule})"


def _owners_by_folder(snapshot: Snapshot) -> dict[str, dict[str, int]]:
    """Count, by owner, the target's files that lie directly in each folder."""
    cache = Cache(snapshot.repo.local_dir)
    target, found = cache.get("folder-owners") or ("", {})
    if target != snapshot.target:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for path in objects.list_files(snapshot.repo, snapshot.target):
            if not path.startswith(f"{RECORDS}/"):
                counts[_folder_of(path)][_owner(snapshot, path)] += 1
        found = {folder: dict(counted) for folder, counted in counts.items()}
        cache.put("folder-owners", (snapshot.target, found))
    return dict(found)


def _worth_listing(
    owners: dict[str, Counter[str]], writers: dict[str, Counter[str]], with_files: set[str]
) -> list[str]:
    """Choose from the top down. A folder that holds nothing but one other is left out, as in a/b/c/."""
    children: dict[str, list[str]] = defaultdict(list)
    for folder in sorted({*owners, *writers} - {""}):
        children[_folder_of(folder[:-1])].append(folder)
    chosen, waiting, room = [], deque([""]), _MOST_QUIET_FOLDERS
    while waiting:
        folder = waiting.popleft()
        if folder and folder not in with_files and len(children[folder]) == 1:
            waiting.appendleft(children[folder][0])
            continue
        chosen.append(folder)
        is_mixed = not folder or len(owners.get(folder, ())) > 1
        quiet = [child for child in children[folder] if child not in writers][:room] if is_mixed else []
        room -= len(quiet)
        waiting += [*quiet, *(child for child in children[folder] if child in writers)]
    return sorted(chosen)


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _with_parents(folder: str) -> list[str]:
    return ["", *(folder[: position + 1] for position, char in enumerate(folder) if char == "/")]
