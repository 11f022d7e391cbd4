"""What became of `gitteam.cli`."""

from argparse import Namespace
from collections.abc import Callable

from rich.console import RenderableType

from gitteam.cli import board_view, command, deciding, demo_story, parser
from gitteam.cli.command import Answer
from gitteam.cli.commands.deciding import add_teammate_and_key
from gitteam.compat.old_modules import Names, old_keywords
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.reports.board import Board, BoardRow, board_document, row_document
from gitteam.work import identity, inputs
from gitteam.work.people.decide import ProposedDecision
from gitteam.work.teammate.join import acting_task


def acting_teammate(args: Namespace) -> tuple[Snapshot, Task]:
    snapshot = Snapshot.take(Repo.open())
    return snapshot, acting_task(snapshot, identity.current_actor(snapshot.repo), args.acting)


def decide(args: Namespace, verb: str, propose: Callable[[Snapshot, Task], ProposedDecision]) -> Answer:
    team = deciding.team_for_decision(args.sign_key)
    with team._call("approve") as call:
        document = team._decide(call, verb, args.name, propose, args.sign_key)
    return Answer(document, f"{document['summary']}\nnext: {document['next']}")


def render(board: Board, now: float, width: int) -> RenderableType:
    return board_view.draw(board_document(board), now, width)


def spend(row: BoardRow) -> str:
    return board_view.spend_cell(row_document(row))


MODULES = {
    "gitteam.cli.answer": Names(command),
    "gitteam.cli.arguments": Names(
        add_acting_teammate=command.add_acting_teammate,
        acting_teammate=acting_teammate,
        read_input=inputs.read_file,
        read_text=inputs.read_text_file,
    ),
    "gitteam.cli.board_view": Names(render=render, spend=spend),
    "gitteam.cli.deciding": Names(
        add_teammate_and_key=add_teammate_and_key, decide=decide, option_value=command.option_value
    ),
    "gitteam.cli.demo.stage": Names(demo_story, Stage=demo_story.Demo),
    "gitteam.cli.demo.story": Names(demo_story, play=old_keywords(demo_story.play, stage="demo")),
    **{
        f"gitteam.cli.commands.{name}": Names(
            __doc__=one.__doc__, GROUP=one.GROUP, configure=one.configure, run=one.run
        )
        for name, one in parser.all_commands().items()
    },
}
