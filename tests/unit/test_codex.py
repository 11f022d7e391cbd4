"""Codex's events, patches and settings, without the program."""

import json
import time
import tomllib
from types import SimpleNamespace

import pytest

from gitteam.agent_clis import codex_settings
from gitteam.agent_clis.base import AgentExit
from gitteam.agent_clis.codex import strict
from gitteam.agent_clis.codex_stream import CodexStream, reset_time
from gitteam.errors import BadInput
from gitteam.guards.codex.patch import read_patch
from gitteam.ledger.local import Sessions, TaskFiles
from gitteam.model.names import TRANSCRIPT_NOTE
from gitteam.rules import plans
from gitteam.rules.allowance import Spend, in_tokens
from gitteam.team.parse import parse_team

STARTED = {"type": "thread.started", "thread_id": "t1"}
COMPLETED = {"type": "turn.completed", "usage": {"input_tokens": 900, "cached_input_tokens": 200, "output_tokens": 100}}


def item(kind, **fields):
    return {"type": "item.completed", "item": {"type": kind, **fields}}


@pytest.fixture
def result_of(tmp_path):
    repo = SimpleNamespace(local_dir=str(tmp_path))

    def read(*events, fired=("SessionStart", "PreToolUse"), ago=0, code=0, last_words=""):
        reader = CodexStream(TaskFiles(repo, "task"))
        for event in fired:
            Sessions(repo).note("t1", event, str(time.time() - ago))
        for event in events:
            reader.read(json.dumps(event))
        return reader.finish(AgentExit(code, last_words, False, True))

    return read


@pytest.mark.parametrize(
    ("message", "retried", "new_session"),
    [
        ("unexpected status 401 Unauthorized: Incorrect API key provided", False, False),
        ("Quota exceeded. Check your plan and billing details.", False, False),
        ("Missing environment variable: `MODEL_KEY`.", False, False),
        ("exceeded retry limit, last status: 429 Too Many Requests", True, False),
        ("rate limit exceeded: Rate limit reached. Please try again in 1s.", True, False),
        ("We\u2019re currently experiencing high demand, which may cause temporary errors.", True, False),
        ("Selected model is at capacity. Please try a different model.", True, False),
        ("Connection failed: error sending request", True, False),
        ("You\u2019ve hit your usage limit. Try again later.", True, False),
        ('{"error": {"message": "Bad request", "type": "invalid_request_error"}}', False, True),
        ("Codex ran out of room in the model's context window.", False, True),
    ],
)
def test_errors_are_told_apart(result_of, message, retried, new_session):
    result = result_of(STARTED, {"type": "turn.failed", "error": {"message": message}}, code=1)

    assert message in result.error
    assert (result.may_be_retried, result.session_refused, result.limit_resets_at) == (retried, new_session, None)


def test_a_warning_is_no_error_and_the_last_message_is_the_answer(result_of):
    warnings = [{"type": "error", "message": "Reconnecting"}, item("error", message="Deprecated")]
    said = [item("agent_message", text=text) for text in ('{"score": 9}', '{"score": 2}')]

    result = result_of(STARTED, *warnings, *said, COMPLETED)

    assert (result.error, result.verdict, result.session, result.tokens) == (None, {"score": 2}, "t1", 1000)
    assert result_of(STARTED, *said, code=1).verdict is None
    assert result_of(STARTED, item("agent_message", text="Fine, 9/10"), COMPLETED).verdict is None


@pytest.mark.parametrize(
    ("fired", "ago", "skipped"),
    [((), 0, "SessionStart"), (["SessionStart"], 0, "PreToolUse"), (["SessionStart", "PreToolUse"], 5, "SessionStart")],
)
def test_nothing_counts_from_a_launch_whose_hooks_did_not_fire(result_of, fired, ago, skipped):
    events = [item("command_execution", command="ls"), item("agent_message", text='{"score": 9}'), COMPLETED]

    result = result_of(STARTED, *events, fired=fired, ago=ago)

    assert f"skipped gitteam's {skipped} hook" in result.error and result.verdict is None


def test_a_lost_session_and_a_failing_commit_are_named(result_of):
    assert result_of(code=1, last_words="thread/resume failed: no rollout found for thread id t1").session_forgotten
    commit = {"command": "/bin/bash -c 'git commit -m x'", "status": "failed", "aggregated_output": "gpg failed"}
    obstacle = result_of(STARTED, item("command_execution", **commit), COMPLETED).obstacle
    assert obstacle == "'git commit -m x' failed: gpg failed"


def test_a_commit_that_codex_left_out_of_its_events_is_found_in_the_transcript(result_of, tmp_path):
    def obstacle(*calls):
        entries = []
        for number, (year, code) in enumerate(calls):
            call = {"type": "function_call", "arguments": json.dumps({"cmd": "git commit"})}
            output = {"type": "function_call_output", "output": f"Process exited with code {code}\nOutput:\ndenied"}
            entries += [{"timestamp": f"{year}-01-01", "payload": one | {"call_id": number}} for one in (call, output)]
        (tmp_path / "transcript").write_text("\n".join(map(json.dumps, entries)))
        Sessions(SimpleNamespace(local_dir=str(tmp_path))).note("t1", TRANSCRIPT_NOTE, str(tmp_path / "transcript"))
        return result_of(STARTED, COMPLETED).obstacle

    earlier_launch, this_launch = 2000, 9999
    assert obstacle((this_launch, 1)) == "'git commit' failed: denied"
    assert obstacle((this_launch, 1), (this_launch, 0)) == obstacle((earlier_launch, 1)) == ""


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("12:27 PM", (2026, 3, 4, 12, 28)),
        ("12:05 AM", (2026, 3, 4, 0, 6)),
        ("Jan 1st, 2027 9:59 PM", (2027, 1, 1, 22, 0)),
    ],
)
def test_a_usage_limit_ends_with_the_minute_that_is_named(said, expected):
    now = time.mktime((2026, 3, 4, 0, 1, 0, 0, 0, -1))

    assert time.localtime(reset_time(f"Upgrade, or try again at {said}.", now))[:5] == expected
    assert reset_time("Try again at Foo 1st, 2027 9:59 PM.", now) is None


def test_every_path_of_a_patch_is_found():
    lines = ["*** Begin Patch", "  *** Add File: a b.py ", "+*** Delete File: text", "*** Update File: /abs/old.py"]
    lines += ["*** Move to: new.py", "@@", "-1", "+2", "*** Delete File: gone\u2028.py", "*** End Patch"]

    for ending in ("\n", "\r\n"):
        sections = read_patch(ending.join(lines))
        assert [one.path for one in sections] == ["a b.py", "/abs/old.py", "new.py", "gone\u2028.py"]
        assert [one.edit and one.edit.new for one in sections] == ["*** Delete File: text\n", None, None, None]


@pytest.mark.parametrize(
    ("hunks", "expected"),
    [
        ("@@\n-x\n+y", "a\ny\nb\nx\n"),
        ("@@ b\n-x\n+y", "a\nx\nb\ny\n"),
        (" a\n+1\n@@\n-x\n@@\n-x\n*** End of File", "a\n1\nb\n"),
        ("@@\n+end", "a\nx\nb\nx\nend\n"),
        ("@@\n-missing", None),
        ("@@ missing\n-x", None),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_what_an_update_would_leave(hunks, expected, ending):
    [section] = read_patch(f"*** Begin Patch\n*** Update File: f\n{hunks}\n*** End Patch\n")

    result = section.edit.applied_to("a\nx\nb\nx\n".replace("\n", ending).encode())

    assert result == (expected and expected.replace("\n", ending).encode())


def test_the_users_own_shell_policy_is_kept_and_any_text_survives_as_a_flag(tmp_path):
    (tmp_path / "config.toml").write_text(
        '\ufeff[shell_environment_policy]\nexclude = ["MINE"]\ninclude_only = ["A"]\n'
    )
    ours = {"PATH": '/a "b"/\\\U0001f600\x7f\n', "GITTEAM_HIDDEN_VARIABLES": "KEY"}

    flags = codex_settings.as_flags(codex_settings.shell_settings(ours | {"CODEX_HOME": str(tmp_path)}, "/none"))

    policy = tomllib.loads("\n".join(flags[1::2]))["shell_environment_policy"]
    ours["GIT_CONFIG_PARAMETERS"] = "'maintenance.auto=false'"
    assert policy == {"set": ours, "exclude": ["MINE", "KEY"], "include_only": ["A", *ours]}


def test_a_strict_schema_requires_every_key_and_lets_the_optional_ones_be_null():
    task = strict(plans.SCHEMA)["properties"]["tasks"]["items"]

    assert (task["required"], task["additionalProperties"]) == (list(task["properties"]), False)
    assert [task["properties"][key]["type"] for key in ("id", "after")] == ["string", ["array", "null"]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("cli: codex, command: [x]", "either a cli or a command"),
        ("cli: codex, disallowed_tools: [Bash]", "disallowed_tools is for Claude Code"),
        ("cli: gemini", "gemini"),
    ],
)
def test_keys_that_would_do_nothing_are_errors(keys, message):
    with pytest.raises(BadInput, match=message):
        parse_team(f"roles: [{{name: a, {keys}}}]".encode(), "team.yaml")


def test_tokens_stand_in_for_unknown_dollars():
    assert str(Spend.of([None], 1200)) == "1,200 tokens"
    assert str(Spend.of([None, 0.5], 1200)) == "$0.50 and 1,200 tokens"
    assert [in_tokens(count) for count in (20, 12_400, 999_700)] == ["1k tok", "12k tok", "1.0M tok"]
