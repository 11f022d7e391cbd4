"""The tool-call guard, pre-commit, `done`, `land`, a merge and `check` give one answer for the same change."""

import json
import random
import re

import pytest

from support.person import decide
from support.project import TEAM

PATTERNS = ["/src/", "/src/db/", "/src/web/", "*.md", "/docs/", "/docs/api.md", "tests/", "/src/*.py", "*.sql", "**"]
PATHS = [
    "src/app.py",
    "src/db/schema.sql",
    "src/db/README.md",
    "src/web/a b.ts",
    "src/tests/t.py",
    "docs/api.md",
    "docs/guide.md",
    "tests/t.py",
    "Makefile",
    "notes.txt",
    ".github/workflows/ci.yml",
    "CODEOWNERS",
]
OWNERSHIP_RULES = {"read-only", "protected-path", "foreign-path", "claimed-path", "unowned-path", "contested-path"}


def random_team(chance):
    patterns = chance.sample(PATTERNS, 6)
    return {
        "roles": [
            {"name": "api", "owns_files": [*patterns[:2], f"!{patterns[5]}"], "read_only": chance.random() < 0.1},
            {"name": "web", "owns_files": patterns[2:4]},
        ],
        "shared": patterns[4:5],
        "protected": chance.sample(["/Makefile", "!/CODEOWNERS"], 1),
        "unowned": chance.choice(["claim", "claim", "refuse"]),
        "require": [],
    }


def in_json(result):
    return {(one["path"], one["rule"]) for one in result.json["findings"] if one["rule"] in OWNERSHIP_RULES}


@pytest.mark.parametrize("seed", range(6))
def test_four_checkpoints_agree(make_project, seed):
    chance = random.Random(seed)
    project = make_project(json.dumps(random_team(chance)), dict.fromkeys(chance.sample(PATHS, 6), "old\n"))
    api, rival = project.spawn("api"), project.spawn("api")
    for path in chance.sample(PATHS, 4):
        rival.gitteam("declare", f"--file={path}:mine")
    paths = chance.sample(PATHS, 7)
    change = {path: None if (api.path / path).exists() and chance.random() < 0.3 else "new\n" for path in paths}

    denials = {path: project.write_denial(api, path) for path in paths}
    at_tool_call = {(path, re.search(r"\[([a-z-]+)\]\n", denial)[1]) for path, denial in denials.items() if denial}
    causes = re.findall(r"^cause: (.*) \[([a-z-]+)\]$", api.try_commit(change).stderr, re.MULTILINE)
    at_commit = {(next(path for path in paths if f"'{path}'" in cause), rule) for cause, rule in causes}
    api.run("git", "commit", "--no-verify", "-m", "Anyway")
    at_land = in_json(project.gitteam("land", "api", "--json"))
    at_check = in_json(project.clone("ci").gitteam("check", "--head", "origin/team/api", "--json"))

    assert at_tool_call
    assert at_tool_call == at_commit == at_land == at_check


def test_a_trailer_that_names_another_teammate_is_refused_everywhere(project):
    web, api = project.spawn("web"), project.start("api").finish({"src/api/x.py": "x\n"})
    api.git("-c", "core.hooksPath=/dev/null", "commit", "--amend", "-m", f"Work\n\nGitteam-Task: {web.task_id}")

    assert api.refusal("done") == project.refusal("land", "api") == api.refusal("check") == ["identity-mismatch"]

    api.git("commit", "--amend", "-m", "Work")
    project.gitteam("land", "api").passes()


def test_a_teammate_that_was_granted_the_team_file_cannot_land_a_broken_one(project):
    api = project.start("api")
    decide(project, "grant", "api", ".gitteam/team.yaml")
    api.finish({".gitteam/team.yaml": TEAM + "unowned: refuse\n"})
    api.commit({".gitteam/team.yaml": TEAM + "unowed: refuse\n"})

    assert api.refusal("done") == ["bad-team-file"]
    assert project.refusal("land", "api") == api.refusal("check") == ["bad-team-file", "not-done"]
    assert "[bad-team-file]" in project.run("git", "merge", "team/api").stderr
    assert project.refusal("approve", "api", "--override=bad-team-file", "--why=x") == ["not-overridable"]
