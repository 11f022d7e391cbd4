"""Check a shell command before it runs: its git and gitteam calls, and the files that it visibly writes."""

import os
from functools import cached_property
from itertools import pairwise, takewhile

from gitteam.errors import Finding
from gitteam.git import objects
from gitteam.git.layout import enclosing, relative_to
from gitteam.git.repo import Repo
from gitteam.git.worktree import Worktree
from gitteam.guards.caller import Caller, GuardResult
from gitteam.guards.shell.screen import AGENT_PROGRAMS, FORGE_PROGRAMS, READING_GIT_COMMANDS, WRITERS
from gitteam.guards.shell.script import Invocation, Script, read_script
from gitteam.guards.shell.targets import Target, targets_of
from gitteam.guards.shell.words import SCRATCH, UNKNOWN
from gitteam.guards.write_check import WRITE, Place, check_place, check_places, locate, settings_writes
from gitteam.model.actor import LEAD, PERSON, TEAMMATE_COMMANDS, UNASSIGNED, Actor, may_not_run, teammate_spawns
from gitteam.rules import conduct, git_usage
from gitteam.rules.forge_usage import forge_objection
from gitteam.rules.options import Arguments
from gitteam.work.identity import Teammate, wrong_teammate

MOST_COMMAND_CHARACTERS = 1_000_000
_ACTION = "run this command"
_GITTEAM_VALUED_OPTIONS = "--as --intent --reason --evidence --drop --step --file"
_MAKE_BRANCHES = ("branch", "checkout", "switch")
_STARTS_NO_AGENT = ("-v", "-V", "--version", "-h", "--help", "plugin", "mcp", "doctor")
# Beyond this many, asking git which of them the target has would pass the system's limit on arguments.
_MOST_DELETIONS_LOOKED_UP = 1000


def check_shell(caller: Caller, command: str) -> GuardResult:
    """Check a command, and claim the files that a teammate's command writes.

    A hook asks `may_matter` first, to spare most commands the import of this module.
    """
    caller.relieve_idle_lead()
    if len(command) > MOST_COMMAND_CHARACTERS and caller.actor.kind != PERSON:
        message = f"the command has {len(command):,} characters, and the limit is {MOST_COMMAND_CHARACTERS:,}"
        return GuardResult(_ACTION, [Finding("too-large", message, "write large files with your file-editing tool")])
    script = read_script(command, caller.cwd, _variables(caller))
    if script.is_too_complex and caller.actor.kind != PERSON:
        message = "the command nests too deeply, or runs too many others, to be checked"
        return GuardResult(_ACTION, [Finding("too-large", message, "split it up, or put it in a script and run that")])
    result = _check_script(caller, script)
    if caller.actor.kind in (UNASSIGNED, PERSON, LEAD):
        result.joins = list(filter(None, map(_joined_name, script.invocations)))
    return result


def _check_script(caller: Caller, script: Script) -> GuardResult:
    folders = [*script.redirected_in, *(run.cwd for run in script.invocations if run.program in WRITERS)]
    if findings := list(filter(None, (_may_be_outside(caller, folder) for folder in dict.fromkeys(folders)))):
        return GuardResult(_ACTION, findings)
    targets = [Target(path) for path in dict.fromkeys(script.redirected_to) if UNKNOWN not in path]
    branches = _Branches(caller.repo)
    new_repositories: set[str] = set()
    adds_files = any(run.program == "git" and "add" in run.args for run in script.invocations)
    for invocation in script.invocations:
        if invocation.program == "git":
            git = git_usage.read_git_command(invocation.args, invocation.cwd, invocation.env)
            new_repositories.update(map(os.path.normpath, git.new_repository))
            if _in_nested_repository(caller, git, new_repositories):
                continue
        if findings := list(filter(None, _objections(caller, invocation, branches))):
            return GuardResult(_ACTION, findings)
        targets += targets_of(_as_plain_file_command(invocation, adds_files))
    targets = list(dict.fromkeys(targets))
    if findings := list(filter(None, (_deletes_a_checkout(caller, target) for target in targets))):
        return GuardResult(_ACTION, findings)
    if findings := settings_writes(caller, [target.path for target in targets]):
        return GuardResult(WRITE, findings)
    return check_places(caller, [place for target in targets for place in _places(caller, target)])


class _Branches:
    """The tasks' branches. The ledger is read only for a command that may name a branch."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo

    @cached_property
    def by_task_id(self) -> dict[str, str]:
        from gitteam.ledger import store

        return {task.id: task.branch for task in store.read(self._repo, store.tip(self._repo)).tasks.values()}

    def own(self, actor: Actor) -> str | None:
        return self.by_task_id.get(actor.task_id) if isinstance(actor, Teammate) else None

    def is_protected_from(self, actor: Actor, branch: str) -> bool:
        """True for the target and gitteam's own branches, and except for the lead, for another task's branch."""
        if branch == self._repo.target or branch.startswith("gitteam/"):
            return True
        if not branch or actor.kind == LEAD:
            return False
        return branch != self.own(actor) and branch in self.by_task_id.values()


def _variables(caller: Caller) -> dict[str, str]:
    """The variables that the shell is known to have. An in-process teammate has its lead's, so no worktree."""
    if isinstance(actor := caller.actor, Teammate) and caller.is_at_home(actor):
        return {"GITTEAM_WORKTREE": actor.checkout.root}
    return {}


def _may_be_outside(caller: Caller, folder: str) -> Finding | None:
    """Refuse a folder that is not known in advance, if it may be in another checkout.

    `cd "$UNSET"` and `git -C "$UNSET"` succeed and stay put, and variables do not outlive a tool call.
    """
    actor = caller.actor
    if UNKNOWN not in folder or folder.startswith(SCRATCH) or not isinstance(actor, Teammate):
        return None
    start = locate(caller.repo, os.path.dirname(folder.partition(UNKNOWN)[0]) or caller.cwd)
    return conduct.unknown_folder(actor.checkout.root) if start and not start.is_in(actor.checkout) else None


def _in_nested_repository(caller: Caller, git: git_usage.GitCommand, new_repositories: set[str]) -> bool:
    """True if git acts on a repository of its own, such as a test's, in a checkout that the actor may change.

    It may be one that an earlier part of the command makes. A submodule is part of the project, and does not count.
    """
    place = locate(caller.repo, git.directory) if UNKNOWN not in git.directory and git.name != "team" else None
    if place is None or place.checkout is None or not place.relative or check_place(caller, place):
        return False
    existing = (one.root for one in enclosing(place.absolute) if relative_to(one.git_dir, one.root) is not None)
    planned = (os.path.realpath(folder) for folder in new_repositories if UNKNOWN not in folder)
    top = place.checkout.root
    return any(
        relative_to(root, top) and relative_to(place.absolute, root) is not None for root in (*existing, *planned)
    )


def _find_changes_files(args: list[str]) -> bool:
    run = {os.path.basename(program) for option, program in pairwise(args) if option in ("-exec", "-execdir")}
    edits_in_place = bool(run & {"sed", "perl"}) and not {"-i", "-pi"}.isdisjoint(args)
    return "-delete" in args or "rm" in run or edits_in_place


def _objections(caller: Caller, invocation: Invocation, branches: _Branches) -> list[Finding | None]:
    if found := _gitteam_command(invocation):
        return [_gitteam_objection(caller, *found)]
    if invocation.program == "git":
        git = git_usage.read_git_command(invocation.args, invocation.cwd, invocation.env)
        return _git_objections(caller, git, invocation.env, branches)
    if invocation.program in FORGE_PROGRAMS:
        return [forge_objection(caller.actor, invocation.program, invocation.args)]
    if invocation.program == "find" and _find_changes_files(invocation.args):
        # The files that it will find are unknown, but their checkout is known.
        starts = takewhile(lambda arg: not arg.startswith(("-", "(", "!")), invocation.args)
        folders = [os.path.join(invocation.cwd, start) for start in starts] or [invocation.cwd]
        places = (locate(caller.repo, folder) for folder in folders if UNKNOWN not in folder)
        return [check_place(caller, place) for place in places if place]
    asks_about_itself = next(iter(invocation.args), None) in _STARTS_NO_AGENT
    if invocation.program in AGENT_PROGRAMS and caller.actor.kind not in (PERSON, LEAD) and not asks_about_itself:
        return [teammate_spawns()]
    return []


def _git_objections(
    caller: Caller, git: git_usage.GitCommand, env: dict[str, str], branches: _Branches
) -> list[Finding | None]:
    actor = caller.actor
    is_known = UNKNOWN not in git.directory
    place = locate(caller.repo, git.directory) if is_known else None
    is_scratch = git.directory.startswith(SCRATCH)
    if git.name in READING_GIT_COMMANDS or git.args == ["--help"] or is_scratch or (is_known and place is None):
        return []
    objections = []
    if git.changes_checkout:
        objections.append(check_place(caller, place) if place else _may_be_outside(caller, git.directory))
    if git.name == "worktree" and git.arguments.operands[:1] in (["remove"], ["move"]):
        named = (Target(os.path.join(git.directory, path), deletes=True) for path in git.arguments.operands[1:2])
        objections += [_deletes_a_checkout(caller, target) for target in named if UNKNOWN not in target.path]
    if actor.kind == PERSON:
        return objections
    if isinstance(actor, Teammate) and place and place.is_in(actor.checkout) and git.name in _MAKE_BRANCHES:
        objections.append(git_usage.new_branch(git, branches.own(actor)))
    return [
        *objections,
        git_usage.skipped_hooks(git, env),
        git_usage.shared_stash(git, own_worktree=actor.kind != LEAD),
        git_usage.moved_branch(
            git, lambda name: branches.is_protected_from(actor, name), may_switch=actor.kind == LEAD
        ),
    ]


def _gitteam_command(invocation: Invocation) -> tuple[Arguments, str] | None:
    """The arguments and folder of a gitteam command, which may be spelt `git team`."""
    if invocation.program in ("gitteam", "git-team"):
        return Arguments(invocation.args, _GITTEAM_VALUED_OPTIONS), invocation.cwd
    if invocation.program == "git":
        git = git_usage.read_git_command(invocation.args, invocation.cwd, invocation.env)
        if git.name == "team":
            return Arguments(git.args, _GITTEAM_VALUED_OPTIONS), git.directory
    return None


def _joined_name(invocation: Invocation) -> str | None:
    found = _gitteam_command(invocation)
    if found is None or found[0].has("--help -h") or found[0].operands[:1] != ["join"]:
        return None
    return next(iter(found[0].operands[1:]), None)


def _gitteam_objection(caller: Caller, given: Arguments, cwd: str) -> Finding | None:
    actor = caller.actor
    name = next(iter(given.operands), "")
    if given.has("--help -h"):
        return None
    if finding := may_not_run(actor, name):
        return finding
    if name == "spawn" and given.has("--grant"):
        return may_not_run(actor, "grant")
    if isinstance(actor, Teammate) and name in TEAMMATE_COMMANDS:
        # The command itself cannot tell an in-process teammate from its lead: they share a session.
        place = locate(caller.repo, cwd) if UNKNOWN not in cwd else None
        there = place and place.checkout and place.checkout.marker()
        named = given.operands[1:2] if name == "join" else [given.value("--as") or (there.name if there else None)]
        if others := [other for other in named if other and other != actor.name and UNKNOWN not in other]:
            return wrong_teammate(actor.name, others[0])
    return None


def _as_plain_file_command(invocation: Invocation, adds_files: bool) -> Invocation:
    if invocation.program == "git":
        git = git_usage.read_git_command(invocation.args, invocation.cwd, invocation.env)
        # Unstaging all and adding it again is how a new .gitignore is applied. What stays out is reported afterwards.
        only_unstages = git.arguments.has("--cached") and (adds_files or git.arguments.operands == ["."])
        if git.name in ("rm", "mv") and not git.arguments.has("-n --dry-run") and not only_unstages:
            return Invocation(git.name, git.args, git.directory, invocation.env)
    return invocation


def _deletes_a_checkout(caller: Caller, target: Target) -> Finding | None:
    """Refuse to delete a teammate's worktree or a folder above it. The team's agents must spare the main one too."""
    if not target.deletes or not os.path.isdir(target.path) or os.path.islink(target.path):
        return None
    folder = os.path.realpath(target.path)
    for checkout in caller.repo.checkouts():
        is_guarded = checkout.marker() or (not checkout.is_linked and caller.actor.kind != PERSON)
        if is_guarded and relative_to(checkout.root, folder) is not None:
            return conduct.deleted_checkout(checkout.root)
    return None


def _places(caller: Caller, target: Target) -> list[Place]:
    """The places that a target changes. Deleting a folder changes each tracked file in it."""
    place = locate(caller.repo, target.path, follow_link=target.follows_link)
    if place is None or place.checkout is None or not target.deletes or check_place(caller, place):
        return [place] if place else []
    if caller.actor.kind == PERSON:
        return []
    # A file that the target branch lacks may always be deleted, or a refused new file could not be taken back.
    tracked = Worktree(place.checkout).tracked(place.relative)
    if len(tracked) <= _MOST_DELETIONS_LOOKED_UP:
        on_target = objects.list_tree(caller.repo, caller.guard_cache.target, *tracked) if tracked else {}
        tracked = [path for path in tracked if path in on_target]
    return [Place(os.path.join(place.checkout.root, path), place.checkout, path) for path in tracked]
