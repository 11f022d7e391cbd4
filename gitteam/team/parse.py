"""The keys of the team file, and what must hold between them."""

import re
import shlex

from gitteam.team import values
from gitteam.team.document import Invalid, Node
from gitteam.team.model import REQUIREMENTS, CiOptions, Gate, Lead, Limits, Pattern, Role, Team, WorktreeOptions
from gitteam.team.patterns import parse_pattern, segments_of
from gitteam.team.reader import Convert, Reader, child, from_text, list_of, one_of, section, suggestion, text
from gitteam.text import quoted

VERSION = 1
_ACTION = "use the team file"


def parse_team(data: bytes, file: str) -> Team:
    """Raises `BadInput` with every problem in the file."""
    reader = Reader(file, "bad-team-file")
    root = reader.load(data, _ACTION)
    # The keys of a newer format would only bury this one message.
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
    return team


def _version(value: str) -> int:
    if values.whole_number(1)(value) > VERSION:
        raise ValueError(f"version {value} is newer than this gitteam reads ({VERSION})", "upgrade gitteam")
    return VERSION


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


def _role(reader: Reader, node: Node) -> Role | None:
    fields = reader.fields(node, ROLE_KEYS, ["name"])
    return Role(line=node.line, **fields) if "name" in fields else None


def _gate(reader: Reader, node: Node) -> Gate | None:
    fields = {"run": node.text} if node.text else reader.fields(node, GATE_KEYS, ["run"])
    if not fields.get("run", "true").strip():
        raise Invalid(node.line, "this gate runs nothing", "give it a command, or remove it")
    return Gate(line=node.line, **{"name": fields["run"], **fields}) if "run" in fields else None


_flag = from_text(values.flag)
_duration = from_text(values.duration)
_patterns = list_of(pattern)
_texts = list_of(text)

ROLE_KEYS: dict[str, Convert] = {
    "name": from_text(values.name),
    "description": text,
    "agent": text,
    "model": text,
    "command": _command,
    "owns_files": _patterns,
    "handles": _texts,
    "branches": _texts,
    "read_only": _flag,
    "judge": text,
    "judge_pass": from_text(values.score),
    "judge_rounds": from_text(values.whole_number(1)),
    "approve": _flag,
    "approve_plan": _flag,
    "resolve_by": one_of("self", "judge", "human"),
    "budget": from_text(values.dollars),
    "budget_action": one_of("pause", "notify"),
    "timeout": _duration,
    "timeout_action": one_of("pause", "notify"),
    "env_allow": list_of(from_text(_variable)),
    "env_deny": list_of(from_text(_variable)),
    "permission_mode": one_of("dontAsk", "acceptEdits", "auto", "default", "plan", "bypassPermissions"),
    "allowed_tools": _texts,
    "disallowed_tools": _texts,
}
GATE_KEYS: dict[str, Convert] = {"name": text, "run": text, "timeout": _duration, "paths": _patterns, "roles": _texts}
LEAD_KEYS: dict[str, Convert] = {"delegate_only": _flag, "may_write": _patterns}
LIMITS_KEYS: dict[str, Convert] = {
    "teammates": from_text(values.whole_number(1)),
    "subagents": from_text(values.whole_number(0)),
}
WORKTREE_KEYS: dict[str, Convert] = {"setup": text, "root": text, "copy": _patterns}
CI_KEYS: dict[str, Convert] = {"unattributed": one_of("allow", "refuse"), "allow": _texts}
TEAM_KEYS: dict[str, Convert] = {
    "version": from_text(_version),
    "target": text,
    "roles": list_of(_role),
    "shared": _patterns,
    "protected": _patterns,
    "unowned": one_of("claim", "refuse"),
    "claims": one_of("exclusive", "warn"),
    "codeowners": _flag,
    "require": list_of(one_of(*REQUIREMENTS)),
    "gates": list_of(_gate),
    "lead": section(Lead, LEAD_KEYS),
    "limits": section(Limits, LIMITS_KEYS),
    "worktree": section(WorktreeOptions, WORKTREE_KEYS),
    "landing": one_of("merge", "squash", "pr"),
    "approvers": list_of(from_text(_approver)),
    "notify": text,
    "ci": section(CiOptions, CI_KEYS),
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
