import shutil

import pytest

import gitteam

from support.project import Place


def test_git_team_is_the_same_command(project):
    assert project.git("team", "--version") == f"gitteam {gitteam.__version__}"
    assert project.git("team", "status") == project.gitteam("status").stdout.rstrip()


def test_bash_completes_commands_options_and_teammates(project):
    project.spawn("api")
    script = project.gitteam("completion", "bash").passes().stdout

    def complete(line):
        words = f"COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}"
        call = '$(complete -p gitteam | sed "s/.*-F //; s/ .*//"); echo "${COMPREPLY[@]}"'
        return project.run("bash", stdin=f"{script}\n{words}\n{call}\n").stdout.split()

    assert complete("gitteam unin") == ["uninstall"]
    assert complete("gitteam land --rea") == ["--ready"]
    assert complete("gitteam remove a") == ["api"]


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_can_read_its_script(tmp_path):
    here = Place(tmp_path)

    here.run("zsh", "-n", stdin=here.gitteam("completion", "zsh").passes().stdout).passes()
