"""The buttons of a real forge, with a supervisor that follows them."""

import pytest

from support.agents import AGENT, JUDGE, commits, prompts
from support.forges.gitea import eventually

pytestmark = pytest.mark.slow

TEAM = """\
roles:
  - {name: dev, command: [./agent, '{prompt}'], judge: reviewer}
  - {name: reviewer, command: [./judge]}
require: []
landing: pr
forge: gitea
gates: [{name: tests, run: 'cat *.txt >>~/tested'}]
"""


@pytest.fixture
def team(host, make_project, home, monkeypatch):
    monkeypatch.setenv("GITTEAM_POLL_SECONDS", "2")
    (home / "verdict").write_text("echo 'VERDICT: 9/10'")
    project = make_project(TEAM, {"agent": AGENT, "judge": JUDGE})
    hosted = host("gitea", project)
    yield project, hosted
    project.gitteam("stop", "--all")


def until(condition):
    """Each look starts git or asks the server, so it comes more seldom than in other tests."""
    return eventually(condition, "the supervisor", 240)


def start(project, hosted, name, *options):
    task = f"<<{commits(f'{name}.txt', name)}>>"
    dev = project.spawn("dev", "--name", name, "--run", "--land", *options, task=task)
    return dev, until(lambda: hosted.pull(dev.branch))


def push(clone, branch, files):
    clone.git("fetch", "--quiet")
    clone.git("switch", "--quiet", "--detach", f"origin/{branch}")
    commit = clone.commit(files, "Edit in the browser")
    clone.git("push", "--quiet", "origin", f"HEAD:{branch}")
    return commit


def has_followed(project, hosted, dev, commit):
    """True once the branch holds the commit, has passed the gates and the judge, and is pushed."""
    has_it = commit in dev.git("rev-list", "HEAD").split()
    return has_it and dev.head() == hosted.tip(dev.branch) and project.state(dev.name) == "ready"


def run_ci(hosted, branch, base):
    job = hosted.clone(f"ci-{len(list(hosted.folder.glob('ci-*')))}", "--depth=1", f"--branch={branch}")
    job.gitteam("check", "--base", base, env={"CI": "true"}).passes()


def test_a_suggestion_and_both_kinds_of_update_need_neither_a_command_nor_the_agent(team, home):
    project, hosted = team
    dev, request = start(project, hosted, "one")
    reviewer = hosted.clone("reviewer")

    suggestion = push(reviewer, dev.branch, {"one.txt": "suggested\n"})
    until(lambda: has_followed(project, hosted, dev, suggestion))
    assert "suggested" in (home / "tested").read_text() and len(prompts(home, "judge")) == 2

    for style in ("rebase", "merge"):
        before = hosted.tip(dev.branch)
        moved = push(reviewer, "trunk", {"README.md": f"Before the {style}.\n"})
        hosted.update_branch(request.number, style)
        until(lambda: has_followed(project, hosted, dev, moved))  # noqa: B023
        assert (before in dev.git("rev-list", "HEAD").split()) == (style == "merge")
        run_ci(hosted, dev.branch, "trunk")

    assert hosted.merge(request.number, "squash", delete_branch=True)
    until(lambda: project.state("one") == "landed")
    assert (project.read("one.txt"), len(prompts(home, "one")), len(prompts(home, "judge"))) == ("suggested\n", 1, 2)


def test_a_stacked_task_opens_on_its_base_and_follows_it_through_a_squash(team, home):
    project, hosted = team
    one, below = start(project, hosted, "one")
    two, above = start(project, hosted, "two", "--from", one.branch, "--after", "one")
    assert above.base == one.branch and "one.txt" not in above.body and "merge `team/one` first" in above.body
    run_ci(hosted, two.branch, one.branch)

    revised = push(hosted.clone("reviewer"), one.branch, {"one.txt": "revised\n"})
    until(lambda: has_followed(project, hosted, one, revised))
    assert hosted.merge(below.number, "squash")

    squash = hosted.tip("trunk")
    until(lambda: has_followed(project, hosted, two, squash) and hosted.pull(two.branch).base == "trunk")
    run_ci(hosted, two.branch, "trunk")
    assert hosted.merge(above.number, "squash")
    until(lambda: project.state("two") == "landed")
    assert (project.read("one.txt"), project.read("two.txt")) == ("revised\n", "two\n")
    assert (len(prompts(home, "two")), project.json("inbox")["items"]) == (1, [])
