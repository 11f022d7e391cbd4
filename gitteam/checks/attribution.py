"""Work out whose a change is, from its branch's name, the records that it brings and its commits' trailers."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from gitteam.errors import Finding
from gitteam.git import history, objects
from gitteam.git.history import Commit
from gitteam.git.merges import Change
from gitteam.git.repo import Repo
from gitteam.ledger import record
from gitteam.ledger.remote_refs import remote_name
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS, record_path
from gitteam.model.task import Task
from gitteam.team.model import Team
from gitteam.text import listed, quoted

_TASK_ID = r"[A-Za-z0-9][\w.-]*"


@dataclass
class Identity:
    """Whose a change is. With neither a task nor a role, it is a person's."""

    task_id: str | None = None
    role: str | None = None
    disagreements: list[Finding] = field(default_factory=list)


def task_of_record(path: str) -> str | None:
    match = re.fullmatch(record_path(f"({_TASK_ID})"), path) if path.startswith(RECORDS) else None
    return match[1] if match else None


def role_of_branch(team: Team, branch: str | None) -> str | None:
    for role in team.roles if branch else ():
        if any(
            fnmatchcase(branch or "", pattern) for pattern in (*role.branches, team.branch_for(role.name, role.name))
        ):
            return role.name
    return None


def likeliest_task(on_branch: Sequence[str], records: Sequence[str], named: Sequence[str]) -> str | None:
    """Choose a change's task among those of its branch, those whose records it brings and those its commits name.

    The branch counts most, then a record, then a trailer. A task that a second source confirms comes first.
    """
    ranked = [task_id for task_id in on_branch if task_id in records or task_id in named]
    ranked += on_branch
    ranked += [task_id for task_id in named if task_id in records]
    return next(iter([*ranked, *records, *named]), None)


def is_rival(task: Task, other_id: str, other: Task | None, records: Container[str]) -> bool:
    """True if a trace of another task on this task's branch is a mismatch. `other` is None if no ledger has it.

    Landed and removed tasks leave commits behind, and a stacked branch is refused with a better reason.
    """
    if other_id == task.id or (other_id in records and task.id in records):
        return False
    return other is None or not (other.removed or other.has_landed or other_id in task.after)


def foreign_trailer(commit: Commit, task: Task, rivals: Container[str]) -> str | None:
    """Describe the first trailer that says the commit is someone else's, if there is one."""
    if others := [task_id for task_id in commit.values("Task") if task_id != task.id]:
        return next((f"task {quoted(task_id)}" for task_id in others if task_id in rivals), None)
    for key, own in (("Role", task.role), ("Teammate", task.name)):
        for value in commit.values(key):
            if value != own:
                return f"{key.lower()} {quoted(value)}"
    return None


class Attribution:
    """Looks up which task a commit is of: by its trailers, or because the ledger knows it as a teammate's."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        tasks = snapshot.state.live()
        self._known = {done.commit: task.id for task in tasks for done in task.completions if not done.landed}
        remote = remote_name(snapshot.repo)
        homes = ("heads", f"remotes/{remote}") if remote else ("heads",)
        by_ref = {f"refs/{home}/{task.branch}": task for task in tasks for home in homes}
        refs = sorted(filter(str.isprintable, by_ref))
        for ref, tip in zip(refs, snapshot.repo.reader.info(refs), strict=True):
            if tip and tip.oid != by_ref[ref].base:
                self._known.setdefault(tip.oid, by_ref[ref].id)

    def task_of(self, commit: Commit) -> str | None:
        if named := [value for value in commit.values("Task") if re.fullmatch(_TASK_ID, value)]:
            return named[0]
        teammate = self._snapshot.state.find(commit.value("Teammate")) if commit.trailers else None
        return teammate.id if teammate else self._known.get(commit.oid)

    def is_attributed(self, commit: Commit) -> bool:
        return bool(commit.trailers) or commit.oid in self._known

    def attributed(self, commits: Iterable[Commit]) -> list[Commit]:
        """Pick the attributed commits, keeping only the first of those with the same trailers."""
        first: dict[object, Commit] = {}
        for commit in filter(self.is_attributed, commits):
            first.setdefault(tuple(commit.trailers) or commit.oid, commit)
        return list(first.values())

    def tasks_on(self, branch: str | None) -> list[str]:
        """List a branch's tasks, newest first. An adopted name such as patch-1 counts only while its task is live."""
        tasks = (task for task in reversed(self._snapshot.state.tasks.values()) if task.branch == branch)
        return [task.id for task in tasks if task.live or task.owns_branch]

    def identify(self, change: Change, commits: Sequence[Commit], branch: str | None, role: str | None) -> Identity:
        """Work out a change's task and role. `commits` is its first-parent chain, newest first.

        `role` is one that the caller insists on.
        """
        snapshot = self._snapshot
        records = records_brought(snapshot, change)
        attributed = self.attributed(commits)
        named = list(dict.fromkeys(filter(None, map(self.task_of, attributed))))
        task_id = likeliest_task(self.tasks_on(branch), _not_inherited(snapshot, records, named), named)
        task = snapshot.any_task(task_id) if task_id else None
        roles = [role, None if task and task.branch == branch else role_of_branch(snapshot.team, branch)]
        if task:
            mismatches = [_other_role(task, one) for one in dict.fromkeys(roles) if one and one != task.role]
            return Identity(task.id, task.role, [*mismatches, *_disagreements(snapshot, task, records, attributed)])
        roles += [value for commit in attributed for value in commit.values("Role")]
        roles += [_recorded_role(snapshot, change, one) for one in records]
        known = [name for name in dict.fromkeys(roles) if name and (name == role or snapshot.team.role(name))]
        mismatches = [_mismatch(f"it is attributed to the roles {listed(known)}")] if len(known) > 1 else []
        return Identity(task_id, next(iter(known), None), mismatches)


def disagreements_on(snapshot: Snapshot, task: Task, change: Change, chain: Sequence[Commit]) -> list[Finding]:
    """Report the trailers and records on a task's branch that belong to someone else."""
    named = {*(one for commit in chain for one in commit.values("Task")), *map(task_of_record, change.paths)}
    if named <= {task.id, None}:
        # Which records it brings matters only where another task is named, and takes git calls to tell.
        return _disagreements(snapshot, task, [], chain)
    return _disagreements(snapshot, task, records_brought(snapshot, change), chain)


def records_brought(snapshot: Snapshot, change: Change) -> list[str]:
    """List the tasks whose records the change adds or edits. Deleting or restoring a record does not count."""
    repo = snapshot.repo
    ids = {}
    for path in change.paths:
        if task_id := task_of_record(path):
            ids[path] = task_id
    brought = []
    for path, blob in objects.find_blobs(repo, change.tree, *ids).items():
        task = snapshot.any_task(ids[path])
        since = [f"^{task.base}"] if task else []
        has_target_moved = task is None or task.base != change.target
        if has_target_moved and history.ever_held(repo, path, blob, change.target, *since):
            continue
        if (task and task.live) or not _is_reformatted(repo, change, path):
            brought.append(ids[path])
    return brought


def _not_inherited(snapshot: Snapshot, records: list[str], named: Sequence[str]) -> list[str]:
    """Leave out the records that the newest task started with: it has none of its own until it is done."""
    newest = snapshot.state.tasks.get(named[0]) if named else None
    if not (newest and newest.live and records and newest.id not in records and snapshot.repo.commit(newest.base)):
        return records
    return [one for one in records if objects.read_file(snapshot.repo, newest.base, record_path(one)) is None]


def _is_reformatted(repo: Repo, change: Change, path: str) -> bool:
    """True if only a record's layout changed, as when a formatter runs over the whole project."""
    before, after = (record.parse(objects.read_file(repo, tree, path)) for tree in (change.target, change.tree))
    return bool(before) and before == after


def _disagreements(snapshot: Snapshot, task: Task, records: Sequence[str], commits: Sequence[Commit]) -> list[Finding]:
    repo = snapshot.repo

    named = {task_id for commit in commits for task_id in commit.values("Task")}
    rivals = set()
    for task_id in {*named, *records} - {task.id}:
        other = snapshot.any_task(task_id) if re.fullmatch(_TASK_ID, task_id) else None
        if is_rival(task, task_id, other, records):
            rivals.add(task_id)
    for commit in commits:
        trailer = foreign_trailer(commit, task, rivals)
        if trailer is None:
            continue
        if not (repo.commit(task.base) and repo.is_ancestor(commit.oid, task.base)):
            return [_mismatch(f"commit {commit.oid[:12]} names {trailer}, but the change is of {quoted(task.id)}")]
        # The task started from this commit, so it has inherited the tasks that are named.
        rivals -= named
        break
    strays = [task_id for task_id in records if task_id in rivals]
    return [_mismatch(f"it brings the record of {quoted(one)} on the branch of {quoted(task.id)}") for one in strays]


def _recorded_role(snapshot: Snapshot, change: Change, task_id: str) -> str:
    return str(record.parse(objects.read_file(snapshot.repo, change.tree, record_path(task_id))).get("role", ""))


def _other_role(task: Task, role: str) -> Finding:
    message = f"task {quoted(task.id)} has role {quoted(task.role)}, but the branch counts as role {quoted(role)}"
    return Finding("identity-mismatch", message, f"use the task's own branch {quoted(task.branch)}, and no --role")


def _mismatch(message: str) -> Finding:
    hint = "keep each task on a branch of its own; reword or drop the commits that name another"
    return Finding("identity-mismatch", message, hint)
