"""Whether Claude Code and the agent definitions that the roles name are there."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from gitteam.errors import Finding
from gitteam.git import objects
from gitteam.ledger.snapshot import Snapshot
from gitteam.text import quoted

TESTED_VERSION = "2.1.358"
_AGENTS = ".claude/agents"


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
    if _numbers(found[0]) < _numbers(TESTED_VERSION):
        message = f"Claude Code {found[0]} is older than {TESTED_VERSION}, on which gitteam's hooks were tested"
        return found[0], [Finding("old-claude", message, "run claude update")]
    return found[0], []


def missing_agents(snapshot: Snapshot) -> list[Finding]:
    """A worktree has only what is committed. An agent with a colon in its name comes from a plugin."""
    repo, team = snapshot.repo, snapshot.team
    roles = [role for role in team.roles if role.agent and not role.command and ":" not in role.agent]
    if not roles:
        return []
    paths = [path for path in objects.list_files(repo, snapshot.target) if path.startswith(f"{_AGENTS}/")]
    committed = objects.read_blobs(repo, list(objects.find_blobs(repo, snapshot.target, *paths).values()))
    user_folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "agents")
    known = {*map(_agent_name, committed), *_names_in(user_folder), "general-purpose", "Explore", "Plan"}
    uncommitted = _names_in(Path(repo.here.root, _AGENTS))
    return [
        Finding(
            "unknown-agent",
            f"role {quoted(role.name)} names the agent {quoted(role.agent or '')} ({team.at(role.line)}), "
            f"which {quoted(repo.target)} does not define",
            f"commit its file in {_AGENTS}/ on {repo.target}"
            if role.agent in uncommitted
            else f"commit {_AGENTS}/{role.agent}.md, with 'name: {role.agent}' in its front matter",
        )
        for role in roles
        if role.agent not in known
    ]


def _names_in(folder: Path) -> set[str]:
    return {_agent_name(file.read_bytes()) for file in folder.rglob("*.md") if file.is_file()}


def _agent_name(definition: bytes) -> str:
    front_matter = re.match(r"---\s*\n(.*?)\n---", definition.decode("utf-8-sig", "replace"), re.DOTALL)
    name = re.search(r"""^name:\s*["']?([^\s"']+)""", front_matter[1], re.MULTILINE) if front_matter else None
    return name[1] if name else ""


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
