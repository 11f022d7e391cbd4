"""Go over what the team has done: read about it, try it out, fix it, or take it back."""

import time
from collections.abc import Sequence

from gitteam.api.calls import Calls, Document, bad_usage, passed, require_positive, several

_MOST_REASON_CHARACTERS = 4000


class Morning(Calls):
    def report(self, *, since: float = 24 * 3600) -> Document:
        """What has landed in the last `since` seconds and what needs a person, with each task's figures and words."""
        from gitteam.reports.night import night_document

        with self._call("report") as call:
            require_positive("make the report", since=since)
            now = time.time()
            return passed(night_document(call.snapshot(), max(0, now - since), now))

    def exec(self, name: str, command: str | Sequence[str], *, attached: bool = False) -> Document:
        """Run a program with its arguments in a teammate's worktree, with that worktree's variables.

        The document has its `exit_code`, whatever that is, and its `stdout` and `stderr`. If it is `attached`,
        it uses this process's own input and output instead.
        """
        from gitteam.work.execute import execute

        with self._call("exec") as call:
            if not (argv := several(command)):
                raise bad_usage("run the command", "there is no command", f"give one: gitteam exec {name} -- COMMAND")
            snapshot = call.snapshot()
            task = snapshot.state.named(name)
            ran = execute(snapshot, task, argv, attached=attached)
        data = {"name": task.name, "worktree": ran.worktree, "exit_code": ran.code}
        return passed({**data, "stdout": ran.stdout, "stderr": ran.stderr})

    def undo(self, name: str, *, why: str = "") -> Document:
        """Revert a landing with a new commit, through the gates or a pull request, and reopen its task."""
        from gitteam.work.inputs import checked_text
        from gitteam.work.landing.undo import undo

        with self._call("undo") as call:
            reason = checked_text(why, "the reason", _MOST_REASON_CHARACTERS, may_be_empty=True)
            one = undo(call.repo, name, reason)
            checkout = call.repo.worktree_of(one.task.id)
            return passed(
                {
                    "name": one.task.name,
                    "task_id": one.task.id,
                    "outcome": one.outcome,
                    "target": call.repo.target,
                    "commit": one.commit,
                    "files": one.paths,
                    "conflicts": list(one.conflicts),
                    "branch": one.task.branch,
                    "worktree": checkout and checkout.root,
                    "revert_branch": one.branch,
                    "url": one.url,
                }
            )
