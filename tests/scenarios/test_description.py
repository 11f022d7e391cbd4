"""What a reviewer reads in a pull request."""

import pytest

from gitteam.forges.description import merged_body
from gitteam.forges.template import in_template
from gitteam.git.remote import Remote
from gitteam.git.repo import Repo
from gitteam.ledger.events import is_by_a_person
from gitteam.ledger.snapshot import Snapshot

from support.project import TEAM, Teammate
from support.remote import Forge

OURS = "<!-- gitteam:start -->\n\nours\n\n<!-- gitteam:end -->\n"
AN_AGENT = {"CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"}
TASK = "Add a check\n\nAs in [the spec](https://a.invalid), with `ping()`. Fixes #1"


def test_it_leads_with_the_summary_and_folds_the_rest(make_project):
    project = make_project(TEAM + "gates: [{name: tests, run: 'true'}]\n")
    Forge.behind(project)
    api = project.start("api", task=TASK)
    api.gitteam("doubt", "Is the path taken?").passes()
    api.gitteam("resolve", "U1", "--evidence", "grep finds no other use").passes()
    commit = api.commit({"src/api/up.py": "A = 1\n"}, "Add ping\n\nCloses #1, and fixes #3")
    api.gitteam("done", "--steps=all", "--summary", "Adds `ping()`. Fixes #2").passes()

    shown, _, folded = project.json("pr", "api")["body"].partition("<details>")

    assert shown.split("\n\n") == [
        "<!-- gitteam:start -->",
        "Adds `ping()`. Fixes \\#&#8288;2",
        "Fixes #1",
        "**Needs attention**",
        f"- **Merging may close an issue** that the task does not name: {commit[:12]} says fixes \\#&#8288;3\n"
        "- **Doubt:** Is the path taken?\n  - Evidence: grep finds no other use",
        "**Gates:** `tests` passed · **Verdict:** this role has no judge",
        "",
    ]
    assert "> As in [the spec](https://a.invalid), with `ping()`. Fixes #1" in folded


@pytest.mark.slow
def test_neither_a_task_nor_a_template_from_an_agent_closes_an_issue(project):
    Forge.behind(project)
    api = Teammate(project.json("spawn", "api", f"Fixes #1. {TASK}", env=AN_AGENT)).declare()
    api.finish({"pull_request_template.md": "Fixes #1\n"})

    title, body = map(project.json("pr", "api").get, ("title", "body"))

    assert title == "api: Fixes issue 1. Add a check"
    assert "the spec" in body and "#1" not in body and "https://" not in body


@pytest.mark.slow
@pytest.mark.parametrize("env", [{}, AN_AGENT])
def test_a_list_is_a_persons_only_if_a_person_runs_it(make_team, home, env):
    project = make_team()
    (home / "tasks.yaml").write_text("tasks: [{id: one, role: dev, task: 'Fixes #1'}]\n")

    project.gitteam("run", "--tasks", home / "tasks.yaml", env=env)

    snapshot = Snapshot.take(Repo.open(str(project.path)))
    assert is_by_a_person(snapshot.repo, snapshot.state.oid, snapshot.state.named("one")) == (not env)


def test_the_template_is_found_where_the_forge_looks(project):
    project.git("remote", "add", "origin", "unused")
    start = project.head()

    def described(host, files):
        project.git("reset", "--quiet", "--hard", start)
        project.git("remote", "set-url", "origin", f"https://{host}.invalid/org/repo")
        project.commit(files, skip_hooks=True)
        repo = Repo.open(str(project.path))
        return in_template(Remote(repo, "origin"), Snapshot.take(repo), OURS)

    for host, path, *others in [
        ("github", ".github/PULL_REQUEST_TEMPLATE.md", "pull_request_template.md"),
        ("github", "docs/Pull_Request_Template.txt", ".gitea/pull_request_template.md"),
        ("github", ".github/PULL_REQUEST_TEMPLATE/only.md"),
        ("gitlab", ".gitlab/merge_request_templates/Default.md", ".gitlab/merge_request_templates/Bug.md"),
        ("gitea", ".gitea/pull_request_template.md", ".github/pull_request_template.md"),
        ("unknown", ".forgejo/pull_request_template.md"),
    ]:
        assert described(host, {path: "## Risk\n"} | dict.fromkeys(others, "wrong")) == f"{OURS}\n## Risk\n", path
    assert described("github", {f"PULL_REQUEST_TEMPLATE/{one}.md": "x" for one in ("bug", "feature")}) == OURS
    assert described("github", {"pull_request_template.md": "x" * 70_000}) == OURS
    saved = "\ufeff---\r\nname: x\r\nlabels:\r\n- a\r\n---\r\n## Summary\r\n<!-- Say what -->\r\n\r\n## Risk\r\n"
    assert described("gitea", {"pull_request_template.md": saved}) == (
        f"## Summary\n<!-- Say what -->\n\n{OURS}\n## Risk\n"
    )


def test_an_update_keeps_the_template_as_people_filled_it_in():
    filled = f"## Summary\n\n{OURS}\n- [x] Tested\n"
    newer = f"## Summary\n\n{OURS.replace('ours', 'newer')}\n- [ ] Tested\n"

    assert merged_body(filled, newer) == filled.replace("ours", "newer")


@pytest.mark.parametrize("mark", ["<!-- gitteam:start -->", "<!-- gitteam:end -->"])
def test_updates_keep_a_persons_notes_after_one_mark_was_deleted(mark):
    edited = f"{OURS.replace(mark, '')}\nMy notes\n"

    twice = merged_body(merged_body(edited, OURS), OURS.replace("ours", "newer"))

    assert twice == f"{edited.strip()}\n\n{OURS.replace('ours', 'newer')}"
