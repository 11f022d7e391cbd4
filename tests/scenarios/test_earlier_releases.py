"""Repositories that releases wrote (see tests/fixtures/make_release.py) still open, and their work still lands."""

import json
import shutil
from pathlib import Path

import pytest

from support.project import Project
from support.release import describe, without_new_fields

BUNDLES = sorted(Path(__file__).parents[1].glob("fixtures/release-*.bundle"))


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
def test_each_opens_whole_and_its_finished_task_lands(tmp_path):
    assert BUNDLES
    for bundle in BUNDLES:
        project = Project.of_release(tmp_path / bundle.stem, bundle.stem.removeprefix("release-"))

        expected = json.loads(bundle.with_suffix(".json").read_text())
        assert without_new_fields(describe(project), expected) == expected
        project.gitteam("check", "--base", project.head("trunk^"), "--head", project.head("trunk")).passes()
        project.gitteam("check", "--head", "team/api").passes()
        project.gitteam("land", "api").passes()

        assert project.read("src/api/app.py") == "PORT = 8080\n"
        assert project.trailers()[-2:] == ["Gitteam-Verdict: 9/10 by reviewer", "Gitteam-Approved-By: test@example.com"]
        assert project.state("api") == "landed"
        assert "open-uncertainty" in project.refusal("land", "late")
