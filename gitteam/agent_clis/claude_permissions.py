"""Find the Claude Code settings that keep a headless teammate from declaring or committing."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from gitteam.agent_clis import claude_settings
from gitteam.agent_clis.claude_health import AGENTS, agent_name, front_matter, user_agents
from gitteam.errors import Finding
from gitteam.git.layout import Checkout
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import CANNOT_COMMIT
from gitteam.team.model import Role
from gitteam.text import quoted

_PROJECT_SETTINGS = ".claude/settings.json"
# No task can be finished without these. Each is followed by arguments, as an agent would type it.
_NEEDED = {"git commit": " -m Work", "git add": " file", "gitteam declare": " --intent Work", "gitteam done": ""}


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
            is_committed = file == f"{checkout.root}/{_PROJECT_SETTINGS}"
            source = quoted(_PROJECT_SETTINGS if is_committed else file)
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
    file = next(_definitions(role.agent, checkout), None) if role.agent else None
    if file is None or not withholds_shell(file.read_bytes()):
        return []
    name = str(file).removeprefix(f"{checkout.root}/")
    message = f"role {quoted(role.name)} has no Bash tool, as {quoted(name)} does not give it one"
    return [Finding(CANNOT_COMMIT, message, "give the agent Bash there" + ("" if name == str(file) else on_target))]


def _definitions(name: str, checkout: Checkout) -> Iterator[Path]:
    """The project's definition comes first, as it wins over the user's."""
    for folder in (Path(checkout.root, AGENTS), user_agents()):
        yield from (
            one for one in sorted(folder.rglob("*.md")) if one.is_file() and agent_name(one.read_bytes()) == name
        )
