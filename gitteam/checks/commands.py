"""Run the team file's `gates` commands on a merged tree."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gitteam.checks.passes import Passes
from gitteam.errors import CouldNotCheck, Finding
from gitteam.git import objects, worktree_admin
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.model.names import RECORDS
from gitteam.narration import say, warn
from gitteam.rules.path_matching import matching
from gitteam.team.model import Gate, Role, Team
from gitteam.text import listed, one_line, quoted
from gitteam.workspace.editable import weak_redirects, with_stand_ins
from gitteam.workspace.preparation import gate_environment
from gitteam.workspace.processes import Ran, run_shell
from gitteam.workspace.scratch import require_room, scratch_worktree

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


def lack_of_gates_for(team: Team, name: str, gates: Sequence[Gate]) -> list[Finding]:
    """Warn if a task lands untested. `gates` are those that apply to its change."""
    message = f"no gate applies to the change of {quoted(name)}, so it lands untested"
    hint = f"if one should, correct its paths or roles in {team.file}"
    return lack_of_gates(team) or ([] if gates else [Finding("no-gate", message, hint)])


def run_gates(
    repo: Repo, team: Team, gates: Sequence[Gate], commit: str, role: Role | None = None, *, afresh: bool = False
) -> list[GateResult]:
    """Run every gate on `commit` less its records, even after one fails, seeing no more than `role` may.

    A remembered pass may stand for the run, unless that is `afresh`. Results come in the order of `gates`.
    """
    if not gates:
        return []
    whole = objects.tree_of(repo, commit)
    tree = objects.without_path(repo, whole, RECORDS)
    passes = Passes(repo, team, role, tree)
    if not afresh and (outputs := passes.standing_for(gates)):
        for gate in gates:
            say(f"gate {quoted(gate.name)}: passed earlier on this tree")
        remembered = zip(gates, outputs, strict=True)
        return [GateResult(gate.name, output, seconds, cached=True) for gate, (output, seconds) in remembered]

    require_room(repo, team)
    # Before the run, so that a gate that hangs until gitteam is killed cancels the pass too.
    passes.forget()
    tested = commit if tree == whole else objects.with_tree(repo, commit, tree)
    results = []
    try:
        with scratch_worktree(repo, team, tested, role) as checkout:
            own_python = os.path.isdir(f"{checkout.root}/.venv")
            # Setup has given the notice already.
            env = gate_environment(repo, checkout, role, quiet=bool(team.worktree.setup))
            doubts = weak_redirects(repo, checkout.root, gates, env)
            for doubt in doubts:
                warn(f"{doubt.message} [{doubt.rule}]; {doubt.hint}")
            for gate, ran in _run_in_turn(repo, team, gates, checkout, tested, role, env):
                results.append(GateResult(gate.name, ran.output, ran.seconds, finding=_finding(team, gate, ran)))
                if results[-1].finding:
                    passes.note_failure()
    except CouldNotCheck as error:
        passes.note_failure()
        return [*results, GateResult(SETUP, "", 0, finding=error.findings[0])]
    # A pass that is in doubt is not kept, so that `land` warns too.
    if not doubts and not any(result.finding for result in results):
        passes.remember(gates, [(one.output, one.seconds) for one in results], own_python=own_python)
    return results


def _run_in_turn(
    repo: Repo,
    team: Team,
    gates: Sequence[Gate],
    checkout: Checkout,
    commit: str,
    role: Role | None,
    env: dict[str, str],
) -> Iterator[tuple[Gate, Ran]]:
    env, worktree = with_stand_ins(repo, checkout, env), Worktree(checkout)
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
