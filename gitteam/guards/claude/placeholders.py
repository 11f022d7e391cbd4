"""Hide from git the placeholders that Claude Code's sandbox mounts in a worktree, as `git add -A` fails on them."""

import re
import shlex

from gitteam.git.layout import Checkout

# The sandbox puts /dev/null at each path that it guards and that is missing. Which those are depends on the release and
# the settings, so they are looked for. `find` would take a mount point for a plain file.
_LINES = """\
if [ -n "${{SANDBOX_RUNTIME-}}" ] && (
  cd {root} || exit
  own=$(git config --path core.excludesFile) || own=${{XDG_CONFIG_HOME:-$HOME/.config}}/git/ignore
  [ "$own" != {ignored} ] || exit
  found=$(for folder in '' .claude/; do
    command ls -A "./$folder" | while IFS= read -r name; do [ ! -c "$folder$name" ] || echo "/$folder$name"; done
  done)
  [ -n "$found" ] && printf '%s\\n' "$(command cat "$own")" "$found" >|{ignored} &&
    printf '[core]\\nexcludesFile = "%s"\\n' {ignored_in_config} >|{config}
) >/dev/null 2>&1; then
  export "GIT_CONFIG_KEY_${{GIT_CONFIG_COUNT:-0}}="{key} "GIT_CONFIG_VALUE_${{GIT_CONFIG_COUNT:-0}}="{config}
  export GIT_CONFIG_COUNT=$((${{GIT_CONFIG_COUNT:-0}} + 1))
fi"""


def ignoring_placeholders(checkout: Checkout) -> str:
    """Return shell lines to run before each command. They affect this worktree alone, and only inside the sandbox.

    The placeholders join the user's own ignore file. In info/exclude they would also hide a real .vscode from others.
    """
    ignored = f"{checkout.git_dir}/placeholders.ignore"
    as_pattern = re.sub(r"([\\*?\[])", r"\\\1", checkout.git_dir)
    values = {
        "root": checkout.root,
        "ignored": ignored,
        "ignored_in_config": re.sub(r'([\\"])', r"\\\1", ignored),
        "config": f"{checkout.git_dir}/placeholders.config",
        "key": f"includeIf.gitdir:{as_pattern}.path",
    }
    return _LINES.format_map({name: shlex.quote(value) for name, value in values.items()})
