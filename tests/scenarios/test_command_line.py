"""Help, options that every command takes, and errors that nobody foresaw."""

from itertools import count
from unittest import mock

from gitteam import narration
from gitteam.cli.parser import command_names

from support.person import decide


def test_help_and_json_before_the_command(project):
    overview = project.gitteam().passes().stdout
    everything = project.gitteam("--help", "--all").passes().stdout

    assert len(overview.splitlines()) <= 28
    assert overview.index("  spawn ") < overview.index("set up:") < overview.index("uninstall")
    assert set(command_names()) <= set(overview.split())
    assert [name for name in command_names() if f"\n  {name} " not in everything] == []
    assert "usage: gitteam land" in project.gitteam_process("help", "land").passes().stdout
    assert project.gitteam("--json", "status").json["teammates"] == []
    assert project.refusal("log", "-n", "-1", code=2) == ["bad-usage"]
    assert "did you mean 'status'?" in project.gitteam("stauts").stderr


def test_each_command_names_a_next_one_that_its_caller_may_run(make_project):
    project = make_project("roles: [{name: dev, approve: true, approve_plan: true}]\n")
    dev, teammate, lead = project.spawn("dev"), {"GITTEAM_TEAMMATE": "dev"}, {"CLAUDE_CODE_CHILD_SESSION": "1"}

    def next_after(*words, env=None):
        return dev.gitteam(*words, env=env).passes().stdout.partition("\nnext: ")[2].strip()

    def next_on_stderr(*words, env=None):
        result = dev.gitteam(*words, env=env).passes()
        assert result.stdout and "\nnext: " not in result.stdout
        return result.stderr.partition("next: ")[2].strip()

    assert next_on_stderr("owner", "new.txt") == "gitteam spawn [ROLE] 'TASK'"
    assert next_on_stderr("owner", "new.txt", env=teammate) == "gitteam brief"
    plan = ("--intent", "Do it", "--confidence", "high", "--reason", "Small", "--step", "Write", "--file", "**:work")
    assert next_after("declare", *plan, env=teammate) == "stop and wait until a person runs gitteam approve dev"
    decide(project, "approve", "dev")
    dev.commit({"new.txt": "new\n"})
    assert dev.gitteam("doubt", "Is it?", "--as", "dev").stdout.endswith("resolve U1 --evidence TEXT --as dev\n")
    dev.gitteam("resolve", "U1", "--evidence", "It is").passes()
    assert next_after("step", "1", env=teammate) == "finish and commit the work, then gitteam done"
    assert next_after("done", env=teammate) == "stop here; the rest is for the lead or a person"
    assert next_after("show", "dev", env=teammate) == ""
    assert next_after("show", "dev", env=lead) == "ask a person to run gitteam approve dev"
    assert next_after("show", "dev") == "gitteam approve dev"
    assert next_on_stderr("review", "dev") == "gitteam approve dev, or gitteam reject dev TEXT"
    assert next_on_stderr("review", "dev", env=teammate) == next_on_stderr("review", "dev", "--json") == ""
    assert next_on_stderr("owner", "new.txt") == next_on_stderr("log", "dev") == "gitteam show dev"
    assert next_on_stderr("show", "dev", "--output") == "gitteam show dev"
    assert next_on_stderr("report") == "gitteam inbox"
    assert next_after("doctor") == "gitteam inbox, which has 1 item"
    assert project.gitteam("init").passes().stdout.endswith("next:\n  gitteam inbox, which has 1 item\n")
    decide(project, "approve", "dev")
    assert next_after("land", "dev") == "gitteam remove dev"
    assert next_on_stderr("report") == "gitteam remove --landed"
    assert "gitteam validate" in next_on_stderr("schema")
    assert project.gitteam("uninstall").passes().stderr.endswith("next: gitteam init, if you want it back\n")


def test_slow_work_on_many_items_says_how_far_it_is():
    said = []
    earlier = narration.listen_for_now(said.append)
    with mock.patch.object(narration, "time") as clock:
        clock.monotonic.side_effect = count()
        assert list(narration.counting("abcd", "teammates")) == list("abcd")
    narration.restore(earlier)

    assert said == ["been through 2 of 4 teammates"]


def test_a_crash_is_could_not_check_and_never_a_traceback(project):
    for error, rule in [(KeyError("x"), "internal-error"), (PermissionError(13, "denied"), "system-error")]:
        with mock.patch("gitteam.git.repo.Repo.open", side_effect=error):
            assert project.refusal("log", code=3, env={"GITTEAM_TRACEBACK": ""}) == [rule]
