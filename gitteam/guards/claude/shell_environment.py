"""Set up the shell of a session through $CLAUDE_ENV_FILE, which Claude Code sources before each command."""

import os
import shlex

from gitteam.guards.claude.call import Call
from gitteam.install.assets import bin_folder
from gitteam.work.identity import Teammate


def prepare_shell(call: Call) -> None:
    if not (env_file := os.environ.get("CLAUDE_ENV_FILE")):
        return
    hidden = os.environ.get("GITTEAM_HIDDEN_VARIABLES", "").split()
    lines = [f"unset {name}" for name in hidden if name.isidentifier()]
    # Last on PATH, and holding only `gitteam`: the commands in briefs and hints then work as they stand.
    lines.append(f'export PATH="$PATH":{shlex.quote(bin_folder(call.repo))}')
    with open(env_file, "a") as file:
        print(*lines, sep="\n", file=file, flush=True)
        if isinstance(call.actor, Teammate):
            from gitteam.workspace.preparation import worktree_variables

            for name, value in worktree_variables(call.repo, call.actor.checkout).items():
                print(f"export {name}={shlex.quote(value)}", file=file)
