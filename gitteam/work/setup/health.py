"""Check that the hooks are where git and the agent CLIs will find them, without running any."""

import os
import shlex

from gitteam.agent_clis import CLIS
from gitteam.agent_clis.base import hooks_inactive
from gitteam.errors import Finding, GitteamError
from gitteam.git.advance import half_move
from gitteam.git.layout import Checkout, read_text
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.install import git_hooks
from gitteam.install.assets import bin_folder, is_damaged
from gitteam.ledger.local import UNGUARDED_COMMIT, TaskFiles, unguarded_agent
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.text import quoted
from gitteam.work import worktrees


def clone_problems(repo: Repo) -> list[Finding]:
    of_agent_clis = [problem for cli in CLIS.values() for problem in cli.clone_problems(repo)]
    return [*_python(repo), *_merge_guard(repo), *half_move(repo), *of_agent_clis]


def worktree_problems(repo: Repo, checkout: Checkout) -> list[Finding]:
    ours = git_hooks.teammate_hooks_folder(repo)
    setting = Worktree(checkout).config_with_scope("core.hooksPath")
    scope, folder = setting or ("", "")
    if folder != ours:
        cause = f"core.hooksPath is {quoted(folder)} in its {scope} config" if folder else "core.hooksPath is unset"
        return [hooks_inactive(f"git hooks are inactive: {cause}")]
    if replaced := git_hooks.replaced_teammate_hooks(repo):
        return [hooks_inactive(f"git hooks are inactive: {', '.join(replaced)} was replaced or cannot run")]
    return [problem for cli in CLIS.values() for problem in cli.worktree_problems(checkout)]


def task_problems(snapshot: Snapshot, task: Task, checkout: Checkout | None) -> list[Finding]:
    if checkout is None or not checkout.links_back:
        return [worktrees.missing_worktree(snapshot, task)]
    try:
        return worktree_problems(snapshot.repo, checkout) or _unguarded_commits(snapshot.repo, task)
    except GitteamError as error:
        return error.findings


def _unguarded_commits(repo: Repo, task: Task) -> list[Finding]:
    files = TaskFiles(repo, task.id)
    return [unguarded_agent()] if files.read(UNGUARDED_COMMIT) is not None and not files.hook_has_fired() else []


def _python(repo: Repo) -> list[Finding]:
    launcher = read_text(f"{bin_folder(repo)}/gitteam")
    if launcher is None:
        return [hooks_inactive("gitteam's launchers are missing")]
    if is_damaged("hooks/gitteam", f"{bin_folder(repo)}/gitteam"):
        return [hooks_inactive("gitteam's launcher is damaged")]
    python = shlex.split(launcher.partition("\nexec ")[2])[:1]
    if python and os.access(python[0], os.X_OK):
        return []
    return [hooks_inactive(f"the hooks call a Python that is gone: {quoted(''.join(python))}")]


def _merge_guard(repo: Repo) -> list[Finding]:
    hook = git_hooks.merge_guard_path(repo)
    if git_hooks.is_merge_guard(hook) and os.access(hook, os.X_OK):
        return []
    if obstacle := git_hooks.merge_guard_obstacle(repo):
        return [Finding("no-merge-guard", f"a plain git merge is not guarded, as {obstacle}", "use gitteam land")]
    return [hooks_inactive(f"the merge guard is inactive: git would look for it at {quoted(hook)}")]
