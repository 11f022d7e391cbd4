"""Tell a person that something needs them, through the team file's `notify`."""

import os

from gitteam.errors import GitteamError
from gitteam.git.runner import outside_git_environment
from gitteam.ledger.local import ANNOUNCED, UNSENT, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import TEAMMATE_VARIABLE
from gitteam.model.rules import UNAPPROVED_PLAN
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.rules.completion import cannot_start, open_uncertainties
from gitteam.text import one_line
from gitteam.workspace.processes import run_shell

_NOTIFY_TIMEOUT_SECONDS = 10


def notify(snapshot: Snapshot, line: str) -> None:
    """Run the team file's `notify` with the line as one more argument. Never under the team lock."""
    try:
        notifier = snapshot.team.notify
    except GitteamError:
        return
    if notifier:
        script = f'{notifier.rstrip()} "$GITTEAM_MESSAGE"'
        env = outside_git_environment() | {"GITTEAM_MESSAGE": one_line(line, 500)}
        ran = run_shell(script, snapshot.repo.git.directory, env, timeout=_NOTIFY_TIMEOUT_SECONDS, label="notify")
        if ran.code != 0:
            warn(f"notify failed: {one_line(ran.output, 200)}")
            if task := snapshot.state.find(os.environ.get(TEAMMATE_VARIABLE, "")):
                files = TaskFiles(snapshot.repo, task.id)
                files.write(UNSENT, f"{files.read(UNSENT) or ''}\n{one_line(line, 500)}")


def notify_unsent(snapshot: Snapshot, task: Task) -> None:
    """Send what could not be sent from the agent's environment, which may lack what `notify` needs."""
    files = TaskFiles(snapshot.repo, task.id)
    unsent = files.read(UNSENT) or ""
    files.delete(UNSENT)
    for line in filter(None, unsent.splitlines()):
        notify(snapshot, line)


def notify_of_declarations(snapshot: Snapshot, task: Task) -> None:
    """Announce a plan or an uncertainty that waits for a person, each once."""
    role = snapshot.team.role(task.role) if snapshot.has_rules else None
    if role is None:
        return
    files, name = TaskFiles(snapshot.repo, task.id), task.name
    doubts = open_uncertainties(role, task) if role.resolve_by == "human" else []
    waiting = {doubt.id: f"{name} is unsure: {doubt.text} (gitteam inbox)" for doubt in doubts}
    if any(finding.rule == UNAPPROVED_PLAN for finding in cannot_start(snapshot.team, role, task)):
        waiting[task.plan_digest] = f"the plan of {name} waits for approval (gitteam approve {name})"
    announced = (files.read(ANNOUNCED) or "").split()
    if new := [key for key in waiting if key not in announced]:
        files.write(ANNOUNCED, " ".join([*announced, *new]))
    for key in new:
        notify(snapshot, waiting[key])
