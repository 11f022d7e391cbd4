"""One repository: its directories, configuration and refs.

Most tool calls start no git, so what runs it is loaded on first use.
"""

from __future__ import annotations

import os

from gitteam.errors import BadInput, Finding
from gitteam.git.cache import Cache, cached_property
from gitteam.git.layout import Checkout, find_checkout, linked_checkouts, read_text, teammate_checkout
from gitteam.rules.path_matching import PathFolding
from gitteam.text import quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Iterable, Mapping
    from typing import Any, TypeVar

    from gitteam.git.reader import ObjectReader
    from gitteam.git.runner import Git

    Result = TypeVar("Result")


OLDEST_GIT = (2, 38)
SUBMODULE_MODE = "160000"
TARGET_KEY = "gitteam.target"
_MOST_REMEMBERED = 256
_RECENT_GIT = "recent-git"


class Repo:
    """A repository. `here` is the caller's checkout; everything else is shared by all its checkouts."""

    def __init__(self, here: Checkout, env: Mapping[str, str] | None = None) -> None:
        self.here = here
        self.common_dir = here.common_dir
        self.local_dir = f"{here.common_dir}/gitteam"
        self._env = env
        # `changed_paths` notes them, since a path alone does not tell a submodule from a file.
        self.changed_submodules: set[str] = set()
        self._remembered: dict[Hashable, Any] = {}
        self._config: dict[str, str] | None = None
        self._stamp_when_read: tuple[int, ...] = ()

    @classmethod
    def open(cls, directory: str = ".") -> Repo:
        here = find_checkout(directory)
        if here is None:
            raise BadInput("find the repository", _no_repository(os.path.abspath(directory)))
        repo = cls(here)
        _require_recent_git_once(repo)
        return repo

    @cached_property
    def git(self) -> Git:
        """Runs outside every teammate's worktree, so that no branch's attributes or config affect it."""
        in_main_checkout = os.path.basename(self.common_dir) == ".git"
        return self.git_in(os.path.dirname(self.common_dir) if in_main_checkout else self.common_dir)

    @cached_property
    def reader(self) -> ObjectReader:
        from gitteam.git.reader import ObjectReader

        return ObjectReader(self.git, self.common_dir)

    def git_in(self, directory: str) -> Git:
        """Return a runner for one of this repository's checkouts, or for its git dir."""
        from gitteam.git.runner import Git, inside_git_dir

        named = inside_git_dir(directory) if directory == self.common_dir else {}
        return Git(directory, named | dict(self._env or {}))

    def close(self) -> None:
        """End the git process that serves reads, as dropping the object does. A later read starts another."""
        self.reader.close()
        self._remembered.clear()

    def remembered(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Cache a result that depends only on the object ids in `key`. Callers must not change it."""
        result: Result | None = self._remembered.get(key)
        if result is None:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            result = self._remembered[key] = compute()
        return result

    @property
    def config(self) -> dict[str, str]:
        """The last value of each config key. It is read once, when first needed."""
        if self._config is None:
            self._stamp_when_read = self.config_stamp()
            entries = (entry.partition("\n") for entry in self.git("config", "--list", "-z").fields)
            self._config = {key: value if has_value else "true" for key, has_value, value in entries}
        return self._config

    def config_stamp(self) -> tuple[int, ...]:
        """Return a value that changes with the config file. Once `config` is read, it is the value from that moment."""
        if self._config is not None:
            return self._stamp_when_read
        file = os.stat(f"{self.common_dir}/config")
        return (file.st_ino, file.st_mtime_ns, file.st_size)

    def config_flag(self, key: str) -> bool:
        return self.config.get(key, "").lower() in ("true", "yes", "on", "1")

    def lacks_hook(self, checkout: Checkout, name: str) -> bool:
        """True if git would surely find no such hook there. Another checkout may have a config of its own."""
        is_configured = any(key == "core.hookspath" or key.startswith("hook.") for key in self.config)
        return not (checkout.is_linked or is_configured or os.path.lexists(f"{self.common_dir}/hooks/{name}"))

    def without_config_hooks(self) -> list[str]:
        """Return git's options that turn off each hook set in the config, by its name."""
        hooks = [
            key.removesuffix(".event") for key in self.config if key.startswith("hook.") and key.endswith(".event")
        ]
        return [word for hook in hooks for word in ("-c", f"{hook}.enabled=false")]

    def set_config(self, key: str, value: str) -> None:
        from gitteam.git.config import change

        change(self, key, value)
        self._config = None

    def unset_config(self, key: str) -> None:
        from gitteam.git.config import unset

        unset(self, key)
        self._config = None

    @property
    def spelling(self) -> PathFolding:
        return PathFolding(
            self.config_flag("core.ignorecase"), self.config_flag("core.precomposeunicode"), self.is_submodule
        )

    def is_submodule(self, path: str) -> bool:
        """True if the path is a submodule in a change that has been compared, in this checkout or on the target."""
        if path in self.changed_submodules or os.path.exists(f"{self.here.root}/{path}/.git"):
            return True
        target = self.branch_tip(self.target) if TARGET_KEY in self.config else None
        if target is None:
            return False
        listing = ("--literal-pathspecs", "ls-tree", "--full-tree", target, "--", path)
        return self.remembered(listing, lambda: self.git(*listing).text.startswith(SUBMODULE_MODE))

    @property
    def main_checkout(self) -> Checkout | None:
        """The main checkout, or None in a bare repository."""
        if self.config_flag("core.bare"):
            return None
        if not self.here.is_linked and self.here.root != self.common_dir:
            return self.here
        if "core.worktree" in self.config:
            root = os.path.realpath(os.path.join(self.common_dir, self.config["core.worktree"]))
            return Checkout(root, self.common_dir)
        return Checkout(self.git.directory, self.common_dir) if self.git.directory != self.common_dir else None

    def checkouts(self) -> list[Checkout]:
        return [*filter(None, [self.main_checkout]), *linked_checkouts(self.common_dir)]

    def worktree_of(self, task_id: str) -> Checkout | None:
        checkout = teammate_checkout(self.common_dir, task_id)
        return checkout if checkout and checkout.links_back else None

    @property
    def target(self) -> str:
        """The branch that work lands on."""
        if TARGET_KEY not in self.config:
            finding = Finding("not-set-up", "gitteam is not set up in this clone", "run gitteam init")
            raise BadInput("find the target branch", finding)
        return self.config[TARGET_KEY]

    def target_tip(self) -> str:
        if tip := self.branch_tip(self.target):
            return tip
        message = f"the target branch {quoted(self.target)} does not exist"
        raise BadInput("find the target branch", Finding("no-target", message, "run gitteam init --target BRANCH"))

    def branch_tip(self, branch: str) -> str | None:
        return self.commit(f"refs/heads/{branch}")

    def commit(self, revision: str) -> str | None:
        """Resolve a revision to a commit id, or None. HEAD is that of the caller's own checkout."""
        from gitteam.git.reader import is_plain_name, is_short_name

        is_own = revision.startswith(("HEAD", "@", "FETCH_HEAD"))
        name = revision
        if revision == "HEAD" and self.here.is_linked:
            name = f"worktrees/{os.path.basename(self.here.git_dir)}/HEAD"
        if is_plain_name(name) or (is_short_name(name) and (revision == "HEAD" or not is_own)):
            (commit,) = self.reader.info([f"{name}^{{commit}}"])
            if commit or is_plain_name(name):
                return commit.oid if commit else None
        git = self.git_in(self.here.root) if is_own else self.git
        found = git("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}", ok=(0, 1))
        return found.text if found.code == 0 else None

    def require_commit(self, revision: str) -> str:
        if commit := self.commit(revision):
            return commit
        finding = Finding("unknown-revision", f"{quoted(revision)} names no commit", "check its spelling, or fetch it")
        raise BadInput("find the revision", finding)

    def refs(self, *prefixes: str) -> dict[str, str]:
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).text.splitlines()
        return {name: oid for name, _, oid in (line.partition(" ") for line in lines)}

    def refs_are_at(self, expected: Mapping[str, str | None]) -> bool:
        """True if each ref has that value, or is missing where it is None.

        A ref's own file outranks a packed value, so git is asked only if a file is missing or says otherwise.
        """
        if all(oid and _loose_value(f"{self.common_dir}/{ref}") == oid for ref, oid in expected.items()):
            return True
        found = self.refs(*expected)
        return all(found.get(ref) == oid for ref, oid in expected.items())

    def has_ref(self, ref: str) -> bool:
        """True if a ref exists at all, even if its file is damaged or its commit is missing."""
        if os.path.isfile(f"{self.common_dir}/{ref}"):
            return True
        return self.git("rev-parse", "--quiet", "--verify", ref, ok=(0, 1)).code == 0

    def earlier_values(self, ref: str) -> list[str]:
        """List what a ref pointed to, newest first. It reads the file, as git shows no reflog of a broken ref."""
        from gitteam.git.reader import is_object_id

        if (log := read_text(f"{self.common_dir}/logs/{ref}")) is None:
            return self.git("rev-list", "--walk-reflogs", ref, "--", ok=None).text.split()
        values = ("".join(line.split(" ")[1:2]) for line in reversed(log.split("\n")))
        return list(filter(is_object_id, values))

    def is_intact(self, commit: str) -> bool:
        """True if a commit and all of its files can be read."""
        return self.git("archive", "--format=tar", commit, ok=None).code == 0

    def upstream(self, branch: str) -> str | None:
        """The full name of the ref that a branch tracks."""
        return self.git("for-each-ref", "--format=%(upstream)", f"refs/heads/{branch}").text or None

    def default_branch_of(self, remote: str) -> str | None:
        pointer = self.git("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD", ok=None).text
        return pointer.removeprefix(f"refs/remotes/{remote}/") or None

    def track(self, branch: str, remote_ref: str) -> None:
        """Create a local branch that tracks a remote one. Call it under the team lock: it writes the config."""
        from gitteam.git.runner import NO_HOOKS

        self.git(*NO_HOOKS, "branch", "--quiet", "--track", "--end-of-options", branch, remote_ref)

    def is_branch_name(self, branch: str) -> bool:
        valid = self.git("check-ref-format", f"refs/heads/{branch}", ok=(0, 1)).code == 0
        return valid and not branch.startswith("-") and branch != "HEAD"

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.git("merge-base", "--is-ancestor", older, newer, ok=(0, 1)).code == 0

    def merge_base(self, one: str, other: str) -> str | None:
        """Find the best common ancestor, or None if the commits share no history."""
        return self.git("merge-base", one, other, ok=(0, 1)).text or None

    def require_merge_base(self, one: str, other: str) -> str:
        """Like `merge_base`, but raises `GitFailed` if there is none."""
        return self.git("merge-base", one, other).text

    def merge_bases(self, one: str, other: str) -> list[str]:
        """List every best common ancestor. Criss-cross merges leave more than one."""
        return self.git("merge-base", "--all", one, other, ok=(0, 1)).text.split()

    def fork_point(self, ref: str, commit: str) -> str | None:
        """Find where `commit` forked from `ref`, counting commits that only the ref's reflog still has."""
        return self.git("merge-base", "--fork-point", ref, commit, ok=(0, 1)).text or None

    def independent(self, commits: Iterable[str]) -> list[str]:
        """Keep the commits that are not ancestors of another one in the list."""
        return self.git("merge-base", "--independent", *dict.fromkeys(commits)).text.split()

    def git_version(self) -> str:
        """As in "version 2.39.5"."""
        return self.git("version").text.removeprefix("git ")

    def ahead_behind(self, ours: str, theirs: str) -> tuple[int, int]:
        ahead, behind = self.git("rev-list", "--left-right", "--count", f"{ours}...{theirs}", "--").text.split()
        return int(ahead), int(behind)

    def swap_ref(self, ref: str, new: str | None, old: str | None, reason: str) -> bool:
        """Move a ref only if it is still at `old`, and return whether it was. None means no ref. Runs no hooks."""
        change = ("-d", ref, old or "") if new is None else (ref, new, old or "")
        arguments = _update_ref(reason, *change)
        if self.git(*arguments, ok=None).code == 0:
            return True
        if self.refs(ref).get(ref) != old:
            return False
        # Nobody moved it, so git failed for another reason: run it again to raise that error.
        self.git(*arguments)
        return True

    def swap_ref_and_copy(self, ref: str, new: str, old: str | None, copy: str, reason: str) -> bool:
        """Like `swap_ref`, and in the same command set the ref `copy` too. False if either cannot be moved."""
        first = f"update {ref} {new} {old}" if old else f"create {ref} {new}"
        commands = f"{first}\nupdate {copy} {new}\n".encode()
        return self.git(*_update_ref(reason, "--stdin"), stdin=commands, ok=None).code == 0


def _loose_value(path: str) -> str | None:
    return read_text(path) if os.path.isfile(path) else None


def _update_ref(reason: str, *change: str) -> tuple[str, ...]:
    from gitteam.git.runner import NO_HOOKS

    patient = ("-c", "core.filesRefLockTimeout=5000", "-c", "reftable.lockTimeout=5000")
    return (*NO_HOOKS, *patient, "update-ref", "-m", f"gitteam: {reason}", *change)


def _no_repository(directory: str) -> Finding:
    """Tell a worktree that is cut off from its git dir, as in a container, from a plain folder."""
    root = directory
    while root != os.path.dirname(root) and not os.path.isfile(f"{root}/.git"):
        root = os.path.dirname(root)
    pointer = read_text(f"{root}/.git") if os.path.isfile(f"{root}/.git") else None
    if pointer and pointer.startswith("gitdir: "):
        message = f"the git dir of {quoted(root)} is missing or hidden: {quoted(pointer.removeprefix('gitdir: '))}"
        hint = "let a sandbox or container see the main checkout's .git; if it moved, run git worktree repair there"
        return Finding("no-repository", message, hint)
    message = f"{quoted(directory)} is not in a git repository"
    return Finding("no-repository", message, "change into one, or try gitteam demo")


def _require_recent_git_once(repo: Repo) -> None:
    """Ask each git program for its version once in a clone that gitteam has been set up in."""
    places = (f"{folder}/git" for folder in os.get_exec_path())
    program = next((os.stat(path) for path in places if os.access(path, os.X_OK)), None)
    stamp, cache = program and (program.st_ino, program.st_mtime_ns, program.st_size), Cache(repo.local_dir)
    if stamp is None or cache.get(_RECENT_GIT) != stamp:
        require_recent_git(repo.git)
        if os.path.isdir(f"{repo.local_dir}/cache"):
            cache.put(_RECENT_GIT, stamp)


def require_recent_git(git: Git) -> None:
    reported = git("version").text
    numbers = reported.removeprefix("git version ").split(".")[:2]
    if tuple(int(number) for number in numbers if number.isdigit()) < OLDEST_GIT:
        needed = ".".join(map(str, OLDEST_GIT))
        finding = Finding("git-too-old", f"{reported} is too old", f"install git {needed} or newer")
        raise BadInput("use this git", finding)
