"""The outer end of the relay: carry out a confined agent's gitteam commands and hooks, as that agent and no other.

Nothing in a call says who is calling. The identity, the folder and the environment are fixed when the relay starts.
"""

import contextlib
import fcntl
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from gitteam.errors import CouldNotCheck, Finding, GitteamError, Refusal
from gitteam.git.layout import write_file
from gitteam.git.runner import outside_git_environment
from gitteam.install.assets import python_command
from gitteam.model.actor import TEAMMATE, TEAMMATE_COMMANDS, Actor, may_not_run
from gitteam.model.names import RELAY_VARIABLE, RELAYED_VARIABLE
from gitteam.sandbox.client import BELL, CLAUDE_HOOK, CODEX_HOOK, COMMAND, GIT_HOOK, PASSED_ON, REPOSITORY
from gitteam.sandbox.untrusted import UntrustedFolder
from gitteam.text import quoted

# None of these writes a file that its caller names, or runs code as another role. `join` would change who is acting.
_LOOKING = ("brief", "status", "show", "log", "owner", "wait", "review", "check", "report", "inbox", "schema")
COMMANDS = frozenset({*TEAMMATE_COMMANDS, *_LOOKING, "tell", "help", "--help", "-h", "--version"}) - {"join"}
# The other options of `check` would run gates as another role, or on commits that the caller chooses.
_PLAIN_CHECK = frozenset({"check", "--json", "--no-fetch", "--help", "-h"})
_HOOKS = {
    GIT_HOOK: "from gitteam.guards.git_hooks import main; main()",
    CLAUDE_HOOK: "from gitteam.guards.claude.entry import run; run()",
    CODEX_HOOK: "from gitteam.guards.codex.entry import run; run()",
}
_MOST_AT_ONCE = 16
_LOOK_EVERY_SECONDS = 0.2
_GRACE_SECONDS = 5


class Exchange(Protocol):
    """Keeps the repository that the caller sees in step with the real one."""

    def exchange(self) -> None:
        """Raises `GitteamError` if some of the caller's work cannot be taken over."""

    def check_index(self, path: str) -> None:
        """Raises `GitteamError` if git cannot safely use this index."""


@dataclass(frozen=True)
class Client:
    """Whom a relay serves. Calls run in `folder`, and `identity` holds the variables that say who is acting."""

    common_dir: str
    folder: str
    identity: Mapping[str, str]


@contextlib.contextmanager
def serving(client: Client, repository: Exchange | None = None) -> Iterator[str]:
    """Serve a new mailbox during the block. The agent must be able to write it, and gets it as `RELAY_VARIABLE`."""
    # In the git dir, since a process that can write the folder above could put a link in the mailbox's place.
    with (
        tempfile.TemporaryDirectory(dir=f"{client.common_dir}/gitteam", prefix="relay-") as mailbox,
        Relay(mailbox, client, repository),
    ):
        yield mailbox


class Relay:
    def __init__(self, mailbox: str, client: Client, repository: Exchange | None = None) -> None:
        self._mailbox, self._client, self._repository = UntrustedFolder(mailbox), client, repository
        self._closing = threading.Event()
        self._room = threading.Semaphore(_MOST_AT_ONCE)
        self._listener = threading.Thread(target=self._listen, daemon=True)

    def __enter__(self) -> None:
        write_file(f"{self._mailbox.root}/{REPOSITORY}", os.fsencode(self._client.common_dir), durable=False)
        os.mkfifo(f"{self._mailbox.root}/{BELL}", 0o600)
        self._bell = os.open(f"{self._mailbox.root}/{BELL}", os.O_RDWR)
        self._listener.start()

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        os.set_blocking(self._bell, False)
        with contextlib.suppress(BlockingIOError):
            os.write(self._bell, b"\n")
        self._listener.join(_GRACE_SECONDS)
        for _slot in range(_MOST_AT_ONCE):
            self._room.acquire()
        os.close(self._bell)

    def _listen(self) -> None:
        with open(self._bell, "rb", closefd=False) as bell:
            while (line := bell.readline(64)) and not self._closing.is_set():
                if re.fullmatch(rb"[0-9a-f]{16}\n", line):
                    self._room.acquire()
                    threading.Thread(target=self._serve, args=[line.decode().strip()], daemon=True).start()

    def _serve(self, call: str) -> None:
        mailbox, writing = self._mailbox, os.O_WRONLY | os.O_APPEND
        try:
            with (
                mailbox.open(f"{call}.request") as request,
                mailbox.open(f"{call}.out", writing) as out,
                mailbox.open(f"{call}.err", writing) as err,
                tempfile.TemporaryDirectory(prefix="gitteam-call-") as own,
            ):
                try:
                    code = self._carry_out(call, request, own, out, err)
                except GitteamError as error:
                    err.write(os.fsencode(f"{error}\n"))
                    code = error.exit_code
        except (OSError, ValueError):
            code = CouldNotCheck.exit_code
        try:
            with contextlib.suppress(OSError):
                if mailbox.status(f"{call}.request"):
                    mailbox.write(f"{call}.exit", str(code).encode())
        finally:
            self._room.release()

    def _carry_out(self, call: str, request: IO[bytes], own: str, out: IO[bytes], err: IO[bytes]) -> int:
        kind, asked_from, *rest = os.fsdecode(request.read(4 << 20)).split("\0")
        passed, words = dict(zip(PASSED_ON, rest, strict=False)), rest[len(PASSED_ON) :]
        argv = self._argv(kind, words)
        env = self._environment(passed) | {RELAYED_VARIABLE: asked_from or "/", "CLAUDE_ENV_FILE": f"{own}/shell"}
        try:
            self._exchange()
        except GitteamError:
            # An agent must still be able to look around and repair its work.
            if {"done", "update"} & set(words[:2]):
                raise
        if kind == GIT_HOOK and (index := self._mailbox.read(f"{call}.index")) is not None:
            Path(own, "index").write_bytes(index)
            env["GIT_INDEX_FILE"] = f"{own}/index"
            if self._repository:
                self._repository.check_index(f"{own}/index")
        with self._mailbox.open(f"{call}.stdin") as stdin:
            process = subprocess.Popen(
                argv, cwd=self._client.folder, env=env, stdin=stdin, stdout=out, stderr=err, start_new_session=True
            )
        code = self._wait(process, request)
        if os.path.exists(f"{own}/shell"):
            self._mailbox.write(f"{call}.shell", Path(own, "shell").read_bytes())
        with contextlib.suppress(GitteamError):
            self._exchange()
        return code if code >= 0 else CouldNotCheck.exit_code

    def _exchange(self) -> None:
        if self._repository:
            self._repository.exchange()

    def _argv(self, kind: str, words: list[str]) -> list[str]:
        if kind == GIT_HOOK and words[:1] in (["pre-commit"], ["pre-push"]):
            return [*python_command(), "-c", _HOOKS[kind], words[0]]
        if kind in (CLAUDE_HOOK, CODEX_HOOK):
            return [*python_command(), "-c", _HOOKS[kind], self._client.common_dir]
        name = next(iter(words[1:] if words[:1] == ["--json"] else words), "help")
        if kind == COMMAND and name == "check":
            if not _PLAIN_CHECK.issuperset(words):
                message = "from a sandbox, gitteam check takes no option but --json"
                hint = "leave the options out; gitteam done runs the gate commands"
                raise Refusal("run the command", Finding("not-relayed", message, hint))
            words = [*words, "--no-fetch"]
        if kind == COMMAND and name in COMMANDS:
            return [*python_command(), "-m", "gitteam", *words]
        message = f"{quoted(name)} is not among the commands of an agent in a sandbox"
        hint = f"use one of {', '.join(sorted(word for word in COMMANDS if word[0] != '-'))}"
        finding = may_not_run(Actor(TEAMMATE, agent_sign="it is in a sandbox"), name)
        raise Refusal("run the command", finding or Finding("not-relayed", message, hint))

    def _environment(self, passed: Mapping[str, str]) -> dict[str, str]:
        ours = outside_git_environment()
        for name in (*PASSED_ON, RELAY_VARIABLE, "CLAUDE_PID"):
            ours.pop(name, None)
        of_session = {name: value for name, value in passed.items() if re.fullmatch(r"[\w.-]{1,200}", value)}
        return ours | of_session | {"CLAUDE_PROJECT_DIR": self._client.folder, **self._client.identity}

    def _wait(self, process: subprocess.Popen[bytes], request: IO[bytes]) -> int:
        """Wait for the call, and end it if its caller or the relay goes away."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(_LOOK_EVERY_SECONDS):
                if self._closing.is_set() or _is_unlocked(request):
                    process.terminate()
                    if not ended.wait(_GRACE_SECONDS):
                        process.kill()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        code = process.wait()
        ended.set()
        watcher.join()
        return code


def _is_unlocked(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
