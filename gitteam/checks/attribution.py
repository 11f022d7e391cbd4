"""Whose a change is: read from its branch's name, the records that it brings and its commits' trailers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from gitteam.errors import Finding
from gitteam.git import history, objects
from gitteam.git.history import Commit
from gitteam.git.merges import Change
from gitteam.git.repo import Repo
from gitteam.ledger.remote_refs import remote_name
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import RECORDS, record_path
from gitteam.model.task import Task
from gitteam.team.model import Team
from gitteam.text import listed, quoted

_TASK_ID = r"[A-Za-z0-9][\w.-]*"


@dataclass
class Identity:
    """With neither a task nor a role, the change is a person's."""

    task_id: str | None = None
    role: str | None = None
    disagreements: list[Finding] = field(default_factory=list)


def task_of_record(path: str) -> str | None:
    return (
        match[1] if path.startswith(RECORDS) and (match := re.fullmatch(record_path(f"({_TASK_ID})"), path)) else None
    )


def role_of_branch(team: Team, branch: str | None) -> str | None:
    for role in team.roles if branch else ():
        if any(fnmatchcase(branch or "", pattern) for pattern in (*role.branches, f"team/{role.name}")):
            return role.name
    return None


class Attribution:
    def __init__(self, snapshot: Snapshot) -> None:
        """The ledger knows some commits as a teammate's, whatever their messages say."""
        self._snapshot = snapshot
        tasks = snapshot.state.live()
        self._known = {done.commit: task.id for task in tasks for done in task.completions if not done.landed}
        homes = ("heads", f"remotes/{remote_name(snapshot.repo)}")
        by_ref = {f"refs/{home}/{task.branch}": task for task in tasks for home in homes}
        for ref, tip in snapshot.repo.refs(*by_ref).items() if by_ref else ():
            if ref in by_ref and tip != by_ref[ref].base:
                self._known.setdefault(tip, by_ref[ref].id)

    def task_of(self, commit: Commit) -> str | None:
        if named := [value for value in commit.values("Task") if re.fullmatch(_TASK_ID, value)]:
            return named[0]
        teammate = self._snapshot.state.find(commit.value("Teammate")) if commit.trailers else None
        return teammate.id if teammate else self._known.get(commit.oid)

    def is_attributed(self, commit: Commit) -> bool:
        return bool(commit.trailers) or commit.oid in self._known

    def attributed(self, commits: Iterable[Commit]) -> list[Commit]:
        """The first commit with each set of signs."""
        first: dict[object, Commit] = {}
        for commit in filter(self.is_attributed, commits):
            first.setdefault(tuple(commit.trailers) or commit.oid, commit)
        return list(first.values())

    def tasks_on(self, branch: str | None) -> list[str]:
        """Newest first. Once its task has landed, an adopted name such as patch-1 may be anybody's."""
        tasks = (task for task in reversed(self._snapshot.state.tasks.values()) if task.branch == branch)
        return [task.id for task in tasks if task.live or task.branch.startswith("team/")]

    def identify(self, change: Change, commits: Sequence[Commit], branch: str | None, role: str | None) -> Identity:
        """`commits` is the change's first-parent chain, newest first. `role` is what the caller insists on."""
        snapshot = self._snapshot
        records = records_brought(snapshot, change)
        attributed = self.attributed(commits)
        named = list(dict.fromkeys(filter(None, map(self.task_of, attributed))))
        on_branch = self.tasks_on(branch)
        candidates = [*(one for one in on_branch if one in (*records, *named)), *on_branch]
        candidates += [*(one for one in named if one in records), *records, *named]
        task = snapshot.any_task(candidates[0]) if candidates else None
        roles = [role, None if task and task.branch == branch else role_of_branch(snapshot.team, branch)]
        if task:
            mismatches = [_other_role(task, one) for one in dict.fromkeys(roles) if one and one != task.role]
            return Identity(task.id, task.role, [*mismatches, *_disagreements(snapshot, task, records, attributed)])
        roles += [value for commit in attributed for value in commit.values("Role")]
        roles += [_recorded_role(snapshot, change, task_id) for task_id in records]
        known = [name for name in dict.fromkeys(roles) if name and (name == role or snapshot.team.role(name))]
        mismatches = [_mismatch(f"it has signs of the roles {listed(known)}")] if len(known) > 1 else []
        return Identity(next(iter(candidates), None), next(iter(known), None), mismatches)


def disagreements_on(snapshot: Snapshot, task: Task, change: Change, chain: Sequence[Commit]) -> list[Finding]:
    """For a caller that knows the task: the signs on its branch that say otherwise."""
    named = {*(one for commit in chain for one in commit.values("Task")), *map(task_of_record, change.paths)}
    if named <= {task.id, None}:
        # Which records it brings matters only where another task is named, and takes git calls to tell.
        return _disagreements(snapshot, task, [], chain)
    return _disagreements(snapshot, task, records_brought(snapshot, change), chain)


def records_brought(snapshot: Snapshot, change: Change) -> list[str]:
    """The tasks whose records are new or changed. Deleting one, or putting an old one back, is a revert."""
    repo = snapshot.repo
    ids = {path: task_id for path in change.paths if (task_id := task_of_record(path))}
    brought = []
    for path, blob in objects.find_blobs(repo, change.tree, *ids).items():
        task = snapshot.state.tasks.get(ids[path])
        since = [f"^{task.base}"] if task else []
        if history.ever_held(repo, path, blob, change.target, *since):
            continue
        if (task and task.live) or not _is_reformatted(repo, change, path):
            brought.append(ids[path])
    return brought


def _is_reformatted(repo: Repo, change: Change, path: str) -> bool:
    """A formatter that someone runs over the whole project rewrites old records too."""
    from gitteam.ledger import record

    before, after = (record.parse(objects.read_file(repo, tree, path)) for tree in (change.target, change.tree))
    return bool(before) and before == after


def _disagreements(snapshot: Snapshot, task: Task, records: Sequence[str], commits: Sequence[Commit]) -> list[Finding]:
    repo = snapshot.repo

    def is_rival(task_id: str) -> bool:
        """Landed and removed tasks leave commits behind, and a stack is refused with a better reason."""
        if task_id == task.id or (task_id in records and task.id in records):
            return False
        other = snapshot.any_task(task_id) if re.fullmatch(_TASK_ID, task_id) else None
        return other is None or not (other.removed or other.has_landed or task_id in task.after)

    rivals = {task_id: is_rival(task_id) for task_id in {one for commit in commits for one in commit.values("Task")}}
    inherited = set()
    for commit in commits:
        others = [one for one in commit.values("Task") if one != task.id]
        claims = [f"task {quoted(one)}" for one in others if rivals[one]]
        for key, own in () if others else (("Role", task.role), ("Teammate", task.name)):
            claims += [f"{key.lower()} {quoted(value)}" for value in commit.values(key) if value != own]
        if claims and repo.commit(task.base) and repo.is_ancestor(commit.oid, task.base):
            inherited = set(rivals)
            break
        if claims:
            return [_mismatch(f"commit {commit.oid[:12]} names {claims[0]}, but the change is of {quoted(task.id)}")]
    strays = [task_id for task_id in records if task_id not in inherited and is_rival(task_id)]
    return [_mismatch(f"it brings the record of {quoted(one)} on the branch of {quoted(task.id)}") for one in strays]


def _recorded_role(snapshot: Snapshot, change: Change, task_id: str) -> str:
    from gitteam.ledger import record

    return str(record.parse(objects.read_file(snapshot.repo, change.tree, record_path(task_id))).get("role", ""))


def _other_role(task: Task, role: str) -> Finding:
    message = f"task {quoted(task.id)} has role {quoted(task.role)}, but the branch counts as role {quoted(role)}"
    return Finding("identity-mismatch", message, f"use the task's own branch {quoted(task.branch)}, and no --role")


def _mismatch(message: str) -> Finding:
    hint = "keep each task on a branch of its own; reword or drop the commits that name another"
    return Finding("identity-mismatch", message, hint)
