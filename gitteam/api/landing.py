"""Bring finished work to the target and the remote, and remove its teammates."""

from collections.abc import Callable

from gitteam.api.calls import Calls, Document, as_json, bad_usage, passed
from gitteam.errors import GitteamError, Refusal
from gitteam.model.actor import SHARE_LEDGER
from gitteam.model.names import REMOTE_KEY
from gitteam.narration import counting, warn
from gitteam.work.identity import require_permission


class Landing(Calls):
    def land(self, *names: str, ready: bool = False) -> Document:
        """Run every gate, then merge into the target. If some are refused, the error's `data` says what landed."""
        from gitteam.work.landing.deliver import deliver_all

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
            return passed({**data, "title": one.title, "body": one.body, "summary": one.describe(call.repo.target)})

    def remove(self, *names: str, landed: bool = False, force: bool = False) -> Document:
        """Remove teammates, or with `landed` all whose work has landed. `force` first saves what would be lost."""
        from gitteam.work.remove import remove

        with self._call("remove") as call:
            if bool(names) == landed:
                raise bad_usage("remove", "give either names or --landed", "see gitteam status")
            state = call.snapshot().state
            chosen = [state.named(name) for name in names] or state.tasks.values()
            removed, kept, errors, kept_branches = [], [], [], {}
            for name in counting(list(dict.fromkeys(task.name for task in chosen)), "teammates"):
                try:
                    one = remove(call.repo, name, force=force, only_if_landed=landed)
                except GitteamError as error:
                    # Keeping what has not landed is what `landed` is for.
                    expected = landed and isinstance(error, Refusal)
                    kept.append({"name": name, "findings": as_json(error.findings), "expected": expected})
                    if not expected:
                        errors.append(error)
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
