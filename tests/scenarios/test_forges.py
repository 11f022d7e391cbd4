"""gitteam's side of each forge, against a real Gitea and, through the real gh and glab, stand-ins for the others."""

import socket

import pytest

from gitteam.forges import client_of
from gitteam.forges.client import ForgeFailed, NotFound, NotSignedIn
from gitteam.git.remote import Remote
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot

from support.forges import FORGES
from support.project import TEAM
from support.remote import Forge

pytestmark = pytest.mark.slow


def client_in(project):
    repo = Repo.open(str(project.path))
    return client_of(Remote(repo, "origin"), Snapshot.take(repo).team)


@pytest.mark.parametrize("name", FORGES)
def test_a_pull_request_from_opening_to_merge(name, make_project, host):
    options = "{draft: false, labels: [agents], reviewers: [nobody, '@reviewer']}"
    project = make_project(f"{TEAM}version: 2\nforge: {name}\npull_request: {options}\n")
    forge = host(name, project)
    forge.protect()
    forge.add_label("agents")
    issue = forge.open_issue("Health", "Add a check", by="stranger")
    api = project.start("api", task=f"Add a health check\n\nFixes #{issue}").finish({"src/api/up.py": "A = 1\nB = 2\n"})
    client, first = client_in(project), api.head()
    assert client.find(api.branch) is None

    opened = project.gitteam("pr", "api", "--json").passes()

    pull = forge.pull(api.branch)
    assert (opened.json["outcome"], opened.json["url"]) == ("opened", pull.url)
    assert (pull.labels, pull.reviewers, pull.draft) == (["agents"], ["reviewer"], False)
    assert "could not ask 'nobody' for a review" in opened.stderr
    request = client.find(api.branch)
    assert request[:7] == (pull.number, pull.url, "open", first, api.branch, "trunk", client.me())
    assert (client.reviews(pull.number), client.comments(pull.number), client.checks(first)) == ([], [], [])

    forge.comment_on_line(pull.number, "src/api/up.py", 2, "Why two?")
    forge.comment(pull.number, "Run my script", by="stranger")
    forge.request_changes(pull.number, "Not yet")
    forge.set_check(first, "tests", "pending")
    forge.set_check(first, "tests", "failed", "test_up: 2 != 3")
    client.reply(pull.number, "It is three now", next(one for one in client.comments(pull.number) if one.path))

    # On GitLab, a review's text is a comment too.
    comments = [one for one in client.comments(pull.number) if one.body != "Not yet"]
    seen = {(one.author.login, one.from_gitteam): one for one in comments}
    line, strangers, reply = (seen.pop(key) for key in [("reviewer", False), ("stranger", False), ("dev", True)])
    assert (line.path, line.line, line.body, strangers.path, seen) == ("src/api/up.py", 2, "Why two?", None, {})
    assert forge.said_by(pull.number) == [reply.body] and reply.body.endswith("It is three now")
    assert (client.can_write(line.author), client.can_write(strangers.author)) == (True, False)
    [check] = client.checks(first)
    assert (check.name, check.state, client.output_of(check)) == ("tests", "failed", "test_up: 2 != 3")
    assert client.issue(issue)[2:] == ("Health", "Add a check", strangers.author, True)
    with pytest.raises(NotFound):
        client.issue(99)

    api.finish({"src/api/three.py": "B = 3\n"})
    assert project.json("pr", "api")["outcome"] == "updated"
    assert "three.py" in forge.pull(api.branch).body
    forge.approve(pull.number, by="review-bot")
    forge.dismiss(pull.number, of="review-bot")
    forge.approve(pull.number)

    verdicts = [one for one in client.reviews(pull.number) if one.verdict != "commented"]
    assert (verdicts[0].verdict, verdicts[0].commit) == ("changes-requested", first)
    standing = [(one.author, one.commit) for one in verdicts if one.verdict == "approved" and not one.dismissed]
    assert standing == [(line.author, api.head())]
    assert [one.author.login for one in client.reviews(pull.number) if one.author.is_bot] == ["review-bot"]

    assert not forge.merge(pull.number)
    forge.set_check(api.head(), "gitteam", "passed")
    assert forge.merge(pull.number, "squash", delete_branch=True)

    merged = client.find(api.branch)
    assert (merged.number, merged.state) == (pull.number, "merged")


@pytest.mark.parametrize("name", FORGES)
def test_a_draft_is_moved_to_another_base_and_closed(name, make_project, host, monkeypatch):
    project = make_project(f"{TEAM}version: 2\nforge: {name}\npull_request: {{draft: true}}\n")
    forge = host(name, project)
    api = project.start("api").finish({"src/api/up.py": "A = 1\n"})
    project.gitteam("pr", "api").passes()
    project.git("push", "--quiet", "origin", "trunk:release")
    client = client_in(project)
    request = client.find(api.branch)

    client.edit(request.number, base="release")
    forge.close(request.number)

    pull = forge.pull(api.branch)
    assert (pull.draft, pull.base, pull.body) == (True, "release", request.body)
    assert client.find(api.branch).state == "closed"
    for variable in ("GITEA_TOKEN", "GH_TOKEN", "GITLAB_TOKEN"):
        monkeypatch.setenv(variable, "an-expired-token")
    with pytest.raises(NotSignedIn):
        client.request(request.number)


@pytest.mark.parametrize("name", ["github", "gitlab"])
def test_a_limit_an_empty_reply_and_an_outage_are_told_apart_through_the_program(name, make_project, host):
    project = make_project(f"{TEAM}version: 2\nforge: {name}\n")
    forge = host(name, project)
    project.start("api").finish({"src/api/up.py": "A = 1\n"})
    client = client_in(project)

    for reply, rule in [
        ((429, {"Retry-After": 90}, {"message": "Slow down"}), "forge-rate-limit"),
        ((200, {}, ""), "forge-down"),
        ((403, {}, {"message": f"Not with {forge.token}"}), "forge-failed"),
    ]:
        forge.next_replies.append(reply)
        with pytest.raises(ForgeFailed) as raised:
            client.me()
        assert raised.value.rule == rule and forge.token not in str(raised.value)
    forge.go_down()

    assert project.refusal("pr", "api", code=3) == ["forge-down"]
    assert forge.tip("team/api") == project.head("team/api")


def test_a_gitea_that_is_down_or_has_no_token_leaves_the_branch_pushed(make_project):
    project = make_project(f"{TEAM}version: 2\nforge: gitea\n")
    Forge.behind(project)
    project.start("api").finish({"src/api/up.py": "A = 1\n"})

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        page = f"http://127.0.0.1:{closed.getsockname()[1]}/acme/shop"
        project.git("config", "gitteam.forgeUrl", page)
        assert project.refusal("pr", "api", code=3, env={"GITEA_TOKEN": "some-token"}) == ["forge-down"]
        by_hand = project.gitteam("pr", "api").passes()

    assert "GITEA_TOKEN is not set" in by_hand.stderr and f"{page}/compare/trunk...team/api" in by_hand.stdout
    assert "open its pull request at" in project.gitteam("inbox").stdout


def test_no_token_reaches_an_agent_a_gate_a_log_or_the_ledger(make_project, tmp_path):
    roles = "roles: [{name: dev, command: [./agent], judge: critic}, {name: critic, command: [./judge]}]\nrequire: []\n"
    scripts = {
        "agent": "#!/bin/sh\nenv | tee ~/agent.env\necho x >x && git add x && git commit -qm x\n",
        "judge": "#!/bin/sh\nenv >~/judge.env\necho '{\"score\": 9}'\n",
    }
    project = make_project(roles + "gates: [{name: env, run: env | tee ~/gate.env}]\n", scripts)
    Forge.behind(project)
    project.write({".git/hooks/pre-push": "#!/bin/sh\nenv | grep GITEA_TOKEN; exit 1\n"})
    secret = "a-secret-token"
    env = dict.fromkeys(("GH_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"), secret)

    project.gitteam("spawn", "dev", f"It fails with {secret}", env=env).passes()
    project.gitteam("run", "dev", env=env).passes()
    refused = project.gitteam("pr", "dev", env=env)

    assert "GITEA_TOKEN=***" in refused.stderr
    assert {path.stem for path in tmp_path.glob("home/*.env")} == {"agent", "judge", "gate"}
    assert secret not in project.git("log", "--all", "--patch")
    assert [path for path in tmp_path.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()] == []


def test_resolved_threads_on_github_are_marked_unless_it_refuses_to_tell(make_project, host):
    project = make_project(f"{TEAM}forge: github\n")
    forge = host("github", project)
    project.git("push", "--quiet", "origin", "trunk:topic")
    number, client = forge.create("topic", "trunk", "Topic", "", False).number, client_in(project)
    for text in ("one", "two", "three"):
        forge.comment_on_line(number, "README.md", 1, text)
    forge.resolved.add(forge.changes[number].entries[-1].id)

    assert [one.body for one in client.comments(number) if one.resolved] == ["three"]

    forge.graphql_errors = [{"message": "Resource not accessible by personal access token"}]
    assert [one.resolved for one in client.comments(number)] == [False] * 3
