"""Check Claude Code's setup: its version, gitteam's hooks, the roles' agents, and settings that block a teammate."""

import re
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from gitteam.agent_clis import claude_settings
from gitteam.agent_clis.base import ask_program, hooks_inactive, is_older, probe_hook
from gitteam.errors import BadInput, Finding
from gitteam.git import objects
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import CANNOT_COMMIT
from gitteam.team.model import Role
from gitteam.text import quoted

TESTED_VERSION = "2.1.358"
# Earlier versions read local settings only from the folder that they start in.
OLDEST_VERSION = "2.1.211"
AGENTS = ".claude/agents"
# No task can be finished without these. Each is followed by arguments, as an agent would type it.
_NEEDED = {"git commit": " -m Work", "git add": " file", "gitteam declare": " --intent Work", "gitteam done": ""}


def claude_version() -> tuple[str, list[Finding]]:
    if (program := shutil.which("claude")) is None:
        hint = "install Claude Code, or give each role a command"
        return "", [Finding("no-claude", "claude is not on PATH, so gitteam run cannot start it", hint)]
    said = ask_program(program, "--version")[1]
    if (found := re.match(r"\d+\.\d+\.\d+", said)) is None:
        message = f"{quoted(program)} did not tell its version"
        return "", [Finding("no-claude", message, "install Claude Code again", output=said)]
    if is_older(found[0], OLDEST_VERSION):
        message = f"Claude Code {found[0]} is older than {OLDEST_VERSION}, and may not load gitteam's hooks"
        return found[0], [hooks_inactive(message, "run claude update")]
    if is_older(found[0], TESTED_VERSION):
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
    write = {"file_path": f"{checkout.root}/.gitteam/team.yaml", "content": ""}
    return probe_hook("Claude Code", [handler["command"], *handler.get("args", ())], checkout, "Write", write)


def _names_in(folder: Path) -> set[str]:
    return {agent_name(file.read_bytes()) for file in folder.rglob("*.md") if file.is_file()}


def user_agents() -> Path:
    return Path(claude_settings.user_folder(), "agents")


def front_matter(definition: bytes) -> str:
    found = re.match(r"---\s*\n(.*?)\n---", definition.decode("utf-8-sig", "replace"), re.DOTALL)
    return found[1] if found else ""


def agent_name(definition: bytes) -> str:
    name = re.search(r"""^name:\s*["']?([^\s"']+)""", front_matter(definition), re.MULTILINE)
    return name[1] if name else ""


def commit_obstacles(snapshot: Snapshot, role: Role, checkout: Checkout) -> list[Finding]:
    place = f"role {quoted(role.name)} ({snapshot.team.at(role.line)})"
    findings = []
    if role.permission_mode == "plan":
        message = f"{place} has permission_mode: plan, in which Claude Code changes nothing"
        findings.append(Finding(CANNOT_COMMIT, message, "take it out; approve_plan has a person approve the plan"))
    on_target = f", and commit that on {snapshot.repo.target}"
    rules = dict.fromkeys(role.disallowed_tools, (f"the disallowed_tools of {place}", "denies", on_target))
    for kind, effect in (("deny", "denies"), ("ask", "needs a person to allow")):
        for file, rule in claude_settings.permission_rules(kind, checkout, snapshot.repo.main_checkout or checkout):
            is_committed = file == f"{checkout.root}/{claude_settings.PROJECT_SETTINGS}"
            source = quoted(claude_settings.PROJECT_SETTINGS if is_committed else file)
            rules.setdefault(rule, (source, effect, on_target if is_committed else ""))
    for rule, (source, effect, then) in rules.items():
        if command := forbidden_by(rule):
            message = f"the permission rule {quoted(rule)} in {source} {effect} {command}"
            findings.append(Finding(CANNOT_COMMIT, message, f"narrow that rule or take it out{then}"))
    return [*findings, *_lacking_shell(role, checkout, on_target)]


def forbidden_by(rule: str) -> str | None:
    """Name a needed command that an `ask` or `deny` rule matches."""
    tool, bracket, pattern = rule.strip().removesuffix(")").partition("(")
    if not fnmatchcase("Bash", tool):
        return None
    # A wildcard is the only special character, and one that ends the rule as a word of its own may match nothing.
    start, ends_open = re.subn(r"[: ]\*$", "", pattern if bracket else "*")
    expression = ".*".join(map(re.escape, start.split("*"))) + ("( .*)?" if ends_open else "")
    return next((command for command, words in _NEEDED.items() if re.fullmatch(expression, command + words)), None)


def withholds_shell(definition: bytes) -> bool:
    """True if an agent definition's `tools` leave Bash out, or its `disallowedTools` name it."""
    try:
        fields = yaml.safe_load(front_matter(definition))
    except yaml.YAMLError:
        # Claude Code also reads descriptions that are not valid YAML.
        fields = dict(re.findall(r"(?m)^(\w+): *(\S.*)$", front_matter(definition)))
    if not isinstance(fields, dict):
        return False
    tools, denied = fields.get("tools"), str(fields.get("disallowedTools"))
    left_out = tools is not None and not re.search(r"\bBash\b|(^|[\s,'\"])\*", str(tools))
    return left_out or re.search(r"\bBash\b(?!\()", denied) is not None


def _lacking_shell(role: Role, checkout: Checkout, on_target: str) -> list[Finding]:
    file = _definition(role.agent, checkout) if role.agent else None
    if file is None or not withholds_shell(file.read_bytes()):
        return []
    name = str(file).removeprefix(f"{checkout.root}/")
    message = f"role {quoted(role.name)} has no Bash tool, as {quoted(name)} does not give it one"
    return [Finding(CANNOT_COMMIT, message, "give the agent Bash there" + ("" if name == str(file) else on_target))]


def _definition(name: str, checkout: Checkout) -> Path | None:
    """Find the file that defines an agent. The project's wins over the user's."""
    for folder in (Path(checkout.root, AGENTS), user_agents()):
        for file in sorted(folder.rglob("*.md")):
            if file.is_file() and agent_name(file.read_bytes()) == name:
                return file
    return None
