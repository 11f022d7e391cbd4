"""Print what a reviewer reads: the task, the record and the whole change."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.checks.pipeline import evaluate
from gitteam.checks.review_input import ReviewInput
from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.ledger import record
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.work.identity import current_actor
from gitteam.work.people.approval import LAST_SHOWN, review_text
from gitteam.work.worktrees import head_of

GROUP = "look"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate")


def run(args: Namespace) -> Answer:
    snapshot = Snapshot.take(Repo.open())
    task = snapshot.state.named(args.name)
    report = evaluate(snapshot, task, head_of(snapshot.repo, task))
    material = ReviewInput.gather(snapshot, task, report)
    if current_actor(snapshot.repo).is_human:
        TaskFiles(snapshot.repo, task.id).write(LAST_SHOWN, report.change.head)
    data = {
        "name": task.name,
        "commit": report.change.head,
        "task": task.text,
        "record": record.view(task),
        "files": report.work_paths,
        "diff": material.diff(),
        "verdicts": [asdict(verdict) for verdict in task.verdicts],
        "findings": [finding.as_json() for finding in report.findings],
        "warnings": [warning.as_json() for warning in report.warnings],
    }
    return Answer({**data}, review_text(material))
