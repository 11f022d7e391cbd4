"""Help, options that every command takes, and errors that nobody foresaw."""

from unittest import mock

from gitteam.cli.parser import command_names


def test_help_and_json_before_the_command(project):
    overview = project.gitteam().passes().stdout
    everything = project.gitteam("--help", "--all").passes().stdout

    assert len(overview.splitlines()) <= 28
    assert overview.index("  spawn ") < overview.index("set up:") < overview.index("uninstall")
    assert set(command_names()) <= set(overview.split())
    assert [name for name in command_names() if f"\n  {name} " not in everything] == []
    assert "usage: gitteam land" in project.gitteam_process("help", "land").passes().stdout
    assert project.gitteam("--json", "status").json["teammates"] == []
    assert "did you mean 'status'?" in project.gitteam("stauts").stderr


def test_a_crash_is_could_not_check_and_never_a_traceback(project):
    for error, rule in [(KeyError("x"), "internal-error"), (PermissionError(13, "denied"), "system-error")]:
        with mock.patch("gitteam.git.repo.Repo.open", side_effect=error):
            assert project.refusal("log", code=3, env={"GITTEAM_TRACEBACK": ""}) == [rule]
