"""Parse and check the team file, and give its keys as a JSON Schema for editors.

To add a key, add a field in model.py and a row to one of the tables here. The JSON Schema is built from the rows.
"""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from gitteam.team import values
from gitteam.team.document import (
    Convert,
    Invalid,
    Node,
    Reader,
    child,
    from_text,
    list_of,
    one_of,
    section,
    suggestion,
    text,
)
from gitteam.team.model import (
    REQUIREMENTS,
    CiOptions,
    Gate,
    Lead,
    Limits,
    Pattern,
    PullRequestOptions,
    Role,
    Sandbox,
    Team,
    WorktreeOptions,
)
from gitteam.team.patterns import parse_pattern, segments_of
from gitteam.text import quoted

VERSION = 2
_ACTION = "use the team file"
_ONLY_FOR_CLAUDE = ("agent", "permission_mode", "allowed_tools", "disallowed_tools")

Schema = dict[str, Any]


class Kind(NamedTuple):
    """A kind of value: how to read it, and its JSON Schema."""

    convert: Convert
    schema: Schema


class Key:
    """A row of a table of keys. Calling it reads the key's value.

    `since` is the version of the format that introduced the key, and `values_since` the same for later values.
    """

    def __init__(
        self, kind: Kind, description: str, *, since: int = 1, values_since: Mapping[str, int] | None = None
    ) -> None:
        self.since = since
        self.values_since = values_since or {}
        self.kind = kind
        self.description = description

    def __call__(self, reader: Reader, node: Node) -> Any:
        return self.kind.convert(reader, node)


def parse_team(data: bytes, file: str) -> Team:
    """Parse a team file. Raises `BadInput` with every problem in it."""
    reader = Reader(file, "bad-team-file")
    root = reader.load(data, _ACTION)
    # Check the version first, so that errors about a newer format's keys do not hide the cause.
    if not child(root, "version").empty:
        reader.read(from_text(_version), child(root, "version"))
        reader.finish(_ACTION)
    fields = reader.read(lambda _, node: reader.fields(node, TEAM_KEYS, ["roles"]), root) or {}
    key_lines = {key.text or "": key.line for key, _ in root.pairs or ()}
    team = Team(file=file, key_lines=key_lines, **{"roles": (), **fields})
    if child(root, "roles").items == ():
        reader.report(key_lines["roles"], "there are no roles", "add one, as in: roles: [{name: coder}]")
    _check_names(reader, team)
    _check_judges(reader, team, child(root, "roles"))
    _check_single_owners(reader, team)
    reader.finish(_ACTION)
    return team._replace(newer_settings=tuple(sorted(_newer_settings(reader, team.version))))


def _newer_settings(reader: Reader, version: int) -> Iterator[tuple[int, str, int]]:
    for name, key, value in reader.settings:
        if not isinstance(key, Key):
            continue
        if key.since > version:
            yield name.line, name.text or "", key.since
        elif isinstance(value, str) and key.values_since.get(value, 1) > version:
            yield name.line, f"{name.text}: {value}", key.values_since[value]


def _version(value: str) -> int:
    if values.whole_number(1)(value) > VERSION:
        raise ValueError(f"version {value} is newer than this gitteam reads ({VERSION})", "upgrade gitteam")
    return int(value)


def pattern(reader: Reader, node: Node) -> Pattern:
    parsed: Pattern = from_text(lambda written: parse_pattern(written, node.line))(reader, node)
    return parsed


def _command(reader: Reader, node: Node) -> tuple[str, ...]:
    if node.text is None:
        return tuple(list_of(text)(reader, node))
    try:
        return tuple(shlex.split(node.text))
    except ValueError as error:
        raise Invalid(node.line, str(error).lower(), "write the command as a list of words") from None


def _approver(value: str) -> str:
    if not re.fullmatch(r"\S+ +(ssh|ecdsa|sk)-\S+ +[A-Za-z0-9+/=]+( .*)?", value.strip()):
        raise ValueError(f"{quoted(value)} is not an approver", "write an email, a space and an SSH public key")
    return value.strip()


def _variable(value: str) -> str:
    if not re.fullmatch(r"[\w*]+", value):
        raise ValueError(f"{quoted(value)} is not a variable's name", "list them as [PATH, HOME, AWS_*]")
    return value


def _sandbox(reader: Reader, node: Node) -> Sandbox | None:
    if node.text is None:
        return Sandbox(**reader.fields(node, SANDBOX_KEYS))
    return Sandbox() if from_text(values.flag)(reader, node) else None


def _role(reader: Reader, node: Node) -> Role | None:
    fields = reader.fields(node, ROLE_KEYS, ["name"])
    if "cli" in fields and fields.get("command"):
        reader.report(child(node, "cli").line, "a role has either a cli or a command", "take one of them out")
    for key in _ONLY_FOR_CLAUDE if fields.get("cli") == "codex" else ():
        if fields.get(key):
            hint = "take it out; Codex has its own settings in config.toml"
            reader.report(child(node, key).line, f"{key} is for Claude Code, and would do nothing for Codex", hint)
    written = next((value for key, value in node.pairs or () if key.text == "sandbox"), None)
    if written and written.empty:
        reader.report(written.line, "sandbox has no value", "write sandbox: true, or sandbox: false")
    unconfined = written is not None and "sandbox" not in fields
    return Role(line=node.line, unconfined=unconfined, **fields) if "name" in fields else None


def _gate(reader: Reader, node: Node) -> Gate | None:
    fields = {"run": node.text} if node.text else reader.fields(node, GATE_KEYS, ["run"])
    if not fields.get("run", "true").strip():
        raise Invalid(node.line, "this gate runs nothing", "give it a command, or remove it")
    return Gate(line=node.line, **{"name": fields["run"], **fields}) if "run" in fields else None


def object_schema(keys: Mapping[str, Key], required: str | None = None) -> Schema:
    """Build the schema of a table of keys. An optional key may have no value, which counts as unset."""
    properties = {}
    for name, key in keys.items():
        value = key.kind.schema if name == required else {"anyOf": [key.kind.schema, {"type": "null"}]}
        properties[name] = {"description": key.description, **value}
    required_keys = [required] if required else []
    return {"type": "object", "properties": properties, "required": required_keys, "additionalProperties": False}


def _list(item: Kind, **limits: int) -> Kind:
    """A list, or a single value that stands for a list of one."""
    return Kind(list_of(item.convert), {"anyOf": [{"type": "array", "items": item.schema, **limits}, item.schema]})


def _choice(*choices: str) -> Kind:
    return Kind(one_of(*choices), {"enum": list(choices)})


def _number(parse: Callable[[str], float], json_type: str, **limits: int) -> Kind:
    """A number, which may also be written as text, as in "5.00", $5 or 7/10."""
    return Kind(from_text(parse), {"type": [json_type, "string"], "pattern": "[0-9]", **limits})


def _count(least: int) -> Kind:
    return _number(values.whole_number(least), "integer", minimum=least)


def _section(build: Callable[..., Any], keys: Mapping[str, Key]) -> Kind:
    return Kind(section(build, keys), object_schema(keys))


# YAML reads 007 and `no` as a number and a flag; gitteam takes them as they were written.
_TEXT = Kind(text, {"type": ["string", "number", "boolean"]})
_NAME = Kind(from_text(values.name), {**_TEXT.schema, "pattern": "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"})
_FLAG = Kind(from_text(values.flag), {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]})
_DURATION = Kind(from_text(values.duration), {"type": "string", "pattern": r"^\s*([0-9.]+\s*[dhmsDHMS][a-zA-Z]*\s*)+$"})
_SCORE = _number(values.score, "number", minimum=0, maximum=10)
_AT_LIMIT = _choice("pause", "notify")
_TEXTS = _list(_TEXT)
_PATTERNS = _list(Kind(pattern, _TEXT.schema))
_VARIABLES = _list(Kind(from_text(_variable), _TEXT.schema))
_PATHS = _list(Kind(from_text(values.path), _TEXT.schema))

SANDBOX_KEYS = {
    "network": Key(_list(Kind(from_text(values.host), _TEXT.schema)), "Hosts that it may reach: NAME or *.DOMAIN."),
    "read": Key(_PATHS, "Hidden files and folders that it may read."),
    "write": Key(_PATHS, "Folders that it may write."),
}
ROLE_KEYS = {
    "name": Key(_NAME, "The role's name."),
    "description": Key(_TEXT, "What the role is for; part of its brief."),
    "cli": Key(_choice("claude", "codex"), "The agent CLI that the role runs. Default: claude.", since=2),
    "agent": Key(_TEXT, "A Claude Code agent definition, by name."),
    "model": Key(_TEXT, "The model for Claude Code or Codex."),
    "command": Key(Kind(_command, _TEXTS.schema), "A program in place of Claude Code; {prompt} is filled in."),
    "owns_files": Key(_PATTERNS, "Gitignore patterns of the files that only this role may write."),
    "handles": Key(_TEXTS, "The CODEOWNERS owners that this role stands for."),
    "branches": Key(_TEXTS, "Patterns of branches made elsewhere that count as this role's."),
    "read_only": Key(_FLAG, "The role may write nothing."),
    "judge": Key(_TEXT, "Another role, which scores this one's work."),
    "judge_pass": Key(_SCORE, "The score needed, out of 10. Default: 7."),
    "judge_rounds": Key(_count(1), "Low scores before a person is asked. Default: 3."),
    "approve": Key(_FLAG, "A person must approve the work."),
    "approve_plan": Key(_FLAG, "A person must approve the plan."),
    "resolve_by": Key(_choice("self", "judge", "human"), "Who closes an uncertainty. Default: self."),
    "budget": Key(_number(values.dollars, "number", exclusiveMinimum=0), "US dollars for each task."),
    "budget_action": Key(_AT_LIMIT, "What happens when the budget is spent. Default: pause."),
    "timeout": Key(_DURATION, "Working time for each task, as in 45m."),
    "timeout_action": Key(_AT_LIMIT, "What happens when the time is up. Default: pause."),
    "env_allow": Key(_VARIABLES, "The only variables that the agent sees: names, or PREFIX_*."),
    "env_deny": Key(_VARIABLES, "Variables that the agent never sees."),
    "sandbox": Key(
        Kind(_sandbox, {"anyOf": [_FLAG.schema, object_schema(SANDBOX_KEYS)]}),
        "Confine its agent, setup and gates: true, or what they may also reach.",
        since=2,
    ),
    "permission_mode": Key(
        _choice("dontAsk", "acceptEdits", "auto", "default", "plan", "bypassPermissions"),
        "Claude Code's permission mode.",
    ),
    "allowed_tools": Key(_TEXTS, "Claude Code permission rules to allow."),
    "disallowed_tools": Key(_TEXTS, "Claude Code permission rules to deny."),
}
GATE_KEYS = {
    "name": Key(_TEXT, "The gate's name. Default: its command."),
    "run": Key(_TEXT, "A shell command that must pass on the merged tree."),
    "timeout": Key(_DURATION, "How long it may take. Default: 30m."),
    "paths": Key(_PATTERNS, "Run it only for a change to one of these."),
    "roles": Key(_TEXTS, "Run it only for these roles."),
    "retries": Key(
        _count(0), "How often a landing runs it again after a failure, before blaming anyone. Default: 1.", since=2
    ),
}
LEAD_KEYS = {
    "delegate_only": Key(_FLAG, "While a task is live, the lead writes only may_write paths."),
    "may_write": Key(_PATTERNS, "What a lead that must delegate may still write."),
}
LIMITS_KEYS = {
    "teammates": Key(_count(1), "The most teammates at once."),
    "subagents": Key(_count(0), "The most subagents for each teammate."),
}
WORKTREE_KEYS = {
    "setup": Key(_TEXT, "A shell command run in each new worktree, and before the gates."),
    "teardown": Key(_TEXT, "A shell command run in a teammate's worktree before it is removed.", since=2),
    "root": Key(_TEXT, "The folder for worktrees. Default: ../REPO.team."),
    "copy": Key(_PATTERNS, "Patterns of ignored files to copy from the main checkout."),
}
CI_KEYS = {
    "unattributed": Key(_choice("allow", "refuse"), "What check does with a branch of no role. Default: allow."),
    "allow": Key(_TEXTS, "Authors whose branches pass all the same."),
}
PULL_REQUEST_KEYS = {
    "draft": Key(_FLAG, "Open pull requests as drafts."),
    "labels": Key(_TEXTS, "Labels for each new pull request."),
    "reviewers": Key(_TEXTS, "Users, or ORG/TEAM, who are asked to review each new pull request."),
    "approvals": Key(_FLAG, "An approval on the forge, by a person with write access, satisfies approve: true."),
}
_ROLE = Kind(_role, object_schema(ROLE_KEYS, required="name"))
_GATE = Kind(_gate, {"anyOf": [object_schema(GATE_KEYS, required="run"), _TEXT.schema]})
TEAM_KEYS = {
    "version": Key(_number(_version, "integer", minimum=1, maximum=VERSION), "The format's version."),
    "target": Key(_TEXT, "The branch that work lands on."),
    "branch": Key(
        Kind(from_text(values.branch_template), {"type": "string", "pattern": r"\{name\}"}),
        "The name of a teammate's branch; {name} and {role} are filled in. Default: team/{name}.",
        since=2,
    ),
    "roles": Key(_list(_ROLE, minItems=1), "The roles that teammates can take."),
    "planner": Key(_TEXT, "The role whose agent plans for gitteam plan. Default: Claude Code.", since=2),
    "shared": Key(_PATTERNS, "Files that anyone may edit; never claimed."),
    "protected": Key(_PATTERNS, "Files that need a person's grant, beside the built-in ones."),
    "unowned": Key(_choice("claim", "refuse"), "What happens to a write to a file of no role. Default: claim."),
    "claims": Key(
        _choice("exclusive", "warn", "merge"),
        "How teammates share a file. Default: exclusive.",
        values_since={"merge": 2},
    ),
    "codeowners": Key(_FLAG, "Take ownership from CODEOWNERS too."),
    "require": Key(_list(_choice(*REQUIREMENTS)), "What a teammate must declare. Default: all four."),
    "gates": Key(_list(_GATE), "Commands that must pass before work lands."),
    "lead": Key(_section(Lead, LEAD_KEYS), "Limits on the lead's session."),
    "limits": Key(_section(Limits, LIMITS_KEYS), "Limits on the team's size."),
    "worktree": Key(_section(WorktreeOptions, WORKTREE_KEYS), "How worktrees are made."),
    "landing": Key(_choice("merge", "squash", "pr"), "How work reaches the target. Default: merge."),
    "forge": Key(_choice("github", "gitlab", "gitea"), "What hosts the remote. Default: told from its URL.", since=2),
    "pull_request": Key(_section(PullRequestOptions, PULL_REQUEST_KEYS), "Options of pull requests.", since=2),
    "approvers": Key(
        _list(Kind(from_text(_approver), _TEXT.schema)),
        "An email and an SSH public key each; decisions then count only when signed.",
    ),
    "notify": Key(_TEXT, "A command that is run with a line of text when something needs a person."),
    "ci": Key(_section(CiOptions, CI_KEYS), "Options of gitteam check."),
}


def _check_names(reader: Reader, team: Team) -> None:
    named: dict[str, tuple[Role | Gate, ...]] = {"role": team.roles, "gate": team.gates}
    for kind, entries in named.items():
        first: dict[str, int] = {}
        for index, entry in enumerate(entries):
            if (earlier := first.setdefault(entry.name.lower(), index)) != index:
                message = f"{kind} {quoted(entry.name)} is already on line {entries[earlier].line}"
                reader.report(entry.line, message, "rename or remove one of them")
    roles = [role.name for role in team.roles]
    for gate in team.gates:
        for name in (name for name in gate.roles if name not in roles):
            reader.report(gate.line, f"unknown role {quoted(name)}", suggestion(name, roles, "roles"))
    if team.planner is not None and team.planner not in roles:
        message = f"unknown planner {quoted(team.planner)}"
        reader.report(team.key_lines["planner"], message, suggestion(team.planner, roles, "roles"))


def _check_judges(reader: Reader, team: Team, roles_node: Node) -> None:
    names = dict.fromkeys(role.name for role in team.roles)
    nodes = {child(node, "name").text: node for node in roles_node.items or (roles_node,)}
    for role in team.roles:
        line = child(nodes[role.name], "judge").line
        if role.judge == role.name:
            reader.report(line, f"role {quoted(role.name)} is its own judge", "name another role as the judge")
        elif role.judge is not None and role.judge not in names:
            others = [name for name in names if name != role.name]
            reader.report(line, f"unknown judge {quoted(role.judge)}", suggestion(role.judge, others, "other roles"))
        elif role.resolve_by == "judge" and role.judge is None:
            message = f"role {quoted(role.name)} has resolve_by: judge, but no judge"
            reader.report(child(nodes[role.name], "resolve_by").line, message, "add judge: ROLE")


def _check_single_owners(reader: Reader, team: Team) -> None:
    first: dict[object, tuple[Role, Pattern]] = {}
    for role in team.roles:
        for owned in (owned for owned in role.owns_files if not owned.negated):
            other, earlier = first.setdefault((segments_of(owned.text), owned.text.endswith("/")), (role, owned))
            if other is not role:
                reader.report(
                    owned.line,
                    f"{quoted(owned.text)} already belongs to role {quoted(other.name)} on line {earlier.line}",
                    "give it to one role, or list it under shared",
                )


def team_schema() -> Schema:
    """`gitteam validate` checks more than this can express."""
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "gitteam team file"}
    return header | object_schema(TEAM_KEYS, required="roles")
