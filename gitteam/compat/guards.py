"""What became of `gitteam.guards`."""

from collections.abc import Sequence

from gitteam.compat.old_modules import Names, old_keywords
from gitteam.errors import Finding, require_none
from gitteam.git.layout import Checkout
from gitteam.git.repo import Repo
from gitteam.guards import after_shell, shell_check, write_check, writes
from gitteam.guards.claude import native, payload, session, subagents, tools
from gitteam.guards.shell import syntax
from gitteam.ledger.guard_cache import GuardCache
from gitteam.model import actor
from gitteam.model.actor import Actor
from gitteam.work import identity


def identify(repo: Repo, session: str, agent_id: str | None, agent_type: str | None) -> actor.Actor:
    return identity.current_actor(repo, identity.HookSession(session, agent_id, agent_type))


class Call(payload.Call):
    """With the members that belong to `Caller`."""

    @property
    def actor(self) -> Actor:
        return self.caller.actor

    @actor.setter
    def actor(self, value: Actor) -> None:
        self.caller.actor = value

    @property
    def cwd(self) -> str:
        return self.caller.cwd

    @cwd.setter
    def cwd(self, value: str) -> None:
        self.caller.cwd = value

    @property
    def standing(self) -> GuardCache:
        return self.caller.guard_cache

    def is_at_home(self, teammate: identity.Teammate) -> bool:
        return self.caller.is_at_home(teammate)

    def addressed(self, refusal: str) -> str:
        if self.caller.as_name is None:
            return refusal
        plain, named = "gitteam ask ", f"gitteam ask --as {self.caller.as_name} "
        return refusal.replace(named, plain).replace(plain, named)


def check_writes(call: Call, reply: payload.Reply, places: Sequence[write_check.Place]) -> None:
    tools.pass_on(call, reply, write_check.check_places(call.caller, places))


def misplaced(call: Call, place: write_check.Place) -> Finding | None:
    return write_check.check_place(call.caller, place)


def undelegated(call: Call, paths: Sequence[str]) -> list[Finding]:
    return write_check.undelegated(call.caller, paths)


def refuse_settings_writes(call: Call, paths: Sequence[str]) -> None:
    require_none(write_check.WRITE, write_check.settings_writes(call.caller, paths))


def check_command(call: Call, reply: payload.Reply, command: str) -> None:
    tools.pass_on(call, reply, shell_check.check_shell(call.caller, command))


def note(call: Call, actor: identity.Teammate, new_files: list[str]) -> None:
    writes.note_provisional_claims(call.repo, actor.task_id, new_files)


def release_vanished(call: Call, actor: identity.Teammate, untracked: list[str]) -> None:
    writes.release_provisional_claims(call.repo, actor.task_id, actor.checkout.root, untracked)


def checkouts_in_reach(call: Call, own: Checkout) -> list[Checkout]:
    return after_shell.checkouts_in_reach(call.caller, call.tool_input.get("command", ""), own)


def changed_during(call: Call, checkout: Checkout) -> list[str]:
    return after_shell.outside_edits(call.caller, call.tool_input.get("command", ""), call.tool_started, checkout)


def was_touched_during(call: Call, path: str) -> bool:
    return after_shell.was_touched_since(path, call.tool_started)


MODULES = {
    "gitteam.guards.claude.actor": Names(
        identity,
        TEAMMATE=actor.TEAMMATE,
        LEAD=actor.LEAD,
        PERSON=actor.PERSON,
        JUDGE=actor.JUDGE,
        UNASSIGNED=actor.UNASSIGNED,
        Actor=actor.Actor,
        identify=identify,
    ),
    "gitteam.guards.claude.after_tool": Names(handle=tools.after_tool),
    "gitteam.guards.claude.agent_calls": Names(native, after_agent_call=subagents.after_agent_call),
    "gitteam.guards.claude.before_tool": Names(tools, handle=tools.before_tool),
    "gitteam.guards.claude.briefing": Names(session, handle=session.start, check_in=tools.check_in),
    "gitteam.guards.claude.call": Names(payload, Call=Call),
    "gitteam.guards.claude.file_writes": Names(
        check_writes=check_writes,
        misplaced=misplaced,
        undelegated=undelegated,
        refuse_settings_writes=refuse_settings_writes,
    ),
    "gitteam.guards.claude.places": Names(write_check),
    "gitteam.guards.claude.provisional": Names(note=note, release_vanished=release_vanished),
    "gitteam.guards.claude.settings": Names(handle=session.settings_changed),
    "gitteam.guards.claude.shell_commands": Names(shell_check, check_command=check_command),
    "gitteam.guards.claude.shell_environment": Names(session),
    "gitteam.guards.claude.strays": Names(
        checkouts_in_reach=checkouts_in_reach, changed_during=changed_during, was_touched_during=was_touched_during
    ),
    "gitteam.guards.shell.parsing": Names(syntax),
    "gitteam.guards.writes": Names(
        needs_a_closer_look=old_keywords(writes.needs_more_facts, standing="guard_cache"),
        admit=old_keywords(writes.check_and_claim, standing="guard_cache"),
    ),
}
