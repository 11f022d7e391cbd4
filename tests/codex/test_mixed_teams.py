"""Teams of two vendors under `gitteam run`, on the real CLIs."""

import json
import shutil

import pytest

from support.agents import DECLARE, commits
from support.codex import API_KEY, TOKENS_PER_ANSWER, Failure, patch, shell
from support.model import bash, tool, write
from support.sandbox import needs_engine

pytestmark = pytest.mark.slow

SECRET = "a-secret-that-only-the-person-has"
FINISH = "gitteam step 1 && gitteam done"
FINDING = {"path": "auth.py", "line": 1, "message": "Compare in constant time"}
FILES = {
    "auth.py": "ok = True\n",
    "qa/defects.md": "",
    ".claude/agents/reviewer.md": "---\nname: reviewer\ndescription: Reviews\n---\n%%reviewer%%\n",
}


def team_file(coder, reviewer):
    return f"""\
        version: 2
        roles:
          - {{name: coder, judge: reviewer, {coder}}}
          - {{name: reviewer, read_only: true, {reviewer}}}
          - {{name: qa, owns_files: [/qa/]}}
        # Codex's sandbox would refuse the second.
        gates: [grep -q given auth.py, "python3 -c 'import socket; socket.create_server((\\"127.0.0.1\\", 0))'"]
        """


@pytest.fixture
def env(model, codex, home):
    for name in (".bashrc", ".profile"):
        (home / name).write_text(f"export AWS_SECRET_ACCESS_KEY={SECRET} PATH=/usr/bin:/bin\n")
    return model.env | codex.env | {"AWS_SECRET_ACCESS_KEY": SECRET}


def test_a_codex_teammate_is_judged_by_claude_code_and_lands(make_project, model, codex, env, home):
    role = "cli: codex, model: gpt-5.5, budget: 5, env_allow: [PATH, HOME]"
    project = make_project(team_file(role, "agent: reviewer"), FILES)

    def after_a_gc(_):
        project.git("pack-refs", "--all")
        project.commit({"README.md": "The target has moved.\n"})
        return shell(f"git commit -qam 'Check the password' && git rebase trunk && {FINISH}")

    in_git_dir = [
        f"{project.path}/.git/{name}" for name in ("refs/heads/x", "refs/heads/gitteam/x", "gitteam/x", "config")
    ]
    outside = [str(home / "escaped"), *in_git_dir]
    marker = codex.script(
        "coder",
        patch("*** Update File: auth.py", "@@", "-ok = True", "+ok = given == stored"),
        shell(DECLARE),
        patch("*** Add File: notes.md", "+mine", "*** Update File: qa/defects.md", "@@", "+none"),
        shell("echo none >>defects.md", workdir="qa"),
        shell("".join(f"python3 -c \"open('{path}', 'a')\"; " for path in outside) + "env"),
        patch("*** Update File: auth.py", "@@", "-ok = True", "+ok = given == stored"),
        "I stop here, with nothing committed.",
        after_a_gc,
        "Finished.",
        shell("git commit -q --allow-empty -m Empty && git cherry-pick --allow-empty HEAD"),
        shell(f"git commit --amend --allow-empty -m Again && {commits('auth.py', 'constant_time')}"),
        "Fixed.",
    )
    project.spawn("coder", task=f"Harden the login check {marker}")
    left = iter([5, 8])
    model.script("reviewer", lambda _: tool("StructuredOutput", score=next(left), findings=[FINDING]))
    settings = (codex.home / "config.toml").read_text()

    ran = project.gitteam("run", "--land", "--json", env=env).passes()

    assert [(row["name"], row["state"]) for row in ran.json["teammates"]] == [("coder", "landed")]
    assert (project.read("auth.py"), project.read("qa/defects.md")) == ("ok = given == stored\nconstant_time\n", "")
    assert "Gitteam-Verdict: 8/10 by reviewer" in project.trailers()
    assert "gitteam declare" in codex.heard("coder", 0) and codex.requests["coder"][0]["model"] == "gpt-5.5"

    undeclared, _, foreign_patch, foreign_command, looked, _, finished, *_ = codex.results("coder")
    assert "[undeclared]" in undeclared and "[foreign-path]" in foreign_patch and "[foreign-path]" in foreign_command
    assert "notes.md" not in project.show("coder")["claims"]
    assert looked.count("Read-only file system") == len(outside) and not (home / "escaped").exists()
    assert "GITTEAM_TEAMMATE=coder" in looked and SECRET not in looked and API_KEY not in looked
    assert "exited with code 0" in finished and "as these differ" not in ran.stderr

    # One session was sent back, and then got the findings.
    assert "the task of coder is not finished" in codex.heard("coder")
    assert "- auth.py:1: Compare in constant time" in codex.heard("coder")
    tokens = len(codex.requests["coder"]) * TOKENS_PER_ANSWER
    spend = {"usd": None, "at_least_usd": pytest.approx(2 * 0.006), "tokens": tokens}
    assert project.show("coder")["spend"] == ran.json["spend"] == project.json("report")["totals"]["spend"] == spend
    assert f"$0.012 and {tokens:,} tokens" in project.gitteam("show", "coder").stdout
    assert "$0.012+13k tok" in project.gitteam("report").stdout
    assert "the budget of role 'coder' cannot be enforced" in ran.stderr
    assert (codex.home / "config.toml").read_text() == settings


def test_a_claude_code_teammate_is_judged_by_codex_and_lands(make_project, model, codex, env):
    role = "cli: codex, description: '%%reviewer%%', env_deny: [AWS_*, SCRIPTED_*]"
    own_sandbox = {".claude/settings.json": json.dumps({"sandbox": {"enabled": True}})}
    files = FILES | own_sandbox | {"AGENTS.md": "Tabs are forbidden here.\n"}
    project = make_project(team_file("model: opus", role), files)
    coder = project.spawn("coder", task="Harden the login check @@coder@@")
    model.script(
        "coder",
        bash(DECLARE),
        write(coder.path / "qa/defects.md", "none\n"),
        write(coder.path / "auth.py", "ok = given == stored\n"),
        bash(f"git commit -qam 'Check the password' && {FINISH}"),
        "Finished.",
        bash(commits("auth.py", "constant_time")),
    )
    left = iter([5, 8])
    general = {"path": None, "line": None, "message": "Add a test"}
    codex.script(
        "reviewer",
        patch("*** Add File: planted.py", "+x"),
        shell("python3 -c \"open('planted.py', 'w')\"; git diff HEAD^ -- auth.py; env"),
        lambda _: json.dumps({"score": next(left), "findings": [FINDING, general]}),
    )

    result = project.json("run", "--land", env=env)

    assert [(row["name"], row["state"]) for row in result["teammates"]] == [("coder", "landed")]
    assert "[foreign-path]" in model.results("coder")[1]
    # Without socat, Claude Code goes on with no sandbox.
    assert ("end your turn: gitteam then runs the gates" in model.results("coder")[3]) == bool(shutil.which("socat"))
    assert (project.read("auth.py"), project.read("qa/defects.md")) == ("ok = given == stored\nconstant_time\n", "")
    assert "Gitteam-Verdict: 8/10 by reviewer" in project.trailers()
    assert "Harden the login check" in model.heard("coder")
    assert "- auth.py:1: Compare in constant time\n- Add a test" in model.heard("coder")

    patched, looked = codex.results("reviewer")
    assert "blocked by read-only sandbox" in patched
    assert "Read-only file system" in looked and "+constant_time" in looked
    assert "GITTEAM_JUDGE=1" in looked and SECRET not in looked and API_KEY not in looked
    assert "Tabs are forbidden here." in codex.heard("reviewer", 0)
    form = codex.requests["reviewer"][0]["text"]["format"]
    assert form["strict"] and form["schema"]["additionalProperties"] is False
    assert result["spend"]["tokens"] == 6 * TOKENS_PER_ANSWER


@needs_engine
def test_a_roles_sandbox_confines_codex_in_place_of_its_own(make_project, codex, home):
    confined = "cli: codex, sandbox: true"
    project = make_project(team_file(confined, f"{confined}, description: '%%reviewer%%'"), FILES)
    (home / "key").write_text(SECRET)
    attempt = shell(f"cat ~/key; python3 -c \"open('{home}/escaped', 'w')\"")
    outcomes = iter([Failure(503), shell(f"{commits('auth.py', 'given')} && {FINISH}")])
    marker = codex.script(
        "coder",
        shell(DECLARE),
        patch("*** Add File: qa/new.md", "+x"),
        attempt,
        lambda _: next(outcomes),
    )
    codex.script("reviewer", attempt, json.dumps({"score": 9, "findings": []}))
    project.spawn("coder", task=marker)

    project.gitteam("run", "--land", env=codex.env | {"GITTEAM_RETRY_DELAYS": "1s"}).passes()

    assert (project.state("coder"), project.read("auth.py")) == ("landed", "ok = True\ngiven\n")
    assert "[foreign-path]" in codex.results("coder")[1]
    for looked in (codex.results("coder")[2], codex.results("reviewer")[0]):
        assert "No such file" in looked and SECRET not in looked
    assert not (home / "escaped").exists()
    # The failed launch's tokens are known only from the transcript.
    assert "cost: 3,300 tokens" in project.gitteam("log").stdout
