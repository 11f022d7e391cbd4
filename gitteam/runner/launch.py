"""Run one agent process until it ends, and record what it cost."""

import contextlib
import math
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import replace

from gitteam.agent_clis import CLIS, cli_of
from gitteam.agent_clis.base import AgentExit, AgentResult
from gitteam.errors import BadInput, CouldNotCheck, Finding, GitteamError
from gitteam.git.layout import parsed
from gitteam.git.lock import lock_if_free
from gitteam.git.repo import Repo
from gitteam.install.assets import bin_folder
from gitteam.ledger.local import JUDGING, LAUNCHED, RUN_LOG, Sessions, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.store import can_hold
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.names import JUDGE_VARIABLE
from gitteam.narration import say
from gitteam.rules.allowance import Spend, cost_of_launch, in_time
from gitteam.rules.environment import is_restricted, named_by
from gitteam.runner.watcher import MOST_FILE_BYTES, Ending, Launch, Watcher, shortened, trim
from gitteam.team import values
from gitteam.team.model import Role
from gitteam.text import quoted
from gitteam.work.people.attention import notify
from gitteam.workspace.ending import end_marked
from gitteam.workspace.processes import Command, CouldNotStart, run_process, undisturbed

__all__ = ["Ending", "Launch", "agent_listener", "as_logged", "end_leftovers", "environment", "execute", "metered"]
__all__ += ["program"]

# A judge may run beside the teammate's agent, so its processes carry a mark of their own.
_OF_JUDGE = "#judge"
_MOST_CLOSING_CHARACTERS = 6000
# Longer than the ten minutes that Claude Code allows a shell command.
_SILENCE_VARIABLE, _SILENCE = "GITTEAM_SILENCE", "15m"
_TOTAL, _TOKENS = "cost", "tokens"

# If set, it gets each text that an agent prints, in place of `narration`.
agent_listener: ContextVar[Callable[[str], None] | None] = ContextVar("agent_listener", default=None)


def environment(repo: Repo, role: Role, visible: Mapping[str, str]) -> dict[str, str]:
    """Build an agent's environment from what its role may see.

    The CLI also gets the variables that it signs in with, which are hidden from its shell.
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
    silence = math.inf if interactive else _silence_seconds()
    files.write(LAUNCHED + whose, str(time.time()))
    trim(files.path(RUN_LOG), MOST_FILE_BYTES // 2)
    show = agent_listener.get() or (lambda text: say(as_logged(text)))
    watcher = Watcher(launch, files, lambda text: show(text.replace(f"{launch.directory}/", "")), silence)
    ending = watcher.ending

    def on_end() -> None:
        files.delete(LAUNCHED + whose)
        watcher.finish()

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
    code = None if watcher.lingered else ended.code
    ending.result = ending.stream.finish(AgentExit(code, ending.last_words, interactive, checked_in))
    return ending


def metered(repo: Repo, task_id: str, session: str, launch: Launch, *, counts_time: bool = True) -> Ending:
    """Run the agent, and record the launch, its cost and its time in the ledger."""
    key = f"{session}/{os.urandom(3).hex()}"

    def begin(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        task.spend[key] = None
        return Event(EventKind.LAUNCH, task, f"launched {launch.name} in role {launch.role.name}")

    def end(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        recorded = sum(cost or 0 for name, cost in task.spend.items() if name.startswith(f"{session}/"))
        task.spend[key] = _own_cost(repo, session, ending.result, recorded) if started else 0
        task.seconds = round(task.seconds + (ending.seconds if counts_time else 0), 3)
        cost = Spend.of([task.spend[key]], _own_tokens(repo, ending.result))
        # A ledger that is shared with an older gitteam keeps them only in the event's words.
        if cost.tokens and can_hold(repo, snapshot.state, 2):
            task.tokens[key] = cost.tokens
        said = shortened(ending.result.closing_message.strip(), _MOST_CLOSING_CHARACTERS) if launch.is_teammate else ""
        return Event(EventKind.SPEND, task, f"{launch.name} ended after {in_time(ending.seconds)}; cost: {cost}", said)

    def on_silence(message: str) -> None:
        notify(before, f"{before.task(task_id).name}: {message}")

    before = transact(repo, begin)
    ending, started = Ending(), True
    try:
        ending = execute(replace(launch, on_silence=on_silence), TaskFiles(repo, task_id))
    except GitteamError:
        started = False
        raise
    finally:
        with undisturbed() as signals:
            transact(repo, end)
            if launch.is_teammate:
                _note_total(repo, session, ending.result)
    if ending.interrupted or signals:
        raise KeyboardInterrupt
    return ending


def _own_cost(repo: Repo, session: str, result: AgentResult, recorded: float) -> float | None:
    """Return what one launch cost. `recorded` is what the ledger has for the session, in case the note is lost."""
    if result.dollars is None or result.cost_is_own:
        return result.dollars
    noted = parsed(Sessions(repo).noted(session, _TOTAL) or "", float)
    return cost_of_launch(result.dollars, recorded if noted is None else noted)


def _own_tokens(repo: Repo, result: AgentResult) -> int:
    before = parsed(Sessions(repo).noted(result.session, _TOKENS) or "", int)
    return int(cost_of_launch(result.tokens or 0, before or 0))


def _note_total(repo: Repo, session: str, result: AgentResult) -> None:
    """Note the total that the session will start from when it is resumed, even by another task or version."""
    sessions = Sessions(repo)
    if result.session and result.tokens:
        sessions.note(result.session, _TOKENS, str(result.tokens))
    if result.dollars is not None and not (result.cost_is_own and sessions.noted(session, _TOTAL)):
        sessions.note(session, _TOTAL, "0" if result.cost_is_own else str(result.dollars))


def _end_launched(files: TaskFiles, whose: str) -> int:
    # Whenever they seem to have started, since the clock may have been set back.
    ended = end_marked(files.folder + whose, since=0) if files.read(LAUNCHED + whose) else 0
    files.delete(LAUNCHED + whose)
    return ended


def as_logged(agent_text: str) -> str:
    """Indent what an agent printed, to set it apart from gitteam's own lines."""
    return "  " + agent_text.replace("\n", "\n    ")


def _silence_seconds() -> float:
    try:
        return values.duration(os.environ.get(_SILENCE_VARIABLE) or _SILENCE)
    except ValueError as error:
        raise BadInput(f"read {_SILENCE_VARIABLE}", Finding("bad-usage", *error.args)) from None
