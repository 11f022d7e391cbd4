"""Find git commands that an agent may not run: those that skip hooks, use the stash or move others' branches."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from gitteam.errors import Finding
from gitteam.rules.options import Arguments
from gitteam.text import quoted

_VALUED = {
    "branch": "-u --contains --no-contains --merged --no-merged --points-at --sort --format",
    "checkout": "-b -B --orphan",
    "clone": "-b -o -c -u -j --branch --origin --config --depth --filter --reference --template --jobs",
    "commit": "-m -F -C -c -t --message --file --author --date --fixup --squash --trailer --reuse-message",
    "config": "-f --file --type --default",
    "init": "-b --initial-branch --template --object-format --ref-format --separate-git-dir",
    "merge": "-m -F -s -X --message",
    "push": "-o --push-option --repo",
    "rebase": "--onto -x --exec -s -X",
    "stash": "-m --message",
    "switch": "-c -C --create --force-create --orphan",
    "update-ref": "-m",
    "worktree": "-b -B",
}
_NAMING_A_NEW_BRANCH = "-b -B -c -C --create --force-create --orphan"
_GUARD_SETTINGS = ("core.hookspath", "gitteam", "include.", "includeif.", "hook.")
_HOOK_SWITCHES = {"HUSKY": "0", "LEFTHOOK": "0"}
# These change the files, the index or the HEAD of the checkout that they run in.
_CHANGE_THE_CHECKOUT = (
    "add am apply bisect checkout cherry-pick clean commit merge mv pull read-tree rebase reset restore revert rm"
    " sparse-checkout switch update-index"
)


@dataclass
class GitCommand:
    directory: str
    name: str = ""
    args: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)

    @property
    def arguments(self) -> Arguments:
        return Arguments(self.args, _VALUED.get(self.name, ""), attached="-S -u" if self.name == "commit" else "")

    @property
    def changes_checkout(self) -> bool:
        only_looks = self.name == "apply" and self.arguments.has("--check --stat") and not self.arguments.has("--apply")
        return self.name in _CHANGE_THE_CHECKOUT.split() and not only_looks

    @property
    def new_repository(self) -> list[str]:
        """The folder in which `git init` or `git clone` makes a repository. Empty for any other command."""
        operands = self.arguments.operands
        if self.name == "init":
            return [os.path.join(self.directory, *operands[:1])]
        if self.name == "clone" and operands:
            default = os.path.basename(operands[0].rstrip("/")).removesuffix(".git")
            return [os.path.join(self.directory, operands[1] if len(operands) > 1 else default)]
        return []


def read_git_command(args: Sequence[str], cwd: str, env: Mapping[str, str]) -> GitCommand:
    command = GitCommand(os.path.join(cwd, env.get("GIT_WORK_TREE", "")))
    command.settings = [value for name, value in env.items() if name.startswith("GIT_CONFIG_KEY_")]
    command.settings += [env["GIT_CONFIG_PARAMETERS"].lstrip("'")] if "GIT_CONFIG_PARAMETERS" in env else []
    pending = list(args)
    while pending and pending[0].startswith("-"):
        option, joined, value = pending.pop(0).partition("=")
        if not joined and option in ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env") and pending:
            value = pending.pop(0)
        if option in ("-C", "--work-tree", "--git-dir"):
            command.directory = os.path.join(
                command.directory, value.removesuffix(".git") if "git-dir" in option else value
            )
        elif option in ("-c", "--config-env"):
            command.settings.append(value)
    command.name, command.args = (pending[0], pending[1:]) if pending else ("", [])
    return command


def skipped_hooks(command: GitCommand, env: Mapping[str, str]) -> Finding | None:
    given = command.arguments
    by_flag = any(len(option) >= 8 and "--no-verify".startswith(option) for option in given.options)
    by_switch = any(env.get(name) == value for name, value in _HOOK_SWITCHES.items()) and command.changes_checkout
    settings = [*command.settings, *_settings_written(command)]
    by_setting = any(setting.lower().startswith(_GUARD_SETTINGS) for setting in settings)
    if by_flag or by_switch or by_setting or (command.name == "commit" and given.has("-n")):
        hint = "run it with the hooks on; if one refuses, follow its hint, or use gitteam ask 'TEXT'"
        return Finding("skipped-hooks", f"this git {command.name} skips or changes the hooks", hint)
    return None


def shared_stash(command: GitCommand, *, own_worktree: bool = True) -> Finding | None:
    if command.name != "stash" or command.arguments.operands[:1] in (["list"], ["show"], ["create"]):
        return None
    hint = (
        "commit the work instead, and leave that commit in: git add -A && git commit -m WIP. To try older code,"
        ' run it in a read-only copy: git worktree add --detach "$(mktemp -d)" COMMIT. For a copy that you may edit:'
        ' d=$(mktemp -d) && git archive COMMIT | tar -x -C "$d"'
        if own_worktree
        else "leave uncommitted changes here to the person; gitteam land keeps them"
    )
    return Finding("shared-stash", "all worktrees share one stash, so a pop can take someone else's work", hint)


def moved_branch(command: GitCommand, is_protected: Callable[[str], bool], *, may_switch: bool) -> Finding | None:
    """Refuse a command that moves a protected branch. Unless `may_switch`, also one that checks it out or pushes it."""
    names = _branches_moved(command) + ([] if may_switch else _branches_entered_or_pushed(command))
    for name in (name.removeprefix("refs/heads/") for name in names):
        if is_protected(name):
            hint = "stay on your own branch: gitteam update brings in what has landed, and work lands by gitteam land"
            return Finding("protected-branch", f"this git {command.name} would take over {quoted(name)}", hint)
    return None


def new_branch(command: GitCommand, own_branch: str | None) -> Finding | None:
    """Refuse a new branch in a teammate's worktree.

    Only its own branch lands, so other commits would be left behind.
    """
    given = command.arguments
    if command.name == "branch" and given.has("-m -M --move") and given.operands[:-1] in ([], [own_branch]):
        name = next(reversed(given.operands), None)
    else:
        name = given.value(_NAMING_A_NEW_BRANCH) if command.name in ("checkout", "switch") else None
    if name not in (None, own_branch):
        hint = "commit on the branch that you are on; it is yours alone, and the one that lands"
        which = f", {quoted(own_branch)}" if own_branch else ""
        return Finding("wrong-branch", f"a teammate works on one branch{which}", hint)
    return None


def _settings_written(command: GitCommand) -> list[str]:
    if command.name != "config":
        return []
    given = command.arguments
    if given.operands[:1] in (["set"], ["unset"], ["remove-section"], ["rename-section"]):
        return given.operands[1:2]
    sets = len(given.operands) > 1 and given.operands[0] != "get" and not given.has("--get --get-all --get-regexp")
    return given.operands[:1] if sets or given.has("--unset --unset-all --remove-section") else []


def _branches_moved(command: GitCommand) -> list[str]:
    given, name = command.arguments, command.name
    operands = given.operands
    if name == "branch" and given.has("-d -D --delete -m -M --move"):
        return operands
    if name == "branch" and given.has("-c -C --copy -f --force"):
        return operands[-1:] if given.has("-c -C --copy") else operands[:1]
    if name == "update-ref" or (name == "symbolic-ref" and len(operands) > 1):
        return operands[:1]
    if name in ("checkout", "switch", "worktree"):
        return [given.value("-B -C --force-create") or ""]
    if name in ("fetch", "pull") or (name == "push" and operands[:1] == ["."]):
        return [refspec.partition(":")[2] for refspec in operands[1:]]
    return []


def _branches_entered_or_pushed(command: GitCommand) -> list[str]:
    given, name = command.arguments, command.name
    operands = given.operands
    makes_or_detaches = given.has("-b -B -c -C -d --create --detach --orphan")
    if name in ("checkout", "switch") and len(operands) == 1 and not given.has_separator and not makes_or_detaches:
        return operands
    if name == "worktree" and operands[:1] == ["add"] and not makes_or_detaches:
        return operands[2:]
    if name in ("rebase", "symbolic-ref"):
        return operands[1:]
    return [refspec.lstrip("+").rpartition(":")[2] for refspec in operands[1:]] if name == "push" else []
