"""Check from outside that no handed-over task is forgotten, with only `status`, the inbox and the list of processes."""

import contextlib
import json
import time

import psutil

from gitteam.api import Team


def workers(project):
    """Map the id of each task that has a worker process to those processes."""
    found = {}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            argv = process.cmdline()
            if "gitteam.runner.worker" not in argv or process.cwd() != str(project.path):
                continue
            # Between fork and exec, a worker's child looks like it.
            if process.parent() is None or process.parent().cmdline() != argv:
                found.setdefault(json.loads(argv[4])["task_id"], []).append(process.pid)
    return found


def forgotten(project, names):
    """Name the unfinished tasks that are not worked on, not in the inbox, and wait for nothing that is either."""
    team, at_work = Team(project.path), workers(project)
    board, inbox = team.status(), team.inbox()["items"]
    at_work |= workers(project)
    assert [task for task, pids in at_work.items() if len(pids) > 1] == []
    rows = {row["name"]: row for row in [*board["queued"], *board["teammates"]]}
    unfinished = {name for name in names if name not in rows or rows[name]["state"] != "landed"}
    if any(item["kind"] == "no-supervisor" for item in inbox):
        return unfinished - rows.keys()
    cared_for = {name for name, row in rows.items() if row.get("task_id") in at_work}
    cared_for |= {item["name"] for item in inbox}
    while behind := {name for name, row in rows.items() if cared_for.intersection(row["waits_for"])} - cared_for:
        cared_for |= behind
    return unfinished - cared_for


def check_invariant(project, names, patience=60):
    """A task that was just freed is nobody's until its worker starts. One that stays so has been forgotten."""
    suspects, deadline = forgotten(project, names), time.monotonic() + patience
    while suspects:
        assert time.monotonic() < deadline, f"nothing will move {sorted(suspects)}"
        time.sleep(0.2)
        suspects &= forgotten(project, names)
