"""A run that goes on after its command has returned."""

import os
import pickle
import signal
import subprocess
import sys
import time

from gitteam import narration
from gitteam.errors import CouldNotCheck, Finding, GitteamError, describe
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.runner.summary import as_table, summarise
from gitteam.runner.supervisor import Plan, Supervisor
from gitteam.runner.worker import STOPPED, python
from gitteam.text import listed
from gitteam.work.people.notify import notify


def detach(repo: Repo, plan: Plan) -> tuple[int, str]:
    """Returns the process id and its log once the first workers run, so that `wait` and `stop` can follow."""
    path = f"{repo.local_dir}/runs/{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.log"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "ab") as log:
        pipe, argv = subprocess.PIPE, python(__name__)
        process = subprocess.Popen(
            argv, cwd=repo.git.directory, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True
        )
    assert process.stdin and process.stdout
    with process.stdin, process.stdout:
        pickle.dump(plan, process.stdin)
        process.stdin.flush()
        if not process.stdout.readline():
            raise CouldNotCheck(
                "start the run", Finding("run-failed", "it ended at once", f"see {path}", unchecked=True)
            )
    return process.pid, path


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    narration.listen(narration.to_stderr)
    repo = Repo.open()
    # `notify` is read now, as the failure to tell of may be that the team file broke.
    start = Snapshot.take(repo)
    _ = start.team
    try:
        run = Supervisor(repo, pickle.load(sys.stdin.buffer))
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
    # A task that stopped at a person has said so itself.
    if unstarted := [row.name for row in rows if row.state in ("queued", "parked", "failed")]:
        notify(start, f"a detached run ended without starting {listed(unstarted)}; its log is in {repo.local_dir}/runs")
    return 0


if __name__ == "__main__":
    sys.exit(main())
