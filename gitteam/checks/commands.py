"""The `gates` commands of the team file, run on a merged tree."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.errors import CouldNotCheck, Finding
from gitteam.git import objects
from gitteam.git.cache import Cache
from gitteam.git.repo import Repo
from gitteam.narration import say
from gitteam.rules.matching import matching
from gitteam.team.model import Gate, Role, Team
from gitteam.text import one_line, quoted
from gitteam.workspace.preparation import worktree_environment
from gitteam.workspace.scratch import scratch_worktree
from gitteam.workspace.shell import Ran, run_shell

_NOT_RUNNABLE = (126, 127)


@dataclass(frozen=True)
class GateResult:
    name: str
    output: str
    seconds: float
    cached: bool = False
    finding: Finding | None = None


def applicable(repo: Repo, team: Team, role: str | None, paths: Sequence[str]) -> list[Gate]:
    return [
        gate
        for gate in team.gates
        if (not gate.roles or role in gate.roles) and (not gate.paths or matching(gate.paths, paths, repo.spelling))
    ]


def environment_filter(role: Role | None) -> tuple[object, ...]:
    """Equal for roles whose gates see the same variables and files."""
    return (role.env_allow, role.env_deny) if role else (None, ())


def run_gates(repo: Repo, team: Team, gates: Sequence[Gate], commit: str, role: Role | None = None) -> list[GateResult]:
    """Run every gate on `commit`, even after one fails, seeing no more than `role` may.

    Passes are remembered by tree and command.
    """
    if not gates:
        return []
    cache, tree = Cache(repo.local_dir), objects.tree_of(repo, commit)
    setting = (tree, team.worktree.setup, environment_filter(role))
    keys = {gate: "gate-" + hashlib.sha256(ascii((setting, gate.run)).encode()).hexdigest() for gate in gates}
    results = {
        gate: GateResult(gate.name, passed[0], passed[1], cached=True)
        for gate in gates
        if (passed := cache.get(keys[gate]))
    }
    for gate in results:
        say(f"gate {quoted(gate.name)}: passed earlier on this tree")
    if pending := [gate for gate in gates if gate not in results]:
        try:
            with scratch_worktree(repo, team, commit, role) as checkout:
                env = worktree_environment(repo, checkout, role)
                for gate in pending:
                    label = f"gate {quoted(gate.name)}"
                    say(f"{label}: {one_line(gate.run)}")
                    ran = run_shell(gate.run, checkout.root, env, timeout=gate.timeout, label=label)
                    results[gate] = GateResult(gate.name, ran.output, ran.seconds, finding=_finding(team, gate, ran))
                    if ran.code == 0:
                        cache.put(keys[gate], (ran.output, ran.seconds))
        except CouldNotCheck as error:
            return [*results.values(), GateResult("setup", "", 0, finding=error.findings[0])]
    return [results[gate] for gate in gates]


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
        hint = f"mend it and commit; to see it fail, run gitteam update, then {one_line(gate.run)}"
        return Finding("gate-failed", f"{subject} fails on the merged tree", hint, output=ran.output)
    return None
