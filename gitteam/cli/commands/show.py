"""Show one teammate's task, intent, plan, files and doubts."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.ledger import record
from gitteam.ledger.snapshot import Snapshot
from gitteam.rules.task import Task, Uncertainty
from gitteam.text import indented, one_line, shown
from gitteam.work.progress import progress

GROUP = "look"
_MARKS = {"open": " ", "finished": "x", "dropped": "-"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate")


def run(args: Namespace) -> Answer:
    snapshot = Snapshot.take(Repo.open())
    task = snapshot.state.named(args.name)
    now = progress(snapshot, task)
    checkout = snapshot.repo.worktree_of(task.id)
    place = {"name": task.name, "state": now.state, "branch": task.branch, "worktree": checkout and checkout.root}
    history = {key: [asdict(item) for item in getattr(task, key)] for key in ("questions", "verdicts", "decisions")}
    sections = {
        "task": task.text.splitlines(),
        "intent": task.intent.splitlines(),
        "confidence": [f"{task.confidence}: {one_line(task.reason)}"] if task.confidence else [],
        "plan": [
            f"[{_MARKS[step.state]}] {number}. {one_line(step.text)}" + (f" ({one_line(step.why)})" if step.why else "")
            for number, step in enumerate(task.plan, 1)
        ],
        "files": [f"{shown(entry.pattern)}: {one_line(entry.why)}" for entry in task.code_view],
        "claims": [shown(path) for path in task.claims],
        "grants": [shown(path) for path in task.held_grants()],
        "uncertainties": [_uncertainty(task, doubt) for doubt in task.uncertainties],
        "last verdict": _last_verdict(task),
        "needs a person": [f"{need.message} ({need.command})" for need in now.needs],
    }
    lines = [
        f"{task.name} ({task.role}): {now.state}" + (f", {now.detail}" if now.detail else ""),
        f"branch {task.branch}" + (f" in {checkout.root}" if checkout else ""),
        *(f"{title}:\n" + indented("\n".join(items), "  ") for title, items in sections.items() if items),
    ]
    return Answer({**record.view(task), **place, **history, "task_id": task.id}, "\n".join(lines))


def _uncertainty(task: Task, doubt: Uncertainty) -> str:
    answer = task.answer_to(doubt.id)
    closing = f"answer: {answer.text}" if answer else f"evidence: {doubt.evidence}" if doubt.evidence else "open"
    return one_line(f"{doubt.id} {doubt.text} ({closing})")


def _last_verdict(task: Task) -> list[str]:
    if not task.verdicts:
        return []
    verdict = task.verdicts[-1]
    findings = (
        one_line(":".join(str(finding[key]) for key in ("path", "line", "message") if finding.get(key)))
        for finding in verdict.findings
    )
    return [f"{verdict.score:g}/10 by {verdict.judge} on {verdict.commit[:12]}", *findings]
