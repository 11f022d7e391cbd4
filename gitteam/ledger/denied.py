"""What a task's sandbox has denied, kept on this machine for the inbox."""

import json
from collections.abc import Iterable

from gitteam.git.repo import Repo
from gitteam.ledger.local import DENIED, DENIED_TO_GATES, TaskFiles
from gitteam.team.model import Role, Sandbox
from gitteam.vendor_sandbox import DENIAL


def note_denial(files: TaskFiles, name: str, sandbox: Sandbox, sentence: str) -> None:
    files.write(name, f"{json.dumps(sandbox)}\n{sentence}")


def note_gates_denials(repo: Repo, task_id: str, role: Role, outputs: Iterable[str]) -> None:
    """Keep the sentences with which the output of failed gates ends, in place of those of the last run."""
    if role.sandbox:
        last_lines = (output.rpartition("\n")[2] for output in outputs)
        sentences = dict.fromkeys(line for line in last_lines if line.startswith(DENIAL))
        note_denial(TaskFiles(repo, task_id), DENIED_TO_GATES, role.sandbox, "\n".join(sentences))


def denials(repo: Repo, task_id: str, role: Role | None) -> list[str]:
    """List them, unless the role's sandbox has changed since."""
    if not (role and role.sandbox):
        return []
    noted = ((TaskFiles(repo, task_id).read(name) or "").split("\n") for name in (DENIED, DENIED_TO_GATES))
    current = (line for key, *lines in noted if key == json.dumps(role.sandbox) for line in lines)
    return list(dict.fromkeys(filter(None, current)))
