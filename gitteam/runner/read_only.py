"""Launch an agent that reads a copy of the code and gives one answer, as a judge and a planner do."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from gitteam.agent_clis import cli_of
from gitteam.agent_clis.base import Job
from gitteam.git.runner import outside_git_environment
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import JUDGE_VARIABLE
from gitteam.rules import allowance
from gitteam.rules.environment import visible_to
from gitteam.runner import launch
from gitteam.runner.launch import Ending, Launch
from gitteam.team.model import Role
from gitteam.work.people.attention import notify

MOST_OUTPUT_BYTES = 4 * 1024 * 1024
_DEFAULT_TIMEOUT_SECONDS = 30 * 60


@contextmanager
def throwaway_folder(job_name: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix=f"gitteam-{job_name}-", ignore_cleanup_errors=True) as temporary:
        yield os.path.realpath(temporary)


def own_cap(role: Role) -> float | None:
    """Return the most that the role lets its agent spend on one answer."""
    return role.budget if role.budget_action == "pause" else None


@dataclass(frozen=True)
class ReadOnlyAgent:
    """`name` is its job, and `subject` what it works on. It runs in `folder`, and its output is saved in `files`."""

    snapshot: Snapshot
    role: Role
    name: str
    subject: str
    folder: str
    files: TaskFiles

    def prepare(
        self, prompt: str, schema: Mapping[str, object], cap: float | None, is_answer: Callable[[str], bool]
    ) -> Launch:
        """Build the launch. `is_answer` says whether a command's output so far is a whole answer.

        To the hooks and the commands, any such agent is a judge: it can write nothing and start nothing.
        """
        repo, role, cli, identity = self.snapshot.repo, self.role, cli_of(self.role), {JUDGE_VARIABLE: "1"}
        visible = visible_to(role, outside_git_environment()) | {"PWD": self.folder} | identity
        env = launch.environment(repo, role, visible)
        invocation = cli.judge_invocation(Job(repo, role, self.files, prompt, identity, cap, env=env), schema)
        argv = [launch.program(role, self.folder), *invocation.arguments]
        prepared = Launch(role, argv, self.folder, env, invocation.stdin, self.name, self._seconds)
        prepared.most_output_bytes = None if cli.has_structured_output else MOST_OUTPUT_BYTES
        prepared.is_finished = lambda output: cli.has_structured_output or is_answer(output)
        if role.timeout and role.timeout_action == "notify":
            message = f"{role.name} is over its time on {self.subject}"
            prepared.most_seconds, prepared.reminder = None, (role.timeout, lambda: notify(self.snapshot, message))
        return prepared

    def failure(self, ending: Ending) -> str | None:
        """Say why the launch ended with no answer to read, if it did."""
        if ending.printed_too_much:
            return f"it printed more than {MOST_OUTPUT_BYTES >> 20} MiB"
        if ending.timed_out:
            return f"it did not answer within {allowance.in_time(self._seconds)}"
        # The answer that went over the budget is complete, and has been paid for.
        return None if ending.result.hit_budget and ending.result.verdict is not None else ending.result.error

    @property
    def _seconds(self) -> float:
        return self.role.timeout or _DEFAULT_TIMEOUT_SECONDS
