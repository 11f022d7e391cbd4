"""What every call of the API goes through: the repository, the permission check, narration and errors.

The methods import their operations as they are called, so that a command loads only what it uses.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gitteam import narration
from gitteam.errors import BadInput, Finding, GitteamError, unexpected
from gitteam.git.config import has_needless_include
from gitteam.git.repo import Repo
from gitteam.git.teamfile import uncommitted_edits
from gitteam.ledger.local import QUEUE
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.actor import RESTRICTED, Actor
from gitteam.text import quoted
from gitteam.work.identity import current_actor, require_permission
from gitteam.work.inputs import repository_paths
from gitteam.work.setup.repair import repair

if TYPE_CHECKING:
    from gitteam.work.people.decide import Confirm

Document = dict[str, Any]

# These never start the supervisor, so that they can say that it is gone. `run` starts it itself.
_ONLY_LOOK_OR_STOP = (
    *("status", "show", "log", "owner", "review", "check", "inbox", "brief", "lead", "report", "exec"),
    *("validate", "doctor", "init", "uninstall", "wait", "stop", "run", "ui"),
)
# These move no ref, so they can do without writing the repository.
_ONLY_LOOK = ("status", "show", "log", "owner", "review", "check", "inbox", "report", "wait")
# Half done, as they would be in an agent CLI's sandbox, these leave a mess.
_MANAGE_THE_MACHINE = ("spawn", "run", "plan", "judge", "land", "pr", "undo", "remove", "stop", "init", "uninstall")
# These spend money or deliver work by the committed team file, which may not be the one that the person sees.
_FOLLOW_THE_TEAM_FILE = ("spawn", "run", "plan", "judge", "land", "pr")
# The only commands with which a teammate can free another.
_FREE_OTHERS = ("release", "tell", "sync")


class Call:
    """One call's own view of the repository, which no other thread shares."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.repo = Repo.open(folder)

    @cached_property
    def actor(self) -> Actor:
        return current_actor(self.repo)

    def snapshot(self) -> Snapshot:
        return Snapshot.take(self.repo)

    def paths(self, given: Iterable[str | os.PathLike[str]]) -> list[str]:
        return repository_paths(self.repo, [os.fspath(path) for path in given], self.folder)


class Calls:
    # Stands in for a key. Only gitteam's own front ends set it, which have a person before them to ask.
    _confirm: "Confirm | None" = None

    def __init__(self, path: str | os.PathLike[str] = ".", *, on_message: Callable[[str], None] | None = None) -> None:
        self.path = os.path.abspath(path)
        self._on_message = on_message

    @contextmanager
    def _call(self, command: str) -> Iterator[Call]:
        if not os.path.isdir(self.path):
            finding = Finding("no-repository", f"there is no folder {quoted(self.path)}", "check the path")
            raise BadInput("find the repository", finding)
        earlier = narration.listen_for_now(self._on_message)
        try:
            call = Call(self.path)
            with _as_sandboxes_allow(call, command), closing(call.repo):
                repair(call.repo, scripts=command != "doctor")
                if command in RESTRICTED:
                    require_permission(call.actor, command)
                if command in _MANAGE_THE_MACHINE and call.actor.agent_sign:
                    from gitteam.vendor_sandbox import require_outside

                    require_outside(call.repo.common_dir, f"run gitteam {command}")
                if has_needless_include(call.repo):
                    from gitteam.work.setup.install import upgrade

                    upgrade(call.repo)
                for edit in uncommitted_edits(call.repo) if command in _FOLLOW_THE_TEAM_FILE else ():
                    narration.warn(f"{edit.message}; {edit.hint}")
                try:
                    yield call
                except GitteamError:
                    # A command that fails in part may still have freed a task.
                    _after(call, command)
                    raise
                _after(call, command)
        except (GitteamError, BrokenPipeError):
            raise
        except Exception as error:
            raise unexpected(error) from error
        finally:
            narration.restore(earlier)


@contextmanager
def _as_sandboxes_allow(call: Call, command: str) -> Iterator[None]:
    """Look at a read-only repository without writing it, and name a sandbox that may have made the call fail."""
    common_dir = call.repo.common_dir
    try:
        with ExitStack() as opened:
            places = (f"{common_dir}/objects", f"{common_dir}/refs", call.repo.local_dir)
            if command in _ONLY_LOOK and not any(os.access(place, os.W_OK) for place in places):
                from gitteam.git.read_only import with_temporary_objects

                call.repo.close()
                with suppress(OSError):
                    call.repo = opened.enter_context(with_temporary_objects(call.repo))
            yield
    except BrokenPipeError:
        raise
    except (GitteamError, OSError) as error:
        from gitteam.vendor_sandbox import explained

        raise explained(error, common_dir) from error.__cause__


def _after(call: Call, command: str) -> None:
    if command not in _ONLY_LOOK_OR_STOP:
        wake_supervisor(call, also_as_teammate=command in _FREE_OTHERS)


def wake_supervisor(call: Call, *, also_as_teammate: bool = False) -> None:
    """Start the supervisor again if the call has let handed-over work move. The call stands either way."""
    if not os.path.exists(f"{call.repo.local_dir}/{QUEUE}"):
        return
    try:
        if call.actor.may_lead or also_as_teammate:
            from gitteam.runner.waking import wake

            wake(call.repo, by_teammate=not call.actor.may_lead)
    except (GitteamError, OSError) as error:
        cause = error.findings[0].message if isinstance(error, GitteamError) else error
        narration.warn(f"the supervisor could not be woken: {cause}; see gitteam inbox")


def passed(data: Document, errors: Iterable[GitteamError] = ()) -> Document:
    """The document of a call that passed. If some of its parts did not, their errors are raised as one."""
    if parts := list(dict.fromkeys(errors)):
        raise GitteamError.of_parts(parts, data)
    return {"ok": True, **data}


def as_json(findings: Iterable[Finding]) -> list[dict[str, object]]:
    return [finding.as_json() for finding in findings]


def bad_usage(action: str, message: str, hint: str) -> BadInput:
    return BadInput(action, Finding("bad-usage", message, hint))


def several(given: str | Iterable[str]) -> list[str]:
    """As in the team file, a single value stands for a list of one."""
    return [given] if isinstance(given, str) else list(given)


def require_positive(action: str, **amounts: float | None) -> None:
    for name, amount in amounts.items():
        if amount is not None and not 0 < amount < float("inf"):
            raise bad_usage(action, f"{name} is {amount}", "give a number above zero")
