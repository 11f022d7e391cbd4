"""Many teammates at once, each command a process of its own."""

import itertools
import queue
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.branches import OPEN_TEAM
from support.modes import slow
from support.project import Teammate

TEAM = OPEN_TEAM + "gates: [{name: tests, run: test -f README.md}]\n"


def work_through(project, name, progress):
    """Puts True into `progress` as each step begins, and False at the end."""
    try:
        progress.put(True)
        teammate = Teammate(project.gitteam_process("spawn", "coder", name, "--name", name, "--json").passes().json)
        progress.put(True)
        teammate.commit({f"work/{name}": f"{name}\n"})
        progress.put(True)
        teammate.gitteam_process("done").passes()
        progress.put(True)
        project.gitteam_process("land", name).passes()
    finally:
        progress.put(False)


def commit_as_a_person(project, files):
    """For the moment in which a landing writes the checkout, git turns a person away, as beside any merge."""
    project.write(files)
    tries = 0
    while True:
        result = project.run("git", "add", *files)
        result = result if result.code else project.run("git", "commit", "-m", "Mine")
        if result.code == 0:
            return tries
        assert "lock" in result.stderr, result.stdout + result.stderr
        tries += 1


@pytest.mark.parametrize("teammates", [3, slow(32)])
def test_teammates_spawn_claim_commit_and_land_at_once_while_a_person_commits(make_project, teammates):
    project = make_project(TEAM)
    project.write({"README.md": "a person's edit\n"})
    names, mine, turned_away = [f"t{number}" for number in range(teammates)], [], 0
    progress = queue.SimpleQueue()

    with ThreadPoolExecutor(teammates) as pool:
        working = [pool.submit(work_through, project, name, progress) for name in names]
        # A person who never paused would keep every landing from testing the target's tip.
        for _ in itertools.chain.from_iterable(iter(progress.get, False) for _ in names):
            mine.append(f"mine/{len(mine)}")
            turned_away += commit_as_a_person(project, {mine[-1]: "mine\n"})
    for teammate in working:
        teammate.result()

    print(f"{teammates} teammates; {len(mine)} commits of the person, who had to try again {turned_away} times")
    assert Counter(project.events()) == dict.fromkeys(["spawn", "claim", "done", "landed"], teammates)
    assert set(project.git("ls-files", "work", "mine").split()) == {*mine, *(f"work/{name}" for name in names)}
    assert project.git("log", "--first-parent", "--diff-filter=DM", "--format=%s") == ""
    assert project.git("status", "--porcelain") == " M README.md"
    assert project.git("fsck", "--no-dangling") == ""
