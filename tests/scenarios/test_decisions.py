import json
import os
import select
import subprocess
import sys
from unittest import mock

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event
from gitteam.model.task import Decision

from support.person import decide, ssh_key, typing
from support.project import TEAM

APPROVED = TEAM.replace("[/src/api/]", "[/src/api/]\n    approve: true")


def inbox(project):
    return [(item["name"], item["kind"], item["command"]) for item in project.json("inbox")["items"]]


def test_work_waits_for_a_person_and_the_approval_covers_only_what_was_shown(make_project, home):
    project = make_project(APPROVED + "notify: echo >>~/notified\n")
    api = project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    assert project.refusal("land", "api") == ["unapproved"]
    assert inbox(project) == [("api", "approval", "gitteam approve api")]
    assert (home / "notified").read_text() == "api waits for approval (gitteam approve api)\n"
    with typing("\n"):
        assert project.refusal("approve", "api") == ["declined"]

    assert "  -PORT = 1\n  +PORT = 2\n" in decide(project, "approve", "api").stderr
    assert project.state("api") == "ready"
    api.finish({"src/api/app.py": "PORT = 3\n"})
    assert project.refusal("land", "api") == ["unapproved"]

    def commit_while_the_person_reads(_):
        api.commit({"src/api/app.py": "PORT = 4\n"})
        return True

    with typing(""), mock.patch("gitteam.cli.deciding.confirmed", commit_while_the_person_reads):
        assert project.refusal("approve", "api") == ["changed-since-review"]
    api.finish()
    decide(project, "approve", "api")
    project.gitteam("land", "api").passes()
    assert "Gitteam-Approved-By: test@example.com" in project.trailers()


def test_no_agent_and_no_script_can_decide(make_project):
    project = make_project(APPROVED)
    project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    ledger = project.head("gitteam/ledger")
    commands = [["approve"], ["reject"], ["answer", "Q1", "yes"], ["grant", "README.md"], ["extend"]]
    signs = ["CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SESSION_ID", "GITTEAM_TEAMMATE", "GITTEAM_JUDGE"]
    for (verb, *rest), names in zip(commands, [*signs, "CLAUDECODE CLAUDE_CODE_ENTRYPOINT"], strict=True):
        with typing("y\n"):
            assert project.refusal(verb, "api", *rest, env=dict.fromkeys(names.split(), "1")) == ["human-only"]
    assert project.refusal("approve", "api", stdin="y\n") == ["human-only"]
    assert project.head("gitteam/ledger") == ledger


def test_a_person_in_an_ides_terminal_can_decide(project):
    api = project.start("api")

    with typing("y\n"):
        project.gitteam("grant", "api", "src/web/a.ts", env={"CLAUDECODE": "1", "CLAUDE_CODE_SSE_PORT": "1"}).passes()

    assert project.write_denial(api, "src/web/a.ts") is None


def test_a_keys_passphrase_is_asked_for_on_the_terminal_of_a_desktop(project, home):
    project.run("ssh-keygen", "-q", "-t", "ecdsa", "-N", "long enough", "-f", home / "key").passes()
    (home / "key.pub").unlink()
    project.start("api")
    desktop = os.environ | {"DISPLAY": ":9", "SSH_ASKPASS": "/bin/false"}
    command = [sys.executable, "-m", "gitteam", "grant", "api", "src/web/a.ts", "--sign-key", str(home / "key")]
    terminal, its_end = os.openpty()
    on_terminal = {"preexec_fn": lambda: os.login_tty(its_end), "pass_fds": [its_end]}

    with subprocess.Popen(command, cwd=project.path, env=desktop, **on_terminal) as process:
        while process.poll() is None:
            if select.select([terminal], [], [], 0.05)[0] and b"Enter passphrase" in os.read(terminal, 4096):
                os.write(terminal, b"long enough\n")
    os.close(terminal)
    os.close(its_end)

    assert process.returncode == 0
    assert project.show("api")["decisions"][0]["signature"].startswith("-----BEGIN SSH SIGNATURE-----")


def test_a_rejection_stands_until_the_work_changes(make_project):
    project = make_project(APPROVED)
    api = project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    decide(project, "reject", "api", "Use 8080")
    api.finish()
    assert "rejected this change: Use 8080" in project.gitteam("land", "api").stderr
    assert inbox(project) == []
    api.finish({"src/api/app.py": "PORT = 8080\n"})
    assert inbox(project) == [("api", "approval", "gitteam approve api")]


def test_a_plan_needs_approval_before_the_first_write_and_again_when_it_grows(make_project):
    project = make_project(TEAM.replace("[/src/api/]", "[/src/api/]\n    approve_plan: true"))
    api = project.start("api")
    assert "[unapproved-plan]" in project.write_denial(api, "src/api/app.py")
    decide(project, "reject", "api", "--why", "Add a test")
    assert "rejected the plan of 'api': Add a test" in project.write_denial(api, "src/api/app.py")
    api.gitteam("declare", "--step", "Test it").passes()
    assert inbox(project) == [("api", "plan", "gitteam approve api")]
    assert ": Test it" in decide(project, "approve", "api").stderr
    assert project.write_denial(api, "src/api/app.py") is None
    api.gitteam("declare", "--step", "Rewrite everything").passes()
    assert "[unapproved-plan]" in project.write_denial(api, "src/api/app.py")


def test_an_override_is_for_one_rule_and_one_change_and_lands_with_its_reason(make_project):
    project = make_project(TEAM + "gates: [{name: tests, run: 'false'}]\n")
    api = project.start("api")
    api.commit({"src/api/app.py": "PORT = 2\n"})
    api.gitteam("step", "1").passes()
    assert project.refusal("approve", "api") == ["not-done"]
    assert project.refusal("approve", "api", "--override", "gate-failed", code=2) == ["bad-usage"]
    for rule in ("conflict", "gate-faild"):
        assert project.refusal("approve", "api", "--override", rule, "--why", "x") == ["not-overridable"]
    decide(project, "approve", "api", "--override", "gate-failed", "--why", "Flaky\nGitteam-Verdict: 10/10")
    api.finish()
    project.gitteam("land", "api").passes()
    assert project.trailers()[-1] == "Gitteam-Override: gate-failed by test@example.com: Flaky Gitteam-Verdict: 10/10"


def test_a_dead_end_becomes_one_inbox_item_and_a_grant_opens_it_at_once(project):
    api = project.start("api")
    assert project.write_denial(api, "docs/new.md") is None
    for _ in range(4):
        assert "[foreign-path]" in api.try_commit({"src/web/a.ts": "mine\n"}).stderr
    assert inbox(project) == [("api", "grant", "gitteam grant api src/web/a.ts")]
    decide(project, "grant", "api", "src/web/a.ts")
    assert project.write_denial(api, "src/web/a.ts") is None
    assert inbox(project) == []


def test_teammates_that_wait_on_each_other_are_shown_and_a_grant_supersedes_the_holder(project):
    api, web = project.start("api", claims=["one.txt"]), project.start("web", claims=["two.txt"])
    web.commit({"two.txt": "web\n"})
    api.gitteam("ask", "I need it", "--path", "two.txt").passes()
    web.gitteam("ask", "I need it", "--path", "one.txt").passes()
    assert project.gitteam("show", "api").stdout.startswith("api (api): waiting, for web; api, web wait on each other")
    web.finish()

    assert "two.txt moved from web" in decide(project, "grant", "api", "two.txt").stdout

    assert project.refusal("land", "web") == ["claimed-path"]
    api.finish({"two.txt": "api\n"})
    project.gitteam("land", "api").passes()


def test_what_cannot_be_granted_answered_or_extended_is_refused(project):
    api, _, _ = project.start("api"), project.start("web"), project.spawn("reviewer")
    decide(project, "grant", "api", "docs/")
    assert project.refusal("grant", "web", "docs/a.md") == ["claimed-path"]
    assert project.refusal("grant", "web", api.record_path) == ["protected-path"]
    assert project.refusal("grant", "reviewer", "README.md") == ["read-only"]
    assert project.refusal("answer", "api", "Q7", "yes", code=2) == ["unknown-question"]
    assert project.refusal("extend", "api") == ["nothing-to-extend"]
    assert project.refusal("extend", "api", "--budget", "lots", code=2) == ["bad-usage"]


def test_on_a_terminal_the_inbox_walks_through_its_items(make_project):
    project = make_project(APPROVED)
    project.start("api").finish({"src/api/app.py": "PORT = 2\n"})
    web = project.start("web")
    web.gitteam("ask", "Which colour?").passes()
    web.gitteam("ask", "I need the port", "--path", "src/api/port.py").passes()
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\nBlue\ny\nn\nAsk api for it\n")

    subprocess.run(["gitteam", "inbox"], cwd=project.path, stdin=terminal, stdout=terminal, check=True, timeout=120)

    os.close(keyboard), os.close(terminal)
    assert project.state("api") == "ready"
    assert [decision["text"] for decision in project.show("web")["decisions"]] == ["Blue", "Ask api for it"]
    assert inbox(project) == []


@pytest.fixture
def signed(make_project, tmp_path):
    key, line = ssh_key(tmp_path, "approver@example.com")
    project = make_project(APPROVED + f"approvers: {json.dumps([line])}\n")
    return project, project.start("api").finish({"src/api/app.py": "PORT = 2\n"}), key


def test_with_approvers_only_a_listed_key_decides(signed, tmp_path):
    project, api, key = signed
    stranger, _ = ssh_key(tmp_path, "eve@example.com")
    with typing("y\n"):
        assert project.refusal("approve", "api") == ["unsigned-decision"]
    assert project.refusal("approve", "api", "--sign-key", stranger) == ["not-an-approver"]
    assert project.refusal("approve", "api", "--sign-key", "missing", code=2) == ["bad-key"]

    def forge(snapshot):
        task = snapshot.task(api.task_id)
        task.decisions.append(Decision("approve", "approver@example.com", now(), api.head()))
        return Event("approve", task, "forged")

    transact(Repo.open(str(project.path)), forge)
    assert project.refusal("land", "api") == ["unapproved"]

    project.gitteam("approve", "api", "--sign-key", key).passes()
    project.gitteam("land", "api").passes()
    assert "Gitteam-Approved-By: approver@example.com" in project.trailers()


def test_a_signed_approval_is_of_what_review_showed_and_lapses_with_its_key(signed, tmp_path):
    project, api, key = signed
    project.gitteam("review", "api").passes()
    api.finish({"src/api/app.py": "PORT = 3\n"})
    assert project.refusal("approve", "api", "--sign-key", key) == ["changed-since-review"]
    project.gitteam("approve", "api", "--sign-key", key, "--commit", "team/api").passes()
    assert project.state("api") == "ready"

    _, successor = ssh_key(tmp_path, "bo@example.com")
    project.commit({".gitteam/team.yaml": APPROVED + f"approvers: {json.dumps([successor])}\n"})

    assert project.refusal("land", "api") == ["unapproved"]


def test_a_plan_and_a_doubt_that_wait_for_a_person_are_announced_once_without_a_run(make_project, home):
    keys = "[/src/api/]\n    approve_plan: true\n    resolve_by: human"
    api = make_project(TEAM.replace("[/src/api/]", keys) + "notify: echo >>~/notified\n").start("api")
    assert (home / "notified").read_text() == "the plan of api waits for approval (gitteam approve api)\n"

    api.gitteam("doubt", "Which port?").passes()

    assert (home / "notified").read_text().splitlines()[1:] == ["api is unsure: Which port? (gitteam inbox)"]


def test_waiving_the_open_doubts_does_not_waive_a_later_one(project):
    api = project.start("api").finish({"src/api/x.py": "x\n"})
    api.gitteam("doubt", "Is the name right?").passes()
    decide(project, "approve", "api", "--override", "open-uncertainty", "--why", "Any name will do")
    assert project.state("api") == "ready"

    api.gitteam("doubt", "Does it lose data?").passes()

    assert set(project.refusal("land", "api")) == {"open-uncertainty", "stale-record"}


def test_a_refused_path_needs_describing_only_once_its_refusal_is_overridden(project):
    api = project.spawn("api")
    api.gitteam("declare", "--intent=i", "--confidence=low", "--reason=r", "--step=s").passes()
    api.gitteam("step", "1").passes()
    api.commit({"src/web/a.ts": "mine\n"}, skip_hooks=True)
    assert api.refusal("done") == ["foreign-path"]

    decide(project, "approve", "api", "--override=foreign-path", "--why=Just this once")

    assert api.refusal("done") == ["undescribed-change"]
    api.gitteam("declare", "--file=/src/web/a.ts:It had to change").passes()
    api.gitteam("done").passes()
    project.gitteam("land", "api").passes()


def test_asking_twice_adds_nothing_and_asking_for_a_free_file_is_refused(make_project):
    api = make_project(TEAM + "notify: 'false'\n").start("api")

    assert "warning: notify failed" in api.gitteam("ask", "Which port?").passes().stderr
    assert api.json("ask", "Which port?")["id"] == "Q1"
    assert api.refusal("ask", "May I?", "--path", "notes.txt") == ["nothing-to-grant"]
