"""A run that goes on after its command has returned."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

from gitteam import narration
from gitteam.errors import CouldNotCheck, Finding, GitteamError, describe
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.runner.summary import NotRun, as_table, summarise
from gitteam.runner.supervisor import Plan, Supervisor
from gitteam.runner.task_list import ListedTask
from gitteam.runner.worker import STOPPED, python
from gitteam.team.model import Pattern
from gitteam.text import listed
from gitteam.work.people.notify import notify


def detach(repo: Repo, plan: Plan) -> tuple[int, str]:
    """Start the run in the background, and return its process id and its log's path.

    It returns once the first workers run, so that a `wait` or `stop` right after it finds them.
    """
    path = f"{repo.local_dir}/runs/{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.log"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "ab") as log:
        pipe, argv = subprocess.PIPE, python(__name__)
        process = subprocess.Popen(
            argv, cwd=repo.git.directory, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True
        )
    assert process.stdin and process.stdout
    with contextlib.suppress(BrokenPipeError), process.stdin:
        process.stdin.write(plan_as_json(plan).encode())
    with process.stdout:
        if not process.stdout.readline():
            raise CouldNotCheck(
                "start the run", Finding("run-failed", "it ended at once", f"see {path}", unchecked=True)
            )
    return process.pid, path


def plan_as_json(plan: Plan) -> str:
    entries = [
        {"id": one.id, "role": one.role, "task": one.task, "line": one.line, "files": one.files, "after": one.after}
        for one in plan.entries
    ]
    options = {"land": plan.land, "budget": plan.budget, "budget_action": plan.budget_action}
    return json.dumps({"task_ids": list(plan.task_ids), "entries": entries, **options})


def read_plan(text: str) -> Plan:
    fields = json.loads(text)
    entries = [
        ListedTask(
            one["id"],
            one["role"],
            one["task"],
            one["line"],
            tuple(Pattern(*parts) for parts in one["files"]),
            tuple(one["after"]),
        )
        for one in fields["entries"]
    ]
    return Plan(fields["task_ids"], entries, fields["land"], fields["budget"], fields["budget_action"])


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    narration.listen(narration.to_stderr)
    repo = Repo.open()
    # The team file is read first, so that `notify` still works if that file breaks during the run.
    start = Snapshot.take(repo)
    _ = start.team
    try:
        run = Supervisor(repo, read_plan(sys.stdin.read()))
        run.run(on_started=lambda: print("started", flush=True))
    except KeyboardInterrupt:
        narration.say("stopped")
        return STOPPED
    except GitteamError as error:
        narration.say(str(error))
        notify(start, f"a detached run failed: {error.findings[0].message}")
        return error.exit_code
    rows = summarise(run)
    narration.say(f"{as_table(rows, run.spend)}\n{describe([one for row in rows for one in row.findings])}")
    # A task that waits for a person has sent its own notification.
    if unstarted := [row.name for row in rows if row.state in (NotRun.QUEUED, NotRun.PARKED, NotRun.FAILED)]:
        notify(start, f"a detached run ended without starting {listed(unstarted)}; its log is in {repo.local_dir}/runs")
    return 0


if __name__ == "__main__":
    sys.exit(main())
