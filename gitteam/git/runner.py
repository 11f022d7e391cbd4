"""Start git and collect its output.

This does not use `subprocess`, which takes longer to import than Python takes to start: too long for the
tool-call guard.
"""

from __future__ import annotations

import os
import select
import time

from gitteam import deadline
from gitteam.errors import CouldNotCheck, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    # Answers a call's argv, stdin, environment and timeout from a git process that keeps running.
    Server = Callable[[list[str], bytes, Mapping[str, str], float | None], "Output"]


# Git exports these to hooks. Inherited, they would point a command at the wrong repository or index.
_REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_CONFIG",
        "GIT_CONFIG_PARAMETERS",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_REFLOG_ACTION",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
_INHERITED_FROM_ONE_COMMAND = ("GITHEAD_", "GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS")
# From git 2.54, hooks may be set in the config, and core.hooksPath does not stop those. These are the events
# that gitteam's own commands set off. The switch for an event leaves the hooks folder alone.
_EVENTS = ("reference-transaction", "post-index-change", "post-checkout", "pre-push")
NO_HOOKS = (
    *("-c", "core.hooksPath=/dev/null"),
    *(word for event in _EVENTS for word in ("-c", f"hook.{event}.enabled=false")),
)
_SIGPIPE, _SIGTERM = 13, 15


def outside_git_environment() -> dict[str, str]:
    """Return this process's environment without the variables that tie git to one repository."""
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in _REPOSITORY_VARIABLES and not name.startswith(_INHERITED_FROM_ONE_COMMAND)
    }
    if "GEMINI_CLI" in env:
        # Its shell turns hooks off by a numbered setting, which would reach every agent that gitteam starts from there.
        for name, key in env.items():
            if key == "core.hooksPath" and env.get(name.replace("GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")) == "":
                env[name] = "gitteam.unused"
    return env


def inside_git_dir(git_dir: str) -> dict[str, str]:
    """Return the variables for running git in a git dir. Under safe.bareRepository=explicit it must be named."""
    return {"GIT_DIR": git_dir, "GIT_IMPLICIT_WORK_TREE": "0"}


class GitFailed(CouldNotCheck):
    def __init__(self, args: tuple[str, ...], problem: str, stderr: str = "") -> None:
        verb = next((arg for arg in args if not arg.startswith("-") and "=" not in arg), "")
        hint = "fix what git reports, then run the command again"
        finding = Finding("git-failed", f"git {verb} {problem}", hint, output=stderr.strip(), unchecked=True)
        super().__init__("go on", finding)
        self.stderr = stderr


class Output:
    def __init__(self, code: int, out: bytes, err: bytes) -> None:
        self.code = code
        self.out = out
        self.err = os.fsdecode(err)

    @property
    def text(self) -> str:
        return os.fsdecode(self.out).removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The parts of `-z` output."""
        return os.fsdecode(self.out).split("\0")[:-1]


class Git:
    """Runs git in one directory."""

    def __init__(self, directory: str, env: Mapping[str, str] | None = None) -> None:
        self.directory = directory
        # Optional locks would disturb a commit; replace refs would let one commit pass for another.
        quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
        self.env = outside_git_environment() | quiet | dict(env or {})

    def __call__(
        self,
        *args: str,
        stdin: bytes = b"",
        ok: tuple[int, ...] | None = (0,),
        env: Mapping[str, str | None] | None = None,
        timeout: float | None = None,
        server: Server | None = None,
    ) -> Output:
        """Run git. Raises `GitFailed` for an exit code not in `ok`, unless that is None. None in `env` unsets."""
        changed = self.env if env is None else {k: v for k, v in {**self.env, **env}.items() if v is not None}
        limit = min(filter(None, (timeout, deadline.seconds_left())), default=None)
        try:
            output = _run(["git", "-C", self.directory, *args], stdin, changed, limit, server)
        except TimeoutError:
            deadline.seconds_left()
            raise GitFailed(args, f"gave no answer within {limit:g} seconds") from None
        except OSError as error:
            raise GitFailed(args, f"could not be started: {error.strerror}; is git on PATH?") from None
        if output.code < 0 or (ok is not None and output.code not in ok):
            raise GitFailed(args, f"failed with exit code {output.code}", output.err)
        return output


def nul_joined(items: list[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


def spawn(argv: list[str], env: Mapping[str, str], closing: Sequence[int] = ()) -> tuple[int, int, int, int]:
    """Start a process without the descriptors in `closing`. Returns its id, and pipes for stdin, stdout and stderr."""
    (child_in, feed), (out, child_out), (err, child_err) = os.pipe(), os.pipe(), os.pipe()
    theirs = (child_in, child_out, child_err)
    wiring = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(theirs)]
    closes = [(os.POSIX_SPAWN_CLOSE, fd) for fd in closing]
    try:
        pid = os.posix_spawnp(argv[0], argv, env, file_actions=[*wiring, *closes], setsigdef=[_SIGPIPE])
    except BaseException:
        for fd in (feed, out, err):
            os.close(fd)
        raise
    finally:
        for fd in theirs:
            os.close(fd)
    return pid, feed, out, err


def _run(
    argv: list[str], stdin: bytes, env: Mapping[str, str], timeout: float | None, server: Server | None = None
) -> Output:
    """Every local git call passes through here, which is where tests inject faults."""
    if server:
        return server(argv, stdin, env, timeout)
    pid: int | None
    pid, feed, out, err = spawn(argv, env)
    ours = {feed, out, err}
    try:
        received = _exchange(ours, feed, stdin, None if timeout is None else time.monotonic() + timeout)
        code, pid = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), None
        return Output(code, b"".join(received[out]), b"".join(received[err]))
    finally:
        for fd in ours:
            os.close(fd)
        if pid is not None:
            # Unlike SIGKILL, this lets git remove its lock files.
            _terminate(pid)


def _terminate(pid: int) -> None:
    try:
        os.kill(pid, _SIGTERM)
    except ProcessLookupError:
        # It ended just as this process was interrupted, which must not hide the interrupt.
        return


def _exchange(open_fds: set[int], feed: int, stdin: bytes, end: float | None) -> dict[int, list[bytes]]:
    """Write stdin and read the output at once, so that no full pipe stalls either side. Closes each finished pipe."""
    received: dict[int, list[bytes]] = {fd: [] for fd in open_fds}
    unsent = memoryview(stdin)
    os.set_blocking(feed, False)
    poller = select.poll()
    for fd in open_fds:
        poller.register(fd, select.POLLOUT if fd == feed else select.POLLIN)
    while open_fds:
        ready = poller.poll(None if end is None else max(0, end - time.monotonic()) * 1000)
        if not ready:
            raise TimeoutError
        for fd, _ in ready:
            if fd == feed:
                try:
                    unsent = unsent[os.write(fd, unsent) :]
                except BrokenPipeError:
                    unsent = unsent[:0]
                finished = not unsent
            else:
                received[fd].append(os.read(fd, 1 << 16))
                finished = not received[fd][-1]
            if finished:
                poller.unregister(fd)
                open_fds.remove(fd)
                os.close(fd)
    return received
