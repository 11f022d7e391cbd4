"""Run one agent process to its end, whether that is its own, a limit's or a person's."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from gitteam.agent_clis import claude
from gitteam.errors import BadInput, CouldNotCheck, Finding
from gitteam.git.lock import lock_if_free
from gitteam.git.repo import Repo
from gitteam.install.assets import bin_folder
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.names import JUDGE_VARIABLE
from gitteam.narration import say
from gitteam.rules.allowance import Spend, in_time
from gitteam.rules.environment import is_restricted, named_by
from gitteam.team import values
from gitteam.team.model import Role
from gitteam.text import quoted
from gitteam.workspace.processes import MARK_VARIABLE, Tail, end_marked, end_tree, undisturbed

PROMPT = "{prompt}"
# Locked by the process that has a task judged.
JUDGING = "judging"
# When the last agent of a task was launched, for as long as it may be running.
_LAUNCHED = "launched"
# A judge may be started beside a teammate's agent, whose processes are not its own to end.
_OF_JUDGE = "#judge"
# In words joined by NULs: an interpreter, its options, and the prompt within the first word that is none.
_PROMPT_IN_SCRIPT = (
    r"(?:^|[/\0])((?:ba|da|a|k|z|fi)?sh|python[\d.]*|node|perl|ruby)\0"
    r"(?:-\w*o\0\w+\0|-[-\w]+\0)+[^\0]*\{prompt\}"
)
# Linux refuses a single argument above 128 KiB.
_MOST_ARGUMENT_BYTES = 120_000
_MOST_KEPT_LINES = 5000
_RETRY_VARIABLE, _RETRY_DELAYS = "GITTEAM_RETRY_DELAYS", "15s,1m,5m,15m"


@dataclass
class Launch:
    """`name` is that of its saved output. With no `stdin` it has the terminal, and nothing is saved."""

    role: Role
    argv: Sequence[str]
    directory: str
    env: Mapping[str, str]
    stdin: str | None
    name: str
    most_seconds: float | None = None
    # Called once after so many seconds; the agent goes on.
    reminder: tuple[float, Callable[[], None]] | None = None
    on_answer: Callable[[], None] = lambda: None
    # With a limit, all of a command's standard output is kept; without one, its last lines.
    most_output_bytes: int | None = None


@dataclass
class Ending:
    """`stream` stays empty for a role's own command, and `stdout` for Claude Code."""

    code: int | None = None
    seconds: float = 0
    timed_out: bool = False
    interrupted: bool = False
    printed_too_much: bool = False
    stream: claude.Stream = field(default_factory=claude.Stream)
    stdout: list[str] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)

    @property
    def last_words(self) -> str:
        return "\n".join(line[:500] for line in [*self.stdout[-10:], *self.stderr[-10:]])


def environment(repo: Repo, role: Role, visible: Mapping[str, str]) -> dict[str, str]:
    """`visible` is what the role may see. Claude Code also gets its sign-in, which a hook hides from its shell."""
    foreign = named_by(claude.OF_THE_CALLING_SESSION, os.environ)
    env = {name: value for name, value in visible.items() if name not in foreign}
    env["PATH"] = os.pathsep.join([bin_folder(repo), env.get("PATH") or os.defpath])
    if is_restricted(role) and not role.command:
        hidden = {
            name: value for name, value in claude.sign_in_variables(os.environ).items() if name not in {*env, *foreign}
        }
        env |= hidden | {"GITTEAM_HIDDEN_VARIABLES": " ".join(hidden)}
    return env


def program(role: Role, directory: str | None = None) -> str:
    """A command with a slash is looked for in the worktree, so it cannot be found before there is one."""
    _refuse_prompt_as_code(role)
    name = role.command[0] if role.command else claude.PROGRAM
    if "/" in name and directory is None:
        return name
    if found := shutil.which(os.path.join(directory or "", os.path.expanduser(name)) if "/" in name else name):
        return os.path.abspath(found)
    hint = "put it on PATH" if role.command else "install Claude Code, or give the role a command"
    message = f"role {quoted(role.name)} runs {quoted(name)}, which was not found"
    raise CouldNotCheck("launch the agent", Finding("no-agent", message, hint, unchecked=True))


def command_line(role: Role, directory: str, prompt: str, files: TaskFiles) -> tuple[list[str], str]:
    """The role's own command and its input. The prompt is never read by a shell of gitteam's."""
    words = [program(role, directory), *role.command[1:]]
    if not any(PROMPT in word for word in words):
        return words, prompt
    return [word.replace(PROMPT, as_argument(prompt, files)) for word in words], ""


def as_argument(prompt: str, files: TaskFiles) -> str:
    if len(os.fsencode(prompt)) <= _MOST_ARGUMENT_BYTES:
        return prompt
    files.write("prompt.md", prompt)
    return f"Your instructions are too long for a command line. Read all of {files.path('prompt.md')} and follow them."


def retry_delays() -> list[float]:
    try:
        return [values.duration(part) for part in os.environ.get(_RETRY_VARIABLE, _RETRY_DELAYS).split(",") if part]
    except ValueError as error:
        raise BadInput(f"read {_RETRY_VARIABLE}", Finding("bad-usage", *error.args)) from None


def end_leftovers(files: TaskFiles) -> int:
    """End what the task's last launch left running, as it does if its supervisor is killed."""
    ended = _end_launched(files, "")
    if files.read(_LAUNCHED + _OF_JUDGE):
        with lock_if_free(files.path(JUDGING)) as is_orphaned:
            ended += _end_launched(files, _OF_JUDGE) if is_orphaned else 0
    return ended


def execute(launch: Launch, files: TaskFiles) -> Ending:
    """Never raises `KeyboardInterrupt`: the caller must first record what was spent."""
    ending, started = Ending(), time.monotonic()
    whose = _OF_JUDGE if JUDGE_VARIABLE in launch.env else ""
    _end_launched(files, whose)
    mark, since = files.folder + whose, time.time()
    files.write(_LAUNCHED + whose, str(since))
    output = _Output(launch, files, ending)
    process = _start(launch, {**launch.env, MARK_VARIABLE: mark}, output)
    try:
        _watch(launch, process, started, output, ending)
    except KeyboardInterrupt:
        ending.interrupted = True
    finally:
        with undisturbed() as signals:
            if process.poll() is None:
                # Claude Code reports its cost after SIGINT, and not after SIGTERM.
                is_headless_claude = not launch.role.command and launch.stdin is not None
                end_tree(process.pid, signal.SIGINT if is_headless_claude else signal.SIGTERM)
            ending.code, ending.seconds = process.wait(), time.monotonic() - started
            end_marked(mark, since)
            if launch.stdin is not None:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            files.delete(_LAUNCHED + whose)
            output.take(to_the_end=True)
    ending.interrupted |= bool(signals)
    return ending


def metered(repo: Repo, task_id: str, session: str, launch: Launch, *, counts_time: bool = True) -> Ending:
    key = f"{session}/{os.urandom(3).hex()}"

    def begin(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        task.spend[key] = None
        return Event(EventKind.LAUNCH, task, f"launched {launch.name} in role {launch.role.name}")

    def end(snapshot: Snapshot) -> Event:
        task, total = snapshot.task(task_id), ending.stream.dollars if started else 0
        earlier = sum(cost or 0 for name, cost in task.spend.items() if name.startswith(f"{session}/"))
        # A resumed session reports all that it has cost, unless it lost count when it was killed.
        task.spend[key] = None if total is None else round(total - earlier if total >= earlier - 1e-6 else total, 6)
        task.seconds = round(task.seconds + (ending.seconds if counts_time else 0), 3)
        cost = Spend.of([task.spend[key]])
        return Event(EventKind.SPEND, task, f"{launch.name} ended after {in_time(ending.seconds)}; cost: {cost}")

    transact(repo, begin)
    ending, started = Ending(), True
    try:
        ending = execute(launch, TaskFiles(repo, task_id))
    except CouldNotCheck:
        started = False
        raise
    finally:
        with undisturbed() as signals:
            transact(repo, end)
    if ending.interrupted or signals:
        raise KeyboardInterrupt
    return ending


def _refuse_prompt_as_code(role: Role) -> None:
    """Pasted into a script, a task or a diff would run as part of it, however the script quotes it."""
    if script := re.search(_PROMPT_IN_SCRIPT, "\0".join(role.command)):
        message = f"role {quoted(role.name)} puts {PROMPT} inside a script, where {script[1]} would run it as code"
        hint = f"""pass it as an argument: [sh, -c, 'PROGRAM "$1"', sh, "{PROMPT}"]"""
        raise BadInput("launch the agent", Finding("prompt-as-code", message, hint, line=role.line))


def _end_launched(files: TaskFiles, whose: str) -> int:
    since = files.read(_LAUNCHED + whose)
    ended = end_marked(files.folder + whose, float(since)) if since else 0
    files.delete(_LAUNCHED + whose)
    return ended


class _Output:
    def __init__(self, launch: Launch, files: TaskFiles, ending: Ending) -> None:
        os.makedirs(files.folder, exist_ok=True)
        self.paths = [files.path(f"{launch.name}.{stream}") for stream in ("stdout", "stderr")]
        self._stdout, self._stderr = map(Tail, self.paths)
        self._launch, self._ending = launch, ending

    def take(self, *, to_the_end: bool = False) -> None:
        ending, had_answered = self._ending, self._ending.stream.has_answered
        most = self._launch.most_output_bytes
        if ending.printed_too_much or (most and self._stdout.size + self._stderr.size > most):
            ending.printed_too_much = True
            for tail in (self._stdout, self._stderr) if to_the_end else ():
                tail.drop_unread()
            return
        printed, complaints = (tail.lines(to_the_end=to_the_end) for tail in (self._stdout, self._stderr))
        if self._launch.role.command:
            ending.stdout = [*ending.stdout, *printed][0 if most else -_MOST_KEPT_LINES :]
        else:
            printed = [text for line in printed for text in ending.stream.read(line)]
        ending.stderr = [*ending.stderr, *complaints][-_MOST_KEPT_LINES:]
        if ending.stream.has_answered and not had_answered:
            self._launch.on_answer()
        for text in [*printed, *complaints]:
            say("  " + text.replace(f"{self._launch.directory}/", "").replace("\n", "\n    "))


def _start(launch: Launch, env: Mapping[str, str], output: _Output) -> subprocess.Popen[bytes]:
    try:
        if launch.stdin is None:
            return subprocess.Popen(launch.argv, cwd=launch.directory, env=env)
        with tempfile.TemporaryFile() as stdin, open(output.paths[0], "ab") as out, open(output.paths[1], "ab") as err:
            stdin.write(os.fsencode(launch.stdin))
            stdin.seek(0)
            return subprocess.Popen(
                launch.argv, cwd=launch.directory, env=env, stdin=stdin, stdout=out, stderr=err, start_new_session=True
            )
    except OSError as error:
        message = f"{quoted(launch.argv[0])} could not be started: {error.strerror}"
        raise CouldNotCheck("launch the agent", Finding("no-agent", message, "mend it", unchecked=True)) from None


def _watch(launch: Launch, process: subprocess.Popen[bytes], started: float, output: _Output, ending: Ending) -> None:
    reminder = launch.reminder
    while process.poll() is None:
        output.take()
        if ending.printed_too_much:
            return
        elapsed = time.monotonic() - started
        if launch.most_seconds is not None and elapsed >= launch.most_seconds:
            ending.timed_out = True
            return
        if reminder and elapsed >= reminder[0]:
            reminder[1]()
            reminder = None
        time.sleep(0.05)
