"""The README's way to a first landing, on the real Claude Code CLI."""

import re
from pathlib import Path

import pytest

from support.agents import DECLARE, commits
from support.model import bash
from support.project import Project

README = Path(__file__).parents[2] / "README.md"


@pytest.mark.slow
def test_four_commands_lead_from_install_to_a_tested_landing(tmp_path, model):
    repo = Project.plain(tmp_path / "repo", {"Makefile": "test:\n\t! grep -r TODO --include=*.txt .\n"})
    install, *commands = re.search(r"```sh\n(pipx install.*?)```", README.read_text(), re.DOTALL)[1].splitlines()
    mend, done = bash("echo verbose >flag.txt && git commit -qam Mend"), bash("gitteam done --steps all")
    steps = bash(DECLARE), bash(commits("flag.txt", "TODO")), done, mend, done
    script = "\n".join(commands).replace("flag'", f"flag {model.script('coder', *steps)}'")

    repo.run("bash", "-e", "-c", script, env=model.env).passes()

    assert len([install, *commands]) <= 4
    assert (repo.read("flag.txt"), "[gate-failed]" in model.heard("coder")) == ("verbose\n", True)
