"""Fetch from and push to a remote, with a time limit. It never prompts for a password or prints one."""

import contextlib
import os
import re
import signal
import time
from collections.abc import Mapping, Sequence

from gitteam.errors import BadInput, CouldNotCheck, Finding
from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS, Output, inside_git_dir, outside_git_environment
from gitteam.text import quoted

PATIENT_SECONDS = 30 * 60
# An empty GIT_ASKPASS also keeps git from core.askPass and SSH_ASKPASS.
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
_PLAIN_FETCH = ("--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")
_PLAIN_PUSH = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
# What curl and ssh say of a host that is down. A refused password would not pass by itself.
_OUTAGE = (
    r"Could not resolve|Failed to connect|Connection (refused|reset|closed)|timed out|is unreachable|No route to host"
    r"|Empty reply|returned error: (5\d\d|429)"
)


class RemoteFailed(CouldNotCheck):
    def __init__(self, rule: str, message: str, hint: str, output: str = "", *, timed_out: bool = False) -> None:
        finding = Finding(rule, message, hint, output=without_credentials(output).strip(), unchecked=True)
        super().__init__("use the remote", finding)
        self.timed_out = timed_out
        self.is_outage = rule == "offline" and (timed_out or re.search(_OUTAGE, output) is not None)


def without_credentials(text: str) -> str:
    """Drop the user, the password and the query of each URL in `text`."""
    return re.sub(r"(://)(?:[^/\s]*@)?([^\s?'\"]*)(?:\?[^\s'\"]*)?", r"\1\2", text)


def remote_names(repo: Repo) -> list[str]:
    return [key[len("remote.") : -len(".url")] for key in repo.config if re.fullmatch(r"remote\..+\.url", key)]


def likely_remote(repo: Repo, branch: str | None) -> str | None:
    """Guess the remote: the one that `branch` tracks, else origin, else the only one."""
    names = remote_names(repo)
    choices = [repo.config.get(f"branch.{branch}.remote"), "origin", *(names if len(names) == 1 else ())]
    return next((name for name in choices if name in names), None)


class Remote:
    """One remote. All calls together get `seconds`; a query that transfers no objects gets at most `answer_seconds`."""

    def __init__(self, repo: Repo, name: str, seconds: float = PATIENT_SECONDS, answer_seconds: float = 60) -> None:
        if name not in remote_names(repo):
            hint = "add it with git remote add, or name another with gitteam sync --remote NAME"
            raise BadInput("use the remote", Finding("no-remote", f"there is no remote {quoted(name)}", hint))
        self.repo = repo
        self.name = name
        self.url = without_credentials(repo.config[f"remote.{name}.url"])
        self._deadline = time.monotonic() + seconds
        self._answer_seconds = answer_seconds
        self._no_hooks = (*NO_HOOKS, *repo.without_config_hooks())
        self._where_hooks_run: tuple[str, ...] = ()

    @property
    def seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def tracking_ref(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def tips(self, *branches: str) -> dict[str, str]:
        """Ask the remote for the tips of `branches`. Those that it lacks are left out."""
        refs = {f"refs/heads/{branch}": branch for branch in branches}
        rows = self._must("ls-remote", "--heads", "--", self.name, *refs, seconds=self._answer_seconds).splitlines()
        return {refs[ref]: oid for oid, _, ref in (row.partition("\t") for row in rows) if ref in refs}

    def default_branch(self) -> str | None:
        answer = self._must("ls-remote", "--symref", "--", self.name, "HEAD", seconds=self._answer_seconds)
        return match[1] if (match := re.search(r"^ref: refs/heads/(\S+)\tHEAD$", answer, re.MULTILINE)) else None

    def fetch(self, *branches: str) -> dict[str, str]:
        """Bring the tracking refs of `branches` up to date. Returns the tips of those that the remote has."""
        tips = self.tips(*branches)
        refs = {branch: self.tracking_ref(branch) for branch in tips}
        known = self.repo.refs(*refs.values()) if refs else {}
        if stale := [branch for branch in tips if known.get(refs[branch]) != tips[branch]]:
            self._fetch([f"+refs/heads/{branch}:{refs[branch]}" for branch in stale])
            known = self.repo.refs(*refs.values())
        return {branch: known[ref] for branch, ref in refs.items()}

    def fetch_commits(self, commits: Sequence[str], *, unshallow: bool = False) -> None:
        """Fetch commits by id. It never passes a depth, so a full clone stays full."""
        self._fetch(commits, *(["--unshallow"] if unshallow else []))

    def run_hooks_in(self, root: str, hooks_folder: str) -> None:
        """Run push hooks in `root`, so that a pre-push hook tests the pushed work and not the main checkout."""
        # A remote given as a relative path would lead elsewhere from there.
        if os.path.isabs(self.url) or not os.path.exists(f"{self.repo.git.directory}/{self.url}"):
            self._where_hooks_run = ("-C", root, "-c", f"core.hooksPath={hooks_folder}")

    def push(self, moves: Mapping[str, tuple[str | None, str]], *, run_hooks: bool = False) -> str | None:
        """Move each branch from its old commit to its new one, all or none.

        Returns git's error output if that fails.
        """
        leases = [f"--force-with-lease=refs/heads/{branch}:{old or ''}" for branch, (old, _) in moves.items()]
        refspecs = [f"{new}:refs/heads/{branch}" for branch, (_, new) in moves.items()]
        options = [*_PLAIN_PUSH, *(["--atomic"] if len(moves) > 1 else []), *leases]
        hooks = self._where_hooks_run if run_hooks else self._no_hooks
        result = self._run(*hooks, "push", *options, "--", self.name, *refspecs)
        return without_credentials(f"{result.text}\n{result.err}").strip() if result.code else None

    def upload_large_files(self, commits: Sequence[str]) -> None:
        """Upload Git LFS files, as its pre-push hook would. LFS skips commits that a remote ref already has."""
        if commits and os.path.isdir(f"{self.repo.common_dir}/lfs/objects"):
            self._must("lfs", "push", self.name, *commits)

    def _fetch(self, refspecs: Sequence[str], *options: str) -> None:
        quiet = (*self._no_hooks, "-c", "maintenance.auto=false", "-c", "gc.auto=0")
        arguments = (*quiet, "fetch", *_PLAIN_FETCH, *options, "--", self.name, *refspecs)
        # Another fetch in this clone may have moved the same tracking ref just then.
        if self._run(*arguments).code:
            self._must(*arguments)

    def _must(self, *arguments: str, seconds: float = PATIENT_SECONDS) -> str:
        result = self._run(*arguments, seconds=seconds)
        if result.code:
            raise self._unreachable("could not be reached", result.err)
        return result.text

    def _run(self, *arguments: str, seconds: float = PATIENT_SECONDS) -> Output:
        # These are slow to import, and most hook runs that load this module never contact a remote.
        import subprocess

        import git

        from gitteam.rules.environment import without_tokens

        # GitPython can add variables but not drop any. In a new session, ssh has no terminal to prompt on.
        dropped = [word for name in os.environ.keys() - outside_git_environment().keys() for word in ("-u", name)]
        # A push that runs the hooks starts with -C, in a checkout.
        in_git_dir = self.repo.git.directory == self.repo.common_dir and arguments[0] != "-C"
        named = inside_git_dir(self.repo.common_dir) if in_git_dir else {}
        handle = git.Git(self.repo.git.directory).execute(
            ["env", *dropped, *(f"{name}={value}" for name, value in named.items()), "git", *arguments],
            as_process=True,
            env=_NO_PROMPTS,
            start_new_session=True,
        )
        process, limit = handle.proc, min(seconds, self.seconds_left)
        assert process is not None
        try:
            out, err = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            raise self._unreachable(f"gave no answer within {limit:.0f} seconds", timed_out=True) from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGTERM)
        # A credential helper may need a token, so a pre-push hook has it too, and may print it.
        out, err = (os.fsencode(without_tokens(os.fsdecode(data), os.environ)) for data in (out, err))
        return Output(process.returncode, out, err)

    def _unreachable(self, problem: str, output: str = "", *, timed_out: bool = False) -> RemoteFailed:
        hint = f"check that git fetch {self.name} works without asking for a password, then try again"
        hint += "; on a slow link, run gitteam sync first" if timed_out else ""
        return RemoteFailed("offline", f"the remote {quoted(self.name)} {problem}", hint, output, timed_out=timed_out)
