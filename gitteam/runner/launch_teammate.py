"""Launch a teammate's agent once, within what is left of its task's budget and time."""

import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gitteam.agent_clis import cli_of
from gitteam.agent_clis.base import Job
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.ledger.local import SESSION, TaskFiles, announced_limit
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import TEAMMATE_VARIABLE
from gitteam.model.rules import OUT_OF_TIME, OVER_BUDGET
from gitteam.model.task import Task
from gitteam.narration import say, warn
from gitteam.rules import allowance
from gitteam.rules.allowance import in_dollars, in_time
from gitteam.runner import launch, prompts
from gitteam.runner.launch import Ending, Launch, metered
from gitteam.runner.own_sandbox import with_a_way_out
from gitteam.team.model import Role
from gitteam.text import quoted
from gitteam.work import worktrees
from gitteam.work.people.attention import block_task, notify
from gitteam.work.progress import progress
from gitteam.workspace.preparation import worktree_environment


def unenforceable_limits(role: Role, run_budget: float | None, *, interactive: bool) -> list[str]:
    """Describe each budget that cannot be enforced, because the agent will not report what it spends."""
    cli = cli_of(role)
    if cli.reports_cost and not interactive:
        return []
    why = "the session is interactive" if cli.reports_cost else f"{quoted(cli.program(role))} does not report its cost"
    limits = {f"the budget of role {quoted(role.name)}": role.budget, "--budget": run_budget}
    shown = "in tokens, and a timeout can limit it" if cli.reports_tokens else "as unknown"
    return [f"{name} cannot be enforced, as {why}; its spend will show {shown}" for name in limits if limits[name]]


def block_if_at_limit(snapshot: Snapshot, task: Task) -> bool:
    """Block the task if its budget or time is used up. Under `notify` it is announced once instead."""
    role, spent = snapshot.role(task.role), allowance.spend(task)
    budget, time_limit = allowance.budget(role, task), allowance.time_limit(role, task)
    reached = []
    if budget is not None and spent.known >= budget:
        reached.append((OVER_BUDGET, role.budget_action, budget, f"it has spent {spent} of {in_dollars(budget)}"))
    if time_limit is not None and task.seconds >= time_limit:
        reached.append((OUT_OF_TIME, role.timeout_action, time_limit, f"it has used up its {in_time(time_limit)}"))
    for rule, action, limit, message in reached:
        if action == "pause":
            block_task(snapshot.repo, task.id, rule, f"{message} ({rule} at {snapshot.team.at(role.line)})")
            return True
        _announce_once(snapshot, task, rule, limit, message)
    return False


def launch_teammate(
    snapshot: Snapshot,
    task: Task,
    feedback: Sequence[str],
    share: float | None,
    *,
    interactive: bool,
    afresh: bool = False,
) -> Ending:
    """Launch the agent, in its earlier session if it has one. `share` is what is left for it of a run's budget.

    With `afresh` it gets a new session, which takes the place of the earlier one only once the model has answered.
    """
    repo, role, files = snapshot.repo, snapshot.role(task.role), TaskFiles(snapshot.repo, task.id)
    checkout, identity = worktrees.worktree_of(repo, task).checkout, {TEAMMATE_VARIABLE: task.name}
    role = role._replace(model=task.model or role.model)
    cli = cli_of(role)
    earlier = files.read(SESSION) if cli.resumes and not afresh else None
    session = earlier or str(uuid.uuid4())
    if cli.resumes and not earlier:
        feedback = [*filter(None, [prompts.work_so_far(snapshot, task)]), *feedback]
    prompt = prompts.for_teammate(snapshot, task, feedback, resumed=bool(earlier), attended=interactive)
    env = launch.environment(repo, role, worktree_environment(repo, checkout, role) | {"PWD": checkout.root} | identity)
    job = Job(repo, role, files, prompt, identity, _cap(role, task, share), session, bool(earlier), interactive, env)
    with with_a_way_out(job, checkout, task.branch) as job:
        prepared = _prepare(snapshot, task, job, env)
        files.forget_check_in()
        say(f"{'resuming' if earlier else 'starting'} {os.path.basename(prepared.argv[0])} in {checkout.root}")
        ending = metered(repo, task.id, session, prepared)
    if ending.result.session:
        files.write(SESSION, ending.result.session)
    elif interactive and cli.resumes and files.last_seen() is not None:
        files.write(SESSION, session)
    elif earlier and ending.result.session_forgotten:
        files.delete(SESSION)
    # Only a session that exists can be replaced.
    if not (earlier or ending.stream.has_answered):
        ending.result = replace(ending.result, session_forgotten=False, session_refused=False)
    return ending


def _prepare(snapshot: Snapshot, task: Task, job: Job, env: Mapping[str, str]) -> Launch:
    repo, role, files, cli, folder = job.repo, job.role, job.files, cli_of(job.role), env["PWD"]
    invocation = cli.teammate_invocation(job)
    argv = [launch.program(role, folder), *invocation.arguments]
    prepared = Launch(role, argv, folder, env, invocation.stdin, "agent", is_teammate=True)
    prepared.is_finished = lambda _: _has_done_its_part(repo, task, has_answered=cli.has_structured_output)
    prepared.on_answer = lambda: files.write(SESSION, job.session)
    prepared.on_session = lambda chosen: files.write(SESSION, chosen)
    if (limit := allowance.time_limit(role, task)) is not None and role.timeout_action == "pause":
        prepared.most_seconds = limit - task.seconds + 0.01
    elif limit is not None:
        message = f"it has used up its {in_time(limit)}"
        prepared.reminder = (limit - task.seconds, lambda: _announce_once(snapshot, task, OUT_OF_TIME, limit, message))
    return prepared


def _has_done_its_part(repo: Repo, before: Task, *, has_answered: bool) -> bool:
    """True if a running agent has nothing left to do. One that gives no result must pass `done` in this launch."""
    try:
        snapshot = Snapshot.take(repo)
        task = snapshot.task(before.id)
        state = progress(snapshot, task).state
        if state.needs_agent or not (has_answered or len(task.completions) > len(before.completions)):
            return False
        waits = has_answered and state.is_parked
        return waits or not worktrees.uncommitted_paths(worktrees.worktree_of(repo, task), task)
    except GitteamError:
        return False


def _cap(role: Role, task: Task, share: float | None) -> float | None:
    """Return the most that this launch may spend.

    It applies under `notify` too, as an agent reports its cost only when it ends. It is then resumed.
    """
    budget = allowance.budget(role, task)
    left = None if budget is None else budget - allowance.spend(task).known
    return min((amount for amount in (left, share) if amount is not None and amount > 0), default=None)


def _announce_once(snapshot: Snapshot, task: Task, rule: str, limit: float, message: str) -> None:
    files = TaskFiles(snapshot.repo, task.id)
    if files.read(announced_limit(rule)) != str(limit):
        files.write(announced_limit(rule), str(limit))
        warn(f"{message}, and goes on ({rule}_action: notify)")
        notify(snapshot, f"{task.name}: {message}, and goes on")
