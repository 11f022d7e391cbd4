"""Show one teammate's task, intent, plan, files and doubts."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.git.repo import Repo
from gitteam.ledger import record
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task, Uncertainty
from gitteam.rules.allowance import in_time, spend
from gitteam.rules.review import verdict_lines
from gitteam.text import indented, one_line, shown
from gitteam.work.progress import progress

GROUP = "look"
_MARKS = {"open": " ", "finished": "x", "dropped": "-"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate")
    parser.add_argument("--output", action="store_true", help="print what its agent did under gitteam run")


def run(args: Namespace) -> Answer:
    snapshot = Snapshot.take(Repo.open())
    task = snapshot.state.named(args.name)
    if args.output:
        return _saved_output(snapshot.repo, task)
    now = progress(snapshot, task)
    checkout = snapshot.repo.worktree_of(task.id)
    place = {"name": task.name, "state": now.state, "branch": task.branch, "worktree": checkout and checkout.root}
    history = {key: [asdict(item) for item in getattr(task, key)] for key in ("questions", "verdicts", "decisions")}
    used = {"spend": spend(task).as_json(), "seconds": task.seconds}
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
        "last verdict": verdict_lines(task.verdicts[-1]) if task.verdicts else [],
        "spend": [f"{spend(task)}, in {in_time(task.seconds)} of work"] if task.spend else [],
        "needs a person": [f"{need.message} ({need.command})" for need in now.needs],
    }
    lines = [
        f"{task.name} ({task.role}): {now.state}" + (f", {now.detail}" if now.detail else ""),
        f"branch {task.branch}" + (f" in {checkout.root}" if checkout else ""),
        *(f"{title}:\n" + indented("\n".join(items), "  ") for title, items in sections.items() if items),
    ]
    return Answer({**record.view(task), **place, **history, "task_id": task.id, **used}, "\n".join(lines))


def _uncertainty(task: Task, doubt: Uncertainty) -> str:
    answer = task.answer_to(doubt.id)
    closing = f"answer: {answer.text}" if answer else f"evidence: {doubt.evidence}" if doubt.evidence else "open"
    return one_line(f"{doubt.id} {doubt.text} ({closing})")


def _saved_output(repo: Repo, task: Task) -> Answer:
    files = TaskFiles(repo, task.id)
    output = files.read("run.log") or ""
    lines = [output] if output else ["gitteam run has saved no output for it"]
    if (pid := files.live_process()) and files.last_seen() is None:
        lines.append(
            f"its process {pid} runs but has not checked in. If it has a terminal, look there: Claude Code may be"
            f" asking whether you trust the folder, which only you can answer. gitteam stop {task.name} ends it."
        )
    return Answer({"name": task.name, "output": output, "folder": files.folder}, "\n".join(lines))
