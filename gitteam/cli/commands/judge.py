"""Have the role's judge score a teammate's finished work.

A change that already has a score is not scored again.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.errors import Finding, Refusal
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.narration import say
from gitteam.rules.review import verdict_lines
from gitteam.runner.judge import judge
from gitteam.runner.launch_teammate import unenforceable
from gitteam.text import quoted
from gitteam.work.identity import current_actor, require_permission
from gitteam.work.progress import progress

GROUP = "look"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the teammate")


def run(args: Namespace) -> Answer:
    snapshot = Snapshot.take(repo := Repo.open())
    require_permission(current_actor(repo), "judge")
    task = snapshot.state.named(args.name)
    role = snapshot.role(task.role)
    for warning in unenforceable(snapshot.role(role.judge), None, interactive=False) if role.judge else ():
        say(warning)
    judged = judge(repo, task.id)
    verdict, snapshot = judged.verdict, Snapshot.take(repo)
    now = progress(snapshot, snapshot.task(task.id))
    data = {"name": task.name, "state": now.state, "score": verdict.score, "new": judged.is_new}
    data["verdict"] = asdict(verdict)
    lines = verdict_lines(verdict)
    lines[0] += "" if judged.is_new else " (given earlier; the work has not changed)"
    if verdict.score >= role.judge_pass:
        return Answer({**data}, "\n".join([*lines, f"next: {now.next_command}"]))
    message = f"judge {quoted(verdict.judge)} scored this change {verdict.score:g}; it needs {role.judge_pass:g}"
    way = now.next_command if now.state == "needs-human" else f"gitteam run {task.name}"
    low = Finding("low-score", message, f"run {way}", output="\n".join(lines[1:]))
    raise Refusal(f"pass {quoted(task.name)}", low, data={**data})
