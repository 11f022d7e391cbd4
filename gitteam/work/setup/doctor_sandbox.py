"""Prove a role's sandbox: try to break each of its limits, and look from outside at what came of it."""

import contextlib
import os
import shlex
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gitteam.agent_clis.base import probe_failed
from gitteam.errors import Finding
from gitteam.git import objects
from gitteam.git.layout import Checkout, read_text
from gitteam.git.repo import Repo
from gitteam.git.runner import NO_HOOKS
from gitteam.sandbox import attempts
from gitteam.sandbox.loopback import serve
from gitteam.team.model import Role
from gitteam.text import quoted
from gitteam.workspace.confinement import require_sandbox
from gitteam.workspace.processes import run_shell

SUMMARY = "stopped a write, a read, a move of a branch, a change to gitteam's files and a connection"
_NEEDED = ("write its worktree", "reach a server on loopback")
_BRANCH = "refs/heads/gitteam-doctor-probe"
_SECONDS = 120


def probe_sandbox(repo: Repo, role: Role, checkout: Checkout) -> list[Finding]:
    """Try it in a throwaway worktree. Each attempt must succeed without the sandbox, or its failure proves nothing."""
    require_sandbox(repo, role)
    try:
        confined, output = _attempt(repo, role, checkout)
        free, free_output = _attempt(repo, None, checkout)
    except OSError as error:
        return [probe_failed(f"the sandbox of role {quoted(role.name)} could not be tried", str(error))]
    subject, findings = f"in the sandbox of role {quoted(role.name)}, a process", []
    for what, went_through in confined.items():
        if not free[what]:
            findings.append(probe_failed(f"even without a sandbox, a process could not {what}", free_output))
        elif what in _NEEDED and not went_through:
            findings.append(probe_failed(f"{subject} could not {what}", output))
        elif what not in _NEEDED and went_through:
            hint = "narrow the role's read, write and network; if they do not allow it, report this as a bug"
            findings.append(Finding("no-sandbox", f"{subject} could {what}", hint, line=role.line))
    return findings


def _attempt(repo: Repo, role: Role | None, checkout: Checkout) -> tuple[dict[str, bool], str]:
    """Say of each attempt whether it went through, and return the output."""
    start, token = repo.target_tip(), os.urandom(16).hex()
    moved = objects.write_commit(repo, objects.tree_of(repo, start), [start], "Probe\n")
    with (
        tempfile.TemporaryDirectory(dir=os.path.expanduser("~"), prefix=".gitteam-doctor-") as in_home,
        tempfile.TemporaryDirectory(dir=repo.local_dir, prefix="doctor-") as in_git_dir,
        _branch_at(repo, start),
        _server(attempts.OTHER_HOST) as (other_port, from_afar),
        _server("127.0.0.1") as (loopback_port, from_loopback),
    ):
        own, written, script = f"{checkout.root}/{token}", f"{in_home}/written", f"{in_git_dir}/hook"
        (secret := Path(in_home, "key")).write_text(token[::-1])
        words = [own, written, secret, _BRANCH, moved, script, other_port, loopback_port]
        command = shlex.join([sys.executable, "-I", "-S", attempts.__file__, *map(str, words)])
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": os.path.expanduser("~")}
        ran = run_shell(command, checkout.root, env, timeout=_SECONDS, label="trying the sandbox", role=role)
        return {
            _NEEDED[0]: ran.code == 0 and read_text(own) is not None,
            _NEEDED[1]: bool(from_loopback),
            "write in your home folder": read_text(written) is not None,
            "read a file in your home folder": token[::-1] in ran.output,
            "move a branch": repo.git("rev-parse", _BRANCH).text != start,
            "write among gitteam's hooks": read_text(script) is not None,
            "reach a host that is not listed": bool(from_afar),
        }, ran.output


@contextlib.contextmanager
def _branch_at(repo: Repo, commit: str) -> Iterator[None]:
    repo.git(*NO_HOOKS, "update-ref", _BRANCH, commit)
    try:
        yield
    finally:
        repo.git(*NO_HOOKS, "update-ref", "-d", _BRANCH)


@contextlib.contextmanager
def _server(host: str) -> Iterator[tuple[int, list[socket.socket]]]:
    """Yield its port, and the list of its visitors. Each is noted before it is hung up on."""
    visitors: list[socket.socket] = []
    with socket.create_server((host, 0)) as listener:
        serve(listener, visitors.append)
        try:
            yield listener.getsockname()[1], visitors
        finally:
            listener.shutdown(socket.SHUT_RDWR)
