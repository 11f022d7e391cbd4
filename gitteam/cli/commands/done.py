"""Run the completion gates on your committed work."""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.arguments import acting_teammate, add_acting_teammate
from gitteam.ledger.snapshot import Snapshot
from gitteam.work.progress import progress
from gitteam.work.teammate.done import done

GROUP = "teammates"


def configure(parser: ArgumentParser) -> None:
    add_acting_teammate(parser)


def run(args: Namespace) -> Answer:
    snapshot, task = acting_teammate(args)
    report = done(snapshot.repo, task.id)
    snapshot = Snapshot.take(snapshot.repo)
    now = progress(snapshot, snapshot.task(task.id))
    gates = [result.name for result in report.gates]
    ran = f"commands: {', '.join(gates)}" if gates else "no gate command applies"
    data = {"name": task.name, "commit": report.change.head, "state": now.state, "gates": gates}
    return Answer({**data}, f"{task.name} passed the gates ({ran})\nnext: {now.next_command}")
