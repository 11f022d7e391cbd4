"""Check a shell command before it runs: its git and gitteam calls, and the files that it visibly writes."""

import os

from gitteam.errors import Finding, Refusal, require_none
from gitteam.git import objects
from gitteam.git.worktree import Worktree
from gitteam.guards.claude.actor import LEAD, PERSON, UNASSIGNED, Teammate
from gitteam.guards.claude.call import Call, Reply
from gitteam.guards.claude.file_writes import check_writes, misplaced, refuse_settings_writes
from gitteam.guards.claude.places import Place, locate
from gitteam.guards.shell.screen import READING_GIT_COMMANDS
from gitteam.guards.shell.script import Invocation, read_script
from gitteam.guards.shell.targets import Target, targets_of
from gitteam.guards.shell.words import UNKNOWN
from gitteam.rules import conduct, git_usage
from gitteam.rules.options import Arguments

MOST_COMMAND_CHARACTERS = 1_000_000
_ACTION = "run this command"
# Beyond this many, asking git which of them the target has would pass the system's limit on arguments.
_MOST_DELETIONS_LOOKED_UP = 1000


def check_command(call: Call, reply: Reply, command: str) -> None:
    if len(command) > MOST_COMMAND_CHARACTERS and call.actor.kind != PERSON:
        message = f"the command has {len(command):,} characters, and the limit is {MOST_COMMAND_CHARACTERS:,}"
        raise Refusal(_ACTION, Finding("too-large", message, "write large files with the Write tool"))
    own = {"GITTEAM_WORKTREE": call.actor.checkout.root} if isinstance(call.actor, Teammate) else {}
    script = read_script(command.encode(errors="replace").decode(), call.cwd, own)
    targets = [Target(path) for path in script.redirected_to if UNKNOWN not in path]
    for invocation in script.invocations:
        require_none(_ACTION, list(filter(None, _objections(call, invocation))))
        targets += targets_of(_as_plain_file_command(invocation))
    refuse_settings_writes(call, [target.path for target in targets])
    check_writes(call, reply, [place for target in targets for place in _places(call, target)])


def _objections(call: Call, invocation: Invocation) -> list[Finding | None]:
    if invocation.program in ("gitteam", "git-team"):
        return [_gitteam_objection(call, invocation.args, invocation.cwd)]
    if invocation.program == "git":
        git = git_usage.read_git_command(invocation.args, invocation.cwd, invocation.env)
        if git.name == "team":
            return [_gitteam_objection(call, git.args, git.directory)]
        return _git_objections(call, git, invocation.env)
    asks_about_itself = invocation.args in (["--version"], ["--help"]) or invocation.args[:1] == ["plugin"]
    if invocation.program == "claude" and call.actor.kind not in (PERSON, LEAD) and not asks_about_itself:
        return [conduct.teammate_spawns()]
    return []


def _git_objections(call: Call, git: git_usage.GitCommand, env: dict[str, str]) -> list[Finding | None]:
    actor = call.actor
    is_known = UNKNOWN not in git.directory
    place = locate(call.repo, git.directory) if is_known else None
    if git.name in READING_GIT_COMMANDS or (is_known and place is None):
        return []
    objections = [misplaced(call, place)] if place and git.changes_checkout else []
    if actor.kind == PERSON:
        return objections
    own_branch = f"team/{actor.name}" if isinstance(actor, Teammate) else None

    def is_protected(branch: str) -> bool:
        others = branch.startswith("team/") and branch != own_branch and actor.kind != LEAD
        return bool(branch) and (others or branch.startswith("gitteam/") or branch == call.repo.target)

    return [
        *objections,
        git_usage.skipped_hooks(git, env),
        git_usage.shared_stash(git),
        git_usage.moved_branch(git, is_protected, may_switch=actor.kind == LEAD),
    ]


def _gitteam_objection(call: Call, args: list[str], cwd: str) -> Finding | None:
    given, actor = Arguments(args, "--as --intent --reason --evidence --drop --step --file"), call.actor
    name = next(iter(given.operands), "")
    if given.has("--help -h"):
        return None
    if finding := conduct.gitteam_command(actor.kind, name):
        return finding
    if name == "join" and len(given.operands) > 1 and actor.kind in (UNASSIGNED, PERSON, LEAD):
        from gitteam.guards.claude.native import join

        join(call, given.operands[1])
    elif isinstance(actor, Teammate) and name in conduct.TEAMMATE_COMMANDS:
        from gitteam.work.actor import wrong_teammate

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


def _places(call: Call, target: Target) -> list[Place]:
    place = locate(call.repo, target.path, follow_link=target.follows_link)
    if place is None or place.checkout is None or not target.deletes or misplaced(call, place):
        return [place] if place else []
    if call.actor.kind == PERSON:
        return []
    # Deleting what the target never had puts things back, and must stay open as a way out of a refusal.
    tracked = Worktree(place.checkout).tracked(place.relative)
    if len(tracked) <= _MOST_DELETIONS_LOOKED_UP:
        on_target = objects.list_tree(call.repo, call.standing.target, *tracked) if tracked else {}
        tracked = [path for path in tracked if path in on_target]
    return [Place(os.path.join(place.checkout.root, path), place.checkout, path) for path in tracked]
