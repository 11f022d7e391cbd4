"""Check a shell command before it runs: its git and gitteam calls, and the files that it visibly writes."""

import os
from itertools import pairwise, takewhile

from gitteam.errors import Finding, Refusal, require_none
from gitteam.git import objects
from gitteam.git.layout import relative_to
from gitteam.git.worktree import Worktree
from gitteam.guards.claude.call import Call, Reply
from gitteam.guards.claude.file_writes import check_place, check_writes, refuse_settings_writes
from gitteam.guards.claude.places import Place, locate
from gitteam.guards.shell.screen import READING_GIT_COMMANDS, WRITERS
from gitteam.guards.shell.script import Invocation, read_script
from gitteam.guards.shell.targets import Target, targets_of
from gitteam.guards.shell.words import SCRATCH, UNKNOWN
from gitteam.model.actor import LEAD, PERSON, TEAMMATE_COMMANDS, UNASSIGNED, may_not_run, teammate_spawns
from gitteam.rules import conduct, git_usage
from gitteam.rules.options import Arguments
from gitteam.work.identity import Teammate

MOST_COMMAND_CHARACTERS = 1_000_000
_ACTION = "run this command"
_CLAUDE_STARTS_NO_AGENT = ("-v", "--version", "-h", "--help", "plugin", "mcp", "doctor")
# Beyond this many, asking git which of them the target has would pass the system's limit on arguments.
_MOST_DELETIONS_LOOKED_UP = 1000


def check_command(call: Call, reply: Reply, command: str) -> None:
    if len(command) > MOST_COMMAND_CHARACTERS and call.actor.kind != PERSON:
        message = f"the command has {len(command):,} characters, and the limit is {MOST_COMMAND_CHARACTERS:,}"
        raise Refusal(_ACTION, Finding("too-large", message, "write large files with the Write tool"))
    script = read_script(command, call.cwd, _variables(call))
    unsure = [*script.redirected_in, *(run.cwd for run in script.invocations if run.program in WRITERS)]
    require_none(_ACTION, [finding for folder in dict.fromkeys(unsure) if (finding := _may_be_outside(call, folder))])
    targets = [Target(path) for path in script.redirected_to if UNKNOWN not in path]
    for invocation in script.invocations:
        require_none(_ACTION, list(filter(None, _objections(call, invocation))))
        targets += targets_of(_as_plain_file_command(invocation))
    require_none(_ACTION, [finding for target in targets if (finding := _takes_a_checkout_along(call, target))])
    refuse_settings_writes(call, [target.path for target in targets])
    check_writes(call, reply, [place for target in targets for place in _places(call, target)])


def _variables(call: Call) -> dict[str, str]:
    """An in-process teammate has its lead's environment, which names no worktree."""
    if isinstance(actor := call.actor, Teammate) and call.is_at_home(actor):
        return {"GITTEAM_WORKTREE": actor.checkout.root}
    return {}


def _may_be_outside(call: Call, folder: str) -> Finding | None:
    """`cd "$UNSET"` succeeds and stays put, and so does `git -C "$UNSET"`. Variables do not outlive a tool call."""
    actor = call.actor
    if UNKNOWN not in folder or folder.startswith(SCRATCH) or not isinstance(actor, Teammate):
        return None
    start = locate(call.repo, os.path.dirname(folder.partition(UNKNOWN)[0]) or call.cwd)
    return conduct.unknown_folder(actor.checkout.root) if start and not start.is_in(actor.checkout) else None


def _find_changes_files(args: list[str]) -> bool:
    run = {os.path.basename(program) for option, program in pairwise(args) if option in ("-exec", "-execdir")}
    edits_in_place = bool(run & {"sed", "perl"}) and not {"-i", "-pi"}.isdisjoint(args)
    return "-delete" in args or "rm" in run or edits_in_place


def _objections(call: Call, invocation: Invocation) -> list[Finding | None]:
    if invocation.program in ("gitteam", "git-team"):
        return [_gitteam_objection(call, invocation.args, invocation.cwd)]
    if invocation.program == "git":
        git = git_usage.read_git_command(invocation.args, invocation.cwd, invocation.env)
        if git.name == "team":
            return [_gitteam_objection(call, git.args, git.directory)]
        return _git_objections(call, git, invocation.env)
    if invocation.program == "find" and _find_changes_files(invocation.args):
        # Which files it will find is unknown, but not in which checkout.
        starts = takewhile(lambda arg: not arg.startswith(("-", "(", "!")), invocation.args)
        folders = [os.path.join(invocation.cwd, start) for start in starts] or [invocation.cwd]
        places = (locate(call.repo, folder) for folder in folders if UNKNOWN not in folder)
        return [check_place(call, place) for place in places if place]
    asks_about_itself = next(iter(invocation.args), None) in _CLAUDE_STARTS_NO_AGENT
    if invocation.program == "claude" and call.actor.kind not in (PERSON, LEAD) and not asks_about_itself:
        return [teammate_spawns()]
    return []


def _git_objections(call: Call, git: git_usage.GitCommand, env: dict[str, str]) -> list[Finding | None]:
    actor = call.actor
    is_known = UNKNOWN not in git.directory
    place = locate(call.repo, git.directory) if is_known else None
    is_scratch = git.directory.startswith(SCRATCH)
    if git.name in READING_GIT_COMMANDS or git.args == ["--help"] or is_scratch or (is_known and place is None):
        return []
    objections = []
    if git.changes_checkout:
        objections.append(check_place(call, place) if place else _may_be_outside(call, git.directory))
    if git.name == "worktree" and git.arguments.operands[:1] in (["remove"], ["move"]):
        named = (Target(os.path.join(git.directory, path), deletes=True) for path in git.arguments.operands[1:2])
        objections += [_takes_a_checkout_along(call, target) for target in named if UNKNOWN not in target.path]
    if actor.kind == PERSON:
        return objections
    own_branch = f"team/{actor.name}" if isinstance(actor, Teammate) else None
    if isinstance(actor, Teammate) and place and place.is_in(actor.checkout):
        objections.append(git_usage.new_branch(git, own_branch))

    def is_protected(branch: str) -> bool:
        others = branch.startswith("team/") and branch != own_branch and actor.kind != LEAD
        return bool(branch) and (others or branch.startswith("gitteam/") or branch == call.repo.target)

    return [
        *objections,
        git_usage.skipped_hooks(git, env),
        git_usage.shared_stash(git, own_worktree=actor.kind != LEAD),
        git_usage.moved_branch(git, is_protected, may_switch=actor.kind == LEAD),
    ]


def _gitteam_objection(call: Call, args: list[str], cwd: str) -> Finding | None:
    given, actor = Arguments(args, "--as --intent --reason --evidence --drop --step --file"), call.actor
    name = next(iter(given.operands), "")
    if given.has("--help -h"):
        return None
    if finding := may_not_run(actor, name):
        return finding
    if name == "join" and len(given.operands) > 1 and actor.kind in (UNASSIGNED, PERSON, LEAD):
        from gitteam.guards.claude.native import join

        join(call, given.operands[1])
    elif isinstance(actor, Teammate) and name in TEAMMATE_COMMANDS:
        from gitteam.work.identity import wrong_teammate

        # The command itself cannot tell an in-process teammate from its lead: they share a session.
        place = locate(call.repo, cwd) if UNKNOWN not in cwd else None
        there = place and place.checkout and place.checkout.marker()
        named = given.operands[1:2] if name == "join" else [given.value("--as") or (there.name if there else None)]
        if others := [other for other in named if other and other != actor.name and UNKNOWN not in other]:
            return wrong_teammate(actor.name, others[0])
    return None


def _as_plain_file_command(invocation: Invocation) -> Invocation:
    if invocation.program == "git":
        git = git_usage.read_git_command(invocation.args, invocation.cwd, invocation.env)
        if git.name in ("rm", "mv") and not git.arguments.has("-n --dry-run"):
            return Invocation(git.name, git.args, git.directory, invocation.env)
    return invocation


def _takes_a_checkout_along(call: Call, target: Target) -> Finding | None:
    """Deleting a teammate's worktree or a folder above it, or for an agent of the team the main checkout."""
    if not target.deletes or not os.path.isdir(target.path) or os.path.islink(target.path):
        return None
    folder = os.path.realpath(target.path)
    for checkout in call.repo.checkouts():
        is_guarded = checkout.marker() or (not checkout.is_linked and call.actor.kind != PERSON)
        if is_guarded and relative_to(checkout.root, folder) is not None:
            return conduct.deleted_checkout(checkout.root)
    return None


def _places(call: Call, target: Target) -> list[Place]:
    place = locate(call.repo, target.path, follow_link=target.follows_link)
    if place is None or place.checkout is None or not target.deletes or check_place(call, place):
        return [place] if place else []
    if call.actor.kind == PERSON:
        return []
    # Deleting what the target never had puts things back, and must stay open as a way out of a refusal.
    tracked = Worktree(place.checkout).tracked(place.relative)
    if len(tracked) <= _MOST_DELETIONS_LOOKED_UP:
        on_target = objects.list_tree(call.repo, call.guard_cache.target, *tracked) if tracked else {}
        tracked = [path for path in tracked if path in on_target]
    return [Place(os.path.join(place.checkout.root, path), place.checkout, path) for path in tracked]
