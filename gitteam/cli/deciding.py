"""Ask the person at the terminal. Their yes stands in for a signing key."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from gitteam.api import Document, GitteamError, Refusal, Team
from gitteam.cli.command import team_here
from gitteam.git.repo import Repo
from gitteam.model.rules import DECLINED
from gitteam.narration import say, to_stderr
from gitteam.text import one_line, printable, quoted

if TYPE_CHECKING:
    from gitteam.work.people.decide import Confirm, ProposedDecision


class TerminalTeam(Team):
    """The team here, with decisions put to `confirm`."""

    def __init__(self, confirm: Confirm) -> None:
        super().__init__(".", on_message=to_stderr)
        self._confirm = confirm


def team_for_decision(key: str | None) -> Team:
    """With a key nothing is asked. With neither a key nor a terminal, the API refuses."""
    return TerminalTeam(show_and_confirm) if at_terminal() and not key else team_here()


def at_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def prompt(question: str) -> str:
    """Ask on stderr, since stdout carries the answer of the command."""
    print(printable(question), end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def confirmed(question: str) -> bool:
    return prompt(f"{question} [y/N]").lower() in ("y", "yes")


def show_and_confirm(proposal: ProposedDecision) -> bool:
    if proposal.shown:
        say(proposal.shown)
    return confirmed(proposal.question)


def settle(item: Document, key: str | None) -> None:
    """Put one item of the inbox to the person. If that fails, it says why and returns."""
    say(f"\n{item['name']}: {item['message']}")
    try:
        decided = _answer(item, key) if item["decision"] == "answer" else _allow_or_turn_down(item, key)
    except GitteamError as error:
        decided = {"summary": str(error)}
    if decided:
        say(decided["summary"])


def _answer(item: Document, key: str | None) -> Document | None:
    text = prompt("Your answer (Enter skips it):")
    # The second line of a pasted answer would otherwise answer the next question.
    if text and confirmed(f"Answer {item['subject']} of {item['name']} with {quoted(one_line(text, 200))}?"):
        return TerminalTeam(lambda _: True).answer(item["name"], item["subject"], text, sign_key=key)
    return None


def _allow_or_turn_down(item: Document, key: str | None) -> Document | None:
    name, decision = item["name"], item["decision"]

    def confirm(proposal: ProposedDecision) -> bool:
        return confirmed(proposal.question) if proposal.shown == item["message"] else show_and_confirm(proposal)

    team = TerminalTeam(confirm)
    try:
        if decision == "grant":
            return team.grant(name, *(f"{Repo.open().here.root}/{path}" for path in item["paths"]), sign_key=key)
        return team.approve(name, sign_key=key) if decision == "approve" else team.extend(name, sign_key=key)
    except Refusal as refusal:
        if refusal.findings[0].rule != DECLINED:
            raise
    if decision == "extend" or not (why := prompt("To turn it down, say why (Enter skips it):")):
        return None
    # Typing the reason was the confirmation.
    team = TerminalTeam(lambda _: True)
    if decision == "approve":
        return team.reject(name, why, sign_key=key)
    return team.answer(name, item["subject"], why, sign_key=key)
