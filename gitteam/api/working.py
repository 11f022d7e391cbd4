"""What a teammate does. `name` says which, and may be left out in its worktree or its agent's session."""

import os
from collections.abc import Iterable
from dataclasses import replace

from gitteam.api.calls import Call, Document, bad_usage, passed, several
from gitteam.api.deciding import Deciding, Key
from gitteam.api.landing import Landing
from gitteam.api.looking import Looking
from gitteam.api.running import Running
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import CONFIDENCES
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.work.identity import require_permission


class Working(Running, Landing, Looking, Deciding):
    def brief(self, *, name: str | None = None) -> Document:
        """The teammate's task, its paths, and what the others are doing."""
        from gitteam.reports.brief import teammate_brief

        with self._call("brief") as call:
            snapshot, task = _acting(call, name)
            return passed({"name": task.name, "brief": teammate_brief(snapshot, task)})

    def join(self, name: str) -> Document:
        """Take up a spawned teammate's task in the calling agent's session."""
        from gitteam.reports.brief import teammate_brief
        from gitteam.work.teammate.join import join_task

        with self._call("join") as call:
            snapshot = call.snapshot()
            task = join_task(snapshot, call.actor, name)
            return passed({"name": task.name, "brief": teammate_brief(snapshot, task)})

    def declare(
        self,
        *,
        intent: str = "",
        confidence: str = "",
        reason: str = "",
        steps: str | Iterable[str] = (),
        files: str | Iterable[str] = (),
        yaml: bytes | None = None,
        name: str | None = None,
    ) -> Document:
        """Say what the teammate will do. Each of `files` is PATTERN:WHY. `yaml` can hold all of it instead.

        If it may not write yet, `held_up` says what to do.
        """
        from gitteam.rules.completion import cannot_start
        from gitteam.work.teammate import declaration
        from gitteam.work.teammate.declare import declare

        parts = (intent, confidence, reason, several(steps), several(files))
        if yaml is not None and any(parts):
            raise bad_usage("declare", "there are both flags and YAML to read", "give one or the other")
        if confidence and confidence not in CONFIDENCES:
            raise bad_usage("declare", f"the confidence is {confidence!r}", "use low, medium or high")
        with self._call("declare") as call:
            snapshot, task = _acting(call, name)
            given = declaration.from_flags(*parts) if yaml is None else declaration.from_yaml(yaml)
            declared = declare(call.repo, task.id, given)
            data = {"name": task.name, "steps": len(declared.task.plan), "claimed": declared.claimed}
            role = snapshot.team.role(task.role)
            missing = cannot_start(snapshot.team, role, declared.task) if role else []
            return passed(data | {"held_up": missing[0].hint if missing else None})

    def step(self, number: int, *more: int, drop: str | None = None, name: str | None = None) -> Document:
        """Mark steps of the plan finished, or drop them for the reason `drop`. Steps count from 1."""
        from gitteam.work.teammate.declare import close_steps

        with self._call("step") as call:
            task = close_steps(call.repo, _acting(call, name)[1].id, [number, *more], drop)
            return passed({"open_steps": [at for at, step in enumerate(task.plan, 1) if step.state == "open"]})

    def doubt(self, text: str, *, name: str | None = None) -> Document:
        """Note an uncertainty, which blocks completion while it is open."""
        from gitteam.work.teammate.declare import doubt

        with self._call("doubt") as call:
            return passed({"id": doubt(call.repo, _acting(call, name)[1].id, text).id})

    def resolve(self, item: str, evidence: str, *, name: str | None = None) -> Document:
        """Close an uncertainty such as U1 with evidence."""
        from gitteam.work.teammate.declare import resolve

        with self._call("resolve") as call:
            return passed({"id": resolve(call.repo, _acting(call, name)[1].id, item, evidence).id})

    def ask(self, text: str, *paths: str | os.PathLike[str], name: str | None = None) -> Document:
        """Park a question, or a request for `paths`, for a person."""
        from gitteam.work.people.attention import ask

        with self._call("ask") as call:
            return passed({"id": ask(call.repo, _acting(call, name)[1].id, text, call.paths(paths)).id})

    def release(self, *paths: str | os.PathLike[str], name: str | None = None) -> Document:
        """Give back claims on files that the teammate has not changed."""
        from gitteam.work.teammate.claim import release

        with self._call("release") as call:
            return passed({"released": release(call.repo, _acting(call, name)[1].id, call.paths(paths))})

    def update(self, *, name: str | None = None) -> Document:
        """Merge the target into the teammate's branch."""
        from gitteam.work.target import with_awaited_merges
        from gitteam.work.teammate.update import bring_in

        with self._call("update") as call:
            snapshot, task = _acting(call, name)
            sources = bring_in(with_awaited_merges(snapshot), task)
            data = {"merged": bool(sources), "sources": sources, "target": call.repo.target, "branch": task.branch}
            return passed(data)

    def done(
        self,
        *,
        steps: int | str | Iterable[int | str] = (),
        files: str | Iterable[str] = (),
        summary: str = "",
        name: str | None = None,
        land: bool = False,
        sign_key: Key = None,
    ) -> Document:
        """Run the completion gates on the teammate's committed work.

        First it finishes `steps` (numbers, or "all"), and notes `files` (each PATTERN:WHY) and the `summary`.
        With `land` it goes on to the judge, to the approval, which needs `sign_key`, and to the landing.
        """
        from gitteam.model.state import TaskState
        from gitteam.work.progress import progress
        from gitteam.work.teammate.declaration import wrap_up_from_flags
        from gitteam.work.teammate.done import done

        with self._call("done") as call:
            if land:
                require_permission(call.actor, "land")
            elif sign_key:
                raise bad_usage("complete the task", "there is nothing to sign", "give --sign-key only with --land")
            task = _acting(call, name)[1]
            numbers = [steps] if isinstance(steps, int | str) else list(steps)
            given = replace(wrap_up_from_flags(numbers, several(files), summary), reasons_from_commits=land)
            report, snapshot = done(call.repo, task.id, given), call.snapshot()
            now, role = progress(snapshot, snapshot.task(task.id)), snapshot.role(task.role)
            if (role.judge or role.approve) and now.state is not TaskState.READY and call.actor.is_human and not land:
                say(f"to review and land it in one go, run gitteam done --as {task.name} --land")
        data: Document = {"name": task.name, "commit": report.change.head, "state": str(now.state)}
        data |= {"gates": [result.name for result in report.gates], "next": now.next_command}
        data |= {"waived": [result.name for result in report.waived_gates]}
        return passed(data | self._review_and_land(task.name, report.change.head, sign_key) if land else data)

    def _review_and_land(self, name: str, commit: str, sign_key: Key) -> Document:
        """Take work that has just passed `done` through whatever its role still asks for."""
        from gitteam.model.state import NeedKind, TaskState

        if self.show(name)["state"] == TaskState.DONE:
            say(f"the judge scored it {self.judge(name)['score']:g}/10")
        is_unapproved = any(need["kind"] == NeedKind.APPROVAL for need in self.show(name)["needs"])
        # With nobody to ask, `land` says what is missing.
        if is_unapproved and (sign_key or self._confirm):
            self.approve(name, commit=commit, sign_key=sign_key)
        landed, after = self.land(name), self.show(name)
        return {**landed, "state": after["state"], "next": after["next"]}


def _acting(call: Call, name: str | None) -> tuple[Snapshot, Task]:
    from gitteam.work.teammate.join import acting_task

    snapshot = call.snapshot()
    return snapshot, acting_task(snapshot, call.actor, name)
