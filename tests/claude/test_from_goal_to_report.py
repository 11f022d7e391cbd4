"""`gitteam plan` and follow-ups on the real Claude Code CLI."""

import pytest

from support.agents import DECLARE, commits, states, until
from support.model import bash, tool
from support.person import decide, typing

pytestmark = pytest.mark.slow

TEAM = """\
roles:
  - {name: coder, judge: reviewer}
  - {name: reviewer, agent: reviewer, read_only: true}
gates: ["! grep -r TODO --include=*.txt ."]
"""
FILES = {".claude/agents/reviewer.md": "---\nname: reviewer\ndescription: Reviews\n---\nYou review. %%reviewer%%\n"}
# What each answer of the scripted model costs.
ANSWER = 0.006


@pytest.fixture
def project(make_project, model):
    model.script("reviewer", tool("StructuredOutput", score=9, findings=[]))
    return make_project(TEAM, FILES)


def finishes(path):
    return bash(DECLARE), bash(f"{commits(path, 'written')} && gitteam done --steps all")


def task(name, text="Write it", **more):
    return {"id": name, "role": "coder", "task": text, "files": [f"{name}.txt"], **more}


def answers(model):
    return sum(map(len, model.requests.values()))


def test_one_goal_becomes_three_judged_landings_and_a_report(project, model):
    asks = bash("gitteam ask 'Which currency?'")
    tasks = [
        task("store", model.script("store", *finishes("store.txt"), "The store has no index yet.")),
        task("prices", model.script("prices", asks, "I asked.", *finishes("prices.txt"), "Prices are in euros.")),
        task(
            "page", model.script("page", bash("cat store.txt"), *finishes("page.txt"), "It renders."), after=["store"]
        ),
    ]
    studies = bash("cat README.md"), bash("echo planted >>README.md")
    goal = model.script("planner", *studies, tool("StructuredOutput", tasks=tasks))

    with typing("y\n"):
        evening = project.gitteam(
            "plan", f"Build a shop {goal}", "--run", "--land", "--budget=5", "--json", env=model.env
        )

    assert states(evening) == {"store": "landed", "prices": "needs-human", "page": "landed"}
    assert "Run and land 3 tasks, with a budget of $4.98? [y/N]" in evening.stderr
    assert "A project." in model.results("planner")[0] and "has been denied" in model.results("planner")[1]
    assert "written" in model.results("page")[0]
    assert evening.json["planner_spend"]["usd"] == pytest.approx(len(model.requests["planner"]) * ANSWER)
    assert evening.json["spend"]["usd"] == pytest.approx(answers(model) * ANSWER)
    assert "Which currency?" in project.gitteam("report").stdout

    decide(project, "answer", "prices", "Q1", "Use euros", env=model.env)
    until(lambda: project.state("prices") == "landed")

    assert "Use euros" in model.heard("prices") and "Use euros" in model.heard("reviewer")
    assert [project.read(f"{one['id']}.txt") for one in tasks] == ["written\n"] * 3
    assert project.read("README.md") == "A project.\n"
    report, text = project.json("report"), project.gitteam("report").stdout
    rows = {row["name"]: (row["outcome"], row["verdict"]["score"]) for row in report["tasks"]}
    assert rows == dict.fromkeys(["store", "prices", "page"], ("landed", 9))
    assert "The store has no index yet." in text and "Prices are in euros." in text
    assert "$0.018 of it for planning" in text
    assert report["totals"]["spend"]["usd"] == pytest.approx(answers(model) * ANSWER)


def test_one_budget_covers_the_planner_and_the_run(project, model):
    endless = model.script("endless", *[bash("ls")] * 9)
    quick = model.script("quick", tool("StructuredOutput", tasks=[task("a", endless)]))

    for goal, launched in ((endless, []), (quick, ["a"])):
        result = project.gitteam("plan", goal, "--run", "--yes", "--budget=0.011", "--json", env=model.env).json

        assert [one["rule"] for one in result["findings"]] == ["run-budget"]
        assert result["spend"]["usd"] == pytest.approx(2 * ANSWER)
        assert [row["name"] for row in project.json("status")["teammates"]] == launched


def test_a_follow_up_goes_on_in_the_same_session_and_lands_by_itself(project, model):
    project.spawn("coder", task=model.script("coder", *finishes("a.txt"), "First.", *finishes("b.txt"), "Second."))
    project.gitteam("run", "--land", env=model.env).passes()

    project.gitteam("tell", "coder", "Add b too", env=model.env).passes()
    until(lambda: project.state("coder") == "landed")

    assert project.read("b.txt") == "written\n"
    assert "Add b too" in model.heard("coder") and len(model.results("coder")) == 4
    assert project.json("report")["totals"]["spend"]["usd"] == pytest.approx(answers(model) * ANSWER)
