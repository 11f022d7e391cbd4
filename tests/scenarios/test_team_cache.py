"""The cache of compiled team files holds plain data."""

import pytest

from gitteam.git.cache import Cache
from gitteam.git.repo import Repo
from gitteam.git.teamfile import rules_at

from support.project import TEAM

FULL = TEAM + "gates: [{run: 'true', paths: [/src/]}]\nlead: {may_write: ['*.md']}\nlimits: {teammates: 2}\n"


@pytest.mark.parametrize("damage", [None, ["Popen", "true"], ["Team"], ["Pattern", "a", 1, False], b"bytes"])
def test_the_team_is_the_same_from_a_cold_warm_or_damaged_cache(make_project, monkeypatch, damage):
    project = make_project(FULL)
    repo, folder = Repo.open(project.path), project.path / ".git/gitteam/cache"
    for entry in folder.glob("*"):
        entry.unlink()
    cold = rules_at(repo, project.head())
    (entry,) = folder.iterdir()
    if damage is None:
        monkeypatch.delattr("gitteam.team.parse.parse_team")
    else:
        Cache(repo.local_dir).put(entry.name, (damage, cold.policy.data))

    again = rules_at(repo, project.head())

    # Unlike ==, repr tells a record from a bare tuple.
    assert (repr(again.team), again.policy.data) == (repr(cold.team), cold.policy.data)
