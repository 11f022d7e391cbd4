"""Keep `worktree.setup` from switching off the main checkout's git hooks.

Every worktree shares one config and one hooks folder, so a hook manager that setup runs acts on them all.
"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from gitteam.git import config
from gitteam.git.layout import Checkout, linked_checkouts, read_local, relative_to, write_file
from gitteam.git.lock import lock_if_free, shared_lock, team_lock
from gitteam.git.repo import Repo
from gitteam.install import git_hooks
from gitteam.narration import say
from gitteam.text import quoted


class _State(NamedTuple):
    hooks_paths: list[str]
    has_merge_guard: bool


@contextmanager
def keeping_main_hooks(repo: Repo, checkout: Checkout) -> Iterator[None]:
    """Run a worktree's setup, and confine a core.hooksPath that it sets to that worktree.

    Setups may overlap, so the first saves the clone's state and the last restores it.
    """
    running, saved_file = f"{repo.local_dir}/locks/setups", f"{repo.local_dir}/hooks-before-setup.json"
    with ExitStack() as held:
        with team_lock(repo):
            before = _State(_hooks_paths(repo), _has_merge_guard(Repo(repo.here)))
            with lock_if_free(running) as is_first:
                if is_first:
                    write_file(saved_file, json.dumps(before).encode(), durable=False)
                else:
                    before = read_local(saved_file, lambda text: _State(*json.loads(text))) or before
            held.enter_context(shared_lock(running))
        try:
            yield
        finally:
            with team_lock(repo):
                held.close()
                now = _hooks_paths(repo)
                if now and now != before.hooks_paths:
                    chosen = _portable(repo, now[-1])
                    write_file(f"{checkout.git_dir}/{git_hooks.CHOSEN_HOOKS}", os.fsencode(f"{chosen}\n"))
                with lock_if_free(running) as is_last:
                    if is_last:
                        _restore(repo, now, before)


def _restore(repo: Repo, now: list[str], before: _State) -> None:
    if now != before.hooks_paths:
        config.unset(repo, "core.hooksPath")
        for path in before.hooks_paths:
            config.change(repo, "--add", "core.hooksPath", path)
        change = f"set to {quoted(now[-1])}" if now else "unset"
        say(f"core.hooksPath was {change} during setup; the main checkout keeps its hooks")
    # Some managers delete the hooks that they do not know.
    if before.has_merge_guard and not _has_merge_guard(fresh := Repo(repo.here)):
        git_hooks.install_merge_guard(fresh)


def _hooks_paths(repo: Repo) -> list[str]:
    return [value for key, value in config.local_entries(repo) if key == "core.hookspath"]


def _has_merge_guard(repo: Repo) -> bool:
    return git_hooks.is_merge_guard(git_hooks.merge_guard_path(repo))


def _portable(repo: Repo, folder: str) -> str:
    """Make a folder in a worktree relative, since a setup that ran at the same time may have set it last."""
    inside = (relative_to(folder, checkout.root) for checkout in linked_checkouts(repo.common_dir))
    return next(filter(None, inside), os.path.expanduser(folder))
