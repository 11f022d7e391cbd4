import os
import shlex

import pytest

from gitteam.rules import git_usage

REFUSED = {
    "skipped-hooks": [
        "commit --no-verify -m x",
        "commit --no-veri -m x",
        "commit -nm x",
        "commit -a -n",
        "-c core.hooksPath=/dev/null commit",
        "config core.hooksPath x",
        "config --unset gitteam.target",
        "config set core.hooksPath x",
        "push --no-verify",
    ],
    "shared-stash": ["stash", "stash -u", "stash pop", "stash push -m list"],
    "protected-branch": [
        "update-ref refs/heads/trunk HEAD",
        "branch -f trunk HEAD",
        "branch -D gitteam/ledger",
        "branch -C x trunk",
        "checkout trunk",
        "worktree add -B trunk ../x",
        "fetch . HEAD:trunk",
        "push . HEAD:trunk",
        "push origin +HEAD:refs/heads/trunk",
        "rebase HEAD trunk",
        "worktree add ../x trunk",
    ],
    "wrong-branch": ["checkout -b fix", "switch -c fix trunk", "checkout -B fix", "branch -m fix"],
}
ALLOWED = [
    "commit -m --no-verify",
    "commit -am 'use -n'",
    "commit -mn",
    "commit -uno",
    "merge --no-verify-signatures trunk",
    "config --get core.hooksPath",
    "config core.hooksPath",
    "stash list",
    "switch -c team/api",
    "branch -m team/api",
    "branch -m backup old",
    "branch -f mine trunk",
    "checkout trunk -- src/a.py",
    "checkout --detach trunk",
    "rebase trunk",
    "fetch origin trunk",
    "push origin HEAD",
]


def rules_against(line, env=None):
    command = git_usage.read_git_command(shlex.split(line), "/repo", env or {})
    findings = [
        git_usage.skipped_hooks(command, env or {}),
        git_usage.shared_stash(command),
        git_usage.new_branch(command, "team/api"),
        git_usage.moved_branch(command, lambda name: name in ("trunk", "gitteam/ledger"), may_switch=False),
    ]
    return [finding.rule for finding in findings if finding]


@pytest.mark.parametrize(("rule", "line"), [(rule, line) for rule, lines in REFUSED.items() for line in lines])
def test_refused(rule, line):
    assert rules_against(line) == [rule]


def test_resetting_the_target_by_switching_to_it_breaks_two_rules():
    assert rules_against("switch -C trunk") == ["wrong-branch", "protected-branch"]


@pytest.mark.parametrize("line", ALLOWED)
def test_allowed(line):
    assert rules_against(line) == []


@pytest.mark.parametrize("env", [{"HUSKY": "0"}, {"GIT_CONFIG_KEY_0": "core.hooksPath"}])
def test_variables_that_skip_hooks(env):
    assert rules_against("commit -m x", env) == ["skipped-hooks"]


@pytest.mark.parametrize("line", ["-C .. -C other commit", "--git-dir=/other/.git commit", "--work-tree /other add ."])
def test_the_directory_follows_gits_own_options(line):
    assert os.path.normpath(git_usage.read_git_command(shlex.split(line), "/repo", {}).directory) == "/other"
