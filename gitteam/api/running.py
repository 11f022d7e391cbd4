"""Start, steer and stop teammates."""

import os
import sys
from collections.abc import Callable, Iterable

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
        budget: float | None = None,
        model: str | None = None,
        grant: str | Iterable[str] = (),
        sign_key: str | os.PathLike[str] | None = None,
        issue: int | None = None,
        confirm: Callable[[str], bool] | None = None,
    ) -> Document:
        """Give a new teammate a task, a branch and a worktree. With `run`, its agent starts in the background.

        With `land` too, its work lands once it is ready. `budget` is that of the run, in US dollars.
        If only one role writes, `spawn("Add a flag")` is enough. `grant` is a decision, and needs `sign_key`.
        With `issue`, the task is that issue's text and then `task`. If its author has no write access, the text
        goes to `on_message`, and `confirm` puts a question to the person.
        """
        from gitteam.work.naming import role_and_task
        from gitteam.work.spawn import Request, spawn, spawn_with_grant

        if land and not run:
            raise bad_usage("spawn", "--land needs a run that does the landing", "add --run")
        if budget is not None and not run:
            raise bad_usage("spawn", "--budget needs a run that it limits", "add --run")
        require_positive("spawn", budget=budget, issue=issue)
        with self._call("spawn") as call:
            chosen, task, is_implied = role_and_task(call.snapshot().team, role, task, has_issue=bool(issue))
            if issue:
                from gitteam.work.issues import task_from_issue

                task = f"{task_from_issue(call.snapshot(), issue, call.actor, confirm)}\n\n{task}"
            request = Request(
                chosen,
                task,
                name,
                several(after),
                start,
                branch,
                model=model or "",
                named_after_task=is_implied,
                issue=issue,
                by_person=call.actor.is_human and not issue,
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
            data |= {"model": new.model or None, "grants": new.held_grants(), "issue": issue}
            its_role = call.snapshot().role(new.role)
            data |= {"sandbox": spawned.checkout.is_confined, "cli": None if its_role.command else its_role.cli}
            if not run:
                return passed(data)
            try:
                return passed(data | hand_over(call, [new.name], land=land, budget=budget, detach=True))
            except GitteamError:
                options = (" --land" if land else "") + (f" --budget {budget:g}" if budget else "")
                say(f"{new.name} is spawned; once the cause below is fixed, run gitteam run {new.name}{options}")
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
        restart: bool = False,
    ) -> Document:
        """Take teammates, or the task list in the file `tasks`, through work, gates and review.

        With `restart`, it hands nothing over, and only starts the supervisor for what is in the queue.
        """
        if restart and (names or tasks or land or budget or interactive):
            raise bad_usage("run", "--restart hands nothing over, so it takes no tasks or options", "leave them out")
        require_positive("run", budget=budget)
        if budget_action not in ("pause", "notify"):
            raise bad_usage("run", f"budget_action is {budget_action!r}", "use pause or notify")
        with self._call("run") as call:
            if restart:
                from gitteam.ledger.queue import live_supervisor
                from gitteam.runner.waking import wake

                wake(call.repo, by_teammate=False)
                return passed({"pid": live_supervisor(call.repo)})
            file, is_human = os.fspath(tasks) if tasks else None, call.actor.is_human
            return hand_over(call, names, file, land, budget, budget_action, detach, interactive, by_person=is_human)

    def wait(self, *names: str, for_any: bool = False, timeout: float | None = None) -> Document:
        """Block until the teammates are finished or need someone, or for at most `timeout` seconds."""
        from gitteam.model.state import TaskState
        from gitteam.work.standing import Next
        from gitteam.work.wait import wait_for

        with self._call("wait") as call:
            found = wait_for(call.repo, names, timeout, for_any=for_any)
        teammates, findings, all_is_well = [], [], True
        for one in found.standings:
            teammates.append(row := one.as_json())
            message = f"{one.name} is {row['state']}" + (f": {row['detail']}" if row["detail"] else "")
            # What it waits for has come to rest, so waiting again would not help.
            is_held_up = one.next is Next.OTHERS and row["next"] == f"gitteam wait {one.name}"
            hint = "run gitteam inbox" if is_held_up and not for_any else f"run {row['next']}"
            if one.needs or row["state"] != TaskState.LANDED:
                details = "\n".join(line for need in one.needs[:1] for line in need.details)
                findings.append(Finding(row["state"], message, hint, output=details))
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

    def stop(self, *names: str, everything: bool = False, drop: bool = False) -> Document:
        """End the teammates' agents, or with `everything` all agents and runs. The work is kept.

        A list's task that has not started waits in the inbox, unless `drop` gives it up.
        """
        from gitteam.ledger.queue import read_queue
        from gitteam.runner.stopping import drop_entries, stop, stop_jobs
        from gitteam.work.stopped import left_by_stop

        with self._call("stop") as call:
            if bool(names) == everything:
                raise bad_usage("stop", "it is not clear whom to stop", "give either names or --all")
            # Only the ledger is read, so that stopping works while the team file is broken.
            state, queue = store.read(call.repo, store.tip(call.repo)), read_queue(call.repo)
            queued = {key: job.name for key, job in queue.unspawned().items() if everything or job.name in names}
            spawned = [name for name in names if state.find(name) or name not in queued.values()]
            tasks = list(state.tasks.values()) if everything else [state.named(name) for name in spawned]
            waiting = [task.name for task in tasks if task.live and queue.job_of(task.id)]
            waiting += [name for key, name in queued.items() if not queue.jobs[key].is_off]
            if queued and not everything:
                stop_jobs(call.repo, list(queued))
            stopped = [task.name for task in stop(call.repo, tasks, runs_too=everything)]
            dropped = drop_entries(call.repo, list(queued)) if drop and queued else []
            taken_off = [name for name in waiting if name not in [*stopped, *dropped]]
            goes_on = not everything and not all(run.has_ended for run in queue.runs.values())
            keys = [key for key, job in queue.jobs.items() if job.name in [*stopped, *taken_off]]
            data = {"stopped": stopped, "taken_off": taken_off, "dropped": dropped, "run_goes_on": goes_on}
            return passed(data | {"hints": left_by_stop(state.tasks, read_queue(call.repo), keys)})

    def tell(self, name: str, text: str) -> Document:
        """Send a teammate a message. `read` says when it arrives: at-next-call, on-resume, or never.

        A person's message `amends` the task. To a landed teammate it is a new task, which `follows` the last.
        A task that is `handed_over` to the supervisor is resumed without a further `run`, unless it is `held_up`.
        """
        from gitteam.ledger.queue import pass_on, read_queue
        from gitteam.work.overview import task_standing
        from gitteam.work.people.tell import send
        from gitteam.work.standing import Next

        with self._call("tell") as call:
            sent = send(call.repo, call.actor, name, text)
            task, files = sent.task, TaskFiles(call.repo, sent.task.id)
            has_ended = not files.live_process() and (files.had_process() or task.completion or sent.follows)
            read = "at-next-call"
            if has_ended:
                read = "on-resume" if task.live else "never"
            if sent.follows:
                pass_on(call.repo, sent.follows.id, task.id)
            data = {"name": task.name, "task_id": task.id, "read": read, "amends": sent.amends}
            data["handed_over"] = task.live and read_queue(call.repo).job_of(task.id) is not None
            snapshot = call.snapshot()
            standing = task_standing(snapshot, snapshot.task(task.id))
            data["held_up"], data["next"] = None, f"gitteam {'wait' if data['handed_over'] else 'run'} {task.name}"
            if has_ended and standing.next is Next.PERSON and (now := standing.shown_progress):
                data["held_up"] = now.detail if standing.job or now.cause else None
                data["next"] = now.next_command
            return passed({**data, "follows": sent.follows and sent.follows.id})

    def lead(self) -> Document:
        """Make the calling agent's session the lead, and return its brief."""
        from gitteam.reports.brief import lead_brief
        from gitteam.work.teammate.join import required_session

        with self._call("lead") as call:
            brief = lead_brief(call.snapshot())
            Sessions(call.repo).make_lead(required_session("lead"))
            return passed({"brief": brief})


def hand_over(
    call: Call,
    names: Iterable[str],
    task_file: str | None = None,
    land: bool = False,
    budget: float | None = None,
    budget_action: str = "pause",
    detach: bool = False,
    interactive: bool = False,
    spent: float = 0,
    by_person: bool = False,
) -> Document:
    """Hand tasks to the supervisor, and follow them unless `detach`. `spent` counts against the budget."""
    from gitteam.ledger.queue import read_queue
    from gitteam.runner import follow, handover, summary, task_list
    from gitteam.work.worktrees import worktree_of

    repo, snapshot, queue = call.repo, call.snapshot(), read_queue(call.repo)
    entries = task_list.parse_tasks(read_file(task_file, call.folder), task_file, snapshot.team) if task_file else []
    entries = [entry.written_by_a_person() if by_person else entry for entry in entries]
    names = list(dict.fromkeys(names))
    queued = {key: job.name for key, job in queue.unspawned().items() if job.name in names or not (names or entries)}
    # A teammate comes before a stopped entry of the same name.
    live = {task.name for task in snapshot.state.live()}
    queued = {key: name for key, name in queued.items() if not (queue.jobs[key].is_off and name in live)}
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

    # As in 0.1.0, a plain `run` goes on after a spent budget. A person is there to read the warning.
    renews = not (names or entries or detach)
    task_ids = [task.id for task in tasks]
    plan = handover.Plan(task_ids, entries, land, budget, budget_action, spent, list(queued), renews)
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
