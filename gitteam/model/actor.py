"""Who can be acting, and which commands each may run. `work/identity.py` finds out who is."""

from __future__ import annotations

from gitteam.errors import Finding

TEAMMATE, LEAD, PERSON, JUDGE, UNASSIGNED = "teammate", "lead", "person", "judge", "unassigned"
# The title of a human. Only a message from this sender amends a task.
A_PERSON = "a person"
STOP_AT_DONE = "your part ends when gitteam done passes; stop there"

# A person's decisions. No agent takes one, not even that of the person's own session.
DECISIONS = ("approve", "reject", "answer", "grant", "extend")
# These act on one task. A person or the lead may run them for a teammate, with --as.
TEAMMATE_COMMANDS = ("declare", "step", "doubt", "resolve", "ask", "release", "update", "done", "join")
_SET_UP = ("init", "uninstall")
# `undo` takes back what a person may have approved, and may change protected files.
_PERSONS_OWN = (*_SET_UP, "undo")
# No guard can see what `exec` writes, and no agent may write in another's worktree. A click in `ui` is a decision.
_UNGUARDED = ("exec", "ui")
_STARTING = ("spawn", "run", "plan")
_LEADING = ("land", "pr", "judge", "remove", "stop", "lead")
# A `sync` that changes where the ledger is shared, or whether it is.
SHARE_LEDGER = "sync --remote"
UPGRADE_LEDGER = "sync --upgrade"
RESTRICTED = frozenset(
    {*DECISIONS, *TEAMMATE_COMMANDS, *_PERSONS_OWN, *_UNGUARDED, *_STARTING, *_LEADING, SHARE_LEDGER}
)


class Actor:
    """`PERSON` also covers an agent in a person's own session, which has no part in the team.

    `name` is a teammate's. `agent_sign` is the evidence that an agent is acting, and empty if there is none.
    """

    def __init__(self, kind: str, name: str = "", agent_sign: str = "") -> None:
        self.kind = kind
        self.name = name
        self.agent_sign = agent_sign

    @property
    def is_human(self) -> bool:
        return self.kind == PERSON and not self.agent_sign

    @property
    def may_lead(self) -> bool:
        return self.kind in (PERSON, LEAD)

    @property
    def title(self) -> str:
        """How a message names its sender."""
        if self.name or self.kind == JUDGE:
            return self.name or "the judge"
        return A_PERSON if self.is_human else "an agent of the team"


def may_not_run(actor: Actor, command: str) -> Finding | None:
    """Why the actor may not run a gitteam command, or None if it may. Hooks, commands and the API all ask here."""
    if command in DECISIONS and not actor.is_human:
        message = f"only a person can {command}, and this is an agent's session ({actor.agent_sign})"
        return Finding("human-only", message, "ask a person to run gitteam inbox in a terminal of their own")
    if command == UPGRADE_LEDGER and not actor.is_human:
        hint = "ask a person to run gitteam sync --upgrade in a terminal of their own"
        return Finding("human-only", "only a person can upgrade the ledger's format", hint)
    if (command in _PERSONS_OWN and actor.kind != PERSON) or (command in _UNGUARDED and not actor.is_human):
        hint = "tell the person what you need; they run it in a terminal of their own"
        return Finding("human-only", f"gitteam {command} is a person's command, never an agent's", hint)
    if actor.may_lead:
        return None
    if command == SHARE_LEDGER:
        return Finding("human-only", "a person decides where the ledger is shared", "ask for it: gitteam ask TEXT")
    if command in _STARTING:
        return teammate_spawns()
    if command in _LEADING:
        return Finding("lead-only", f"gitteam {command} is for the lead or a person", STOP_AT_DONE)
    if command in TEAMMATE_COMMANDS and actor.kind == JUDGE:
        return judge_writes()
    if command in TEAMMATE_COMMANDS and actor.kind == UNASSIGNED and command != "join":
        return unassigned()
    return None


def teammate_spawns() -> Finding:
    hint = "do the work yourself or with a plain subagent, or ask for help: gitteam ask 'TEXT'"
    return Finding("teammate-spawns", "a teammate cannot start more teammates", hint)


def unassigned() -> Finding:
    hint = "run gitteam join NAME with your name from gitteam status; if it has none, the lead must spawn it"
    return Finding("unassigned", "this agent has no task in the team, so it may only read", hint)


def judge_writes() -> Finding:
    return Finding("read-only", "a judge only reads", "put what should change in your findings")
