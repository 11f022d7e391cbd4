"""Run the team file's `gates` commands on a merged tree."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gitteam.errors import CouldNotCheck, Finding
from gitteam.git import objects, worktree_admin
from gitteam.git.cache import Cache
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.model.names import RECORDS
from gitteam.narration import say, warn
from gitteam.rules.path_matching import matching
from gitteam.team.model import Gate, Role, Team
from gitteam.text import listed, one_line, quoted
from gitteam.workspace.preparation import gate_environment
from gitteam.workspace.processes import Ran, run_shell
from gitteam.workspace.scratch import scratch_worktree

# The name of the result that stands for all gates when the worktree could not be set up.
SETUP = "setup"
_NOT_RUNNABLE = (126, 127)


@dataclass(frozen=True)
class GateResult:
    name: str
    output: str
    seconds: float
    cached: bool = False
    finding: Finding | None = None


def applicable(repo: Repo, team: Team, role: str | None, paths: Sequence[str]) -> list[Gate]:
    """Choose the gates that apply to a role's change of these paths."""
    return [
        gate
        for gate in team.gates
        if (not gate.roles or role in gate.roles) and (not gate.paths or matching(gate.paths, paths, repo.spelling))
    ]


def lack_of_gates(team: Team) -> list[Finding]:
    """Warn if the team has no gate at all."""
    message = f"{team.file} has no gate, so work lands untested"
    return [] if team.gates else [Finding("no-gate", message, "add your test command to it: gates: [COMMAND]")]


def environment_filter(role: Role | None) -> tuple[object, ...]:
    """Return a key that is equal for roles whose gates see the same variables and files."""
    return (role.env_allow, role.env_deny) if role else (None, ())


def run_gates(
    repo: Repo, team: Team, gates: Sequence[Gate], commit: str, role: Role | None = None, *, afresh: bool = False
) -> list[GateResult]:
    """Run every gate on `commit` less its records, even after one fails, seeing no more than `role` may.

    The tree's last run is remembered if all its gates passed, and stands for any later run that it begins with,
    unless that is `afresh`. Results come in the order of `gates`.
    """
    if not gates:
        return []
    whole = objects.tree_of(repo, commit)
    tree = objects.without_path(repo, whole, RECORDS)
    cache, entry, key = Cache(repo.local_dir), f"gates-{tree}", _run_key(team, gates, role)
    passes = cache.get(entry) or {}
    if key in passes and not afresh:
        for gate in gates:
            say(f"gate {quoted(gate.name)}: passed earlier on this tree")
        remembered = zip(gates, passes[key], strict=True)
        return [GateResult(gate.name, output, seconds, cached=True) for gate, (output, seconds) in remembered]

    # Dropped first, so that a failure cancels the passes even if gitteam is killed before the run ends.
    cache.drop(entry)
    tested = commit if tree == whole else objects.with_tree(repo, commit, tree)
    results = []
    try:
        for gate, ran in _run_in_turn(repo, team, gates, tested, role):
            results.append(GateResult(gate.name, ran.output, ran.seconds, finding=_finding(team, gate, ran)))
    except CouldNotCheck as error:
        results.append(GateResult(SETUP, "", 0, finding=error.findings[0]))
    if any(result.finding for result in results):
        # Another run on this tree may have passed meanwhile.
        cache.drop(entry)
        return results
    # The earlier passes are not put back, as another run on this tree may have failed meanwhile.
    outputs = [(one.output, one.seconds) for one in results]
    cache.put(entry, {_run_key(team, gates[:count], role): outputs[:count] for count in range(1, len(gates) + 1)})
    return results


def _run_key(team: Team, gates: Sequence[Gate], role: Role | None) -> str:
    """Name all that a run depends on beside the tree. A gate may need what the ones before it build."""
    setting = (team.worktree.setup, [pattern.text for pattern in team.worktree.copy], environment_filter(role))
    return hashlib.sha256(ascii((setting, [(gate.run, gate.timeout) for gate in gates])).encode()).hexdigest()


def _run_in_turn(
    repo: Repo, team: Team, gates: Sequence[Gate], commit: str, role: Role | None
) -> Iterator[tuple[Gate, Ran]]:
    with scratch_worktree(repo, team, commit, role) as checkout:
        # Setup has given the notice already.
        env, worktree = gate_environment(repo, checkout, role, quiet=bool(team.worktree.setup)), Worktree(checkout)
        by_setup = set(worktree.differing(commit)) if team.worktree.setup else set()
        for gate in gates:
            label = f"gate {quoted(gate.name)}"
            say(f"{label}: {one_line(gate.run)}")
            ran = run_shell(gate.run, checkout.root, env, timeout=gate.timeout, label=label, role=role)
            # Otherwise the next gate would pass a tree that is not the one to land.
            if edited := [path for path in worktree.differing(commit) if path not in by_setup]:
                warn(f"{label} edited {listed(edited)}; such edits are undone, and do not land")
                worktree_admin.restore(worktree, commit, edited)
            yield gate, ran


def _finding(team: Team, gate: Gate, ran: Ran) -> Finding | None:
    subject = f"gate {quoted(gate.name)} ({team.at(gate.line)})"
    if ran.code is None:
        message = f"{subject} gave no answer within {gate.timeout:g} seconds"
        hint = "find what hangs, or have a person raise the gate's timeout"
        return Finding("gate-unchecked", message, hint, output=ran.output, unchecked=True)
    if ran.code in _NOT_RUNNABLE:
        message = f"{subject} could not be run (exit code {ran.code})"
        hint = "put what it needs on PATH, or install it with worktree.setup"
        return Finding("gate-unchecked", message, hint, output=ran.output, unchecked=True)
    if ran.code != 0:
        hint = f"fix it and commit; to see it fail, run gitteam update, then {one_line(gate.run)}"
        return Finding("gate-failed", f"{subject} fails on the merged tree", hint, output=ran.output)
    return None
