"""What a job on GitHub Actions is about."""

import json

import pytest

from gitteam.forges.forge import Job
from gitteam.forges.github import GitHub


@pytest.mark.parametrize(
    ("source", "branch"),
    [({"full_name": "org/shop"}, "fix"), ({"full_name": "someone/shop"}, None), (None, None)],
    ids=["same repository", "fork", "deleted fork"],
)
def test_only_a_branch_of_the_same_repository_is_known_by_its_name(tmp_path, source, branch):
    request = {"base": {"repo": {"full_name": "org/shop"}}, "head": {"sha": "c1", "repo": source}}
    (event := tmp_path / "event.json").write_text(json.dumps({"pull_request": request}))
    env = {"GITHUB_BASE_REF": "main", "GITHUB_HEAD_REF": "fix", "GITHUB_EVENT_PATH": str(event)}

    assert GitHub().ci_job(env) == Job("main", "c1", branch)
