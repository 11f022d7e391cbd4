"""Run one agent process until it ends, show what it prints, and record what it cost."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from gitteam.agent_clis import CLIS, cli_of
from gitteam.agent_clis.base import AgentExit, AgentResult, OutputReader
from gitteam.agent_clis.command import PlainText
from gitteam.errors import BadInput, CouldNotCheck, Finding
from gitteam.git.lock import lock_if_free
from gitteam.git.repo import Repo
from gitteam.install.assets import bin_folder
from gitteam.ledger.local import JUDGING, LAUNCHED, TaskFiles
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
from gitteam.workspace.ending import end_marked
from gitteam.workspace.processes import Command, CouldNotStart, Tail, run_process, undisturbed

# A judge may run beside the teammate's agent, so its processes carry a mark of their own.
_OF_JUDGE = "#judge"
_MOST_KEPT_LINES = 5000
_MOST_CLOSING_CHARACTERS = 6000
_RETRY_VARIABLE, _RETRY_DELAYS = "GITTEAM_RETRY_DELAYS", "15s,1m,5m,15m"

# If set, it gets each text that an agent prints, in place of `narration`.
agent_listener: ContextVar[Callable[[str], None] | None] = ContextVar("agent_listener", default=None)


@dataclass
class Launch:
    """An agent to start. Its output is saved under `name`. With no `stdin` it gets the terminal instead."""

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
    keeps_closing_message: bool = False


@dataclass
class Ending:
    """How a launch ended. `stdout` is kept only for a CLI that prints plain text."""

    code: int | None = None
    seconds: float = 0
    timed_out: bool = False
    interrupted: bool = False
    printed_too_much: bool = False
    stream: OutputReader = field(default_factory=PlainText)
    stdout: list[str] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)
    result: AgentResult = field(default_factory=AgentResult)

    @property
    def last_words(self) -> str:
        return "\n".join(line[:500] for line in [*self.stdout[-10:], *self.stderr[-10:]])


def environment(repo: Repo, role: Role, visible: Mapping[str, str]) -> dict[str, str]:
    """Build an agent's environment from what its role may see.

    The CLI also gets the variables that it signs in with, which a hook hides from its shell.
    """
    foreign = named_by([pattern for cli in CLIS.values() for pattern in cli.session_variables], os.environ)
    env = {name: value for name, value in visible.items() if name not in foreign}
    env["PATH"] = os.pathsep.join([bin_folder(repo), env.get("PATH") or os.defpath])
    sign_in = cli_of(role).sign_in_variables(os.environ) if is_restricted(role) else {}
    if sign_in:
        hidden = {name: value for name, value in sign_in.items() if name not in env and name not in foreign}
        env |= hidden | {"GITTEAM_HIDDEN_VARIABLES": " ".join(hidden)}
    return env


def program(role: Role, directory: str | None = None) -> str:
    """Find the role's program. A name with a slash is looked up in `directory`, and without one is not checked."""
    cli = cli_of(role)
    name = cli.program(role)
    if "/" in name and directory is None:
        return name
    if found := shutil.which(os.path.join(directory or "", os.path.expanduser(name)) if "/" in name else name):
        return os.path.abspath(found)
    message = f"role {quoted(role.name)} runs {quoted(name)}, which was not found"
    raise CouldNotCheck("launch the agent", Finding("no-agent", message, cli.install_hint, unchecked=True))


def retry_delays() -> list[float]:
    """Return the seconds to wait before each retry after an error that may pass by itself."""
    try:
        return [values.duration(part) for part in os.environ.get(_RETRY_VARIABLE, _RETRY_DELAYS).split(",") if part]
    except ValueError as error:
        raise BadInput(f"read {_RETRY_VARIABLE}", Finding("bad-usage", *error.args)) from None


def end_leftovers(files: TaskFiles) -> int:
    """End what the task's last launch left running after its worker was killed. Returns how many processes."""
    ended = _end_launched(files, "")
    if files.read(LAUNCHED + _OF_JUDGE):
        with lock_if_free(files.path(JUDGING)) as is_orphaned:
            ended += _end_launched(files, _OF_JUDGE) if is_orphaned else 0
    return ended


def execute(launch: Launch, files: TaskFiles) -> Ending:
    """Run the agent. Ctrl-C is reported in the result, since the caller must first record what was spent."""
    cli, interactive = cli_of(launch.role), launch.stdin is None
    whose = _OF_JUDGE if JUDGE_VARIABLE in launch.env else ""
    _end_launched(files, whose)
    files.write(LAUNCHED + whose, str(time.time()))
    ending = Ending(stream=cli.reader())
    watcher = _Watcher(launch, files, ending)

    def on_end() -> None:
        files.delete(LAUNCHED + whose)
        watcher.take_output(to_the_end=True)

    with contextlib.ExitStack() as opened:
        streams = None
        if launch.stdin is not None:
            stdin = opened.enter_context(tempfile.TemporaryFile())
            stdin.write(os.fsencode(launch.stdin))
            stdin.seek(0)
            stdout, stderr = (opened.enter_context(open(path, "ab")) for path in watcher.paths)
            streams = (stdin, stdout, stderr)
        end_signal = cli.end_signal(interactive=interactive)
        command = Command(launch.argv, launch.directory, launch.env, streams, end_signal, files.folder + whose)
        try:
            ended = run_process(command, launch.role, timeout=launch.most_seconds, watch=watcher.watch, on_end=on_end)
        except CouldNotStart as error:
            message = f"{quoted(launch.argv[0])} could not be started: {error.strerror}"
            raise CouldNotCheck("launch the agent", Finding("no-agent", message, "fix it", unchecked=True)) from None
    ending.code, ending.seconds = ended.code, ended.seconds
    ending.timed_out, ending.interrupted = ended.timed_out, ended.interrupted
    checked_in = files.last_seen() is not None
    ending.result = ending.stream.finish(AgentExit(ended.code, ending.last_words, interactive, checked_in))
    return ending


def metered(repo: Repo, task_id: str, session: str, launch: Launch, *, counts_time: bool = True) -> Ending:
    """Run the agent, and record the launch, its cost and its time in the ledger."""
    key = f"{session}/{os.urandom(3).hex()}"

    def begin(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        task.spend[key] = None
        return Event(EventKind.LAUNCH, task, f"launched {launch.name} in role {launch.role.name}")

    def end(snapshot: Snapshot) -> Event:
        task, total = snapshot.task(task_id), ending.result.dollars if started else 0
        earlier = sum(cost or 0 for name, cost in task.spend.items() if name.startswith(f"{session}/"))
        # A resumed session reports all that it has cost, unless it lost count when it was killed.
        task.spend[key] = None if total is None else round(total - earlier if total >= earlier - 1e-6 else total, 6)
        task.seconds = round(task.seconds + (ending.seconds if counts_time else 0), 3)
        cost = Spend.of([task.spend[key]])
        said = _shortened(ending.result.closing_message) if launch.keeps_closing_message else ""
        return Event(EventKind.SPEND, task, f"{launch.name} ended after {in_time(ending.seconds)}; cost: {cost}", said)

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


def _shortened(message: str) -> str:
    """Cut the middle out of a long closing message. Its caveats tend to come last."""
    text, half = message.strip(), _MOST_CLOSING_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"


def _end_launched(files: TaskFiles, whose: str) -> int:
    since = files.read_as(LAUNCHED + whose, float)
    ended = end_marked(files.folder + whose, since) if since else 0
    files.delete(LAUNCHED + whose)
    return ended


def as_logged(agent_text: str) -> str:
    """Indent what an agent printed, to set it apart from gitteam's own lines."""
    return "  " + agent_text.replace("\n", "\n    ")


class _Watcher:
    """Follows a running agent: reads its output into the `Ending`, shows it, and calls the reminder when due."""

    def __init__(self, launch: Launch, files: TaskFiles, ending: Ending) -> None:
        self.paths = [files.path(f"{launch.name}.{stream}") for stream in ("stdout", "stderr")]
        self._stdout, self._stderr = map(Tail, self.paths)
        self._launch, self._ending, self._reminder = launch, ending, launch.reminder

    def watch(self, elapsed: float) -> bool:
        self.take_output()
        if self._reminder and elapsed >= self._reminder[0]:
            self._reminder[1]()
            self._reminder = None
        return not self._ending.printed_too_much

    def take_output(self, *, to_the_end: bool = False) -> None:
        ending, had_answered = self._ending, self._ending.stream.has_answered
        most = self._launch.most_output_bytes
        if ending.printed_too_much or (most and self._stdout.size + self._stderr.size > most):
            ending.printed_too_much = True
            if to_the_end:
                self._stdout.drop_unread()
                self._stderr.drop_unread()
            return
        printed, errors = (tail.lines(to_the_end=to_the_end) for tail in (self._stdout, self._stderr))
        if not cli_of(self._launch.role).has_structured_output:
            ending.stdout = [*ending.stdout, *printed][0 if most else -_MOST_KEPT_LINES :]
        ending.stderr = [*ending.stderr, *errors][-_MOST_KEPT_LINES:]
        texts = [text for line in printed for text in ending.stream.read(line)]
        if ending.stream.has_answered and not had_answered:
            self._launch.on_answer()
        show = agent_listener.get() or (lambda text: say(as_logged(text)))
        for text in [*texts, *errors]:
            show(text.replace(f"{self._launch.directory}/", ""))
