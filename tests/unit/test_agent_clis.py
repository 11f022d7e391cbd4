"""What each agent CLI makes of an agent's output, and of a repository's files."""

import json

import pytest

from gitteam.agent_clis import CLIS, cli_of
from gitteam.agent_clis.base import AgentExit, AgentResult
from gitteam.team.model import Role

CLAUDE, SCRIPT = Role("dev"), Role("dev", command=("sh", "./tools/review.sh"))
ANSWER = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Hello"}]}}
FAILED = {"type": "result", "subtype": "success", "is_error": True, "terminal_reason": "api_error"}


def result_of(role, events=(), code=0, last_words="", interactive=False, checked_in=False):
    reader = cli_of(role).reader()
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


def test_only_its_exit_code_tells_how_a_command_went():
    assert result_of(SCRIPT, [FAILED]) == AgentResult(closing_message=json.dumps(FAILED))
    assert result_of(SCRIPT, code=7) == AgentResult("it exited with 7")


def test_a_judge_takes_no_clis_instructions_from_the_branch():
    instructions = ["a/claude.md", ".claude/x", ".mcp.json", "AGENTS.md", ".codex/c.toml", "tools/review.sh"]
    paths = [*instructions, "NOT_CLAUDE.md", "src/.claudex", "tools/other.sh"]

    assert [one for one in paths if any(cli.is_instruction_file(SCRIPT, one) for cli in CLIS.values())] == instructions
