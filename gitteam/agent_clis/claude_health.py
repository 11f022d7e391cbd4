"""Check Claude Code for `doctor` and `status`: its version, gitteam's hooks, and the agents that roles name."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from gitteam.agent_clis import claude_settings
from gitteam.agent_clis.base import hooks_inactive, probe_failed
from gitteam.errors import BadInput, Finding
from gitteam.git import objects
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.git.runner import outside_git_environment
from gitteam.ledger.snapshot import Snapshot
from gitteam.text import quoted

TESTED_VERSION = "2.1.358"
# Earlier versions read local settings only from the folder that they start in.
OLDEST_VERSION = "2.1.211"
AGENTS = ".claude/agents"
_HOOK_TIMEOUT_SECONDS = 60


def claude_version() -> tuple[str, list[Finding]]:
    if (program := shutil.which("claude")) is None:
        hint = "install Claude Code, or give each role a command"
        return "", [Finding("no-claude", "claude is not on PATH, so gitteam run cannot start it", hint)]
    try:
        said = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=30, check=False).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    if (found := re.match(r"\d+\.\d+\.\d+", said)) is None:
        message = f"{quoted(program)} did not tell its version"
        return "", [Finding("no-claude", message, "install Claude Code again", output=said.strip())]
    if _numbers(found[0]) < _numbers(OLDEST_VERSION):
        message = f"Claude Code {found[0]} is older than {OLDEST_VERSION}, and may not load gitteam's hooks"
        return found[0], [hooks_inactive(message, "run claude update")]
    if _numbers(found[0]) < _numbers(TESTED_VERSION):
        message = f"Claude Code {found[0]} is older than {TESTED_VERSION}, on which gitteam's hooks were tested"
        return found[0], [Finding("old-claude", message, "run claude update")]
    return found[0], []


def missing_agents(snapshot: Snapshot) -> list[Finding]:
    """Find roles that name an agent definition which a worktree would lack, as it has only what is committed.

    An agent with a colon in its name comes from a plugin, and is not checked.
    """
    repo, team = snapshot.repo, snapshot.team
    roles = [role for role in team.roles if role.agent and not role.command and ":" not in role.agent]
    if not roles:
        return []
    files = objects.list_files(repo, snapshot.target)
    paths = [path for path in files if path.startswith(f"{AGENTS}/")]
    committed = objects.read_blobs(repo, list(objects.find_blobs(repo, snapshot.target, *paths).values()))
    known = {*map(agent_name, committed), *_names_in(user_agents()), "general-purpose", "Explore", "Plan"}
    on_disk = _names_in(Path(repo.here.root, AGENTS))
    # A committed link or submodule brings along what it leads to.
    if not {".claude", AGENTS}.isdisjoint(files):
        known |= on_disk
    return [
        Finding(
            "unknown-agent",
            f"role {quoted(role.name)} names the agent {quoted(role.agent or '')} ({team.at(role.line)}), "
            f"which {quoted(repo.target)} does not define",
            f"commit its file in {AGENTS}/ on {repo.target}"
            if role.agent in on_disk
            else f"commit {AGENTS}/{role.agent}.md, with 'name: {role.agent}' in its front matter",
        )
        for role in roles
        if role.agent not in known
    ]


def missing_hooks(repo: Repo) -> list[Finding]:
    if repo.main_checkout is None:
        return []
    try:
        hooks = claude_settings.read_settings(repo.main_checkout).get("hooks", {})
    except BadInput as error:
        return error.findings
    if missing := claude_settings.events_without_hook(repo, hooks):
        lacks_all = missing == claude_settings.events_without_hook(repo, {})
        what = "gitteam's hooks" if lacks_all else f"gitteam's hook for {', '.join(missing)}"
        return [hooks_inactive(f"Claude Code hooks are inactive: {claude_settings.LOCAL_SETTINGS} lacks {what}")]
    return disabled_hooks(repo.main_checkout)


def unloaded_hooks(checkout: Checkout) -> list[Finding]:
    """Report a teammate's worktree in which a session started by hand would load none of gitteam's hooks."""
    repo = Repo(checkout)
    try:
        if claude_settings.has_hooks(repo, checkout):
            return []
    except BadInput as error:
        return error.findings
    if claude_settings.main_settings_reach_worktrees(repo):
        return []
    message = (
        f"Claude Code hooks are inactive in sessions started by hand: the worktree's {claude_settings.LOCAL_SETTINGS} "
        "lacks them, and the main checkout's do not apply there"
    )
    hint = "run gitteam init; if that file is committed or in a submodule, start the teammate with gitteam run"
    return [hooks_inactive(message, hint)]


def disabled_hooks(checkout: Checkout) -> list[Finding]:
    if file := claude_settings.file_that_disables_hooks(checkout):
        message = f"Claude Code hooks are inactive in sessions started by hand: {quoted(file)} sets disableAllHooks"
        return [hooks_inactive(message, "take disableAllHooks out of that file")]
    return []


def probe_write_guard(repo: Repo, checkout: Checkout) -> list[Finding]:
    """Call the hook as Claude Code would, for a write to the team file."""
    handler = claude_settings.hook_settings(repo)["PreToolUse"][0]["hooks"][0]
    payload = {
        "hook_event_name": "PreToolUse",
        "session_id": "doctor-probe",
        "cwd": checkout.root,
        "tool_name": "Write",
        "tool_input": {"file_path": f"{checkout.root}/.gitteam/team.yaml", "content": ""},
    }
    env = {name: value for name, value in outside_git_environment().items() if not name.startswith("GITTEAM_")}
    try:
        ran = subprocess.run(
            [handler["command"], *handler.get("args", ())],
            input=json.dumps(payload),
            cwd=checkout.root,
            env=env | {"CLAUDE_PROJECT_DIR": checkout.root},
            capture_output=True,
            text=True,
            timeout=_HOOK_TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return [probe_failed("the Claude Code hook could not be run", str(error))]
    if '"deny"' in ran.stdout and "[removed-task]" in ran.stdout:
        return []
    return [probe_failed("the Claude Code hook did not refuse a write as it must", ran.stdout + ran.stderr)]


def _names_in(folder: Path) -> set[str]:
    return {agent_name(file.read_bytes()) for file in folder.rglob("*.md") if file.is_file()}


def user_agents() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "agents")


def front_matter(definition: bytes) -> str:
    found = re.match(r"---\s*\n(.*?)\n---", definition.decode("utf-8-sig", "replace"), re.DOTALL)
    return found[1] if found else ""


def agent_name(definition: bytes) -> str:
    name = re.search(r"""^name:\s*["']?([^\s"']+)""", front_matter(definition), re.MULTILINE)
    return name[1] if name else ""


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
