"""Start, steer and stop teammates."""

import os
import sys
from collections.abc import Iterable

from gitteam.api.calls import (
    Call,
    Calls,
    Document,
    bad_usage,
    passed,
    require_positive,
    several,
    wake_supervisor,
)
from gitteam.errors import Finding, GitteamError, Refusal, failure
from gitteam.git.repo import Repo
from gitteam.ledger import store
from gitteam.ledger.local import UNFINISHED, Sessions, TaskFiles
from gitteam.ledger.queue import pass_on, read_queue
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.work.identity import agent_session, require_permission
from gitteam.work.inputs import read_file


class Running(Calls):
    def spawn(
        self,
        role: str | None = None,
        task: str = "",
        *,
        name: str | None = None,
        after: str | Iterable[str] = (),
        start: str | None = None,
        branch: str | None = None,
        run: bool = False,
        land: bool = False,
        model: str | None = None,
        grant: str | Iterable[str] = (),
        sign_key: str | os.PathLike[str] | None = None,
    ) -> Document:
        """Give a new teammate a task, a branch and a worktree. With `run`, its agent starts in the background.

        With `land` too, its work lands once it is ready.
        If only one role writes, `spawn("Add a flag")` is enough. `grant` is a decision, and needs `sign_key`.
        """
        from gitteam.work.naming import role_and_task
        from gitteam.work.spawn import Request, spawn, spawn_with_grant

        if land and not run:
            raise bad_usage("spawn", "--land needs a run that does the landing", "add --run")
        with self._call("spawn") as call:
            chosen, task, is_implied = role_and_task(call.snapshot().team, role, task)
            request = Request(
                chosen, task, name, several(after), start, branch, model=model or "", named_after_task=is_implied
            )
            if paths := call.paths(several(grant)):
                require_permission(call.actor, "grant")
                key = os.path.join(call.folder, sign_key) if sign_key else None
                spawned = spawn_with_grant(call.snapshot(), request, paths, key, self._confirm)
            elif sign_key:
                raise bad_usage("spawn", "there is a key, but no grant to sign", "add --grant PATH")
            else:
                spawned = spawn(call.repo, request)
            if session := agent_session():
                Sessions(call.repo).make_lead(session)
            new = spawned.task
            data: Document = {"name": new.name, "role": new.role, "task_id": new.id, "branch": new.branch}
            data |= {"worktree": spawned.checkout.root, "base": new.base}
            data |= {"from": start or (branch if spawned.adopted else call.repo.target)}
            data |= {"model": new.model or None, "grants": new.held_grants()}
            if not run:
                return passed(data)
            try:
                return passed(data | _run(call, [new.name], land=land, detach=True))
            except GitteamError:
                say(f"{new.name} is spawned; once the cause below is fixed, run gitteam run {new.name}")
                raise

    def run(
        self,
        *names: str,
        tasks: str | os.PathLike[str] | None = None,
        land: bool = False,
        budget: float | None = None,
        budget_action: str = "pause",
        detach: bool = False,
        interactive: bool = False,
    ) -> Document:
        """Take teammates, or the task list in the file `tasks`, through work, gates and review."""
        require_positive("run", budget=budget)
        if budget_action not in ("pause", "notify"):
            raise bad_usage("run", f"budget_action is {budget_action!r}", "use pause or notify")
        with self._call("run") as call:
            return _run(
                call, names, os.fspath(tasks) if tasks else None, land, budget, budget_action, detach, interactive
            )

    def wait(self, *names: str, for_any: bool = False, timeout: float | None = None) -> Document:
        """Block until the teammates are finished or need someone, or for at most `timeout` seconds."""
        from gitteam.work.wait import wait_for

        with self._call("wait") as call:
            found = wait_for(call.repo, names, timeout, for_any=for_any)
        teammates, findings, all_is_well = [], [], True
        for one in found.standings:
            teammates.append(row := one.as_json())
            message = f"{one.name} is {row['state']}" + (f": {row['detail']}" if row["detail"] else "")
            findings.append(Finding(row["state"], message, f"run {row['next']}"))
            if now := one.now:
                goes_on = for_any and (now.state.needs_agent and not now.state.has_stalled)
                all_is_well &= (now.state.is_finished or goes_on) and not now.stopped_at_failure
            else:
                all_is_well &= for_any and one.stall is None
        if (gone := found.unsupervised) and (not names or any(one.is_left_over for one in found.standings)):
            findings.insert(0, Finding(gone.rule, gone.message, f"run {gone.command}"))
            all_is_well = False
        if not all_is_well:
            raise Refusal("finish the work", *findings, data={"teammates": teammates})
        return passed({"teammates": teammates})

    def stop(self, *names: str, everything: bool = False) -> Document:
        """End the teammates' agents, or with `everything` all agents and runs. The work is kept."""
        from gitteam.runner.stopping import stop, stop_jobs

        with self._call("stop") as call:
            if bool(names) == everything:
                raise bad_usage("stop", "it is not clear whom to stop", "give either names or --all")
            # Only the ledger is read, so that stopping works while the team file is broken.
            state, queue = store.read(call.repo, store.tip(call.repo)), read_queue(call.repo)
            queued = {key: job.name for key, job in queue.unspawned().items() if everything or job.name in names}
            spawned = [name for name in names if state.find(name) or name not in queued.values()]
            tasks = list(state.tasks.values()) if everything else [state.named(name) for name in spawned]
            waiting = [task.name for task in tasks if task.live and queue.job_of(task.id)]
            if queued and not everything:
                stop_jobs(call.repo, list(queued))
            stopped = [task.name for task in stop(call.repo, tasks, runs_too=everything)]
            taken_off = [name for name in [*waiting, *queued.values()] if name not in stopped]
            goes_on = not everything and not all(run.has_ended for run in queue.runs.values())
            return passed({"stopped": stopped, "taken_off": taken_off, "run_goes_on": goes_on})

    def tell(self, name: str, text: str) -> Document:
        """Send a teammate a message. `read` says when it arrives: at-next-call, on-resume, or never.

        A person's message `amends` the task. To a landed teammate it is a new task, which `follows` the last.
        A task that is `handed_over` to the supervisor is resumed without a further `run`.
        """
        from gitteam.ledger.landings import reverted_by
        from gitteam.work.people.tell import send

        with self._call("tell") as call:
            sent = send(call.repo, call.actor, name, text)
            task, files = sent.task, TaskFiles(call.repo, sent.task.id)
            has_ended = not files.live_process() and (files.had_process() or task.completion or sent.follows)
            read = "at-next-call" if not has_ended else "on-resume" if task.live else "never"
            # A revert has taken the earlier task off the queue.
            if sent.follows and not reverted_by(call.snapshot(), sent.follows):
                pass_on(call.repo, sent.follows.id, task.id)
            data = {"name": task.name, "task_id": task.id, "read": read, "amends": sent.amends}
            data["handed_over"] = task.live and read_queue(call.repo).job_of(task.id) is not None
            return passed({**data, "follows": sent.follows and sent.follows.id})

    def lead(self) -> Document:
        """Make the calling agent's session the lead, and return its brief."""
        from gitteam.reports.brief import lead_brief
        from gitteam.work.teammate.join import required_session

        with self._call("lead") as call:
            brief = lead_brief(call.snapshot())
            Sessions(call.repo).make_lead(required_session("lead"))
            return passed({"brief": brief})


def _run(
    call: Call,
    names: Iterable[str],
    task_file: str | None = None,
    land: bool = False,
    budget: float | None = None,
    budget_action: str = "pause",
    detach: bool = False,
    interactive: bool = False,
    spent: float = 0,
) -> Document:
    """Hand tasks to the supervisor, and follow them unless `detach`. `spent` counts against the budget."""
    from gitteam.runner import follow, handover, summary, task_list
    from gitteam.work.worktrees import worktree_of

    repo, snapshot, queue = call.repo, call.snapshot(), read_queue(call.repo)
    entries = task_list.parse_tasks(read_file(task_file, call.folder), task_file, snapshot.team) if task_file else []
    names = list(dict.fromkeys(names))
    queued = {key: job.name for key, job in queue.unspawned().items() if job.name in names or not (names or entries)}
    tasks = [snapshot.state.named(name) for name in names if name not in queued.values()]
    # The worker of a task that is only half spawned makes its worktree.
    here = [one for one in snapshot.state.live() if repo.worktree_of(one.id) or _is_half_spawned(repo, one)]
    for task in tasks:
        if task.live and task not in here:
            worktree_of(repo, task)
    if not (names or entries):
        tasks = here
    if not (tasks or entries or queued):
        return passed({"teammates": []})
    if interactive and (len(tasks) != 1 or entries or detach or not (sys.stdin and sys.stdin.isatty())):
        message = "--interactive needs a terminal and exactly one teammate, without --tasks or --detach"
        raise bad_usage("run", message, "run gitteam run NAME --interactive in a terminal each")

    plan = handover.Plan([task.id for task in tasks], entries, land, budget, budget_action, spent, list(queued))
    handover.check_plan(snapshot, plan, interactive=interactive)
    if names and not interactive:
        handover.require_unfollowed(repo, queue, tasks)
    if detach:
        handed = follow.run_in_background(repo, plan)
        return passed({"pid": handed.supervisor, "log": handed.log})
    if interactive:
        rows, total = follow.run_interactively(snapshot, plan), None
        wake_supervisor(call)
    else:
        queue, run = follow.run_in_foreground(repo, plan)
        rows, total = summary.run_rows(call.snapshot(), queue, run), summary.run_spend(run)
    teammates = [
        {"name": row.name, "role": row.role, "state": str(row.state), "detail": row.detail}
        | {"spend": row.spend.as_json() if row.spend else None}
        for row in rows
    ]
    findings = [finding for row in rows for finding in row.findings]
    data = {"teammates": teammates, "spend": total.as_json() if total else None}
    return passed(data, [failure("finish the work", findings)] if findings else [])


def _is_half_spawned(repo: Repo, task: Task) -> bool:
    return TaskFiles(repo, task.id).read(UNFINISHED) is not None
