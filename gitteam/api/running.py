"""Start, steer, land and remove teammates."""

import os
import sys
from collections.abc import Callable, Iterable

from gitteam.api.calls import (
    Call,
    Calls,
    Document,
    as_json,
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
from gitteam.model.actor import SHARE_LEDGER
from gitteam.model.names import REMOTE_KEY
from gitteam.model.task import Task
from gitteam.narration import say, warn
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

    def land(self, *names: str, ready: bool = False) -> Document:
        """Run every gate, then merge into the target. If some are refused, the error's `data` says what landed."""
        from gitteam.work.landing.deliver_all import deliver_all

        with self._call("land") as call:
            if bool(names) == ready:
                raise bad_usage("land", "give either names or --ready", "see gitteam status")
            data: Document = {"landed": [], "pull_requests": [], "refused": [], "warnings": [], "summary": []}
            errors, target = [], call.repo.target
            for name, one in deliver_all(call.repo, None if ready else names).items():
                if isinstance(one, GitteamError):
                    errors.append(one)
                    data["refused"].append({"name": name, "outcome": one.outcome, "findings": as_json(one.findings)})
                    continue
                data["summary"].append(one.describe(target))
                if one.has_landed:
                    data["landed"].append({"name": name, "commit": one.commit})
                    data["warnings"] += [new for new in as_json(one.warnings) if new not in data["warnings"]]
                else:
                    request = {"name": name, "outcome": one.outcome, "url": one.url}
                    data["pull_requests"].append(request)
            return passed(data, errors)

    def pr(self, name: str) -> Document:
        """Push a teammate's branch with the ledger, and open or update its pull request."""
        from gitteam.work.landing.deliver import propose

        with self._call("pr") as call:
            one = propose(call.repo, name, may_await_review=True)
            data = {"name": one.task.name, "branch": one.task.branch, "outcome": one.outcome, "url": one.url}
            return passed({**data, "body": one.body, "summary": one.describe(call.repo.target)})

    def remove(self, *names: str, landed: bool = False, force: bool = False) -> Document:
        """Remove teammates, or with `landed` all whose work has landed. `force` first saves what would be lost."""
        from gitteam.work.remove import remove

        with self._call("remove") as call:
            if bool(names) == landed:
                raise bad_usage("remove", "give either names or --landed", "see gitteam status")
            state = call.snapshot().state
            chosen = [state.named(name) for name in names] or state.tasks.values()
            removed, kept, errors, kept_branches = [], [], [], {}
            for name in dict.fromkeys(task.name for task in chosen):
                try:
                    one = remove(call.repo, name, force=force, only_if_landed=landed)
                except GitteamError as error:
                    # Keeping what has not landed is what `landed` is for.
                    expected = landed and isinstance(error, Refusal)
                    kept.append({"name": name, "findings": as_json(error.findings), "expected": expected})
                    errors += [] if expected else [error]
                    continue
                saved = [{"what": item.what, "where": item.where, "command": item.command} for item in one.saved]
                removed.append({"name": name, "saved": saved})
                if one.kept_branch:
                    kept_branches[name] = one.task.branch
            return passed({"removed": removed, "kept": kept, "kept_branches": kept_branches}, errors)

    def sync(
        self,
        *,
        remote: str | None = None,
        off: bool = False,
        upgrade: bool = False,
        yes: bool | Callable[[str], bool] = False,
    ) -> Document:
        """Share the ledger through the remote, and bring in what was merged there. `off` stops the sharing.

        `upgrade` also raises the ledger's format. It needs `yes`: True, or a function that asks a person a question.
        """
        from gitteam.work.landing.reopen import reopen_merged
        from gitteam.work.sync import confirm_upgrade, stop_sharing, sync, upgrade_ledger

        with self._call("sync") as call:
            if upgrade and off:
                raise bad_usage("sync", "there is both --upgrade and --off", "give one")
            if upgrade:
                confirm_upgrade(call.repo, call.actor, yes if callable(yes) else lambda _: bool(yes))
            if off or remote or REMOTE_KEY not in call.repo.config:
                require_permission(call.actor, SHARE_LEDGER)
            if off:
                stop_sharing(call.repo)
                return passed({"remote": None})
            synced = sync(call.repo, remote)
            for note in synced.notes:
                warn(note)
            data = {
                "remote": synced.remote,
                "received": synced.received,
                "sent": synced.sent,
                "landed": synced.landed,
                "reopened": reopen_merged(call.repo),
                "target": call.repo.target,
                "target_moved": synced.target_moved,
                "notes": synced.notes,
                "conflicts": as_json(synced.conflicts),
            }
            if upgrade:
                data["format"] = upgrade_ledger(call.repo)
            action = "give each name and file to one teammate"
            return passed(data, [Refusal(action, *synced.conflicts)] if synced.conflicts else [])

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
