"""Print what a reviewer reads: the task, the record and the whole change."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.checks.pipeline import evaluate
from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.ledger import record
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.work.desk import head_of
from gitteam.work.people.approval import LAST_SHOWN, as_text
from gitteam.work.people.person import sign_of_agent
from gitteam.work.views.dossier import Dossier

GROUP = "look"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate")


def run(args: Namespace) -> Answer:
    snapshot = Snapshot.take(Repo.open())
    task = snapshot.state.named(args.name)
    report = evaluate(snapshot, task, head_of(snapshot.repo, task))
    dossier = Dossier.gather(snapshot, task, report)
    if not sign_of_agent(snapshot):
        TaskFiles(snapshot.repo, task.id).write(LAST_SHOWN, report.change.head)
    data = {
        "name": task.name,
        "commit": report.change.head,
        "task": task.text,
        "record": record.view(task),
        "files": report.work_paths,
        "diff": dossier.diff(),
        "verdicts": [asdict(verdict) for verdict in task.verdicts],
        "findings": [finding.as_json() for finding in report.findings],
        "warnings": [warning.as_json() for warning in report.warnings],
    }
    return Answer({**data}, as_text(dossier))
