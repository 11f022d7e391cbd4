"""A process id that was noted in another pid namespace means another process here."""

import os
import subprocess

from gitteam.git.lock import note_holder, take_for_process


def test_stop_signals_no_process_that_only_has_the_id_in_a_workers_lock(project):
    api = project.spawn("api")
    lock = take_for_process(f"{project.path}/.git/gitteam/tasks/{api.task_id}/worker")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        note_holder(lock, bystander.pid)

        assert project.refusal("stop", "api", code=3) == ["already-running"]

        assert bystander.poll() is None
    os.close(lock)
