"""The real Claude Code, as a teammate and as its judge, in gitteam's sandbox."""

import pytest

from support.agents import DECLARE
from support.model import bash, tool, write
from support.sandbox import needs_engine

TEAM = """\
version: 2
roles:
  - {name: dev, sandbox: true, judge: reviewer}
  - {name: web, owns_files: [/src/web/]}
  - {name: reviewer, sandbox: true, agent: reviewer}
gates: ['test -s src/api/new.py && test -z "$ANTHROPIC_API_KEY"']
"""
REVIEWER = "---\nname: reviewer\ndescription: Reviews\n---\nYou review. %%reviewer%%\n"
FINDING = {"path": "src/api/new.py", "line": 1, "message": "Say more @@fix@@"}


@needs_engine
@pytest.mark.slow
def test_a_confined_claude_is_guarded_resumed_and_judged_and_lands(make_project, model, home, loopback_only):
    project = make_project(TEAM, {".claude/agents/reviewer.md": REVIEWER})
    project.write({home / ".aws/credentials": "a-secret\n"})
    dev = project.spawn("dev", task="Add a module @@dev@@")
    model.script(
        "dev",
        bash(DECLARE),
        write(dev.path / "src/web/a.ts", "foreign\n"),
        bash('cat ~/.aws/credentials; echo "keys: [$ANTHROPIC_API_KEY$SHOP_API_KEY]"'),
        write(dev.path / "src/api/new.py", "NEW = 1\n"),
        bash("git add -A && git commit -qm 'Add a module' && gitteam done --steps all"),
    )
    model.script("fix", bash("echo 'MORE = 2' >>src/api/new.py && git commit -qam 'Say more' && gitteam done"))
    scores = iter([3, 9])
    model.script(
        "reviewer",
        bash("git diff HEAD^"),
        lambda _: tool("StructuredOutput", score=next(scores), findings=[FINDING]),
    )

    result = project.gitteam("run", "--land", env=model.env | {"SHOP_API_KEY": "a-secret"}).passes()

    _, foreign, secret, *_ = model.results("dev")
    assert "[foreign-path]" in foreign and "No such file" in secret and "keys: []" in secret
    assert "Add a module" in model.heard("fix") and "resuming claude" in result.stderr
    assert "You are in a sandbox" in model.heard("dev")
    assert "+MORE = 2" in model.results("reviewer")[0]
    assert project.read("src/api/new.py") == "NEW = 1\nMORE = 2\n"
    assert "no sandbox" not in result.stderr
