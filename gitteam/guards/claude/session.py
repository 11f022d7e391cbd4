"""The start of a session or a subagent, and changes to a session's settings."""

import json
import os
import shlex

from gitteam.agent_clis.claude_settings import events_without_hook, main_settings_reach_worktrees, settings_path
from gitteam.errors import Finding, Refusal, describe
from gitteam.git.config import has_needless_include
from gitteam.git.repo import Repo
from gitteam.guards.claude import native, subagents
from gitteam.guards.claude.payload import Call, Reply
from gitteam.guards.claude.placeholders import ignoring_placeholders
from gitteam.guards.claude.tools import check_in
from gitteam.install.assets import bin_folder
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.actor import LEAD, PERSON, UNASSIGNED, unassigned
from gitteam.reports.brief import lead_brief, teammate_brief
from gitteam.rules.conduct import claude_settings
from gitteam.text import quoted
from gitteam.work.identity import Teammate
from gitteam.work.people.attention import note_refusal
from gitteam.work.setup.install import upgrade
from gitteam.work.setup.repair import repair
from gitteam.workspace.confinement import note_confinement
from gitteam.workspace.preparation import worktree_variables


def start(call: Call, reply: Reply) -> None:
    """SessionStart and SubagentStart: find out who is starting, and give it its brief."""
    starts_session = call.event == "SessionStart"
    if starts_session:
        repair(call.repo)
    if starts_session and has_needless_include(call.repo):
        upgrade(call.repo)
    if call.actor.kind == PERSON and starts_session:
        native.recognise_tmux_teammate(call)
    elif not starts_session:
        subagents.started(call)
    actor = call.caller.actor = call.identify()
    if starts_session:
        prepare_shell(call)
    if isinstance(actor, Teammate):
        if starts_session:
            _note_process(call, actor)
        brief_teammate(call, reply, actor)
        check_in(call, reply)
    elif actor.kind == LEAD and starts_session:
        reply.context.append(lead_brief(Snapshot.take(call.repo)))
    elif actor.kind == UNASSIGNED:
        reply.context.append(f"gitteam: {describe([unassigned()])}")


def brief_teammate(call: Call, reply: Reply, actor: Teammate) -> None:
    snapshot = Snapshot.take(call.repo)
    if actor.is_subagent:
        reply.context.append(f"You are a subagent of {actor.name}. Its rules bind you; leave gitteam done to it.")
    note_confinement(actor.checkout, snapshot.team.role(snapshot.task(actor.task_id).role))
    if not call.caller.is_at_home(actor):
        reply.context.append(
            "Your session did not start in your worktree. Give every file by its absolute path there, "
            "and start each shell command with cd to it."
        )
    reply.context.append(teammate_brief(snapshot, snapshot.task(actor.task_id)))


def refuse_outside_sandbox(call: Call, actor: Teammate) -> None:
    """Stop a session that was started by hand, or by a lead, for a role that has a sandbox."""
    snapshot = Snapshot.take(call.repo)
    note_confinement(actor.checkout, role := snapshot.role(snapshot.task(actor.task_id).role))
    if role.sandbox:
        message = f"role {quoted(role.name)} has a sandbox, and this session runs outside it"
        hint = f"end this session; gitteam run {actor.name} starts it inside, and with --interactive in a terminal"
        raise Refusal("work", Finding("no-sandbox", message, hint))


def prepare_shell(call: Call) -> None:
    """Set up the session's shell through $CLAUDE_ENV_FILE, which Claude Code sources before each command."""
    if not (env_file := os.environ.get("CLAUDE_ENV_FILE")):
        return
    hidden = os.environ.get("GITTEAM_HIDDEN_VARIABLES", "").split()
    lines = [f"unset {name}" for name in hidden if name.isidentifier()]
    # This folder has only `gitteam` in it, so that the commands in briefs and hints work as written.
    lines.append(f'export PATH="$PATH":{shlex.quote(bin_folder(call.repo))}')
    with open(env_file, "a") as file:
        print(*lines, sep="\n", file=file, flush=True)
        if isinstance(call.actor, Teammate):
            for name, value in worktree_variables(call.repo, call.actor.checkout).items():
                print(f"export {name}={shlex.quote(value)}", file=file)
            print(ignoring_placeholders(call.actor.checkout), file=file)


def settings_changed(call: Call, reply: Reply) -> None:
    """ConfigChange: keep settings that turn the guards off out of a team's session.

    The write check refuses an agent's own edits of the settings. This catches those that a script makes.
    """
    path = call.payload.get("file_path") or ""
    if call.actor.kind != PERSON and path.endswith(".json") and _weakens_guards(call.repo, path):
        finding = claude_settings(path)
        reply.block = f"gitteam: this session keeps its earlier settings: {finding.message}"
        if isinstance(call.actor, Teammate):
            note_refusal(call.repo, call.actor.task_id, "a settings change", [finding])


def _weakens_guards(repo: Repo, path: str) -> bool:
    try:
        with open(path, "rb") as file:
            settings = dict(json.load(file))
    except (OSError, ValueError, TypeError):
        settings = {}
    changes_identity = any(str(name).startswith("GITTEAM_") for name in settings.get("env") or ())
    if settings.get("disableAllHooks") or changes_identity:
        return True
    # The checkout whose settings this session's hooks depend on.
    home = repo.main_checkout if main_settings_reach_worktrees(repo) else repo.here
    if home is None or os.path.realpath(path) != settings_path(home):
        return False
    return bool(events_without_hook(repo, settings.get("hooks") or {}))


def _note_process(call: Call, actor: Teammate) -> None:
    files = TaskFiles(call.repo, actor.task_id)
    if call.payload.get("source") != "compact":
        subagents.forget_all(files)
    if (pid := os.environ.get("CLAUDE_PID", "")).isdigit() and files.live_process() is None:
        files.note_process(int(pid))
