"""List what needs a person, with the command for each.

On a terminal it then walks through the items.
"""

import sys
from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.deciding import at_terminal, confirmed, prompt
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import RETRIED_BY_RUN
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.text import indented, printable
from gitteam.work.identity import current_actor
from gitteam.work.people import approval, decide
from gitteam.work.people.decide import Person, ProposedDecision
from gitteam.work.progress import FIXED_BY_HAND, Need, progress

GROUP = "decide"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--list", action="store_true", help="only list, even on a terminal")
    parser.add_argument("--sign-key", metavar="FILE", help="sign the decisions with this SSH key")


def run(args: Namespace) -> Answer:
    snapshot = Snapshot.take(Repo.open())
    items = _items(snapshot)
    walks = (
        at_terminal()
        and sys.stdout.isatty()
        and not (args.list or args.json or current_actor(snapshot.repo).agent_sign)
    )
    if items and walks:
        print(printable(_listing(items)), flush=True)
        for task, need in items:
            _walk(snapshot.repo, task.id, need, args.sign_key)
        left = len(_items(Snapshot.take(snapshot.repo)))
        return Answer(text=f"\n{left or 'nothing'} left in the inbox; gitteam run lets the team go on")
    rows = [{"name": task.name, "task_id": task.id, **vars(need)} for task, need in items]
    return Answer({"items": rows}, _listing(items) or "nothing needs you")


def _items(snapshot: Snapshot) -> list[tuple[Task, Need]]:
    return [(task, need) for task in snapshot.state.tasks.values() for need in progress(snapshot, task).needs]


def _listing(items: list[tuple[Task, Need]]) -> str:
    return "\n".join(
        f"{task.name}: {need.message} [{need.kind}]\n" + indented("\n".join([*need.details, f"run: {need.command}"]))
        for task, need in items
    )


def _walk(repo: Repo, task_id: str, need: Need, key: str | None) -> None:
    """One item that fails, or that an earlier decision has settled, does not end the walk."""
    try:
        snapshot = Snapshot.take(repo)
        task = snapshot.task(task_id)
        if need.kind in (*RETRIED_BY_RUN, *FIXED_BY_HAND) or need not in progress(snapshot, task).needs:
            return
        say(f"\n{task.name}: {need.message}")
        person = Person.identify(snapshot, key)
        if proposal := _ask(snapshot, task, need):
            say(decide.record(snapshot, proposal, person).summary)
    except GitteamError as error:
        say(str(error))


def _ask(snapshot: Snapshot, task: Task, need: Need) -> ProposedDecision | None:
    if need.kind in ("question", "uncertainty"):
        text = prompt("Your answer (Enter skips it):")
        # The second line of a pasted answer would otherwise answer the next question.
        answer = decide.answer(task, need.subject, text) if text else None
        return answer if answer and confirmed(answer.question) else None
    is_approval = need.kind in ("plan", "approval")
    if is_approval:
        proposal = approval.approve(snapshot, task)
    else:
        proposal = decide.grant(snapshot, task, need.paths) if need.paths else decide.extend(snapshot, task, {})
    if proposal.shown and proposal.shown != need.message:
        say(proposal.shown)
    if confirmed(proposal.question):
        return proposal
    if not (is_approval or need.paths) or not (why := prompt("To turn it down, say why (Enter skips it):")):
        return None
    return approval.reject(snapshot, task, why) if is_approval else decide.answer(task, need.subject, why)
