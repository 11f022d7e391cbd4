"""gitteam's side of each forge, against a real Gitea and, through the real gh and glab, stand-ins for the others."""

import pytest

from gitteam.forges import client_of
from gitteam.forges.client import NotFound, NotSignedIn
from gitteam.git.remote import Remote
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot

from support.forges import FORGES
from support.project import TEAM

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
    assert (merged.number, merged.state, merged.merge_commit) == (pull.number, "merged", forge.tip("trunk"))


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
    assert (request.is_draft, pull.draft, pull.base, pull.body) == (True, True, "release", request.body)
    assert client.find(api.branch).state == "closed"
    for variable in ("GITEA_TOKEN", "GH_TOKEN", "GITLAB_TOKEN"):
        monkeypatch.setenv(variable, "an-expired-token")
    with pytest.raises(NotSignedIn):
        client.request(request.number)
