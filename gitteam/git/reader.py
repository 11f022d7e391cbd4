"""Read objects and refs through one `git cat-file --batch-command` process for each repository.

Git looks a ref up afresh for each request, and rescans its packs when an object is missing, so the process
sees what others change. The tool-call guard loads this module: keep its imports light.
"""

from __future__ import annotations

import _thread
import atexit
import os
import select
import time

from gitteam.git.runner import Git, GitFailed, Output, spawn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

_COMMAND = ("cat-file", "--batch-command")
# A process keeps deleted packs open, and its memory only grows, so an old one is replaced.
_LIFETIME_SECONDS = 60
_SIGKILL = 9
_running: set[_Process] = set()


class GitObject:
    """`data` is empty unless the content was asked for."""

    def __init__(self, oid: str, kind: str, size: int, data: bytes) -> None:
        self.oid = oid
        self.kind = kind
        self.size = size
        self.data = data


def is_object_id(name: str) -> bool:
    return len(name) in (40, 64) and not name.strip("0123456789abcdef")


def is_plain_name(name: str) -> bool:
    """True for an object id or a full ref name. An abbreviated id may be missed, as the process caches folders."""
    if is_object_id(name):
        return True
    return name.startswith("refs/") and name.isascii() and name.isprintable() and set(name).isdisjoint(" ~^:{\\")


def is_short_name(name: str) -> bool:
    """True for a name such as main or origin/main, which cannot be an abbreviated object id."""
    return is_plain_name(f"refs/{name}") and bool(name.rpartition("-g")[2].lower().strip("0123456789abcdef"))


class ObjectReader:
    """Safe in threads. The process starts at the first read, and ends at `close` or when the reader is dropped."""

    def __init__(self, git: Git, common_dir: str) -> None:
        self._git = git
        self._common_dir = common_dir
        self._lock = _thread.allocate_lock()
        self._process: _Process | None = None

    def __del__(self) -> None:
        self._end_process()

    def close(self) -> None:
        """End the process. A later read starts another."""
        with self._lock:
            self._end_process()

    def info(self, names: Sequence[str]) -> list[GitObject | None]:
        """Look up each name's id, type and size. None means that git answered that there is no such object."""
        return self._ask("info", names)

    def contents(self, names: Sequence[str]) -> list[GitObject]:
        """Read each object. Raises `GitFailed` if one is missing."""
        objects = []
        for name, found in zip(names, self._ask("contents", names), strict=True):
            if found is None:
                raise GitFailed(_COMMAND, f"cannot find object {name}")
            objects.append(found)
        return objects

    def _ask(self, verb: str, names: Sequence[str]) -> list[GitObject | None]:
        if not names:
            return []
        if not all(name.isprintable() for name in names):
            raise GitFailed(_COMMAND, "cannot look up a name that has a control character")
        requests = os.fsencode("".join(f"{verb} {name}\n" for name in names))
        stream = self._git(*_COMMAND, stdin=requests, server=self._serve).out
        answers: list[GitObject | None] = []
        start = 0
        for _ in names:
            body = stream.index(b"\n", start) + 1
            header = stream[start : body - 1]
            if (size := _size_in(header)) is None:
                answers.append(None)
                start = body
            else:
                oid, kind, _size = header.decode().split()
                data = stream[body : body + size] if verb == "contents" else b""
                answers.append(GitObject(oid, kind, size, data))
                start = body + size + 1 if verb == "contents" else body
        return answers

    def _serve(self, argv: list[str], requests: bytes, env: Mapping[str, str], timeout: float | None) -> Output:
        end = None if timeout is None else time.monotonic() + timeout
        if not self._lock.acquire(timeout=-1 if timeout is None else timeout):
            raise TimeoutError
        try:
            stamp = self._repository_stamp()
            if self._process and self._process.is_usable(stamp):
                output = self._process.exchange(requests, end)
                # Ctrl-C also ends an idle process, so only the failure of a new one counts.
                if output.code == 0:
                    return output
            self._end_process()
            self._process = _Process(argv, env, stamp)
            return self._process.exchange(requests, end)
        except BaseException:
            # Half an answer is left in the pipe.
            self._end_process()
            raise
        finally:
            self._lock.release()

    def _repository_stamp(self) -> tuple[int, ...]:
        """Changes when the repository is reconfigured, replaced or deleted. Git checks that only as it starts."""
        try:
            config, objects, refs = (os.stat(f"{self._common_dir}/{name}") for name in ("config", "objects", "refs"))
        except OSError:
            return ()
        return (config.st_ino, config.st_ctime_ns, objects.st_ino, objects.st_mode, refs.st_ino, refs.st_mode)

    def _end_process(self) -> None:
        process, self._process = self._process, None
        if process:
            process.end()


@atexit.register
def end_all_readers() -> None:
    """Call this before `os._exit` or `os.exec`. Where init reaps no orphans, each would stay as a zombie."""
    for process in list(_running):
        process.end()


class _Process:
    def __init__(self, argv: list[str], env: Mapping[str, str], stamp: tuple[int, ...]) -> None:
        self._pid, self._stdin, self._stdout, self._stderr = spawn(argv, env, closing=_inheritable_descriptors())
        self._parent = os.getpid()
        self._stamp = stamp
        self._expires = time.monotonic() + _LIFETIME_SECONDS
        _running.add(self)
        os.set_blocking(self._stdin, False)

    def is_usable(self, stamp: tuple[int, ...]) -> bool:
        is_ours = self in _running and self._parent == os.getpid()
        return is_ours and stamp == self._stamp and time.monotonic() < self._expires

    def exchange(self, requests: bytes, end: float | None) -> Output:
        """Send requests of one kind and collect the answers. The code is not 0 if git ends before the last one."""
        unsent, unanswered = memoryview(requests), requests.count(b"\n")
        has_bodies = requests.startswith(b"contents ")
        out, err, next_header = bytearray(), bytearray(), 0
        poller, open_outputs = select.poll(), {self._stdout: out, self._stderr: err}
        poller.register(self._stdin, select.POLLOUT)
        for fd in open_outputs:
            poller.register(fd, select.POLLIN)
        while unanswered or len(out) < next_header:
            if not open_outputs:
                return Output(self.end() or 1, b"", bytes(err))
            ready = poller.poll(None if end is None else max(0, end - time.monotonic()) * 1000)
            if not ready:
                raise TimeoutError
            for fd, _ in ready:
                if fd == self._stdin:
                    try:
                        unsent = unsent[os.write(fd, unsent) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        poller.unregister(fd)
                elif chunk := os.read(fd, 1 << 16):
                    open_outputs[fd] += chunk
                else:
                    poller.unregister(fd)
                    del open_outputs[fd]
            while unanswered and (header_end := out.find(b"\n", next_header)) >= 0:
                size = _size_in(bytes(out[next_header:header_end]))
                next_header = header_end + 1 + (size + 1 if has_bodies and size is not None else 0)
                unanswered -= 1
        return Output(0, bytes(out), bytes(err))

    def end(self) -> int:
        """Kill and reap the process, which holds no lock files. Returns its exit code."""
        try:
            _running.remove(self)
        except KeyError:
            return 0
        for fd in (self._stdin, self._stdout, self._stderr):
            os.close(fd)
        # After a fork, the process belongs to the parent.
        if self._parent != os.getpid():
            return 0
        try:
            os.kill(self._pid, _SIGKILL)
            return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        except (ProcessLookupError, ChildProcessError):
            # The program that embeds gitteam reaps its children itself.
            return 0


def _size_in(header: bytes) -> int | None:
    """The size in an answer's first line, or None if the line says that no single object has the name."""
    words = header.split(b" ")
    if words[-1] in (b"missing", b"ambiguous"):
        return None
    if len(words) != 3 or not words[2].isdigit():
        raise GitFailed(_COMMAND, "gave an answer that cannot be read", os.fsdecode(header[:200]))
    return int(words[2])


def _inheritable_descriptors() -> list[int]:
    """Those beyond the standard three. One may be a lock, which a long-lived process must not keep."""
    found = []
    for fd in map(int, os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else ()):
        try:
            if fd > 2 and os.get_inheritable(fd):
                found.append(fd)
        except OSError:
            # The listing's own descriptor is closed by now.
            continue
    return found
