"""Prove that the guards fire, by trying things that they must refuse. No branch and no ledger event is written."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from gitteam.agent_clis import claude_settings
from gitteam.errors import Finding
from gitteam.git import history, objects, probing, worktree_admin
from gitteam.git.layout import Checkout, Marker, write_file
from gitteam.git.lock import team_lock, waiting_lock
from gitteam.git.repo import Repo
from gitteam.git.runner import outside_git_environment
from gitteam.git.worktree import Worktree
from gitteam.install import git_hooks
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import record_path
from gitteam.workspace.preparation import worktrees_root
from gitteam.workspace.scratch import SCRATCH_PREFIX

# A teammate that no ledger knows may write nothing, whatever the team file says.
STRANGER = Marker("doctor-probe", "doctor-probe", "doctor-probe")
_HOOK_TIMEOUT_SECONDS = 60


@contextmanager
def throwaway_worktree(snapshot: Snapshot) -> Iterator[Checkout]:
    """Wired like a teammate's, but with no files checked out and none of the project's hooks run."""
    repo = snapshot.repo
    path = f"{worktrees_root(repo, snapshot.team)}/{SCRATCH_PREFIX}doctor"
    with waiting_lock(f"{repo.local_dir}/locks/doctor", "another doctor"):
        try:
            with team_lock(repo):
                _clear_away(repo, path)
                checkout = worktree_admin.add_empty(repo, path, detached_at=snapshot.target)
                write_file(f"{checkout.git_dir}/gitteam-probe", b"")
                checkout.mark(STRANGER)
                git_hooks.activate(repo, checkout)
            yield checkout
        finally:
            with team_lock(repo):
                _clear_away(repo, path)


def probe_commit(checkout: Checkout) -> list[Finding]:
    refused, said = probing.try_commit(Worktree(checkout), ".gitteam/doctor-probe")
    if refused and "[removed-task]" in said:
        return []
    return [
        _silent(
            "a commit that the guard must refuse " + ("failed for another cause" if refused else "went through"), said
        )
    ]


def probe_merge(snapshot: Snapshot, holder: Worktree) -> list[Finding]:
    """`holder` has the target checked out."""
    repo = snapshot.repo
    tree = objects.with_file(repo, snapshot.target, record_path(STRANGER.task_id), objects.write_blob(repo, b""))
    commit = objects.write_commit(repo, tree, [snapshot.target], history.compose("Probe", [("Task", STRANGER.task_id)]))
    refused, said = probing.try_start_of_merge(holder, commit)
    if refused and "cause: " in said:
        return []
    return [
        _silent(
            "a plain git merge of unchecked work " + ("failed for another cause" if refused else "would start"), said
        )
    ]


def probe_tool_call(repo: Repo, checkout: Checkout) -> list[Finding]:
    """Calls the hook as Claude Code would, for a write to the team file."""
    handler = claude_settings.hook_settings(repo)["PreToolUse"][0]["hooks"][0]
    payload = {
        "hook_event_name": "PreToolUse",
        "session_id": STRANGER.task_id,
        "cwd": checkout.root,
        "tool_name": "Write",
        "tool_input": {"file_path": f"{checkout.root}/.gitteam/team.yaml", "content": ""},
    }
    env = {name: value for name, value in outside_git_environment().items() if not name.startswith("GITTEAM_")}
    try:
        ran = subprocess.run(
            [handler["command"], *handler.get("args", ())],
            input=json.dumps(payload),
            cwd=checkout.root,
            env=env | {"CLAUDE_PROJECT_DIR": checkout.root},
            capture_output=True,
            text=True,
            timeout=_HOOK_TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return [_silent("the Claude Code hook could not be run", str(error))]
    if '"deny"' in ran.stdout and "[removed-task]" in ran.stdout:
        return []
    return [_silent("the Claude Code hook did not refuse a write as it must", ran.stdout + ran.stderr)]


def _clear_away(repo: Repo, path: str) -> None:
    if checkout := worktree_admin.registered_at(repo, path):
        git_hooks.deactivate(repo, checkout)
        worktree_admin.discard(repo, path)
        worktree_admin.remove_parent_if_empty(path)
    if os.path.isdir(folder := TaskFiles(repo, STRANGER.task_id).folder):
        shutil.rmtree(folder)


def _silent(message: str, output: str) -> Finding:
    return Finding("probe-failed", message, "run gitteam init, then gitteam doctor again", output=output.strip())
