"""Decide who may write a path. Every checkpoint calls `check_paths`, so they cannot disagree."""

from __future__ import annotations

from gitteam.errors import Finding
from gitteam.model.names import RECORDS, record_path
from gitteam.rules.path_matching import PathFolding
from gitteam.rules.policy import Ownership, Policy
from gitteam.text import command, path_argument, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence


class PathSet:
    """A set of folded paths, packed into one string so that a few lookups need not build a set of thousands."""

    _SCANS_BEFORE_INDEXING = 16

    def __init__(self, packed: str = "\0") -> None:
        self.packed = packed
        self._scans = 0
        self._members: frozenset[str] | None = None

    @classmethod
    def of(cls, paths: Iterable[str], spelling: PathFolding) -> PathSet:
        return cls(spelling.fold("\0".join(["", *paths, ""])))

    def __contains__(self, path: str) -> bool:
        self._scans += 1
        if self._members is None and self._scans > self._SCANS_BEFORE_INDEXING:
            self._members = frozenset(self.packed.split("\0"))
        return f"\0{path}\0" in self.packed if self._members is None else path in self._members

    def covers(self, path: str) -> bool:
        """True if the set has the path or a folder above it. Folders end in a slash."""
        if len(self.packed) == 1:
            return False
        return path in self or any(path[: end + 1] in self for end, char in enumerate(path) if char == "/")


class ClaimSet:
    """A teammate, and the paths that it has claimed or been granted."""

    def __init__(self, name: str, task_id: str | None, role: str, claims: PathSet, grants: PathSet) -> None:
        self.name = name
        self.task_id = task_id
        self.role = role
        self.claims = claims
        self.grants = grants

    def holds(self, folded_path: str) -> bool:
        return folded_path in self.claims or self.grants.covers(folded_path)


class WriteContext:
    """The claims that matter for one teammate's writes: its own, and everyone else's."""

    def __init__(self, own: ClaimSet, others: Sequence[ClaimSet] = (), as_name: str | None = None) -> None:
        self.own = own
        self.others = others
        # What the commands in hints give to --as, for a teammate that runs them outside its worktree.
        self.as_name = as_name
        # The branch that the work goes into, for hints.
        self.target_name = ""
        # Whether git cannot merge a path that another teammate has. Only a context with the repository at hand knows.
        self.cannot_merge: Callable[[str, ClaimSet], bool] = lambda _path, _holder: False

    @classmethod
    def of_role(cls, role: str) -> WriteContext:
        """Build the context for a branch that has a role but no task, where only the team file applies."""
        return cls(ClaimSet(role, None, role, PathSet(), PathSet()))

    def rival_for(self, folded_path: str) -> ClaimSet | None:
        return next((other for other in self.others if other.holds(folded_path)), None)


class WriteCheck:
    """The result of checking some paths: refusals, warnings, and the paths that the write would claim."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.warnings: list[Finding] = []
        self.to_claim: list[str] = []


def check_paths(
    policy: Policy, write_context: WriteContext, paths: Iterable[str], ignored: Iterable[str] = ()
) -> WriteCheck:
    """Check a teammate's writes. `ignored` names the paths that are untracked and ignored by git."""
    checked = WriteCheck()
    out_of_git = set(ignored)
    own_record = record_path(write_context.own.task_id) if write_context.own.task_id else None
    for path in paths:
        ownership = policy.ownership(path)
        if path != own_record and (ownership.protected or path not in out_of_git):
            _check_path(policy, write_context, path, ownership, checked)
    return checked


def _check_path(
    policy: Policy, write_context: WriteContext, path: str, ownership: Ownership, checked: WriteCheck
) -> None:
    own, folded = write_context.own, policy.spelling.fold(path)
    if own.role in policy.read_only_lines:
        checked.findings.append(_read_only(policy, own, path))
    elif own.grants.covers(folded) and not folded.startswith(f"{RECORDS}/"):
        return
    elif ownership.protected:
        cause = f"is protected ({policy.source(ownership.protected)})"
        checked.findings.append(_needs_grant("protected-path", write_context, path, cause))
    elif ownership.shared:
        return
    elif contest := contested(policy, path, ownership, write_context.as_name):
        checked.findings.append(contest)
    elif ownership.owners and all(owner.group != own.role for owner in ownership.owners):
        owner = ownership.owners[0]
        cause = f"belongs to role {quoted(owner.group)} ({policy.source(owner)})"
        checked.findings.append(_needs_grant("foreign-path", write_context, path, cause))
    elif (rival := exclusive_holder(policy, write_context, path)) and not policy.claims_only_warn:
        checked.findings.append(_claimed(rival, path, folded, write_context.as_name))
    elif not ownership.owners and policy.refuse_unowned_line:
        cause = f"belongs to no role (unowned: refuse at {policy.file}:{policy.refuse_unowned_line})"
        checked.findings.append(_needs_grant("unowned-path", write_context, path, cause))
    elif rival:
        checked.warnings.append(_claimed(rival, path, folded, write_context.as_name))
    elif folded not in own.claims:
        checked.to_claim.append(path)


def exclusive_holder(policy: Policy, write_context: WriteContext, path: str) -> ClaimSet | None:
    """Find the teammate whose claim keeps others from a path. Under `claims: merge`, only if git cannot merge it."""
    folded = policy.spelling.fold(path)
    rival = write_context.rival_for(folded)
    if rival and policy.claims_merge:
        # Two may have claimed a new file before it turned out to be binary. Neither must then wait for the other.
        return rival if folded not in write_context.own.claims and write_context.cannot_merge(path, rival) else None
    return rival


def contested(policy: Policy, path: str, ownership: Ownership, as_name: str | None = None) -> Finding | None:
    if not ownership.is_contested:
        return None
    sides = " and ".join(f"role {quoted(match.group)} ({policy.source(match)})" for match in ownership.owners)
    hint = f"a person must make one pattern more specific, or grant the file: {_ask(path, as_name)}"
    return Finding("contested-path", f"{quoted(path)} is matched by both {sides}", hint, path=path)


def wrong_checkout(name: str, path: str, instead: str | None) -> Finding:
    """Refuse a path in another checkout, or, if `instead` is None, among git's own files."""
    if instead is None:
        message, hint = f"{quoted(path)} is one of git's own files", "use git commands in your own worktree"
    else:
        message = f"{quoted(path)} is outside the worktree of {quoted(name)}"
        hint = f"use {quoted(instead)}"
    return Finding("wrong-checkout", message, hint, path=path)


def edited_record(path: str) -> Finding:
    hint = "change it with gitteam declare, step, doubt or resolve"
    return Finding("protected-path", f"{quoted(path)} is written by gitteam from the ledger", hint, path=path)


def _read_only(policy: Policy, own: ClaimSet, path: str) -> Finding:
    source = f"{policy.file}:{policy.read_only_lines[own.role]}"
    message = f"role {quoted(own.role)} is read-only ({source}), so it cannot change {quoted(path)}"
    return Finding("read-only", message, "say what should change in your answer instead", path=path)


def _needs_grant(rule: str, write_context: WriteContext, path: str, cause: str) -> Finding:
    ask = _ask(path, write_context.as_name)
    way = f"ask for it: {ask}" if write_context.own.task_id else "move that change to a branch of its owner's"
    where = f" on {quoted(write_context.target_name)}" if write_context.target_name else ""
    return Finding(rule, f"{quoted(path)} {cause}", f"leave it as it is{where}, or {way}", path=path)


def _claimed(rival: ClaimSet, path: str, folded: str, as_name: str | None) -> Finding:
    how = "claimed by" if folded in rival.claims else "granted to"
    message = f"{quoted(path)} is {how} teammate {quoted(rival.name)}"
    hint = f"work on other files until {quoted(rival.name)} lands, or ask for it: {_ask(path, as_name)}"
    return Finding("claimed-path", message, hint, path=path)


def _ask(path: str, as_name: str | None) -> str:
    acting = ("--as", as_name) if as_name else ()
    return command("gitteam", "ask", *acting, "WHY", "--path", path_argument(path))
