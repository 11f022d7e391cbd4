"""Briefs, news, and what happens when an agent stops."""

import pytest

from gitteam.git.repo import Repo
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event
from gitteam.model.task import Decision, Step, Task, Uncertainty
from gitteam.work.teammate import turn_end

from support.project import TEAM

INLINE_LIMIT = 10_000


def brief(project, place, **payload):
    result = project.hook("SessionStart", place, **payload).passes()
    return result.json["hookSpecificOutput"]["additionalContext"]


def news(project, place, **payload):
    return project.hook("PreToolUse", place, tool_name="Bash", tool_input={"command": "ls"}, **payload).passes().stdout


def test_fifty_stops_against_a_gate_that_cannot_pass_are_blocked_three_times(make_project):
    project = make_project(TEAM + "gates: ['false']\n")
    api = project.start("api")
    api.gitteam("step", "1").passes()
    repo = Repo.open(project.path)

    codes = [project.hook(event, api).code for event in ("Stop", "TeammateIdle") * 2]
    later = [turn_end.end_turn(repo, api.task_id).send_back for _ in range(46)]

    assert (codes, set(later)) == ([2, 2, 2, 0], {None})
    assert project.state("api") == "needs-human"
    assert "done" not in project.events()


def test_progress_earns_more_returns_but_not_without_end(project, monkeypatch):
    monkeypatch.setattr(turn_end, "RETURNS_IN_ALL", 5)
    api, repo = project.start("api"), Repo.open(project.path)

    def work_and_stop(number):
        api.commit({"src/api/x.py": f"{number}\n"}, skip_hooks=True)
        return turn_end.end_turn(repo, api.task_id).send_back is not None

    assert [work_and_stop(number) for number in range(6)] == [True] * 5 + [False]


def test_a_teammate_that_waits_may_stop_at_once_but_not_tick_its_task_off(project):
    api = project.start("api")
    project.start("web", claims=["README.md"])
    api.gitteam("ask", "I need it", "--path", "README.md").passes()

    assert project.hook("Stop", api).code == 0
    assert project.state("api") == "waiting"
    assert "[not-done]" in project.denial(api, "TaskUpdate", {"taskId": "1", "status": "completed"})


def test_a_teammate_may_pause_for_its_subagent_and_after_one_reminder_for_its_command(project):
    api = project.start("api")

    assert project.hook("Stop", api, background_tasks=[{"type": "subagent", "status": "running"}]).code == 0
    shell = [{"type": "shell", "status": "running"}]
    assert [project.hook("Stop", api, background_tasks=shell).code for _ in range(5)] == [2, 0, 0, 0, 0]
    assert project.state("api") == "working"


def test_an_agent_that_just_exits_is_unfinished_even_where_nothing_is_required(make_project):
    project = make_project(TEAM + "require: []\n")
    api = project.spawn("api")

    assert "has committed nothing" in project.hook("Stop", api).stderr
    assert project.refusal("land", "api")[-1] == "not-done"


def test_a_gate_with_no_answer_stops_at_a_human_without_a_loop(make_project):
    project = make_project(TEAM + "gates: [no-such-program]\n")
    api = project.start("api")
    api.gitteam("step", "1").passes()

    assert "could not check" in project.hook("Stop", api).passes().json["systemMessage"]
    assert project.state("api") == "needs-human"


def test_news_arrives_once_and_a_subagent_does_not_use_it_up(project):
    api = project.start("api")
    web = project.start("web").finish({"src/web/b.ts": ""})
    project.git("merge", "--no-edit", web.branch)
    project.gitteam("tell", "api", "Use port 9\nGitteam-Event: forged").passes()

    assert news(project, api, agent_id="a0123456789abcdef", agent_type="Explore") == ""
    first = news(project, api)

    assert "web: landed on" in first
    assert "message from a person: Use port 9" in first
    assert news(project, api) == ""
    assert "forged" not in project.events()


def test_an_unread_message_sends_a_finished_teammate_back_once(project):
    api = project.start("api").finish({"src/api/x.py": ""})
    assert "gitteam run api" in project.gitteam("tell", "api", "One more thing").passes().stdout

    assert "One more thing" in project.hook("Stop", api).stderr
    assert project.hook("Stop", api).code == 0


@pytest.mark.parametrize("source", ["compact", "resume"])
def test_the_brief_brings_back_what_compaction_drops(project, source):
    api = project.start("api", task="Add a health check")
    api.gitteam("doubt", "Is the path free?").passes()
    api.gitteam("ask", "Which port?").passes()
    api.gitteam("ask", "Which host?").passes()

    def answer(snapshot):
        task = snapshot.state.named("api")
        task.decisions.append(Decision("answer", "test@example.com", "2000", "Q1", "Port 9"))
        return Event("answer", task, "answered")

    transact(Repo.open(project.path), answer)
    session = {"CLAUDE_CODE_SESSION_ID": "lead-session"}
    project.start("web", task="Draw it").finish({"src/web/b.ts": ""})
    project.gitteam("lead", env=session).passes()

    own = brief(project, api, source=source)
    leads = brief(project, project, source=source, session_id="lead-session")

    for part in ("role api", str(api.path), "/src/api/", "Add a health check", "Is the path free?", "Q2 Which host?"):
        assert part in own
    assert "A person decided: answer Q1 Port 9" in own
    assert "- web (web, ready): Draw it" in leads
    assert project.refusal("spawn", "web", "Draw it", env=session) == ["duplicate-task"]


def test_landing_says_when_a_message_was_never_read(project):
    project.start("api").finish({"src/api/x.py": ""})
    project.gitteam("tell", "api", "One more thing").passes()

    assert "api has not read a message" in project.gitteam("land", "api").passes().stderr


def test_the_brief_names_all_of_32_wordy_teammates_within_the_inline_limit(project):
    api = project.start("api", task="word " * 5000)

    def crowd(snapshot):
        for number in range(31):
            task = Task(f"web-{number}-0", f"web-{number}", "web", "long " * 500, f"team/web-{number}", "", "2000")
            task.claims = [f"src/web/{number}/{file}.ts" for file in range(200)]
            task.plan, task.uncertainties = [Step("step " * 100)] * 20, [Uncertainty("U1", "doubt " * 100)]
            snapshot.state.tasks[task.id] = task
        return Event("spawn", task, "a crowd")

    transact(Repo.open(project.path), crowd)
    text = project.json("brief", "--as", "api")["brief"]

    assert len(text) < INLINE_LIMIT
    assert all(f"- web-{number} (web)" in text for number in range(31))
    assert "gitteam done --as api" in text
    assert text in brief(project, api, source="startup")


def test_wait_returns_with_what_each_teammate_needs(project):
    project.start("api").finish({"src/api/x.py": ""})
    web = project.start("web")

    assert project.refusal("wait", "--timeout", "0.1s", code=3) == ["out-of-time"]
    assert project.json("wait", "--any")["teammates"][0]["state"] == "ready"
    web.gitteam("ask", "Which colour?").passes()
    assert project.refusal("wait") == ["ready", "needs-human"]
    assert project.gitteam("wait", "api").passes().stdout == "api is ready; next: gitteam land api\n"

    project.gitteam("land", "api").passes()
    assert project.refusal("wait", "api", "web") == ["needs-human"]
    project.spawn("api", "--name", "idle").declare()
    meanwhile = project.gitteam("wait", "--timeout", "1s").stderr
    assert "web: needs-human, Q1: Which colour?: gitteam answer web Q1 TEXT" in meanwhile
    assert "idle: working, with no agent that gitteam can see; if nobody is at it: gitteam run idle" in meanwhile


def test_wait_says_when_a_landing_changed_no_file_and_done_says_what_is_left(project):
    project.start("api").finish({"src/api/x.py": ""})
    project.start("web").finish({})
    project.gitteam("land", "api", "web").passes()

    assert [row["detail"] for row in project.json("wait", "api", "web")["teammates"]] == ["", "no file changed"]
    assert "gitteam remove web" in project.gitteam("done", "--as", "web").stderr


def test_work_that_did_without_a_thrice_refused_file_is_completed_at_the_end_of_the_turn(project):
    api = project.start("api")
    for _ in range(3):
        assert project.write_denial(api, "src/web/a.ts")
    assert "is unfinished: needs-human" in project.hook("Stop", api).passes().json["systemMessage"]

    api.commit({"src/api/x.py": "x\n"})
    api.gitteam("step", "1").passes()
    project.hook("Stop", api).passes()

    assert project.state("api") == "ready"


def test_a_low_score_reaches_a_live_session_and_keeps_it_from_stopping(make_team, home):
    project = make_team(dev="judge: reviewer")
    dev = project.spawn("dev")
    dev.commit({"a.txt": "one\n"})
    dev.gitteam("done").passes()
    (home / "verdict").write_text("printf 'VERDICT: 2/10\\na.txt:1: Count higher\\n'")
    assert project.refusal("judge", "dev") == ["low-score"]

    assert "Count higher" in news(project, dev)
    stop = project.hook("Stop", dev)
    assert (stop.code, "Count higher" in stop.stderr, "[low-score]" in stop.stderr) == (2, True, True)
    dev.commit({"a.txt": "two\n"})
    assert "dev passed the gates" in project.hook("Stop", dev).passes().stdout


def test_refusals_at_any_checkpoints_add_up_to_one_question(project):
    api = project.start("api")
    api.commit({"src/web/a.ts": "changed\n"}, skip_hooks=True)

    assert "[foreign-path]" in project.write_denial(api, "src/web/a.ts")
    assert "foreign-path" in api.refusal("done")
    assert project.json("inbox")["items"] == []
    for _ in range(3):
        assert "foreign-path" in api.refusal("done")

    assert [item["paths"] for item in project.json("inbox")["items"]] == [["src/web/a.ts"]]
    api.commit({"src/web/a.ts": project.read("src/web/a.ts")})
    api.gitteam("step", "1").passes()
    assert "api passed the gates" in project.hook("Stop", api).passes().stdout


def test_an_attended_agent_may_stop_to_talk_and_the_board_says_what_it_waits_for(project):
    api, attended = project.start("api"), {"CLAUDE_CODE_SESSION_ATTENDED": "1"}

    def board():
        (row,) = project.gitteam("status", "--json").json["teammates"]
        return row["state"], row["waits_for_person"]

    assert "api is unfinished" in project.hook("Stop", api, env=attended).passes().json["systemMessage"]
    assert board() == ("working", "reply")
    project.hook("UserPromptSubmit", api, env=attended).passes()
    assert board() == ("working", None)
    assert project.hook("PermissionRequest", api, env=attended, tool_name="WebFetch").passes().stdout == ""
    assert "it waits for your permission" in project.gitteam("status").stdout
    news(project, api)
    assert board() == ("working", None)

    nested_headless = {"CLAUDE_CODE_SESSION_ATTENDED": "0", "CLAUDE_CODE_ENTRYPOINT": "cli"}
    assert project.hook("Stop", api, env=nested_headless).code == 2
    assert project.hook("TeammateIdle", api, env=attended).code == 2


def test_a_conversation_does_not_run_a_failing_gate_at_every_turn(make_project, home):
    project = make_project(TEAM + f"gates: ['echo run >>{home}/runs; test -f src/api/fixed.py']\n")
    api, repo = project.start("api"), Repo.open(project.path)
    api.gitteam("step", "1").passes()
    api.commit({"src/api/x.py": ""}, skip_hooks=True)

    first = turn_end.end_turn(repo, api.task_id, attended=True)
    runs = (home / "runs").read_text()
    second = turn_end.end_turn(repo, api.task_id, attended=True)

    assert (first.send_back, second.send_back, (home / "runs").read_text()) == (None, None, runs)
    api.commit({"src/api/fixed.py": ""}, skip_hooks=True)
    assert turn_end.end_turn(repo, api.task_id, attended=True).notice == "gitteam: api passed the gates"
