"""A spawn that meets another command."""

import os
import shutil

from gitteam.git.lock import lock_if_free
from gitteam.ledger.local import UNFINISHED
from gitteam.work import spawn as spawning


def task_folders(project):
    return sorted(os.listdir(project.path / ".git/gitteam/tasks"))


def test_a_spawn_whose_name_is_taken_meanwhile_takes_the_next(project, monkeypatch):
    transact = spawning.transact_with_result

    def after_a_rival(repo, edit):
        monkeypatch.setattr(spawning, "transact_with_result", transact)
        project.gitteam_process("spawn", "api", "The rival's task", "--name", "api").passes()
        return transact(repo, edit)

    monkeypatch.setattr(spawning, "transact_with_result", after_a_rival)

    late = project.spawn("api", task="The late task")

    assert task_folders(project) == sorted([project.show("api")["task_id"], late.task_id])
    assert project.show("api-2")["task_id"] == late.task_id


def test_a_refused_spawn_leaves_no_files(project):
    api = project.spawn("api", task="One task")

    assert project.refusal("spawn", "api", "One task") == ["duplicate-task"]
    assert task_folders(project) == [api.task_id]


def test_a_worktree_is_not_restored_while_another_command_makes_it(project):
    api = project.spawn("api", task="One task")
    shutil.rmtree(api.path)

    with lock_if_free(str(project.path / ".git/gitteam/tasks" / api.task_id / UNFINISHED)):
        assert project.refusal("spawn", "api", "--branch", "team/api") == ["locked"]

    assert not api.path.exists()
    project.gitteam("spawn", "api", "--branch", "team/api").passes()
    assert api.path.exists()
