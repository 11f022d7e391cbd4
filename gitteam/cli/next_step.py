"""Fit the command that is named next to whoever is acting."""

from gitteam.git.repo import Repo
from gitteam.model.actor import RESTRICTED, Actor, may_not_run
from gitteam.work.identity import current_actor

SPAWN = "gitteam spawn [ROLE] 'TASK'"


def caller() -> Actor:
    return current_actor(Repo.open())


def for_caller(step: str, actor: Actor | None = None) -> str:
    """Return `step` if the caller may run the command that it begins with.

    If not, the lead is told whom to ask, and any other agent nothing, since it would only try.
    """
    program, _, rest = step.partition(" ")
    verb = rest.partition(" ")[0].rstrip(",")
    if program != "gitteam" or verb not in RESTRICTED:
        return step
    if not may_not_run(actor := actor or caller(), verb):
        return step
    return f"ask a person to run {step}" if actor.may_lead else ""
