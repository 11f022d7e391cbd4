"""The job that `init --ci` writes for each forge, and how a review makes it run again."""

import re
import shutil

import pytest
import yaml

from support.forges.gitea import eventually
from support.project import TEAM

# Looked up before a test empties the environment.
ACTIONLINT = shutil.which("actionlint")
SOURCE = f"git+https://forge.invalid/org/gitteam.git@{'a' * 40}"
APPROVED = (
    TEAM.replace("[/src/api/]", "[/src/api/]\n    approve: true") + "version: 2\npull_request: {approvals: true}\n"
)


def write_job(project, forge):
    return project.json("init", "--ci", forge, "--ci-source", SOURCE)["workflow"]


def run_step(project, step, values):
    """As a runner would, given the value of each expression."""
    env = {
        name: re.sub(r"\$\{\{ (.*?) \}\}", lambda match: values[match[1]], text) for name, text in step["env"].items()
    }
    project.run("bash", "-eo", "pipefail", "-c", step["run"], env=env).passes()


@pytest.mark.parametrize(
    ("forge", "files", "written"),
    [
        ("gitlab", {}, ".gitlab-ci.yml"),
        ("gitlab", {".gitlab-ci.yml": "stages: [.pre, verify]\nx: {script: !reference [.a]}\n"}, ".gitlab/gitteam.yml"),
        ("gitea", {}, ".gitea/workflows/gitteam.yml"),
        ("gitea", {".github/workflows/ci.yml": "name: ci\n"}, ".github/workflows/gitteam.yml"),
        ("gitea", {".forgejo/workflows/ci.yml": "name: ci\n"}, ".forgejo/workflows/gitteam.yml"),
    ],
)
def test_the_job_goes_beside_the_projects_own_where_no_teammate_may_write(project, forge, files, written):
    project.write(files)

    job = write_job(project, forge)

    assert job["file"] == written and {name: project.read(name) for name in files} == files
    assert "protected" in project.gitteam("owner", written).stdout
    if forge == "gitlab":
        assert yaml.safe_load(project.read(written))["gitteam"]["stage"] == ("verify" if files else "test")
        assert ("under include:" in job["next_step"]) == bool(files)
    elif ACTIONLINT:
        project.run(ACTIONLINT, written).passes()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gitea", "github", "gitlab"])
def test_an_approval_clears_the_check_that_waited_for_it(name, make_project, host):
    project = make_project(f"{APPROVED}forge: {name}\n")
    job = write_job(project, name)
    project.commit({job["file"]: project.read(job["file"])})
    forge = host(name, project)
    required = re.search(r'"(gitteam.*)"|$', job["next_step"])[1] or "gitteam"
    forge.protect(required)
    api = project.start("api").finish({"src/api/up.py": "A = 1\n"})
    project.gitteam("pr", "api").passes()
    number, jobs = forge.pull(api.branch).number, yaml.safe_load(project.read(job["file"])).get("jobs")
    values = {"github.token": forge.token, "github.event.pull_request.head.sha": api.head()}
    if name == "gitea":
        queued = eventually(lambda: forge.call("boss", "GET", f"commits/{api.head()}/statuses"), "the job")
        assert {one["context"] for one in queued} == {required}
    forge.set_check(api.head(), required, "failed", "this change needs a human's approval [unapproved]")

    forge.approve(number)

    assert not forge.merge(number)
    if name == "gitea":
        eventually(lambda: forge.call("boss", "GET", "actions/runs")["total_count"] > 1, "the review to start a run")
        values |= {"github.server_url": forge.server.root, "github.api_url": f"{forge.server.root}/api/v1"}
        values |= {"github.repository": forge.path, "github.run_number": "2"}
        values["steps.check.outcome == 'success' && 'success' || 'failure'"] = "success"
        run_step(project, jobs["gitteam"]["steps"][-1], values)
        assert forge.merge(number)
    elif name == "github":
        values |= {"github.api_url": "http://api.github.localhost", "github.repository": "acme/shop"}
        run_step(project, jobs["again"]["steps"][0], values)
        assert [one.state for one in forge.checks] == ["failed", "pending"]
    else:
        project.gitteam("sync").passes()
        forge.set_check(api.head(), required, "failed", "[unapproved]")
        project.gitteam("sync").passes()
        assert [one.state for one in forge.checks] == ["failed", "pending", "failed"]
