"""`check` and the server's hook describe each edit of the team file, so every key must have words."""

import pytest

from gitteam.rules.team_changes import changed_settings
from gitteam.team.parse import ROLE_KEYS, TEAM_KEYS, parse_team

ROLE_SETTINGS = {
    "description": "Codes",
    "cli": "codex",
    "agent": "coder",
    "model": "large",
    "command": "[./agent]",
    "owns_files": "[/src/]",
    "handles": "['@org/devs']",
    "branches": "['dev/*']",
    "read_only": "true",
    "judge": "other",
    "judge_pass": "9",
    "judge_rounds": "1",
    "approve": "true",
    "approve_plan": "true",
    "resolve_by": "human",
    "budget": "2",
    "budget_action": "notify",
    "timeout": "5m",
    "timeout_action": "notify",
    "env_allow": "[CI]",
    "env_deny": "[CI]",
    "sandbox": "true",
    "permission_mode": "plan",
    "allowed_tools": "[Read]",
    "disallowed_tools": "[Bash]",
}
TEAM_SETTINGS = {
    "target": "trunk",
    "branch": "'work/{name}'",
    "planner": "other",
    "shared": "[/docs/]",
    "protected": "[/ci/]",
    "unowned": "refuse",
    "claims": "merge",
    "codeowners": "true",
    "require": "[plan]",
    "gates": "[make]",
    "lead": "{delegate_only: true}",
    "limits": "{teammates: 2}",
    "worktree": "{setup: make}",
    "landing": "squash",
    "forge": "gitea",
    "pull_request": "{draft: true}",
    "approvers": "['lead@example.com ssh-ed25519 AAAA']",
    "notify": "echo",
    "ci": "{unattributed: refuse}",
}


def team(role="", more=""):
    return parse_team(f"roles: [{{name: dev, {role}}}, {{name: other}}]\n{more}".encode(), "team.yaml")


def test_every_key_has_an_example_here():
    assert ROLE_KEYS.keys() - ROLE_SETTINGS.keys() == {"name"}
    assert TEAM_KEYS.keys() - TEAM_SETTINGS.keys() == {"roles", "version"}


def test_setting_or_dropping_any_key_is_described_in_one_line():
    edited = [(key, team(role=f"{key}: {value}")) for key, value in ROLE_SETTINGS.items()]
    edited += [(key, team(more=f"{key}: {value}")) for key, value in TEAM_SETTINGS.items()]

    for key, changed in edited:
        for lines in (changed_settings(team(), changed), changed_settings(changed, team())):
            assert key.removesuffix("s") in lines[0]
            assert len(lines) == 1 or key == "gates"


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ("", "sandbox: {read: [/opt]}", ["sandbox is turned on", "sandbox.read gains /opt"]),
        ("sandbox: {read: [/opt]}", "sandbox: false", ["sandbox is turned off", "sandbox: false is added"]),
    ],
)
def test_a_sandbox_is_turned_on_with_what_it_lets_through(before, after, lines):
    assert changed_settings(team(before), team(after)) == [f"role 'dev': {line}" for line in lines]


def test_a_new_version_alone_changes_no_setting():
    assert changed_settings(team(more="claims: merge"), team(more="claims: merge\nversion: 2")) == []
