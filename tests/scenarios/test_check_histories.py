"""Each kind of history, judged in a fresh depth-1 clone as a CI job gets it."""

import json
import shutil

import pytest

from support.project import TEAM, Project
from support.remote import Forge

HISTORIES_TEAM = TEAM.replace("[/src/web/]", "[/src/web/]\n    branches: [cloud/*]")
FOREIGN = {"src/web/a.ts": "not mine\n"}


class Stage:
    """A forge on which api and web have each pushed finished work, and a person's clone to build histories in."""

    def __init__(self, forge):
        self.forge = forge
        self.person = forge.clone("person")

    def branch_off(self, start="origin/trunk"):
        self.person.git("checkout", "--quiet", "--detach", start)
        return self.person

    def pull_request(self, branch, synthetic=True):
        """Push the person's HEAD as `branch`, and answer as its job does."""
        self.person.git("push", "--quiet", "--force", "origin", f"HEAD:refs/heads/{branch}")
        return pull_request_job(self.forge, branch, synthetic)

    def merge_group(self):
        ref = "refs/heads/gh-readonly-queue/trunk/pr-2-0abc"
        self.person.git("push", "--quiet", "--force", "origin", f"HEAD:{ref}")
        job = self.forge.ci_checkout(ref)
        event = {"merge_group": {"base_ref": "refs/heads/trunk", "head_sha": job.head()}}
        job.write({".git/event.json": json.dumps(event)})
        env = {"GITHUB_EVENT_NAME": "merge_group", "GITHUB_EVENT_PATH": f"{job.path}/.git/event.json"}
        return answer(job.gitteam("check", "--json", env=env))

    def squash(self, branch, message="Squashed"):
        self.person.git("merge", "--quiet", "--squash", branch)
        self.person.git("commit", "--quiet", "--allow-empty-message", "-m", message)

    def merge(self, *branches, hidden_edit=None, message="Merge"):
        self.person.git("merge", "--quiet", "--no-ff", "--no-commit", *branches)
        self.person.commit(hidden_edit or {}, message)


def pull_request_job(forge, branch, synthetic=True):
    forge.git("update-ref", "refs/pull/1/merge", forge.merge_commit("trunk", branch) if synthetic else branch)
    env = {"GITHUB_ACTIONS": "true", "GITHUB_BASE_REF": "trunk", "GITHUB_HEAD_REF": branch}
    return answer(forge.ci_checkout("refs/pull/1/merge").gitteam("check", "--json", env=env))


def answer(result):
    """The exit code, and for each unit whose it is and what refuses it."""
    units = result.json.get("units")
    assert units is not None, result.stdout
    return result.code, [(unit["teammate"] or unit["role"] or "person", *unit["rules"]) for unit in units]


@pytest.fixture(scope="module")
def saved_forge():
    return []


@pytest.fixture
def stage(saved_forge, tmp_path, tmp_path_factory):
    if not saved_forge:
        project = Project.create(tmp_path_factory.mktemp("histories").resolve() / "repo", HISTORIES_TEAM)
        project.commit({"README.md": "A history of more than one commit.\n"})
        forge = Forge.behind(project)
        project.start("api").finish({"src/api/x.py": "x\n"})
        project.start("web").finish({"src/web/b.ts": "b\n"})
        project.start("web", "--name", "stacked", "--from", "team/api").commit({"src/web/c.ts": "c\n"})
        project.commit({"NOTES.md": "The target has moved on.\n"})
        project.git("push", "--quiet", "--all", "origin")
        saved_forge.append(forge.path)
    return Stage(Forge(shutil.copytree(saved_forge[0], tmp_path / "forge.git")))


@pytest.mark.parametrize("branch", ["team/api", "renamed"])
def test_a_synthetic_merge_is_judged_as_its_branch_whatever_that_is_called(stage, branch):
    person = stage.branch_off("origin/team/api")
    assert stage.pull_request(branch) == (0, [("api",)])

    person.commit(FOREIGN)
    assert stage.pull_request(branch) == (1, [("api", "foreign-path", "not-done")])


def test_merging_the_target_in_is_no_offence_but_an_edit_hidden_in_that_merge_is(stage):
    stage.branch_off("origin/team/api")
    stage.merge("origin/trunk")
    assert stage.pull_request("renamed") == (0, [("api",)])

    stage.branch_off("origin/team/api")
    stage.merge("origin/trunk", hidden_edit=FOREIGN)
    assert stage.pull_request("renamed") == (1, [("api", "foreign-path", "not-done")])


def test_a_tag_with_the_name_of_the_base_branch_does_not_stand_in_for_it(stage):
    person = stage.branch_off("origin/team/api")
    person.commit(FOREIGN)
    person.git("tag", "trunk")

    assert answer(person.gitteam("check", "--json", "--base", "trunk")) == (1, [("api", "foreign-path", "not-done")])


def test_a_merge_that_drops_the_targets_work_is_refused(stage):
    stage.branch_off("origin/team/api").git("merge", "--quiet", "-s", "ours", "origin/trunk")

    assert stage.pull_request("team/api") == (1, [("api", "not-done")])


def test_an_integration_branch_is_judged_one_merged_branch_at_a_time(stage):
    person = stage.branch_off("origin/trunk~")
    stage.merge("origin/team/api")
    person.commit({"README.md": "A person's glue.\n"})
    stage.merge("origin/team/web")
    assert stage.pull_request("integration") == (0, [("api",), ("person",), ("web",)])

    tampered = stage.branch_off("origin/team/api").commit(FOREIGN)
    stage.branch_off()
    stage.merge(tampered, "origin/team/web")
    assert stage.pull_request("integration") == (1, [("api", "foreign-path", "not-done"), ("web",)])


def test_what_an_integration_merge_adds_is_a_change_of_its_own(stage):
    stage.branch_off()
    stage.merge("origin/team/api", hidden_edit=FOREIGN)
    assert stage.pull_request("integration") == (0, [("api",), ("person",)])

    stage.branch_off()
    stage.merge("origin/team/api", hidden_edit=FOREIGN, message="Merge\n\nGitteam-Teammate: api")
    assert stage.pull_request("integration") == (1, [("api",), ("api", "foreign-path", "stale-record", "not-done")])


def test_a_wider_team_file_earlier_in_the_range_permits_nothing(stage):
    widened = stage.branch_off().commit({".gitteam/team.yaml": "roles: [{name: api, owns_files: [/src/]}]\n"})
    tampered = stage.branch_off("origin/team/api").commit(FOREIGN)
    stage.branch_off(widened)
    stage.merge(tampered)

    assert stage.pull_request("integration") == (1, [("person",), ("api", "foreign-path", "not-done")])


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_a_merge_group_is_judged_one_pull_request_at_a_time(stage, method):
    persons = stage.branch_off().commit({"README.md": "A person's change.\n"})
    person = stage.branch_off()
    for branch in ("origin/team/api", persons, "origin/team/web"):
        if method == "rebase":
            person.git("cherry-pick", f"origin/trunk..{branch}")
        else:
            getattr(stage, method)(branch)

    assert stage.merge_group() == (0, [("api",), ("person",), ("web",)])


def test_a_merge_group_with_one_bad_entry_is_refused(stage):
    tampered = stage.branch_off("origin/team/api").commit(FOREIGN)
    stage.branch_off()
    stage.squash(tampered)
    stage.squash("origin/team/web")

    assert stage.merge_group() == (1, [("api", "foreign-path", "not-done"), ("web",)])


@pytest.mark.parametrize("branch", ["team/stacked", "renamed"])
def test_a_stacked_branch_is_told_what_to_land_first(stage, branch):
    stage.branch_off("origin/team/stacked")

    assert stage.pull_request(branch) == (1, [("stacked", "unlanded-dependency")])


@pytest.mark.parametrize("squash", [False, True])
def test_a_person_can_revert_a_landing_and_revert_the_revert(stage, squash):
    stage.forge.merge("team/api", squash=squash)
    stage.person.git("fetch", "--quiet")
    person = stage.branch_off()
    person.git("revert", "--no-edit", *([] if squash else ["-m1"]), "HEAD")
    assert stage.pull_request("revert-1-team/api") == (0, [("person",)])

    person.git("push", "--quiet", "origin", "HEAD:trunk")
    person.git("revert", "--no-edit", "HEAD")
    assert stage.pull_request("again") == (0, [("person",)])


def test_a_branch_with_a_role_but_no_task_gets_the_team_files_rules(stage):
    person = stage.branch_off()
    person.commit({"src/web/new.ts": "new\n"})
    assert stage.pull_request("cloud/1") == (0, [("web",)])

    head = person.commit({"src/api/app.py": "PORT = 2\n"})
    assert stage.pull_request("cloud/1") == (1, [("web", "foreign-path")])

    stage.branch_off()
    stage.merge(head, message="Merge pull request #1 from org/cloud/1")
    assert stage.merge_group() == (1, [("web", "foreign-path")])


def test_people_and_bots_pass_unless_the_team_refuses_the_unattributed(stage):
    person = stage.branch_off()
    person.commit(FOREIGN)
    assert stage.pull_request("fix") == (0, [("person",)])

    strict = HISTORIES_TEAM + "ci: {unattributed: refuse, allow: ['dependabot[bot]']}\n"
    stage.branch_off().commit({".gitteam/team.yaml": strict})
    person.git("push", "--quiet", "origin", "HEAD:trunk")
    assert pull_request_job(stage.forge, "fix") == (1, [("person", "unattributed")])

    person.write({"package.json": "{}\n"})
    person.git("add", ".")
    person.git("commit", "--quiet", "-m", "Bump", "--author", "dependabot[bot] <bot@example.com>")
    assert stage.pull_request("dependabot/npm") == (0, [("person",)])

    stage.branch_off()
    stage.merge("origin/team/api", hidden_edit=FOREIGN)
    assert stage.pull_request("integration") == (1, [("api",), ("person", "unattributed")])


def test_signs_that_disagree_are_refused(stage):
    person = stage.branch_off("origin/team/api")
    assert stage.pull_request("cloud/1") == (1, [("api", "identity-mismatch")])
    assert "identity-mismatch" in stage.pull_request("team/web")[1][0]

    person.git("commit", "--quiet", "--allow-empty", "-m", "Mine\n\nGitteam-Role: web")
    assert stage.pull_request("team/api") == (1, [("api", "identity-mismatch")])


def test_without_a_ledger_it_could_not_check_unless_the_team_file_refuses(stage):
    stage.forge.git("branch", "--quiet", "-D", "gitteam/ledger")
    stage.branch_off()
    stage.squash("origin/team/api", message="")
    assert stage.pull_request("renamed") == (3, [("api", "no-ledger")])

    stage.person.commit(FOREIGN)
    assert stage.pull_request("renamed") == (1, [("api", "foreign-path", "no-ledger")])


def test_a_shallow_single_branch_clone_fetches_what_it_needs_or_says_that_it_could_not_check(stage):
    clone = stage.forge.clone("shallow", "--depth=1", "--branch=team/api")
    assert clone.refusal("check", "--base", "trunk", "--no-fetch", code=3) == ["incomplete-clone"]
    stage.forge.go_offline()
    assert clone.refusal("check", code=3) == ["offline"]

    stage.forge.come_back()
    assert answer(clone.gitteam("check", "--json")) == (0, [("api",)])


def test_a_clone_cut_off_above_the_merge_base_is_never_judged(stage):
    clone = stage.forge.clone("shallow", "--depth=1", "--no-single-branch")

    assert clone.refusal("check", "--head", "origin/team/api", "--no-fetch", code=3) == ["incomplete-clone"]
    assert answer(clone.gitteam("check", "--head", "origin/team/api", "--json")) == (0, [("api",)])


def test_a_full_clone_stays_full(stage):
    clone = stage.forge.clone("full", "--single-branch", "--branch=team/api")

    clone.gitteam("check").passes()

    assert clone.git("rev-parse", "--is-shallow-repository") == "false"


def test_gitlab_variables_name_the_base_and_the_branch(stage):
    stage.branch_off().commit({"src/api/app.py": "PORT = 2\n"})
    stage.person.git("push", "--quiet", "origin", "HEAD:refs/merge-requests/1/head")
    env = {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "trunk", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "cloud/1"}

    assert stage.forge.ci_checkout("refs/merge-requests/1/head").refusal("check", env=env) == ["foreign-path"]


def test_pull_request_target_judges_the_head_that_it_did_not_check_out(stage):
    head = stage.branch_off("origin/team/api").commit(FOREIGN)
    stage.person.git("push", "--quiet", "origin", "HEAD:refs/pull/1/head")
    job = stage.forge.ci_checkout("trunk")
    job.write({".git/event.json": json.dumps({"pull_request": {"head": {"sha": head}}})})
    env = {"GITHUB_EVENT_NAME": "pull_request_target", "GITHUB_BASE_REF": "trunk", "GITHUB_HEAD_REF": "x"}

    assert job.refusal("check", env=env, code=2) == ["bad-usage"]
    assert "foreign-path" in job.refusal("check", env=env | {"GITHUB_EVENT_PATH": f"{job.path}/.git/event.json"})


def test_a_person_may_reformat_a_landed_record_but_not_rewrite_it(stage):
    stage.forge.merge("team/api")
    stage.person.git("fetch", "--quiet")
    [record] = stage.branch_off().git("ls-files", ".gitteam/tasks").split()
    stage.person.commit({record: stage.person.read(record).partition("---\n")[2]})
    assert stage.pull_request("format") == (0, [("person",)])

    stage.person.commit({record: stage.person.read(record).replace("Do the task", "Do another")})
    assert stage.pull_request("format")[0] == 1


def test_a_plain_clone_takes_the_target_that_the_team_file_names(stage):
    stage.branch_off().commit({".gitteam/team.yaml": HISTORIES_TEAM + "target: develop\n"})
    stage.person.git("push", "--quiet", "origin", "HEAD:trunk")
    develop = stage.person.commit({"NOTES.md": "Only on develop.\n"})
    stage.person.git("push", "--quiet", "origin", "HEAD:refs/heads/develop")

    assert stage.forge.clone("plain", "--branch", "team/api").json("check")["base"] == develop
