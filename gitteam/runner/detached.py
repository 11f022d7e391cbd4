"""The supervisor's process. `waking.py` starts it, and passes it the descriptors of its lock and its pipe."""

import contextlib
import os
import signal
import sys
import traceback

from gitteam import narration
from gitteam.errors import GitteamError, unexpected
from gitteam.git.lock import note_holder
from gitteam.git.repo import Repo
from gitteam.ledger.queue import editing_queue
from gitteam.ledger.snapshot import Snapshot
from gitteam.runner.journal import Journal
from gitteam.runner.supervisor import Supervisor
from gitteam.runner.waking import Environments, remove_pipe
from gitteam.runner.worker import FAILED, STOPPED
from gitteam.work.people.attention import notify
from gitteam.workspace.processes import undisturbed


def main() -> int:
    lock, *pipes = descriptors = [int(word) for word in sys.argv[1:]]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    note_holder(lock, os.getpid())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    repo = Repo.open()
    journal = Journal(repo)
    narration.listen(journal.write)
    supervisor, start = Supervisor(repo, lock, Environments(pipes[0] if pipes else None), journal), None
    try:
        # The team file is read first, so that `notify` still works if that file breaks later.
        start = Snapshot.take(repo)
        _ = start.has_rules
        supervisor.run()
        return 0
    except KeyboardInterrupt:
        if supervisor.has_repository():
            with undisturbed():
                supervisor.shut_down()
                narration.say("stopped")
                remove_pipe(repo)
        return STOPPED
    except Exception as error:
        if not supervisor.has_repository():
            supervisor.end_workers()
            return STOPPED
        traceback.print_exc()
        _give_up(repo, start, error if isinstance(error, GitteamError) else unexpected(error))
        return FAILED


def _give_up(repo: Repo, start: Snapshot | None, error: GitteamError) -> None:
    """Leave the cause for the inbox. The workers go on, and the next supervisor takes them up."""
    narration.say(str(error))
    with contextlib.suppress(OSError), editing_queue(repo) as queue:
        queue.failure = error.findings
        remove_pipe(repo)
    if start:
        notify(start, f"the supervisor failed: {error.findings[0].message} (gitteam inbox)")


if __name__ == "__main__":
    sys.exit(main())
