"""`gitteam plan`, with a command as the planner."""

import json
import subprocess
import sys

import pytest
import yaml

from support.agents import AGENT, alive, commits, pids_in, prompts, states
from support.person import typing

TEAM = """\
planner: thinker
roles:
  - {name: dev, command: [./agent, '{prompt}'], description: Writes the code}
  - {name: web, command: [./agent, '{prompt}'], owns_files: [/src/web/]}
  - {name: thinker, command: [./planner], read_only: true, env_deny: [SECRET]}
require: []
"""
PLANNER = """\
#!/bin/sh
cat >>~/planner.prompts; printf '\\n=====\\n' >>~/planner.prompts
. ~/answer$(grep -c ^===== ~/planner.prompts)
"""
LEAD = {"CLAUDE_CODE_SESSION_ID": "lead-session"}


def task(name, role="dev", **more):
    return {"id": name, "role": role, "task": f"<<{commits(f'{name}.txt')}>>", **more}


def prints(*tasks, **more):
    return f"cat <<'END'\n{json.dumps({'tasks': tasks, **more})}\nEND\n"


@pytest.fixture
def project(make_project):
    return make_project(TEAM, {"agent": AGENT, "planner": PLANNER})


@pytest.fixture
def answers(home):
    def write(*scripts):
        for number, script in enumerate(scripts, 1):
            (home / f"answer{number}").write_text(script)

    return write


def test_the_planner_reads_a_copy_and_the_team_and_prints_a_list(project, home, answers):
    project.start("web", claims=["src/web/a.ts"], task="Restyle the page")
    tasks = [task("a", files=["a.txt"]), task("b", after=["a"])]
    answers(f'echo "$(cat README.md) [$SECRET]" >~/seen; echo changed >README.md; {prints(*tasks, notes="No UI")}')

    result = project.gitteam("plan", "Add two files", env={"SECRET": "key"}).passes()

    assert yaml.safe_load(result.stdout) == tasks
    assert result.stdout.startswith("# Goal: Add two files\n# Notes: No UI\n")
    [kept] = project.path.glob(".git/gitteam/plans/*.yaml")
    assert kept.read_text() == result.stdout
    assert result.stderr.endswith(f"spend of the planner: unknown\nnext: gitteam run --tasks {kept} --land\n")
    [read] = prompts(home, "planner")
    for fact in ("Add two files", "dev. Writes the code", "/src/web/", "web: Restyle the page (holds src/web/a.ts)"):
        assert fact in read
    assert (home / "seen").read_text() == "A project. []\n"
    assert project.git("status", "--porcelain") == ""
    assert [row["name"] for row in project.json("status")["teammates"]] == ["web"]


@pytest.mark.parametrize(
    ("first", "errors"),
    [
        (prints(task("a", "dve"), task("b", after=["c"])), ["did you mean 'dev'?", "no task has the id 'c'"]),
        (prints(task("a", files=["src/web/a.ts"]), task("b", "thinker")), ["belongs to role 'web'", "is read-only"]),
        (prints(task("taken")), ["the branch 'team/taken' exists"]),
        ("echo Let me think", ["Let me think", "no JSON with tasks"]),
    ],
    ids=["invalid", "wrong role", "name", "prose"],
)
def test_errors_go_back_to_the_planner(project, home, answers, first, errors):
    project.git("branch", "team/taken")
    answers(first, prints(task("fixed")))

    planned = project.json("plan", "Goal")

    assert ([one["id"] for one in planned["tasks"]], planned["warnings"]) == (["fixed"], [])
    again = prompts(home, "planner")[1].partition("## Its errors")[2]
    assert [error for error in errors if error not in again] == []


def test_a_list_that_is_wrong_twice_is_kept_for_a_person_and_not_run(project, home, answers):
    answers(prints(task("a", after=["a"])), prints(task("a"), task("A")))
    project.write({"tasks.yaml": "mine"})

    result = project.gitteam("plan", "Goal", "--output", "tasks.yaml", "--run", "--yes", "--json")

    [finding] = result.json["findings"]
    assert (result.code, finding["rule"], len(prompts(home, "planner"))) == (2, "bad-task-list", 2)
    assert project.read(result.json["file"]).splitlines()[finding["line"] - 1] == "- id: A"
    assert (project.read("tasks.yaml"), project.json("status")["teammates"]) == ("mine", [])


def test_a_list_that_needs_grants_is_shown_with_warnings(project, answers):
    answers(prints(task("a", files=[".github/workflows/ci.yml", "src/web/a.ts"])), "exit 1")

    planned = project.json("plan", "Goal")

    assert [one["rule"] for one in planned["warnings"]] == ["foreign-path", "protected-path"]


@pytest.mark.parametrize(
    ("answer", "code", "cause"),
    [
        (f"{prints(task('a'))}exit 7", 3, "it exited with 7"),
        (prints(notes="It exists already"), 1, "It exists already"),
    ],
    ids=["crash", "no tasks"],
)
def test_a_planner_with_no_list_is_not_asked_again(project, home, answers, answer, code, cause):
    answers(answer)

    result = project.gitteam("plan", "Goal")

    assert (result.code, result.stdout, len(prompts(home, "planner"))) == (code, "", 1)
    assert f"{cause} [no-plan]" in result.stderr


def test_what_cannot_work_is_refused_before_the_planner_starts(project, home):
    dev = project.spawn("dev")
    project.gitteam("lead", env=LEAD).passes()

    for words in ([" "], ["Goal", "--land"], ["Goal", "--output", "no/such/folder"], ["Goal", "--output", "src"]):
        assert project.refusal("plan", *words, code=2) == ["bad-usage"]
    assert "hint: put a text of several words in quotes" in project.gitteam("plan", "Add", "a", "flag").stderr
    assert project.refusal("plan", "Goal", env={"GITTEAM_TEAMMATE": "dev"}) == ["teammate-spawns"]
    assert project.refusal("plan", "Goal", "--output", dev.path / "README.md", env=LEAD, code=2) == ["bad-usage"]
    assert prompts(home, "planner") == []


def test_output_keeps_what_it_replaces(project, answers):
    answers(prints(task("a")))
    project.write({"tasks.yaml": "edited by hand"})

    result = project.gitteam("plan", "Goal", "--output", "tasks.yaml", "--budget", "5").passes()

    assert yaml.safe_load(project.read("tasks.yaml")) == [task("a")]
    assert [path.read_text() for path in project.path.glob(".git/gitteam/plans/*.replaced")] == ["edited by hand"]
    assert result.stdout.endswith(f"next: gitteam run --tasks {project.path}/tasks.yaml --land --budget 5\n")
    assert "--budget cannot be enforced" in result.stderr


@pytest.mark.slow
def test_run_shows_the_list_and_starts_only_after_a_yes(project, home, answers):
    answers(*[prints(task("a"), task("b", after=["a"]))] * 3)
    with typing("\n"):
        declined = project.gitteam("plan", "Goal", "--run", "--land")
    unanswered = project.gitteam("plan", "Goal", "--run", "--land", stdin="")
    for result in (declined, unanswered):
        assert result.code == 1
        assert result.stderr.index("- id: b") < result.stderr.index("Run and land 2 tasks, with no budget? [y/N]")
        assert "then run gitteam run --tasks" in result.stderr
    assert project.json("status")["teammates"] == []

    with typing("y\n"):
        result = project.gitteam("plan", "Goal", "--run", "--land", "--json").passes()

    assert states(result) == {"a": "landed", "b": "landed"}
    assert (project.path / "b.txt").exists()


@pytest.mark.slow
def test_stop_all_ends_the_planner(project, home, answers):
    answers("echo $$ >~/pids; exec sleep 600")
    with subprocess.Popen([sys.executable, "-I", "-m", "gitteam", "plan", "Goal"], cwd=project.path) as planning:
        pids = pids_in(home / "pids", 1)

        project.gitteam("stop", "--all").passes()

        assert (planning.wait(), alive(pids)) == (130, [])
    assert list((home / "tmp").glob("gitteam-planner-*")) == []
