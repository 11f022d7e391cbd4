"""The team file as a JSON Schema. It helps an editor; `gitteam validate` has the last word."""

from typing import Any

from gitteam.team.model import REQUIREMENTS
from gitteam.team.parse import VERSION

Schema = dict[str, Any]

# YAML reads 007 and `no` as a number and a flag; gitteam takes them as they were written.
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_FLAG: Schema = {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]}
_DURATION: Schema = {"type": "string", "pattern": r"^\s*([0-9.]+\s*[dhmsDHMS][a-zA-Z]*\s*)+$"}
_ACTION: Schema = {"enum": ["pause", "notify"]}


def team_schema() -> Schema:
    texts = _list(_TEXT)
    role = _object(
        "name",
        name=("The role's name.", {**_TEXT, "pattern": "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"}),
        description=("What the role is for; part of its brief.", _TEXT),
        agent=("A Claude Code agent definition, by name.", _TEXT),
        model=("The model for Claude Code.", _TEXT),
        command=("A program in place of Claude Code; {prompt} is filled in.", texts),
        owns_files=("Gitignore patterns of the files that only this role may write.", texts),
        handles=("The CODEOWNERS owners that this role stands for.", texts),
        branches=("Patterns of branches made elsewhere that count as this role's.", texts),
        read_only=("The role may write nothing.", _FLAG),
        judge=("Another role, which scores this one's work.", _TEXT),
        judge_pass=("The score needed, out of 10. Default: 7.", _number("number", minimum=0, maximum=10)),
        judge_rounds=("Low scores before a person is asked. Default: 3.", _number("integer", minimum=1)),
        approve=("A person must approve the work.", _FLAG),
        approve_plan=("A person must approve the plan.", _FLAG),
        resolve_by=("Who closes an uncertainty. Default: self.", {"enum": ["self", "judge", "human"]}),
        budget=("US dollars for each task.", _number("number", exclusiveMinimum=0)),
        budget_action=("What happens when the budget is spent. Default: pause.", _ACTION),
        timeout=("Working time for each task, as in 45m.", _DURATION),
        timeout_action=("What happens when the time is up. Default: pause.", _ACTION),
        env_allow=("The only variables that the agent sees: names, or PREFIX_*.", texts),
        env_deny=("Variables that the agent never sees.", texts),
        permission_mode=(
            "Claude Code's permission mode.",
            {"enum": ["dontAsk", "acceptEdits", "auto", "default", "plan", "bypassPermissions"]},
        ),
        allowed_tools=("Claude Code permission rules to allow.", texts),
        disallowed_tools=("Claude Code permission rules to deny.", texts),
    )
    gate = _object(
        "run",
        name=("The gate's name. Default: its command.", _TEXT),
        run=("A shell command that must pass on the merged tree.", _TEXT),
        timeout=("How long it may take. Default: 30m.", _DURATION),
        paths=("Run it only for a change to one of these.", texts),
        roles=("Run it only for these roles.", texts),
    )
    lead = _object(
        delegate_only=("While a task is live, the lead writes only may_write paths.", _FLAG),
        may_write=("What a lead that must delegate may still write.", texts),
    )
    limits = _object(
        teammates=("The most teammates at once.", _number("integer", minimum=1)),
        subagents=("The most subagents for each teammate.", _number("integer", minimum=0)),
    )
    worktree = _object(
        setup=("A shell command run in each new worktree, and before the gates.", _TEXT),
        root=("The folder for worktrees. Default: ../REPO.team.", _TEXT),
        copy=("Patterns of ignored files to copy from the main checkout.", texts),
    )
    ci = _object(
        unattributed=("What check does with a branch of no role. Default: allow.", {"enum": ["allow", "refuse"]}),
        allow=("Authors whose branches pass all the same.", texts),
    )
    team = _object(
        "roles",
        version=("The format's version.", _number("integer", minimum=1, maximum=VERSION)),
        target=("The branch that work lands on.", _TEXT),
        roles=("The roles that teammates can take.", _list(role, minItems=1)),
        shared=("Files that anyone may edit; never claimed.", texts),
        protected=("Files that need a person's grant, beside the built-in ones.", texts),
        unowned=("What happens to a write to a file of no role. Default: claim.", {"enum": ["claim", "refuse"]}),
        claims=("Whether a claim refuses others. Default: exclusive.", {"enum": ["exclusive", "warn"]}),
        codeowners=("Take ownership from CODEOWNERS too.", _FLAG),
        require=("What a teammate must declare. Default: all four.", _list({"enum": list(REQUIREMENTS)})),
        gates=("Commands that must pass before work lands.", _list({"anyOf": [gate, _TEXT]})),
        lead=("Limits on the lead's session.", lead),
        limits=("Limits on the team's size.", limits),
        worktree=("How worktrees are made.", worktree),
        landing=("How work reaches the target. Default: merge.", {"enum": ["merge", "squash", "pr"]}),
        approvers=("An email and an SSH public key each; decisions then count only when signed.", texts),
        notify=("A command that is run with a line of text when something needs a person.", _TEXT),
        ci=("Options of gitteam check.", ci),
    )
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "gitteam team file", **team}


def _object(*required: str, **keys: tuple[str, Schema]) -> Schema:
    """A key with no value counts as unset."""
    properties = {
        key: {"description": description, **(value if key in required else {"anyOf": [value, {"type": "null"}]})}
        for key, (description, value) in keys.items()
    }
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _list(item: Schema, **limits: int) -> Schema:
    """A single value stands for a list of one."""
    return {"anyOf": [{"type": "array", "items": item, **limits}, item]}


def _number(kind: str, **limits: int) -> Schema:
    """Also as text, as in "5.00", $5 or 7/10."""
    return {"type": [kind, "string"], "pattern": "[0-9]", **limits}
