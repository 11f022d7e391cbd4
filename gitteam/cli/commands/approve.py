"""Approve a teammate's plan or finished work.

It shows the change and asks y/N. The approval covers that change and no other.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.cli.deciding import add_teammate_and_key, decide
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.work.people.approval import approve, last_shown
from gitteam.work.people.decide import ProposedDecision

GROUP = "decide"


def configure(parser: ArgumentParser) -> None:
    add_teammate_and_key(parser)
    parser.add_argument("--override", metavar="RULE", action="append", default=[], help="let it land despite this rule")
    parser.add_argument("--why", metavar="TEXT", help="the reason, which an override must have")
    parser.add_argument("--commit", metavar="REV", help="refuse unless the change is still the one at this commit")


def run(args: Namespace) -> Answer:
    def propose(snapshot: Snapshot, task: Task) -> ProposedDecision:
        # With a key nothing is asked, so what the person saw is what `review` printed.
        reviewed = last_shown(snapshot, task) if args.sign_key else None
        seen = snapshot.repo.require_commit(args.commit) if args.commit else reviewed
        return approve(snapshot, task, args.override, args.why, seen)

    return decide(args, "approve", propose)
