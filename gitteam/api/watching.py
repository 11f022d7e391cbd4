"""What the page of `gitteam ui` shows. None of these calls changes anything."""

import os
import time
from collections.abc import Callable, Iterable

from gitteam.api.calls import Calls, Document, bad_usage, passed, require_positive
from gitteam.errors import Refusal
from gitteam.ledger.local import RUN_LOG, TaskFiles
from gitteam.narration import warn

_OUTPUT_BYTES = 64 * 1024


class Watching(Calls):
    def viewer(self, *, sign_key: str | os.PathLike[str] | None = None) -> Document:
        """Who would decide here, and the top of the checkout. It is refused for an agent, and for a wrong key."""
        from gitteam.ledger.signatures import public_key
        from gitteam.work.people.decide import Person, git_identity

        with self._call("ui") as call:
            snapshot, key = call.snapshot(), os.path.join(call.folder, sign_key) if sign_key else None
            person = git_identity(call.repo)
            if key:
                public_key(key)
            try:
                person = Person.identify(snapshot, key).name if snapshot.has_rules else person
            except Refusal as refusal:
                if key:
                    raise
                warn(f"{refusal.findings[0].message}; to decide on the page, start it with --sign-key FILE")
            main = call.repo.main_checkout or call.repo.here
            data: Document = {"person": person, "sign_key": key, "root": main.root, "target": call.repo.target}
            roles = [role.name for role in snapshot.team.roles] if snapshot.has_rules else []
            data["by_request"] = snapshot.has_rules and snapshot.team.landing == "pr"
            return passed({**data, "repository": os.path.basename(main.root), "roles": roles})

    def pulse(self) -> Callable[[], dict[str, str]]:
        """A function that is cheap enough to poll. Its `state` changes with the team, and its `output` with logs."""
        from gitteam.reports.pulse import Pulse

        with self._call("status") as call:
            return Pulse(call.repo).read

    def overview(self) -> Document:
        """`status` and the inbox in one, with each teammate's intent, doubts and limits, and the team's totals."""
        from gitteam.reports.overview import overview_document

        with self._call("status") as call:
            return passed(overview_document(call.snapshot()))

    def activity(self, task_ids: Iterable[str], *, output: bool = False) -> Document:
        """What each task's worker reported last, if one is running; with `output`, also the end of its log."""
        from gitteam.reports.overview import end_of, latest_action

        with self._call("status") as call:
            tasks: Document = {}
            for task_id in task_ids:
                if "/" in task_id or task_id.startswith("."):
                    raise bad_usage("show the activity", f"{task_id!r} is no task's id", "see gitteam status --json")
                log = TaskFiles(call.repo, task_id).path(RUN_LOG)
                tasks[task_id] = {"latest": latest_action(call.repo, task_id)}
                tasks[task_id] |= {"output": end_of(log, _OUTPUT_BYTES)[0]} if output else {}
            return passed({"tasks": tasks})

    def teammate(self, name: str) -> Document:
        """`show`, with what people have added to the task, the runs of its gates, and its history."""
        from gitteam.reports.teammate import teammate_document

        with self._call("show") as call:
            snapshot = call.snapshot()
            return passed(teammate_document(snapshot, snapshot.named_or_removed(name)))

    def changes(
        self, name: str, *, commit: str | None = None, only_new: bool = False, reviewer: str | None = None
    ) -> Document:
        """A teammate's change, file by file. With `commit` it stays as it was there, and `is_latest` may be false.

        `only_new` leaves out what `reviewer`, by default git's user, last approved or rejected.
        """
        from gitteam.reports.changes import changes_document
        from gitteam.work.people.decide import git_identity

        with self._call("review") as call:
            snapshot = call.snapshot()
            task, at = snapshot.named_or_removed(name), commit and call.repo.require_commit(commit)
            return passed(changes_document(snapshot, task, at, reviewer or git_identity(call.repo), only_new))

    def map(self) -> Document:
        """Who owns each folder, who is changing it, and which files overlap or will conflict."""
        from gitteam.reports.folder_map import map_document

        with self._call("status") as call:
            return passed(map_document(call.snapshot()))

    def conflict(self, path: str, name: str, other: str | None = None) -> Document:
        """What a teammate and another, or else the target, each did to one file. `path` starts from the top."""
        from gitteam.reports.folder_map import conflict_document

        with self._call("status") as call:
            return passed(conflict_document(call.snapshot(), path, [name, other] if other else [name]))

    def timeline(self, *, since: float = 24 * 3600) -> Document:
        """The phases and the launches' costs of each task in the last `since` seconds."""
        from gitteam.reports.timeline import timeline_document

        with self._call("report") as call:
            require_positive("make the timeline", since=since)
            now = time.time()
            return passed(timeline_document(call.snapshot(), max(0, now - since), now))
