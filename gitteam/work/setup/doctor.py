"""Check everything that gitteam depends on, one line of `doctor` at a time."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from gitteam.agent_clis import CLIS, cli_of
from gitteam.checks.commands import lack_of_gates, run_gates
from gitteam.errors import Finding, GitteamError
from gitteam.git import objects
from gitteam.git.layout import teammate_checkouts
from gitteam.git.lock import team_lock
from gitteam.git.repo import Repo
from gitteam.git.teamfile import rules_at, uncommitted_edits
from gitteam.git.worktree import worktree_on
from gitteam.install import git_hooks
from gitteam.ledger import store
from gitteam.ledger.events import count_events
from gitteam.ledger.remote_refs import unshared_ledger
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import LEDGER_BRANCH, SCRATCH_PREFIX
from gitteam.model.rules import NO_MERGE_GUARD, rule
from gitteam.rules.environment import environment_filter
from gitteam.team.model import Gate, Role, Team
from gitteam.text import counted, listed, quoted
from gitteam.work import worktrees
from gitteam.work.naming import branches_in_the_way
from gitteam.work.review.probe import probe_forge
from gitteam.work.setup import doctor_sandbox, health
from gitteam.work.setup.obstacles import commit_obstacles
from gitteam.work.setup.probes import STRANGER, probe_commit, probe_merge, probe_tool_call, throwaway_worktree
from gitteam.work.setup.validate import idle_gates, version_advice
from gitteam.workspace.editable import weak_redirects
from gitteam.workspace.preparation import worktrees_root
from gitteam.workspace.processes import saying_if_slow

_Result = tuple[str, list[Finding]]
_QUIET_SECONDS = 1.5


@dataclass(frozen=True)
class Check:
    """One line of the report. `result` is ok, warning, problem, could-not-check or skipped."""

    name: str
    result: str
    summary: str
    findings: list[Finding] = field(default_factory=list)

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if not rule(finding.rule).advisory]


def examine(repo: Repo, *, gates: bool = False) -> Iterator[Check]:
    target = repo.target_tip()
    yield _check("git", lambda: (repo.git_version(), []))
    yield (team := _check("team file", lambda: _team_file(repo, target)))
    yield (ledger := _check("ledger", lambda: _ledger(repo)))
    yield (hooks := _check("hooks", lambda: ("installed", health.clone_problems(repo))))
    yield _check("hook managers", lambda: _managers(repo))
    if team.problems or ledger.problems:
        yield Check("guards", "skipped", "they cannot be tried until the team file and the ledger can be read")
        return
    snapshot = Snapshot.take(repo)
    yield _check("worktrees", lambda: _worktrees(snapshot))
    yield from _guards(snapshot, hooks)
    # Roles with equal settings get the same sandbox.
    for role in {role.sandbox: role for role in snapshot.team.roles[::-1] if role.sandbox}.values():
        names = [one.name for one in snapshot.team.roles if one.sandbox == role.sandbox]
        yield _check(f"sandbox of {listed(names)}", partial(_sandbox, snapshot, role))
    if snapshot.team.landing == "pr":
        yield _check("forge", lambda: probe_forge(snapshot))
    yield _check("committing", lambda: _committing(snapshot))
    for cli in CLIS.values():
        for one in cli.health_checks(snapshot, [role for role in snapshot.team.roles if cli_of(role) is cli]):
            yield _check(one.name, one.run) if one.run else Check(one.name, "skipped", one.skipped)
    if lacking := lack_of_gates(snapshot.team):
        yield _check("gates", lambda: ("", lacking))
    elif gates:
        yield _check("gates", lambda: _gates(snapshot))
    elif doubts := _doubts_about_gates(snapshot):
        yield _check("gates", lambda: ("", doubts))


def _check(name: str, look: Callable[[], _Result]) -> Check:
    try:
        with saying_if_slow(f"checking {name}", _QUIET_SECONDS):
            summary, findings = look()
    except GitteamError as error:
        summary, findings = "", error.findings
    if not findings:
        return Check(name, "ok", summary)
    serious = [finding for finding in findings if not rule(finding.rule).advisory]
    result = "warning" if not serious else "could-not-check" if all(one.unchecked for one in serious) else "problem"
    return Check(name, result, "", findings)


def _team_file(repo: Repo, target: str) -> _Result:
    team = rules_at(repo, target).team
    return (
        f"{team.file} on {repo.target}: {counted(len(team.roles), 'role')}, {counted(len(team.gates), 'gate')}",
        [*uncommitted_edits(repo), *version_advice(team)],
    )


def _ledger(repo: Repo) -> _Result:
    tip = store.tip(repo)
    state = store.read(repo, tip)
    markers = filter(None, (checkout.marker() for checkout in teammate_checkouts(repo.common_dir).values()))
    known = {marker.task_id: marker.name for marker in markers}
    hint = "if the ledger was moved back, git reflog gitteam/ledger finds its tip; else use git worktree remove"
    orphans = [
        Finding("removed-task", f"{quoted(name)} has a worktree, but no task in the ledger", hint)
        for task_id, name in known.items()
        if task_id not in state.tasks and task_id != STRANGER.task_id
    ]
    return (
        f"{counted(count_events(repo, tip), 'event')}, {counted(len(state.live()), 'live task')}",
        [*orphans, *unshared_ledger(repo), *branches_in_the_way(repo, LEDGER_BRANCH)],
    )


def _managers(repo: Repo) -> _Result:
    return listed(git_hooks.configured_managers(repo)) or "none in use", git_hooks.uninstalled_managers(repo)


def _worktrees(snapshot: Snapshot) -> _Result:
    checkouts = teammate_checkouts(snapshot.repo.common_dir)
    began_here = {task.id for task in snapshot.state.live() if worktrees.began_here(snapshot.repo, task)}
    tasks = [task for task in snapshot.state.tasks.values() if task.id in checkouts or task.id in began_here]
    findings = [
        Finding(problem.rule, f"{task.name}: {problem.message}", problem.hint, unchecked=problem.unchecked)
        for task in tasks
        for problem in health.task_problems(snapshot, task, checkouts.get(task.id))
    ]
    return f"{len(tasks)} with active hooks", findings


def _sandbox(snapshot: Snapshot, role: Role) -> _Result:
    with throwaway_worktree(snapshot) as checkout:
        return doctor_sandbox.SUMMARY, doctor_sandbox.probe_sandbox(snapshot.repo, role, checkout)


def _committing(snapshot: Snapshot) -> _Result:
    roles = _writers(snapshot.team)
    found = {one.message: one for role in roles for one in commit_obstacles(snapshot, role, snapshot.repo.here)}
    return f"nothing stops {counted(len(roles), 'role')} from declaring and committing", list(found.values())


def _doubts_about_gates(snapshot: Snapshot) -> list[Finding]:
    """Find what is wrong with the gates without running them. With a setup, their Python cannot be told."""
    repo, team = snapshot.repo, snapshot.team
    idle = idle_gates(repo, team, list(objects.file_entries(repo, snapshot.target)))
    if team.worktree.setup:
        return idle
    return idle + weak_redirects(repo, f"{worktrees_root(repo, team)}/{SCRATCH_PREFIX}1", team.gates, os.environ)


def _gates(snapshot: Snapshot) -> _Result:
    """Run the gates on the target alone. One that fails there would fail for every teammate."""
    repo, team = snapshot.repo, snapshot.team
    hint = f"a gate runs in a fresh checkout: install what it needs with worktree.setup, or fix {repo.target}"
    findings = _doubts_about_gates(snapshot)
    for role, gates in _gate_runs(team):
        where = f" for role {quoted(role.name)}" if role else ""
        for result in run_gates(repo, team, gates, snapshot.target, role, afresh=True):
            message = f"gate {quoted(result.name)} fails on {quoted(repo.target)}{where}"
            if found := result.finding:
                broken = Finding("target-broken", message, hint, output=found.output)
                findings.append(found if found.unchecked else broken)
    return f"{len(team.gates)} pass on {repo.target}", findings


def _gate_runs(team: Team) -> Iterator[tuple[Role | None, list[Gate]]]:
    """Yield the gates once for each sandbox or filter that they run under, since a pass outside says nothing of it."""
    groups: dict[tuple[object, ...], list[Role]] = {}
    for role in _writers(team):
        groups.setdefault(environment_filter(role), []).append(role)
    plain = groups.pop(environment_filter(None), [])

    def of(roles: list[Role]) -> list[Gate]:
        return [gate for gate in team.gates if any(not gate.roles or role.name in gate.roles for role in roles)]

    restricted = [(roles[0], of(roles)) for roles in groups.values()]
    yield None, [gate for gate in team.gates if gate in of(plain) or not any(gate in own for _, own in restricted)]
    yield from restricted


def _writers(team: Team) -> list[Role]:
    """List the roles that commit: all but judges and those that only read."""
    judges = {role.judge for role in team.roles}
    return [role for role in team.roles if not role.read_only and role.name not in judges]


def _guards(snapshot: Snapshot, hooks: Check) -> list[Check]:
    repo = snapshot.repo
    try:
        with saying_if_slow("trying the guards", _QUIET_SECONDS), throwaway_worktree(snapshot) as checkout:
            checks = [
                _check("commit guard", lambda: ("refused a probe commit", probe_commit(checkout))),
                _check("write guard", lambda: ("refused a probe write", probe_tool_call(repo, checkout))),
            ]
        with team_lock(repo):
            holder = worktree_on(repo, repo.target)
    except GitteamError as error:
        return [Check("guards", "could-not-check", "", error.findings)]
    if any(finding.rule == NO_MERGE_GUARD for finding in hooks.findings):
        return [*checks, Check("merge guard", "skipped", "it cannot be installed here")]
    if holder is None or holder.branch() != repo.target:
        return [*checks, Check("merge guard", "skipped", f"it acts only where {repo.target} is checked out")]
    return [*checks, _check("merge guard", lambda: ("refused a probe merge", probe_merge(snapshot, holder)))]
