"""Kill each command at each git call, and fail each call in turn: a sample, and all among the slow tests."""

import os
import random
import signal
import subprocess
import sys
import traceback

import pytest

from support.faults import World, with_failing_call
from support.modes import slow
from support.project import TEAM, Place, Project
from support.remote import LEDGER, Forge

SAMPLE = 1
GATED = TEAM + "gates: [{name: tests, run: test -f src/api/new.py}]\nworktree: {copy: [local.log]}\n"
WORK = {"src/api/new.py": "new\n", "src/api/app.py": "PORT = 2\n"}
EDIT = " M README.md"


class Story:
    """`harmless` must hold whenever the command stops, and `finished` once it has passed."""

    # What a command may say when the one before it had got to its end.
    already_done = ()

    def __init__(self, project):
        self.project = self.place = project
        self.prepare()
        project.write({"README.md": "a person's edit\n"})
        self.old = project.head()

    def prepare(self):
        pass

    def run(self):
        return self.place.gitteam(*self.command, "--json")

    def harmless(self):
        assert self.project.head() == self.old

    def only_teammate(self):
        (teammate,) = self.project.json("status")["teammates"]
        return teammate


class Spawn(Story):
    command = ("spawn", "api", "The task", "--name", "api")
    already_done = ("name-taken",)

    def prepare(self):
        self.project.write({"local.log": "copied\n"})

    def finished(self, result):
        assert self.only_teammate()["state"] == "assigned"
        api = Place(self.project.path.with_name("repo.team") / "api")
        assert (api.git("status", "--porcelain", "--branch"), api.head()) == ("## team/api", self.old)
        assert api.read("local.log") == "copied\n"
        assert api.git("config", "core.hooksPath").endswith("gitteam/hooks")


class SpawnAgain(Spawn):
    def prepare(self):
        super().prepare()
        self.project.start("api").finish(WORK)
        self.project.gitteam("land", "api").passes()


class Claim(Story):
    command = ("declare", "--file=src/api/new.py:new")

    def prepare(self):
        self.place = self.api = self.project.start("api")
        self.api.write({"src/api/app.py": "staged\n"})
        self.api.git("add", "src")
        self.api.write({"src/api/app.py": "unstaged\n"})

    def harmless(self):
        super().harmless()
        assert (self.api.git("show", ":src/api/app.py"), self.api.read("src/api/app.py")) == ("staged", "unstaged\n")

    def finished(self, result):
        assert self.project.git("show", f"{LEDGER}:tasks/{self.api.task_id}.claims") == "src/api/new.py\0"


class SharedClaim(Claim):
    def prepare(self):
        super().prepare()
        self.forge = Forge.behind(self.project)
        self.project.gitteam("sync").passes()

    def finished(self, result):
        super().finished(result)
        assert self.forge.git("show", f"{LEDGER}:tasks/{self.api.task_id}.claims") == "src/api/new.py\0"


class Done(Story):
    command = ("done",)

    def prepare(self):
        self.place = self.api = self.project.start("api")
        self.work = self.api.commit(WORK, skip_hooks=True)
        self.api.gitteam("step", "1").passes()

    def harmless(self):
        super().harmless()
        self.api.git("merge-base", "--is-ancestor", self.work, "HEAD")
        assert self.api.git("status", "--porcelain", "--", "src") == ""

    def finished(self, result):
        assert (self.only_teammate()["state"], self.api.git("status", "--porcelain")) == ("ready", "")
        assert self.project.events().count("done") == 1


class Land(Story):
    command = ("land", "api")

    def prepare(self):
        self.work = self.project.start("api").finish(WORK).head()
        self.project.commit({"src/web/b.ts": "so that the gate runs again\n"})

    def harmless(self):
        assert self.project.head("team/api") == self.work
        assert self.project.head() == self.old or self.has_landed()

    def has_landed(self):
        return self.project.git("log", "-1", "--format=%P") == f"{self.old} {self.work}"

    def finished(self, result):
        assert self.has_landed()
        assert self.only_teammate()["state"] == "landed"


class Sync(Story):
    command = ("sync",)

    def prepare(self):
        self.forge = Forge.behind(self.project)
        self.project.spawn("web")
        other = self.forge.machine("other")
        other.start("api").finish(WORK)
        other.gitteam("land", "api").passes()
        other.git("push", "--quiet")
        other.gitteam("sync").passes()
        self.new, self.events = other.head(), [place.head(LEDGER) for place in (self.project, other)]

    def harmless(self):
        assert self.project.head() in (self.old, self.new)
        for place, event in zip((self.project, self.forge), self.events, strict=True):
            place.git("merge-base", "--is-ancestor", event, LEDGER)

    def finished(self, result):
        assert (self.project.head(), self.project.head(LEDGER)) == (self.new, self.forge.head(LEDGER))
        assert self.project.git("config", "gitteam.remote") == "origin"


class Remove(Story):
    command = ("remove", "api")
    already_done = ("unknown-teammate",)

    def prepare(self):
        self.api = self.project.start("api").finish(WORK)
        self.project.gitteam("land", "api").passes()

    def finished(self, result):
        assert self.project.json("status")["teammates"] == []
        assert (self.api.path.exists(), self.project.git("branch", "--list", "team/*")) == (False, "")
        assert "worktrees/api" not in self.project.read(".git/config")


class RemoveByForce(Remove):
    command = ("remove", "api", "--force")
    precious = ("committed", "staged", "unstaged", "untracked", "ignored")

    def prepare(self):
        self.api = self.project.start("api")
        self.api.commit({"src/api/new.py": "precious committed\n"})
        self.api.write({"src/api/app.py": "precious staged\n"})
        self.api.git("add", "src")
        files = {"src/api/app.py": "unstaged", "notes.txt": "untracked", "out.log": "ignored"}
        self.api.write({path: f"precious {word}\n" for path, word in files.items()})

    def harmless(self):
        super().harmless()
        refs = self.project.git("for-each-ref", "--format=%(refname)").split()
        found = self.found_at([*refs, str(self.project.path.with_name("repo.team"))])
        found += self.api.git("show", ":src/api/app.py") if self.api.path.exists() else ""
        assert [word for word in self.precious if f"precious {word}" not in found] == []

    def finished(self, result):
        super().finished(result)
        if result.code == 0:
            found = self.found_at([one["where"] for one in result.json["removed"][0]["saved"]])
            assert [word for word in self.precious if f"precious {word}" not in found] == []

    def found_at(self, places):
        refs, folders = ([place for place in places if place.startswith(start)] for start in ("refs/", "/"))
        in_refs = self.project.run("git", "grep", "-h", "precious", *refs).stdout
        return in_refs + self.project.run("grep", "-rh", "precious", os.devnull, *folders).stdout


def require_no_harm(story):
    project = story.project
    assert project.git("fsck", "--no-dangling", "--no-progress") == ""
    assert (project.git("status", "--porcelain"), project.read("README.md")) == (EDIT, "a person's edit\n")
    story.harmless()


def require_recovery(story):
    require_no_harm(story)
    result = story.run()
    assert result.code == 0 or result.json["findings"][0]["rule"] in story.already_done, result.stdout
    story.finished(result)
    require_no_harm(story)


STORIES = [Spawn, SharedClaim, Done, Land, Sync, RemoveByForce]
EVERY_CALL = [slow(kind, "every") for kind in (*STORIES, SpawnAgain, Claim, Remove)]


@pytest.mark.parametrize(("kind", "points"), [*((kind, "sample") for kind in STORIES), *EVERY_CALL])
def test_stopped_at_any_git_call_a_command_harms_nothing_and_running_it_again_finishes(tmp_path, kind, points):
    world = World(tmp_path.resolve() / "world")
    story = kind(Project.create(world.path / "repo", GATED, init_options=["--template="]))
    start = world.save()
    calls, remains = world.remains_of_kills(story.run)
    kills, failures = list(remains), list(range(1, len(calls) + 1))
    # A plain claim writes the least, so it has fewer states to be killed in.
    assert len(kills) > (3 if kind is Claim else 5)
    if points == "sample":
        chance = random.Random(kind.__name__)
        kills, failures = chance.sample(kills, SAMPLE), chance.sample(failures, SAMPLE)
    problems = []

    for saved in kills:
        world.restore(saved)
        try:
            require_recovery(story)
        except (AssertionError, OSError):
            problems.append(f"{remains[saved]}\n{traceback.format_exc(-1)}")
    for number in failures:
        world.restore(start)
        result, call = with_failing_call(number, story.run)
        try:
            # A fault is no refusal, and no pass unless the job got done all the same.
            assert result.code in (0, 3), result.stdout
            if result.code == 0:
                story.finished(result)
            require_recovery(story)
        except (AssertionError, OSError):
            problems.append(f"call {number} failed: {call}\n{traceback.format_exc(-1)}")

    print(f"{kind.__name__}: {len(calls)} git calls, {len(kills)} distinct kills, {len(failures)} failures")
    assert not problems, "\n".join(problems)


def killed_while_git_writes(project, path, place, *command):
    """SIGKILL gitteam and its git together, as a container's end does, while git checks out `path`."""
    project.write({".git/info/attributes": f"{path} filter=fatal\n"})
    project.git("config", "filter.fatal.smudge", "kill -KILL 0")
    argv = [sys.executable, "-I", "-m", "gitteam", *command]
    ended = subprocess.run(argv, cwd=place.path, capture_output=True, start_new_session=True, timeout=180)
    assert ended.returncode == -signal.SIGKILL, ended.stderr
    project.write({".git/info/attributes": None})


def test_a_spawn_killed_in_its_checkout_is_finished_by_the_next(project):
    killed_while_git_writes(project, "src/web/a.ts", project, "spawn", "api", "The task")

    api = project.spawn("api", task="The task")

    assert (api.name, api.git("status", "--porcelain")) == ("api", "")


def test_gates_killed_in_their_checkout_run_the_next_time(make_project):
    project = make_project(GATED)
    api = project.start("api")
    api.commit(WORK)
    api.gitteam("step", "1").passes()
    killed_while_git_writes(project, "src/api/new.py", api, "done")

    api.gitteam("done").passes()


def test_a_landing_killed_among_the_persons_files_names_each_lock_and_is_then_finished(project, monkeypatch):
    monkeypatch.setattr("gitteam.git.advance.LOCK_PATIENCE_SECONDS", 0)
    project.start("api").finish(WORK)
    project.write({"README.md": "a person's edit\n"})
    old = project.head()
    killed_while_git_writes(project, "src/api/new.py", project, "land", "api")
    assert project.head() == old

    # Only a person can tell that no git command of theirs holds these.
    refused = project.gitteam("land", "api")
    locks = list((project.path / ".git").glob("**/*.lock"))
    assert (refused.code, [lock for lock in locks if str(lock) not in refused.stderr]) == (3, [])
    for lock in locks:
        lock.unlink()

    project.gitteam("land", "api").passes()
    assert (project.git("status", "--porcelain"), project.read("src/api/new.py")) == (EDIT, "new\n")
