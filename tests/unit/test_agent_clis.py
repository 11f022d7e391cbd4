"""What each agent CLI makes of an agent's output, and of a repository's files."""

import json

import pytest

from gitteam.agent_clis import CLIS, cli_of
from gitteam.agent_clis.base import AgentExit, AgentResult
from gitteam.agent_clis.claude_health import forbidden_by, withholds_shell
from gitteam.team.model import Role

CLAUDE, SCRIPT = Role("dev"), Role("dev", command=("sh", "./tools/review.sh"))
ANSWER = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Hello"}]}}
FAILED = {"type": "result", "subtype": "success", "is_error": True, "terminal_reason": "api_error"}


def result_of(role, events=(), code=0, last_words="", interactive=False, checked_in=False):
    reader = cli_of(role).reader(None)
    for event in events:
        reader.read(json.dumps(event))
    return reader.finish(AgentExit(code, last_words, interactive, checked_in))


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], AgentResult("it ended without a result")),
        (
            [ANSWER, {"type": "result", "subtype": "success", "total_cost_usd": 1, "session_id": "s"}],
            AgentResult(dollars=1.0, session="s"),
        ),
        (
            [{"type": "result", "subtype": "error_max_budget_usd", "structured_output": {"score": 9}}],
            AgentResult("error_max_budget_usd", hit_budget=True, verdict={"score": 9}),
        ),
        (
            [FAILED | {"result": "Overloaded", "api_error_status": 529, "num_turns": 5}],
            AgentResult("Overloaded", may_be_retried=True, made_progress=True),
        ),
        ([FAILED | {"result": "Bad key", "api_error_status": 401}], AgentResult("Bad key")),
    ],
)
def test_claudes_events_become_a_result(events, expected):
    assert result_of(CLAUDE, events) == expected


def test_a_session_counts_as_forgotten_only_if_nothing_ran_in_it():
    assert result_of(CLAUDE, last_words="No conversation found").session_forgotten
    assert not result_of(CLAUDE, [ANSWER], last_words="No conversation found").session_forgotten
    assert result_of(CLAUDE, code=1, interactive=True).session_forgotten
    assert not result_of(CLAUDE, code=1, interactive=True, checked_in=True).session_forgotten


def test_a_session_is_given_up_only_for_a_failure_that_a_new_one_may_not_have():
    def is_refused(events, code=1):
        return result_of(CLAUDE, events, code).session_refused

    no_credit = {"type": "assistant", "error": "billing_error"}
    assert is_refused([FAILED | {"api_error_status": 413}]) and is_refused([])
    assert not any([is_refused([ANSWER]), is_refused([], code=-9), is_refused([FAILED | {"api_error_status": 401}])])
    assert not is_refused([no_credit, FAILED | {"api_error_status": 400}])


def test_only_its_exit_code_tells_how_a_command_went():
    assert result_of(SCRIPT, [FAILED]) == AgentResult(closing_message=json.dumps(FAILED))
    assert result_of(SCRIPT, code=7) == AgentResult("it exited with 7")


def test_a_judge_takes_no_clis_instructions_from_the_branch():
    instructions = ["a/claude.md", ".claude/x", ".mcp.json", "AGENTS.md", ".codex/c.toml", "tools/review.sh"]
    paths = [*instructions, "NOT_CLAUDE.md", "src/.claudex", "tools/other.sh"]

    assert [one for one in paths if any(cli.is_instruction_file(SCRIPT, one) for cli in CLIS.values())] == instructions


def limit(status, **more):
    return {"type": "rate_limit_event", "rate_limit_info": {"status": status, "resetsAt": 500, **more}}


@pytest.mark.parametrize(
    ("events", "resets_at"),
    [
        ([limit("rejected"), FAILED | {"api_error_status": 429}], 500),
        ([limit("allowed_warning"), FAILED | {"api_error_status": 429}], None),
        ([limit("rejected", isUsingOverage=True), FAILED | {"api_error_status": 429}], None),
        ([limit("rejected", resetsAt="soon"), FAILED | {"api_error_status": 429}], None),
        ([limit("rejected"), FAILED | {"api_error_status": 401}], None),
        ([limit("rejected"), {"type": "result", "subtype": "success"}], None),
    ],
)
def test_a_reset_counts_only_if_the_limit_stopped_the_work(events, resets_at):
    assert result_of(CLAUDE, events).limit_resets_at == resets_at


@pytest.mark.parametrize(("version", "is_own"), [("2.1.211", True), ("2.1.276", True), ("2.1.277", False), (7, False)])
def test_older_versions_report_the_cost_of_one_launch(version, is_own):
    init = {"type": "system", "subtype": "init", "claude_code_version": version}
    assert result_of(CLAUDE, [init]).cost_is_own == is_own


def ran(command, error=None):
    call = {"type": "tool_use", "id": command, "name": "Bash", "input": {"command": command}}
    answer = {"type": "tool_result", "tool_use_id": command, "is_error": bool(error), "content": error or ""}
    return [{"type": kind, "message": {"content": [one]}} for kind, one in (("assistant", call), ("user", answer))]


@pytest.mark.parametrize(
    ("events", "obstacle"),
    [
        ([*ran("git commit", "gpg failed"), *ran("git add a")], "'git commit' failed: gpg failed"),
        ([*ran("git commit", "gpg failed"), *ran("git commit -a")], ""),
        (ran("git commit", "Exit code 1\nnothing to commit, working tree clean"), ""),
        (ran("gitteam done", "error: no\ncause: gate 'tests' fails [gate-failed]\nhint: fix it"), ""),
        (ran("pytest", "1 failed"), ""),
        ([{"type": "system", "subtype": "init", "tools": ["Read"]}], "its session has no Bash tool"),
    ],
)
def test_the_obstacle_is_a_needed_command_that_still_fails(events, obstacle):
    assert result_of(CLAUDE, events).obstacle == obstacle


@pytest.mark.parametrize(
    "line", ["[1]", "{", '{"type": "assistant", "message": {"content": [1]}}', '{"a":' * 50_000], ids=range(4)
)
def test_a_line_that_is_no_event_changes_nothing(line):
    reader = cli_of(CLAUDE).reader(None)
    reader.read(line)
    assert reader.finish(AgentExit(0, "", False, False)) == AgentResult("it ended without a result")


@pytest.mark.parametrize(
    ("rule", "command"),
    [
        *[
            (rule, "git commit")
            for rule in ("Bash", "*", "Bash(*)", "Bash(git:*)", "Bash(git commit*)", "Bash(* -m *)")
        ],
        ("Bash(gitteam done *)", "gitteam done"),
        *[(rule, None) for rule in ("Read", "Bash(git)", "Bash(git commit --amend:*)", "Bash(gi:*)", "Bash([g]it *)")],
    ],
)
def test_which_permission_rules_forbid_a_needed_command(rule, command):
    assert forbidden_by(rule) == command


@pytest.mark.parametrize(
    ("fields", "withheld"),
    [
        ("", False),
        ("tools: Read, Bash", False),
        ("tools: '*'", False),
        ("tools:\n  - Read\n  - Bash", False),
        ("tools: [Read, mcp__db__*]", True),
        ("description: Use it when: asked\ntools: Read", True),
        ("disallowedTools: Write, Bash", True),
        ("disallowedTools: Bash(rm *)", False),
    ],
)
def test_which_agent_definitions_have_no_shell(fields, withheld):
    assert withholds_shell(f"---\nname: a\n{fields}\n---\ntools: Read\n".encode()) == withheld


@pytest.mark.parametrize("provider", ["BEDROCK", "MANTLE", "ANTHROPIC_AWS"])
def test_the_aws_variables_are_kept_only_for_a_provider_that_signs_in_with_them(provider):
    for switch, is_kept in (("1", True), ("0", False)):
        kept = cli_of(CLAUDE).sign_in_variables({f"CLAUDE_CODE_USE_{provider}": switch, "AWS_REGION": "eu"})
        assert ("AWS_REGION" in kept) == is_kept
