"""A starting state that support.states restores is as good as one that was built."""

import os
from unittest import mock

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger.guard_cache import GuardCache

from support import states
from support.project import Project


@pytest.fixture
def in_folder(tmp_path, monkeypatch):
    """Sets up a repository as a new test in that folder would. Nothing has been saved yet."""
    monkeypatch.setattr(states, "_saved", {})

    def make(name):
        root = tmp_path.resolve() / name
        root.mkdir()
        monkeypatch.setattr(states, "current", states.States(root, lambda: False))
        states.reuse(root, "create", lambda: Project.create(root / "repo") and None)
        return Project(root / "repo")

    return make


def content(project):
    root = project.path.parent
    files = states.replace_in(states.read_files(root), root, "")
    return {name: entry for name, entry in files.items() if not name.endswith(("/index", "/cache/standing"))}


def test_a_restored_teammate_lands_in_its_own_folder(in_folder):
    first = in_folder("first")
    built = first.start("api").finish({"src/api/x.py": "x\n"})
    as_built = content(first)

    with mock.patch("support.project.main", side_effect=AssertionError("it was built again")):
        second = in_folder("a-longer-name")
        api = second.start("api").finish({"src/api/x.py": "x\n"})

    assert (api.task_id, api.path) == (built.task_id, second.path.with_name("repo.team") / "api")
    assert content(second) == as_built
    assert (second.git("diff-files"), api.git("diff-files")) == ("", "")
    with mock.patch.object(GuardCache, "remember", side_effect=AssertionError("the guard's cache is cold")):
        GuardCache.current(Repo.open(str(second.path)))
    second.gitteam("land", "api").passes()
    assert (second.read("src/api/x.py"), content(first)) == ("x\n", as_built)


@pytest.mark.parametrize("change", ["file", "environment"])
def test_a_test_that_has_changed_something_builds_its_own(in_folder, change):
    built, second = in_folder("first").start("api"), in_folder("second")

    if change == "file":
        second.write({"notes.txt": ""})
    with mock.patch.dict(os.environ, {"TZ": "UTC"} if change == "environment" else {}):
        assert second.start("api").task_id != built.task_id
