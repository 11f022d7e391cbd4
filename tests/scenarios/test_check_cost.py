"""`check` runs for every push, so it loads little and reads no more history than it must."""

import re
import sys

from support.branches import OPEN_TEAM, finish_without_worktrees


def test_it_loads_nothing_for_forges_or_runs_and_reads_no_history_from_before_the_tasks(make_project, tmp_path):
    project = make_project(OPEN_TEAM)
    before, trace = project.head(), tmp_path / "trace"
    finish_without_worktrees(project, {name: {name: name} for name in "ab"})
    project.gitteam("land", "a", "b").passes()
    project.gitteam("remove", "--landed").passes()

    check = (sys.executable, "-I", "-X", "importtime", "-m", "gitteam", "check", "--base", before, "--head", "trunk")
    loaded = set(re.findall(r"\| +(\S+)\n", project.run(*check, env={"GIT_TRACE": str(trace)}).passes().stderr))

    assert loaded & {"gitteam.work.check", "ssl", "subprocess", "gitteam.model.queue"} == {"gitteam.work.check"}
    searches = [line for line in trace.read_text().splitlines() if "--find-object" in line]
    assert searches
    assert all(f"^{before}" in line for line in searches)
