"""The arguments of `spawn`, names taken from tasks, branch templates, and settings newer than a file's version."""

import pytest

from gitteam.errors import BadInput
from gitteam.team.parse import parse_team
from gitteam.work.naming import name_for_task, role_and_task
from gitteam.work.setup.validate import version_advice


def team(more=""):
    return parse_team(f"roles: [{{name: writer}}]\n{more}".encode(), "team.yaml")


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("Add a --verbose flag", "add-verbose-flag"),
        ("Don't crash on café/../x.lock\nmore words", "dont-crash-cafe-x"),
        ("internationalization localization everywhere", "internationalization"),
        ("x" * 99 + " y", "x" * 32),
        ("日付を直す", ""),
    ],
)
def test_a_name_comes_from_the_first_words(task, name):
    assert name_for_task(task) == name


@pytest.mark.parametrize("task", ["fix it", "writer docs", "日付を直す"])
def test_a_lone_argument_that_is_a_task(task):
    assert role_and_task(team(), task, "") == ("writer", task, True)


@pytest.mark.parametrize("word", ["wrtier", "Writer", "writer,", "writer ", "wríter", "refactor", ""])
def test_a_lone_word_is_taken_for_a_role(word):
    with pytest.raises(BadInput, match="has no role"):
        role_and_task(team(), word, "")


@pytest.mark.parametrize(
    "template",
    [
        "work",
        "{name}/{id}",
        "a b/{name}",
        "/{name}",
        "{name}/",
        "a//{name}",
        "{name}.lock",
        "-{name}",
        "gitteam/{name}",
    ],
)
def test_a_template_must_give_each_teammate_a_valid_branch(template):
    with pytest.raises(BadInput, match=r"team\.yaml:2: branch"):
        team(f'branch: "{template}"')


def test_newer_settings_work_under_version_1_with_advice():
    settings = "claims: merge\nworktree:\n  teardown: make down\n"

    assert (team(settings).claims, team(settings).worktree.teardown) == ("merge", "make down")
    assert version_advice(team(settings))[0].message.endswith("claims: merge (line 2), teardown (line 4)")
    assert version_advice(team(settings + "version: 2")) == version_advice(team("claims: warn")) == []
