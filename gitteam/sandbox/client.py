"""The confined end of the relay: hand a gitteam command or hook to the outside, and pass its answer on.

Every command and hook loads this, so it imports next to nothing. A call is a few files in a mailbox folder, since
the sandboxes of agent CLIs refuse sockets.
"""

from __future__ import annotations

import os
import sys

from gitteam.model.names import AGENT_VARIABLES, RELAY_VARIABLE, RELAYED_VARIABLE

# Where gitteam's own sandbox has the mailbox, even for a process that has lost its environment.
MAILBOX = "/run/gitteam/relay"
# A named pipe that takes the id of each call, and a file that names the common git dir which is served.
BELL, REPOSITORY = "bell", "repository"
COMMAND, GIT_HOOK, CLAUDE_HOOK, CODEX_HOOK = "command", "git-hook", "claude-hook", "codex-hook"
# These describe the agent's session. The outside takes no other variable from a caller.
PASSED_ON = (*AGENT_VARIABLES, "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ATTENDED")

# In a process that the relay started: the folder that its caller stands in. It is text from the inside, so no
# program is ever run there.
asked_from: str | None = None


def forward(kind: str, words: list[str]) -> None:
    """If this process is confined, have the call carried out outside, and exit as it did. Otherwise return."""
    global asked_from
    if RELAYED_VARIABLE in os.environ:
        asked_from = os.environ.pop(RELAYED_VARIABLE)
        return
    # It reads the working copy, where a link may lead anywhere, so it keeps the caller's rights.
    if kind == COMMAND and words in (["validate"], ["validate", "--json"], ["validate", "--help"]):
        return
    mailbox = os.environ.get(RELAY_VARIABLE) or MAILBOX
    if not os.path.exists(f"{mailbox}/{REPOSITORY}") or (kind in (COMMAND, GIT_HOOK) and _is_elsewhere(mailbox)):
        return
    call = f"{mailbox}/{os.urandom(8).hex()}"
    try:
        code = _call(mailbox, call, kind, words)
    except KeyboardInterrupt:
        code = 130
    except OSError as error:
        code = _unreachable(error)
    for name in os.listdir(mailbox):
        if f"{mailbox}/{name}".startswith(call):
            os.remove(f"{mailbox}/{name}")
    os._exit(code)


def _unreachable(cause: OSError) -> int:
    from gitteam.errors import CouldNotCheck, Finding

    message = f"gitteam outside the sandbox cannot be reached: {cause.strerror}"
    hint = "end this session; gitteam run starts it again"
    error = CouldNotCheck("go on", Finding("no-relay", message, hint, unchecked=True))
    print(error, file=sys.stderr, flush=True)
    return error.exit_code


def _is_elsewhere(mailbox: str) -> bool:
    """True in another team's repository, such as one that a test made."""
    from gitteam.git.layout import find_checkout, read_text

    here = find_checkout(".")
    if here is None or here.common_dir == read_text(f"{mailbox}/{REPOSITORY}"):
        return False
    return os.path.isdir(f"{here.common_dir}/gitteam") or sys.argv[1:2] == ["init"]


def _call(mailbox: str, call: str, kind: str, words: list[str]) -> int:
    import fcntl

    reads_input = "-" in words or "--stdin" in words if kind == COMMAND else words[:1] != ["pre-commit"]
    _write(f"{call}.stdin", sys.stdin.buffer.read() if reads_input and not sys.stdin.isatty() else b"")
    # Under `commit -a` and `commit PATH`, git names a temporary index.
    if kind == GIT_HOOK and os.path.isfile(index := os.environ.get("GIT_INDEX_FILE", "")):
        with open(index, "rb") as file:
            _write(f"{call}.index", file.read())
    fields = [kind, os.getcwd(), *(os.environ.get(name, "") for name in PASSED_ON), *words]
    _write(f"{call}.request", os.fsencode("\0".join(fields)))
    # The outside ends the call if it finds this lock free.
    fcntl.flock(os.open(f"{call}.request", os.O_RDONLY), fcntl.LOCK_EX)
    for stream in ("out", "err"):
        _write(f"{call}.{stream}", b"")
    bell = os.open(f"{mailbox}/{BELL}", os.O_WRONLY | os.O_NONBLOCK)
    os.write(bell, f"{os.path.basename(call)}\n".encode())
    code = _follow(call, bell)
    if os.path.exists(f"{call}.shell") and (env_file := os.environ.get("CLAUDE_ENV_FILE")):
        with open(f"{call}.shell", "rb") as lines, open(env_file, "ab") as file:
            file.write(lines.read())
    return code


def _follow(call: str, bell: int) -> int:
    """Copy the call's output as it comes, and return its exit code."""
    import select

    outputs = [(os.open(f"{call}.out", os.O_RDONLY), sys.stdout), (os.open(f"{call}.err", os.O_RDONLY), sys.stderr)]
    # A pipe that has lost its reader reports an error, so this waits and notices that the outside is gone.
    waiting, pause, is_gone = select.poll(), 2.0, False
    waiting.register(bell, 0)
    while True:
        has_ended = os.path.exists(f"{call}.exit")
        for source, sink in outputs:
            while data := os.read(source, 1 << 16):
                sink.buffer.write(data)
                sink.flush()
        if has_ended:
            with open(f"{call}.exit") as file:
                return int(file.read())
        if is_gone:
            raise OSError(0, "it has ended")
        is_gone, pause = bool(waiting.poll(pause)), min(pause * 1.05, 100)


def _write(path: str, data: bytes) -> None:
    with open(path, "xb") as file:
        file.write(data)
