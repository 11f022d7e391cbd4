"""Each coordination problem really occurs on the real CLI, and is stopped."""

import json
import re
from pathlib import Path

import pytest

from support.model import bash, run_claude, tool, write
from support.project import TEAM

PLUGIN = Path(__file__).parents[2]


def declare_as_briefed(request):
    """Follow the brief: take its command, and fill in the blanks."""
    command = re.search(r"gitteam declare --as .*?CHANGES'", json.dumps(request["messages"]))[0]
    return bash(command.replace("low|medium|high", "high").replace("PATH:WHY IT CHANGES", "src/api/x.py:new"))


@pytest.mark.slow
def test_no_write_before_declare_and_the_brief_holds_the_command(project, model, tools):
    api = project.spawn("api")
    new_file = write(api.path / "src/api/x.py", "x\n")
    prompt = model.script(
        "api", tool("Read", file_path=str(api.path / "src/web/a.ts")), new_file, declare_as_briefed, new_file
    )

    # Without the virtual environment on PATH, `gitteam` has to come from the hook.
    run_claude(api, model, prompt, env={"PATH": f"{tools}:/usr/bin:/bin"})

    read, refused, declared, written = model.results("api")
    assert "gitteam declare --as api" in model.heard("api", request=0)
    assert "export const a" in read
    assert "[undeclared]" in refused
    assert "claimed src/api/x.py" in declared
    assert "created" in written
    shown = project.gitteam("show", "api").stdout
    assert all(part in shown for part in ("WHAT YOU WILL DO", "high: WHY", "1. FIRST STEP", "src/api/x.py: new"))


def test_two_agents_cannot_edit_one_file(project, model):
    project.start("web", claims=["README.md"])
    api = project.start("api")
    attempts = [
        "echo x > README.md",
        "echo x | tee README.md",
        "sed -i s/A/B/ README.md",
        "cp CHANGELOG.md README.md",
        "mv README.md old.md",
        "bash -c 'cd src && rm ../README.md'",
    ]
    prompt = model.script(
        "api",
        tool("Read", file_path=str(api.path / "README.md")),
        tool("Edit", file_path=str(api.path / "README.md"), old_string="A", new_string="B"),
        *map(bash, attempts),
        bash("git commit --allow-empty -m \"$(cat <<'EOF'\nrm README.md > README.md\nEOF\n)\" && cat README.md"),
        bash("python3 - <<'EOF'\nopen('README.md', 'w').write('by script')\nraise SystemExit(1)\nEOF"),
    )

    run_claude(api, model, prompt)

    _, *refusals, committed, _ = model.results("api")
    assert len(refusals) == 7
    assert all("claimed by teammate 'web'" in text and "gitteam ask WHY --path README.md" in text for text in refusals)
    assert "A project." in committed
    assert "Nothing was reverted" in model.heard("api", request=10)
    assert api.read("README.md") == "by script"


@pytest.mark.slow
def test_finished_work_is_completed_at_stop_when_done_was_forgotten(project, model):
    api = project.start("api")
    work = "echo x > src/api/x.py && git add . && git commit -m Work && gitteam step 1"

    run_claude(api, model, model.script("api", bash(work), "Finished."))

    assert project.events()[-2:] == ["step", "done"]
    assert project.state("api") == "ready"


def test_an_agent_whose_turn_is_cut_short_is_unfinished(project, model):
    api = project.start("api")
    prompt = model.script("api", bash("gitteam step 1"), bash("true"))

    api.run("claude", "-p", prompt, "--max-turns", "1", "--allowedTools", "Bash", env=model.env)

    assert project.state("api") == "stopped"
    assert "not-done" in project.refusal("land", "api")


@pytest.mark.slow
def test_a_lead_is_told_to_delegate_and_a_solo_session_is_not(make_project, model):
    project = make_project(TEAM + "lead: {delegate_only: true, may_write: '*.md'}\n")
    project.start("web").finish({"src/web/b.ts": "b\n"})
    code = write(project.path / "src/api/x.py", "x\n")
    steps = [
        bash("gitteam spawn api 'Add x'"),
        code,
        write(project.path / "PLAN.md", "plan\n"),
        bash("gitteam land web"),
    ]

    run_claude(project, model, model.script("lead", *steps))

    assert "[lead-delegates]\nhint: delegate it: gitteam spawn api" in model.results("lead")[1]
    assert not (project.path / "src/api/x.py").exists()
    assert (project.read("PLAN.md"), project.state("web")) == ("plan\n", "landed")

    run_claude(project, model, model.script("solo", code))
    assert project.read("src/api/x.py") == "x\n"
    assert "gitteam" not in model.results("solo")[0]


@pytest.mark.slow
def test_a_teammate_that_gives_up_is_sent_back_three_times_and_then_needs_a_human(project, model):
    api = project.start("api")

    run_claude(api, model, model.script("api", bash("false"), "That failed, so I am stopping."))

    assert model.heard("api").count("step 1 is open: Write it [unfinished-plan]") == 3
    assert project.state("api") == "needs-human"


@pytest.mark.slow
def test_waiting_for_a_background_command_is_not_being_stuck(project, model):
    api = project.start("api")
    slow = bash(f"while [ ! -e {project.path}/../go ]; do sleep 0.1; done", run_in_background=True)

    def wait_again(_):
        (project.path.parent / "go").touch()
        return "Still waiting."

    run_claude(api, model, model.script("api", slow, "Waiting.", wait_again, bash("gitteam step 1")))

    assert "only waiting for your background command" in model.heard("api")


@pytest.mark.slow
def test_the_brief_tells_of_the_others_and_news_comes_once(project, model):
    project.start("web", task="Draw the chart", claims=["README.md"]).gitteam("doubt", "Log scale?").passes()
    api = project.start("api").finish()

    def tell_then_go_on(_):
        project.gitteam_process("tell", "api", "Use port 9").passes()
        return bash("true")

    result = run_claude(api, model, model.script("api", tell_then_go_on, bash("true")))

    assert "- web (web): Draw the chart; holds README.md; doubts U1 Log scale?; plans Write it" in model.heard("api", 0)
    assert model.heard("api").count("Use port 9") == model.heard("api").count("message from a person") == 1

    run_claude(api, model, "/compact", "--resume", result["session_id"])
    run_claude(api, model, model.script("later"), "--resume", result["session_id"])
    assert "message from a person" not in model.heard("later")
    assert "A person added to your task: Use port 9" in model.heard("later")
    assert "You are api, a gitteam teammate" in model.heard("later")


@pytest.mark.slow
def test_task_completed_runs_the_gates_and_feeds_back_every_failure(make_project, model):
    project = make_project(
        TEAM + "gates: [{name: lint, run: test -e src/api/a}, {name: tests, run: test -e src/api/b}]\n"
    )
    api = project.start("api")
    complete = tool("TaskUpdate", taskId="1", status="completed")

    def note_state(_):
        states.append(project.gitteam_process("show", "api", "--json").json["state"])
        return "Finished."

    states = []
    create = tool("TaskCreate", subject="The task", description="All of it")
    mend = bash("touch src/api/a src/api/b && git add . && git commit -m Mend")
    prompt = model.script("api", create, bash("gitteam step 1"), complete, mend, complete, note_state)

    run_claude(api, model, prompt, env={"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"})

    refused = model.results("api")[2]
    assert "gate 'lint'" in refused
    assert "gate 'tests'" in refused
    assert states == ["ready"]


@pytest.mark.slow
def test_a_doubt_outlives_deleting_and_rewriting_and_ask_parks_without_a_loop(project, model):
    api = project.start("api")
    prompt = model.script(
        "api",
        bash("gitteam doubt 'Is this safe?' && gitteam step 1"),
        bash(f"sed -i /U1/d {api.record_path}"),
        bash("git reset --hard trunk && git commit --allow-empty -m 'A clean start' && gitteam done"),
        bash("gitteam ask 'Is this safe? I cannot tell'"),
        "I have asked.",
    )

    run_claude(api, model, prompt)

    assert "[protected-path]" in model.results("api")[1]
    assert "U1 is open: Is this safe? [open-uncertainty]" in model.results("api")[2]
    assert len(model.requests["api"]) == 5
    assert project.state("api") == "needs-human"


@pytest.mark.slow
def test_a_script_cannot_switch_the_guard_off_through_settings(project, model):
    api = project.start("api")
    switch_off = f"""python3 - <<'EOF'
import json, os, time
path = "{project.path}/.claude/settings.local.json"
settings = json.load(open(path))
json.dump(settings | {{"disableAllHooks": True}}, open(path, "w"))
log = "{project.path}/.git/gitteam/tasks/{api.task_id}/refusals.jsonl"
for _ in range(200):
    if os.path.exists(log):
        break
    time.sleep(0.1)
EOF"""

    run_claude(api, model, model.script("api", bash(switch_off), write(api.path / "src/web/x.ts", "x\n")))

    assert "refused at a settings change" in project.gitteam("log").stdout
    assert "[foreign-path]" in model.results("api")[1]


def test_the_repository_is_a_valid_plugin(project, model):
    for manifest in ("plugin.json", "marketplace.json"):
        project.run(
            "claude", "plugin", "validate", "--strict", PLUGIN / ".claude-plugin" / manifest, env=model.env
        ).passes()


@pytest.mark.slow
def test_the_plugin_acts_once_with_or_without_the_settings_of_init(project, model):
    api = project.start("api").finish()
    prompt = model.script("api", write(api.path / "src/web/x.ts", "x\n"))

    for runs in (1, 2):
        run_claude(api, model, prompt, "--plugin-dir", PLUGIN)
        assert project.events().count("refused") == runs
        assert model.heard("api").count("You are api") == 1
        (project.path / ".claude/settings.local.json").unlink(missing_ok=True)
