"""Put gitteam into a clone, and take it out again. Whatever holds work or history stays."""

import contextlib
import os
import shutil
from dataclasses import dataclass, field

from gitteam.agent_clis import CLIS, claude_settings, install_agent_hooks
from gitteam.checks.commands import lack_of_gates
from gitteam.errors import BadInput, Finding, GitteamError, Refusal, require_none
from gitteam.git import config, history, objects, worktree_admin
from gitteam.git.advance import undo_half_move
from gitteam.git.inventory import submodule_git_dirs
from gitteam.git.layout import Checkout, linked_checkouts, teammate_checkouts, write_file
from gitteam.git.lock import lock_if_free, team_lock
from gitteam.git.remote import Remote
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.teamfile import TEAM_FILES, rules_at, working_copy_file, working_copy_rules
from gitteam.git.worktree import Worktree
from gitteam.install import git_hooks, pre_receive
from gitteam.install.originals import hide_records, remove_excludes
from gitteam.install.project import ProjectFiles, manifest_advice
from gitteam.install.starter import Starter, starter_for
from gitteam.ledger import sync as ledger_sync
from gitteam.ledger.local import RUN_PREFIX, TaskFiles
from gitteam.ledger.queue import live_supervisor
from gitteam.ledger.remote_refs import as_fetched, remote_name
from gitteam.model.names import LEDGER_BACKUP_REF, LEDGER_BRANCH, LEDGER_REF, REMOTE_KEY, REVIEWED_REF, SCRATCH_PREFIX
from gitteam.narration import warn
from gitteam.rules.commit_style import commit_options
from gitteam.text import command, quoted
from gitteam.work.naming import require_room_for
from gitteam.work.rescue import RESCUE_FOLDER, RESCUE_REFS
from gitteam.workspace.preparation import worktrees_root

_COMMITS_FOR_STYLE = 20


@dataclass(frozen=True)
class Initialized:
    target: str
    team_file: str
    created: bool
    committed: bool
    merge_guard: bool
    remote: str | None
    starter: Starter | None = None
    commit_command: str | None = None


@dataclass(frozen=True)
class Uninstalled:
    """What stays, as it holds work or history. `folders` have rescued files."""

    worktrees: list[str]
    refs: list[str]
    folders: list[str] = field(default_factory=list)
    with_submodules: list[str] = field(default_factory=list)


def init(repo: Repo, target: str | None, *, commit: bool = False) -> Initialized:
    """Set up this clone: its target, a starter team file if it has none, and the hooks. `commit` commits that file.

    Safe to repeat. Everything that gitteam can refuse is checked before the first write.
    """
    if marker := repo.here.marker():
        where = quoted(repo.main_checkout.root) if repo.main_checkout else "a checkout of your own"
        message = f"this is the worktree of teammate {quoted(marker.name)}"
        raise BadInput("set up", Finding("bad-usage", message, f"run it in {where}"))
    settings_home = repo.main_checkout or (repo.here if repo.here.is_linked else None)
    if settings_home:
        _check_settings(settings_home)
    target = target or repo.config.get(TARGET_KEY) or _likely_target(repo)
    tip = _local_or_remote_tip(repo, target)
    require_room_for(repo, LEDGER_BRANCH, "set up")
    committed = next(iter(objects.find_blobs(repo, tip, *TEAM_FILES)), None)
    existing = committed or working_copy_file(repo.here.root)
    if existing is None and settings_home is None:
        hint = f"add one with git worktree add FOLDER {target}, and run it there"
        raise BadInput("write a team file", Finding("bad-usage", "a bare repository has no working tree", hint))
    if commit and not committed and Worktree(repo.here).branch() != target:
        message = f"the team file belongs on {quoted(target)}, which is not checked out here"
        hint = f"run {command('git', 'switch', target)} first, or name this branch with --target BRANCH"
        raise BadInput("commit the team file", Finding("bad-usage", message, hint))

    starter = None
    project = ProjectFiles(objects.list_files(repo, tip), lambda path: objects.read_file(repo, tip, path) or b"")
    if existing is None:
        starter = starter_for(target, project)
        write_file(f"{repo.here.root}/{TEAM_FILES[0]}", starter.text.encode())
    is_first = TARGET_KEY not in repo.config
    with team_lock(repo):
        if repo.branch_tip(target) is None:
            repo.track(target, f"refs/remotes/{remote_name(repo)}/{target}")
        repo.set_config(TARGET_KEY, target)
        install_agent_hooks(repo, settings_home)
        obstacle = git_hooks.install_merge_guard(repo)
        git_hooks.install_teammate_hooks(repo)
        hide_records(repo)
        for checkout in _filled_worktrees(repo):
            install_agent_hooks(repo, checkout)
    if obstacle:
        warn(f"a plain git merge is not guarded here, as {obstacle}; use gitteam land")
    # A broken team file does not stop init; every other command reports it.
    with contextlib.suppress(BadInput):
        for finding in lack_of_gates((rules_at(repo, tip) if committed else working_copy_rules(repo)).team):
            warn(f"{finding.message}; {finding.hint}")
    if advice := manifest_advice(project):
        warn(advice)
    if is_first:
        _adopt_shared_ledger(repo)
    file, remote = existing or TEAM_FILES[0], repo.config.get(REMOTE_KEY)
    steps = [] if committed else _commit_steps(repo, file, tip)
    if commit:
        for step in steps:
            Worktree(repo.here).git(*step)
        steps = []
    by_hand = " && ".join(command("git", *step) for step in steps) or None
    return Initialized(target, file, existing is None, not steps, obstacle is None, remote, starter, by_hand)


def _commit_steps(repo: Repo, file: str, tip: str) -> list[list[str]]:
    """List the git commands that commit the team file, and nothing else that is staged, in the project's style."""
    force = ["-f"] if Worktree(repo.here).ignored([file]) else []
    recent = history.messages(repo, "--no-merges", f"--max-count={_COMMITS_FOR_STYLE}", tip)
    options = commit_options("Add the team", list(recent.values()))
    return [["add", *force, file], ["commit", *options, file]]


def upgrade(repo: Repo) -> None:
    """Bring the worktrees of a clone that release 0.1.0 set up to today's hooks, so that it needs no new `init`."""
    with team_lock(repo):
        git_hooks.replace_includes(repo)
        hide_records(repo)
        for checkout in _filled_worktrees(repo):
            claude_settings.install_hooks(repo, checkout)


def _filled_worktrees(repo: Repo) -> list[Checkout]:
    checkouts = teammate_checkouts(repo.common_dir).values()
    return [checkout for checkout in checkouts if checkout.links_back and worktree_admin.is_filled(checkout)]


def install_pre_receive(repo: Repo, target: str | None) -> tuple[str, str]:
    """Set up a repository that others push to. Returns the hook's path and the target."""
    target = target or repo.config.get(TARGET_KEY)
    if repo.refs("refs/heads"):
        target = target or _likely_target(repo)
        _local_or_remote_tip(repo, target)
    elif not (target and repo.is_branch_name(target)):
        finding = Finding("no-target", "nothing has been pushed here yet", "say where work lands: --target BRANCH")
        raise BadInput("set up", finding)
    with team_lock(repo):
        hook = pre_receive.install(repo)
        repo.set_config(TARGET_KEY, target)
    return hook, target


def uninstall(repo: Repo) -> Uninstalled:
    """Remove gitteam's hooks, settings and local files from this clone.

    Safe to repeat. It needs neither the team file nor the ledger, so it works when they are broken.
    """
    teammates = teammate_checkouts(repo.common_dir)
    require_none("uninstall", _live_processes(repo))
    # In a copy of the repository, the worktrees that git lists are the original's.
    own = [checkout for checkout in repo.checkouts() if checkout.links_back or not checkout.is_linked]
    for checkout in own:
        _check_settings(checkout)
    rescued = _rescue_folders(repo, list(teammates.values()))
    with contextlib.ExitStack() as held:
        locks = f"{repo.local_dir}/locks"
        for name in os.listdir(locks) if os.path.isdir(locks) else ():
            if not held.enter_context(lock_if_free(f"{locks}/{name}")):
                raise Refusal(
                    "uninstall", Finding("locked", "another gitteam command is at work", "wait for it to end")
                )
        held.enter_context(team_lock(repo))
        undo_half_move(repo)
        for checkout in own:
            for cli in CLIS.values():
                cli.uninstall_hooks(repo, checkout)
        git_hooks.deactivate_all(repo)
        git_hooks.remove_merge_guard(repo)
        pre_receive.uninstall(repo)
        _discard_scratch_worktrees(repo)
        remove_excludes(repo)
        for key in dict(config.local_entries(repo)):
            if key.startswith("gitteam."):
                config.unset(repo, key)
        if os.path.isdir(repo.local_dir):
            shutil.rmtree(repo.local_dir)
        # Without the branch, the backup is all that is left of the ledger.
        if repo.commit(LEDGER_REF) and (backup := repo.commit(LEDGER_BACKUP_REF)):
            repo.swap_ref(LEDGER_BACKUP_REF, None, backup, "uninstall")
    kept = repo.refs(LEDGER_REF, LEDGER_BACKUP_REF, REVIEWED_REF, RESCUE_REFS)
    roots = [checkout.root for checkout in teammates.values()]
    with_submodules = [checkout.root for checkout in teammates.values() if submodule_git_dirs(checkout)]
    return Uninstalled(roots, list(kept), rescued, with_submodules)


def _rescue_folders(repo: Repo, teammates: list[Checkout]) -> list[str]:
    places = {os.path.dirname(checkout.root) for checkout in teammates}
    with contextlib.suppress(GitteamError):
        places.add(worktrees_root(repo, rules_at(repo, repo.target_tip()).team))
    return sorted(filter(os.path.isdir, (f"{place}/{RESCUE_FOLDER}" for place in places)))


def _check_settings(checkout: Checkout) -> None:
    for cli in CLIS.values():
        cli.check_settings(checkout)


def _live_processes(repo: Repo) -> list[Finding]:
    """Find what is at work on a task. Runs note their processes in the same folder."""
    folder, findings = f"{repo.local_dir}/tasks", []
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        if pid := TaskFiles(repo, name).live_process():
            # A task's id is its teammate's name and a suffix, and the ledger may be unreadable.
            what = "a run" if name.startswith(RUN_PREFIX) else quoted(name.rpartition("-")[0])
            message = f"process {pid} is at work on {what}"
            findings.append(Finding("live-process", message, "end it: gitteam stop --all"))
    if not findings and (pid := live_supervisor(repo)):
        findings.append(Finding("live-process", f"the supervisor runs as process {pid}", "end it: gitteam stop --all"))
    return findings


def _adopt_shared_ledger(repo: Repo) -> None:
    """If the remote has a ledger, join it and keep sharing it."""
    name = remote_name(repo)
    theirs = as_fetched(repo, LEDGER_BRANCH)
    if name and theirs and not history.is_cut_off(repo, theirs):
        ledger_sync.absorb(repo, theirs)
        ledger_sync.share(Remote(repo, name))
    elif name and (theirs or "*" not in repo.config.get(f"remote.{name}.fetch", "*")):
        warn("a shallow or single-branch clone does not see other machines' claims; to join them, run gitteam sync")


def _likely_target(repo: Repo) -> str:
    """Guess the target: what the team file names, else the remote's default branch, a usual name, or this branch."""
    head = repo.commit("HEAD")
    if head is None and not repo.refs("refs/heads", "refs/remotes"):
        hint = "make a first commit, then run gitteam init again"
        raise BadInput("set up", Finding("no-commits", "this repository has no commits yet", hint))
    if working_copy_file(repo.here.root):
        named = working_copy_rules(repo).team.target
    else:
        named = rules_at(repo, head).team.target if head and objects.find_blobs(repo, head, *TEAM_FILES) else None
    current = Worktree(repo.here).branch()
    usual = [name for name in ("main", "master", "trunk") if repo.branch_tip(name)]
    default = repo.default_branch_of(remote_name(repo) or "origin")
    likely = named or default or (current if current in usual else next(iter(usual), current))
    if likely is None:
        raise BadInput("set up", Finding("no-target", "HEAD is on no branch", "name one with --target BRANCH"))
    return likely


def _local_or_remote_tip(repo: Repo, target: str) -> str:
    tip = (repo.branch_tip(target) or as_fetched(repo, target)) if repo.is_branch_name(target) else None
    if tip is None:
        hint = "name a branch that has a commit with --target BRANCH"
        raise BadInput("set up", Finding("no-target", f"there is no branch {quoted(target)}", hint))
    return tip


def _discard_scratch_worktrees(repo: Repo) -> None:
    for checkout in linked_checkouts(repo.common_dir):
        if not os.path.basename(checkout.root).startswith(SCRATCH_PREFIX):
            continue
        if checkout.links_back:
            worktree_admin.discard(repo, checkout.root)
            worktree_admin.remove_parent_if_empty(checkout.root)
        else:
            shutil.rmtree(checkout.git_dir)
