"""What the real Claude Code adds to the environment does not make `land` run the gates again."""

import pytest

from support.agents import commits
from support.model import bash, run_claude
from support.project import TEAM


@pytest.mark.slow
@pytest.mark.parametrize("started", ["by hand", "run", "run --land"])
def test_land_reuses_the_pass_of_a_teammates_done(make_project, model, tmp_path, started):
    team = f"{TEAM}gates: ['echo $CLAUDECODE >>{tmp_path}/runs']\nworktree: {{setup: mkdir -p .venv/bin}}\n"
    project = make_project(team, {".gitignore": ".venv\n"})
    api = project.start("api")
    prompt = model.script("api", bash(f"{commits('src/api/x.py')} && gitteam step 1 && gitteam done"))

    if started == "by hand":
        run_claude(api, model, prompt)
    else:
        project.gitteam("tell", "api", prompt).passes()
        project.gitteam(*started.split(), "api", env=model.env).passes()
    project.gitteam("land", "api", env=model.env).passes()

    assert project.git("ls-files", "src/api/x.py")
    assert (tmp_path / "runs").read_text() == "1\n"
