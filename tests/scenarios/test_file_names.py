"""File names that trip up programs go through every checkpoint, and every hint about them can be pasted."""

import os
import re
import sys

import pytest

from support.person import decide
from support.project import TEAM

# Each of these is also a pattern, an option or a quotation to something. The last two differ only in normal form.
NAMES = [
    "a b ",
    "line\nGitteam-Task: forged",
    "tab\there",
    "*",
    "[ab]?.txt",
    "-rf",
    ":(top)x:y",
    "!not #one",
    'it\'s "$(touch pwned)"\\',
    "\x1b[2Jclear",
    "caf\u00e9",
]
if sys.platform == "linux":
    NAMES += ["cafe\u0301", os.fsdecode(b"caf\xe9\xff")]
ARGUMENTS = [f"./{name}" for name in NAMES]


def paths_of(result, rule):
    return sorted(finding["path"] for finding in result.json["findings"] if finding["rule"] == rule)


def paste(place, command):
    place.run("bash", "-c", command).passes()


@pytest.fixture
def project(make_project):
    return make_project(TEAM.replace("[/src/web/]", "['/*', '!/src/', '!/.gitteam/']"), {"a.txt": "", "b1.txt": ""})


@pytest.mark.slow
def test_all_four_checkpoints_refuse_them_and_the_hinted_grant_opens_exactly_them(project):
    api = project.start("api")
    denials = [project.write_denial(api, name) for name in NAMES]
    assert all("[foreign-path]" in denial and denial.count("\n") == 2 for denial in denials)
    at_commit = api.try_commit(dict.fromkeys(NAMES, "mine\n")).stderr
    assert len(at_commit.splitlines()) == 1 + 2 * len(NAMES) and "\x1b" not in at_commit
    api.git("commit", "--no-verify", "-m", "Anyway")
    api.gitteam("step", "1").passes()
    assert paths_of(project.gitteam("land", "api", "--json"), "foreign-path") == sorted(NAMES)
    at_check = project.clone("ci").gitteam("check", "--head", "origin/team/api", "--json")
    assert paths_of(at_check, "foreign-path") == sorted(NAMES)

    paste(api, "gitteam ask WHY --path " + " ".join(re.findall(r"--path (.*)", at_commit)))
    [request] = project.json("inbox")["items"]
    words = project.run("bash", "-c", f"printf '%s\\0' {request['command']}").stdout.split("\0")[1:-1]
    decide(project, *words)

    assert {one["held_by"] for one in project.json("owner", *ARGUMENTS)["paths"]} == {"api"}
    assert "[foreign-path]" in project.write_denial(api, "b1.txt")
    api.finish()
    project.gitteam("land", "api").passes()
    assert [project.read(name) for name in NAMES] == ["mine\n"] * len(NAMES)
    assert not (api.path / "pwned").exists()


def test_they_are_claimed_described_reviewed_landed_deleted_and_released(make_project):
    project = make_project(files={"a1.txt": ""})
    api, rival = project.spawn("api"), project.start("web")
    api.gitteam("declare", "--intent=i", "--confidence=low", "--reason=r", "--step=s").passes()
    api.gitteam("step", "1").passes()
    api.write(dict.fromkeys(NAMES, "mine\n"))
    assert paths_of(api.gitteam("done", "--json"), "uncommitted-work") == sorted(NAMES)
    api.commit(dict.fromkeys(NAMES, "mine\n"))
    assert len(project.trailers(api.branch)) == 3 + len(NAMES)
    rival.commit(dict.fromkeys([*NAMES, "a1.txt"], "theirs\n"), skip_hooks=True)
    assert paths_of(rival.gitteam("done", "--json"), "claimed-path") == sorted(NAMES)
    assert paths_of(api.gitteam("release", "--json", *ARGUMENTS), "still-changed") == sorted(NAMES)

    hints = [finding["hint"] for finding in api.gitteam("done", "--json").json["findings"]]
    paste(api, "gitteam done " + " ".join(re.fullmatch("add (.*) to gitteam done --as api", one)[1] for one in hints))

    assert sorted(project.json("review", "api")["files"]) == sorted(NAMES)
    for command in (["review", "api"], ["show", "api"], ["status"], ["log"], ["brief", "--as", "web"]):
        printed = project.gitteam(*command).passes().stdout
        assert "\x1b" not in printed and not re.search(r"(?m)^\s*Gitteam-Task", printed)
    project.write({NAMES[1]: "a person's\n"})
    assert project.refusal("land", "api") == ["target-dirty"]
    project.write({NAMES[1]: None})
    project.gitteam("land", "api").passes()
    assert len(project.trailers()) == 3 + len(NAMES)
    assert (project.state("api"), project.git("status", "--porcelain")) == ("landed", "")
    assert paths_of(rival.gitteam("update", "--json"), "conflict") == sorted(NAMES)

    cleaner = project.start("api", "--name", "cleaner").finish(dict.fromkeys(NAMES))
    project.gitteam("land", cleaner.name).passes()
    assert not any((project.path / name).exists() for name in NAMES) and (project.path / "a1.txt").exists()
    project.gitteam("remove", "api").passes()
