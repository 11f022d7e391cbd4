"""What a person's commands share: the check that a person runs them, the question, and the record."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.errors import Finding, Refusal
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.text import printable, quoted
from gitteam.work.identity import current_actor, require_permission
from gitteam.work.people.decide import Person, ProposedDecision, record
from gitteam.work.progress import progress


def add_teammate_and_key(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate")
    parser.add_argument("--sign-key", metavar="FILE", help="sign with this SSH key, in place of answering y/N")


def decide(args: Namespace, verb: str, propose: Callable[[Snapshot, Task], ProposedDecision]) -> Answer:
    snapshot = Snapshot.take(Repo.open())
    require_permission(current_actor(snapshot.repo), verb)
    task = snapshot.state.named(args.name)
    if not task.live:
        message = f"the work of {quoted(task.name)} has landed"
        raise Refusal(verb, Finding("already-landed", message, "give the next piece of work a task of its own"))
    proposal = propose(snapshot, task)
    if not args.sign_key and not at_terminal():
        message = f"only a person can {verb}, and there is no terminal to ask one on"
        raise Refusal(verb, Finding("human-only", message, "run it in a terminal, or add --sign-key FILE"))
    person = Person.identify(snapshot, args.sign_key)
    if proposal.shown:
        say(proposal.shown)
    if not args.sign_key and not confirmed(proposal.question):
        raise Refusal(verb, Finding("declined", "you did not answer yes, so nothing was recorded"))
    event = record(snapshot, proposal, person)
    snapshot = Snapshot.take(snapshot.repo)
    task = snapshot.task(task.id)
    now = progress(snapshot, task)
    decisions = [asdict(decision) for decision in task.decisions[-len(proposal.decisions) :]]
    data = {"name": task.name, "state": now.state, "decisions": decisions}
    return Answer({**data}, f"{event.summary}\nnext: {now.next_command}")


def at_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def prompt(question: str) -> str:
    """Asked on stderr, since stdout carries the answer of the command."""
    print(printable(question), end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def confirmed(question: str) -> bool:
    return prompt(f"{question} [y/N]").lower() in ("y", "yes")


def option_value(parse: Callable[[str], float]) -> Callable[[str], float]:
    """Adapt one of the team file's parsers for argparse."""

    def convert(value: str) -> float:
        try:
            return parse(value)
        except ValueError as error:
            raise ArgumentTypeError("; ".join(error.args)) from None

    return convert
