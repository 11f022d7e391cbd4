"""Decide on exactly what was shown. `shown` is the `commit` of `changes`, or the `plan_digest` of `teammate`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gitteam.api.calls import Document, several
from gitteam.api.deciding import Deciding, Key


class Reviewing(Deciding):
    def approve_shown(
        self, name: str, shown: str, *, override: str | Iterable[str] = (), why: str | None = None, sign_key: Key = None
    ) -> Document:
        """Approve a plan or a change, unless it is no longer the one that was shown."""
        from gitteam.work.people.as_shown import approve_shown

        rules = several(override)
        with self._call("approve") as call:
            return self._decide(
                call, "approve", name, lambda now, task: approve_shown(now, task, shown, rules, why), sign_key
            )

    def reject_shown(
        self, name: str, shown: str, why: str = "", *, comments: Sequence[Mapping[str, Any]] = (), sign_key: Key = None
    ) -> Document:
        """Send a plan or a change back, with comments on its lines as part of the one rejection.

        A comment has a `path`, a `line` and a `text`. It may `quote` the line, and has `side: "old"` for a removed one.
        """
        from gitteam.work.people.as_shown import reject_shown

        with self._call("reject") as call:
            return self._decide(
                call, "reject", name, lambda now, task: reject_shown(now, task, shown, why, comments), sign_key
            )
