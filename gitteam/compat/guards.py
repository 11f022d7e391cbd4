"""What became of `gitteam.guards`."""

from gitteam.compat.old_modules import Names, old_keywords
from gitteam.git.repo import Repo
from gitteam.guards import writes
from gitteam.guards.claude import file_writes
from gitteam.guards.shell import script
from gitteam.model import actor
from gitteam.work import identity


def identify(repo: Repo, session: str, agent_id: str | None, agent_type: str | None) -> actor.Actor:
    return identity.current_actor(repo, identity.HookSession(session, agent_id, agent_type))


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
    "gitteam.guards.claude.file_writes": Names(misplaced=file_writes.check_place),
    "gitteam.guards.shell.parsing": Names(script),
    "gitteam.guards.writes": Names(
        needs_a_closer_look=old_keywords(writes.needs_more_facts, standing="guard_cache"),
        admit=old_keywords(writes.check_and_claim, standing="guard_cache"),
    ),
}
