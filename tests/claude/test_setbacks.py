"""`run` on the real Claude Code CLI, when the API, a setting or a background command gets in the way."""

import json
import time

import pytest

from support.agents import commits
from support.model import ApiError, bash, tool

pytestmark = pytest.mark.slow

OPEN = "roles: [{name: api}]\nrequire: []\n"
WORK = bash(commits("a.txt"))


def inbox(project):
    return [(item["kind"], item["message"]) for item in project.json("inbox")["items"]]


def at_limit_once(resets, then):
    """A step that meets a subscription's limit, which lasts until three seconds after it is first met."""

    def step(_):
        if not resets:
            resets.append(int(time.time()) + 3)
        elif time.time() >= resets[0]:
            return then
        limit = {"status": "rejected", "reset": str(resets[0]), "representative-claim": "five_hour"}
        headers = tuple((f"anthropic-ratelimit-unified-{name}", value) for name, value in limit.items())
        return ApiError(429, "rate_limit_error", headers)

    return step


def test_a_teammate_and_its_judge_wait_out_a_usage_limit(make_project, model):
    team = "roles: [{name: api, judge: critic}, {name: critic, agent: critic}]\nrequire: []\n"
    project = make_project(team, {".claude/agents/critic.md": "---\nname: critic\ndescription: d\n---\n%%critic%%\n"})
    agents, judges = [], []
    project.spawn("api", task=model.script("api", at_limit_once(agents, WORK)))
    model.script("critic", at_limit_once(judges, tool("StructuredOutput", score=9, findings=[])))
    # Only a subscription has such limits. With no retries, nothing but the reported reset can help.
    env = model.env | {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "not-a-secret", "GITTEAM_RETRY_DELAYS": ","}
    # Whatever else a subscriber's CLI asks for stays on this machine.
    env |= {"HTTPS_PROXY": env["ANTHROPIC_BASE_URL"], "NO_PROXY": "127.0.0.1"}

    project.gitteam("run", "--land", env=env).passes()

    assert project.state("api") == "landed"
    assert project.events("api").count("launch") == 4


def test_a_refused_session_is_replaced_by_one_that_knows_the_work_so_far(make_project, model):
    project = make_project(OPEN)
    begin = bash("echo half >draft.txt; echo 1 >a.txt; git add a.txt; git commit -qm 'Count to one'")

    def first(request):
        return bash("git add -A; git commit -qm Finish") if "earlier session" in json.dumps(request) else begin

    def second(request):
        return "Finished." if "earlier session" in json.dumps(request) else ApiError(400, "invalid_request_error")

    project.spawn("api", task=model.script("api", first, second))
    project.gitteam("tell", "api", "Keep it short").passes()

    project.gitteam("run", env=model.env).passes()

    for known in ("Count to one", "draft.txt", "Keep it short", "gitteam done"):
        assert known in model.heard("api")
    shown = project.show("api")
    assert (shown["state"], shown["closing_messages"]) == ("ready", ["Finished."])


def test_each_launch_of_a_resumed_session_is_booked_at_its_own_cost(make_project, model):
    project = make_project(OPEN)
    project.spawn("api", task=model.script("api", WORK))
    project.gitteam("run", env=model.env).passes()
    for_two_answers = project.show("api")["spend"]["usd"]

    for message in ("One more thing", "And another"):
        project.gitteam("tell", "api", message, env=model.env).passes()
        project.gitteam("run", env=model.env).passes()

    assert (len(model.requests["api"]), project.events("api").count("launch")) == (4, 3)
    assert project.show("api")["spend"]["usd"] == pytest.approx(2 * for_two_answers) != 0


def test_a_server_left_in_the_background_holds_nothing_up_and_the_cost_is_known(make_project, model):
    project = make_project(OPEN)
    project.spawn("api", task=model.script("api", bash("sleep 900", run_in_background=True), WORK, "It is served."))

    project.gitteam("run", "--land", env=model.env | {"GITTEAM_SILENCE": "20s"}).passes()

    shown = project.show("api")
    assert (shown["state"], shown["closing_messages"]) == ("landed", ["It is served."])
    assert shown["spend"]["usd"] > 0


def test_a_rule_that_asks_before_a_commit_is_named_in_the_inbox_and_can_be_taken_out(make_project, model):
    project = make_project(
        OPEN, {".claude/settings.json": json.dumps({"permissions": {"ask": ["Bash(git commit *)"]}})}
    )
    project.spawn("api", task=model.script("api", bash("echo 1 >a.txt; git add a.txt"), bash("git commit -qm Work")))

    project.gitteam("run", env=model.env)

    [(kind, message)] = inbox(project)
    assert (kind, project.events("api").count("launch")) == ("cannot-commit", 1)
    assert "the permission rule 'Bash(git commit *)' in '.claude/settings.json'" in message

    project.commit({".claude/settings.json": "{}"})
    model.script("api", *[bash("git add a.txt; git commit -qm Work")] * (len(model.requests["api"]) + 1))
    project.gitteam("run", "api", "--land", env=model.env).passes()
    assert project.read("a.txt") == "1\n"


def test_a_commit_hook_that_lacks_its_tool_is_quoted_in_the_inbox(make_project, model):
    project = make_project(OPEN)
    project.write({".git/hooks/commit-msg": "#!/bin/sh\nno-such-linter\n"})
    project.spawn("api", task=model.script("api", WORK))

    project.gitteam("run", env=model.env)

    [(kind, message)] = inbox(project)
    assert kind == "cannot-commit" and "no-such-linter" in message


def test_a_broken_target_stops_the_session_without_sending_it_back(make_project, model):
    project = make_project(OPEN + "gates: [{name: tests, run: 'false'}]\n")
    project.spawn("api", task=model.script("api", WORK))

    project.gitteam("run", env=model.env)

    assert inbox(project) == [("target-broken", "gate 'tests' already fails on 'trunk', with no branch merged")]
    assert len(model.requests["api"]) == 2
