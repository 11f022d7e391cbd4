"""What became of `gitteam.agents`."""

from gitteam.agent_clis import base, claude, command
from gitteam.compat import running
from gitteam.compat.old_modules import Names, old_keywords
from gitteam.ledger import local
from gitteam.model.queue import ListedTask
from gitteam.runner import (
    detached,
    handover,
    judge,
    launch,
    launch_teammate,
    loop,
    prompts,
    read_only,
    retries,
    stopping,
    summary,
    task_list,
    worker,
)
from gitteam.team.model import Role
from gitteam.workspace import ending, processes


def command_line(role: Role, directory: str, prompt: str, files: local.TaskFiles) -> tuple[list[str], str]:
    invocation = command.with_prompt(role, prompt, files)
    return [launch.program(role, directory), *invocation.arguments], invocation.stdin or ""


def unenforceable(role: Role, run_budget: float | None, *, interactive: bool) -> list[str]:
    limits = launch_teammate.unenforceable_limits(role, run_budget, interactive=interactive)
    return [f"warning: {line}" for line in limits]


MODULES = {
    "gitteam.agents.claude": Names(claude),
    "gitteam.agents.detached": Names(detached, detach=running.detach),
    "gitteam.agents.judge": Names(
        judge,
        MOST_OUTPUT_BYTES=read_only.MOST_OUTPUT_BYTES,
        Judged=judge.JudgeResult,
        hold_if_out_of_rounds=judge.block_if_out_of_rounds,
    ),
    "gitteam.agents.launch": Names(
        launch,
        PROMPT=command.PROMPT,
        as_argument=base.as_argument,
        command_line=command_line,
        retry_delays=retries.retry_delays,
    ),
    "gitteam.agents.loop": Names(loop),
    "gitteam.agents.meter": Names(launch),
    "gitteam.agents.processes": Names(processes, GRACE_SECONDS=ending.GRACE_SECONDS),
    "gitteam.agents.prompts": Names(prompts, for_judge=old_keywords(prompts.for_judge, dossier="material")),
    "gitteam.agents.queue": Names(task_list, Queue=running.Queue),
    "gitteam.agents.shift": Names(
        launch_teammate,
        unenforceable=unenforceable,
        hold_if_at_limit=launch_teammate.block_if_at_limit,
        work=launch_teammate.launch_teammate,
    ),
    "gitteam.agents.stop": Names(stopping),
    "gitteam.agents.summary": Names(summary, Row=summary.RunRow, summarise=running.summarise),
    "gitteam.agents.supervisor": Names(handover, Supervisor=running.Supervisor),
    "gitteam.agents.task_list": Names(task_list, Entry=ListedTask),
    "gitteam.agents.worker": Names(worker, LOG=local.RUN_LOG),
}
