"""Whether the hooks are where git and Claude Code will find them. It runs none of them."""

import os
import shlex

from gitteam.agent_clis import claude_settings
from gitteam.errors import BadInput, Finding, GitteamError
from gitteam.git.layout import Checkout, read_text
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.install import git_hooks
from gitteam.install.assets import bin_folder
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.text import command, quoted
from gitteam.work import worktrees

_REINSTALL = "run gitteam init"


def clone_problems(repo: Repo) -> list[Finding]:
    return [*_python(repo), *_merge_guard(repo), *_claude_hooks(repo)]


def worktree_problems(repo: Repo, checkout: Checkout) -> list[Finding]:
    ours = git_hooks.teammate_hooks_folder(repo)
    setting = Worktree(checkout).config_with_scope("core.hooksPath")
    scope, folder = setting or ("", "")
    if folder != ours:
        cause = f"core.hooksPath is {quoted(folder)} in its {scope} config" if folder else "core.hooksPath is unset"
        unset = command("git", "-C", checkout.root, "config", "--worktree", "--unset", "core.hooksPath")
        return [_inactive(f"git hooks are inactive: {cause}", f"run {unset}" if scope == "worktree" else _REINSTALL)]
    if replaced := git_hooks.replaced_teammate_hooks(repo):
        return [_inactive(f"git hooks are inactive: {', '.join(replaced)} was replaced or cannot run", _REINSTALL)]
    return _switched_off(checkout)


def task_problems(snapshot: Snapshot, task: Task, checkout: Checkout | None) -> list[Finding]:
    if checkout is None or not checkout.links_back:
        return [worktrees.missing_worktree(snapshot, task)]
    try:
        return worktree_problems(snapshot.repo, checkout)
    except GitteamError as error:
        return error.findings


def _python(repo: Repo) -> list[Finding]:
    launcher = read_text(f"{bin_folder(repo)}/gitteam")
    if launcher is None:
        return [_inactive("gitteam's launchers are missing", _REINSTALL)]
    python = shlex.split(launcher.partition("\nexec ")[2])[:1]
    if python and os.access(python[0], os.X_OK):
        return []
    return [_inactive(f"the hooks call a Python that is gone: {quoted(''.join(python))}", _REINSTALL)]


def _merge_guard(repo: Repo) -> list[Finding]:
    hook = f"{git_hooks.project_hooks_folder(repo)}/{git_hooks.GUARD_HOOK}"
    if git_hooks.is_merge_guard(hook) and os.access(hook, os.X_OK):
        return []
    if obstacle := git_hooks.merge_guard_obstacle(repo):
        return [Finding("no-merge-guard", f"a plain git merge is not guarded, as {obstacle}", "use gitteam land")]
    return [_inactive(f"the merge guard is inactive: git would look for it at {quoted(hook)}", _REINSTALL)]


def _claude_hooks(repo: Repo) -> list[Finding]:
    if repo.main_checkout is None:
        return []
    try:
        hooks = claude_settings.read_settings(repo.main_checkout).get("hooks", {})
    except BadInput as error:
        return error.findings
    wanted = claude_settings.hook_settings(repo)
    if missing := [event for event in wanted if any(group not in hooks.get(event, ()) for group in wanted[event])]:
        what = "gitteam's hooks" if len(missing) == len(wanted) else f"gitteam's hook for {', '.join(missing)}"
        return [_inactive(f"Claude Code hooks are inactive: {claude_settings.LOCAL_SETTINGS} lacks {what}", _REINSTALL)]
    return _switched_off(repo.main_checkout)


def _switched_off(checkout: Checkout) -> list[Finding]:
    if file := claude_settings.file_that_disables_hooks(checkout):
        message = f"Claude Code hooks are inactive in sessions started by hand: {quoted(file)} sets disableAllHooks"
        return [_inactive(message, "take disableAllHooks out of that file")]
    return []


def _inactive(message: str, hint: str) -> Finding:
    return Finding("hooks-inactive", message, hint)
