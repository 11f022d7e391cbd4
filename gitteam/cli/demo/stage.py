"""Run the demo's commands for real, show them as a transcript, and hold each to the outcome that is told."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from gitteam.errors import CouldNotCheck, Finding
from gitteam.git.runner import outside_git_environment
from gitteam.install.assets import install_script

PERSON = "you"


class Stage:
    """`repo` is the person's checkout; a teammate acts in its worktree beside it."""

    def __init__(self, folder: Path, show: Callable[[str], None]) -> None:
        self.repo = folder / "shop"
        self.repo.mkdir(parents=True)
        self._show = show
        install_script("hooks/gitteam", str(folder / "bin" / "gitteam"))
        inherited = outside_git_environment().items()
        # The user's git settings, and any agent session around the demo, must not change the story.
        self._env = {name: value for name, value in inherited if not name.startswith(("CLAUDE", "GITTEAM_", "GIT_"))}
        self._env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self._env["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"

    def tell(self, text: str) -> None:
        self._show(f"\n# {text}")

    def run(self, who: str, command: str, *, refused_by: str | None = None, quiet: bool = False) -> None:
        if not quiet:
            self._show(f"{who}$ {command}")
        code, output = self._execute(who, ["/bin/sh", "-c", command], "")
        if output and not quiet:
            self._show(output)
        _expect(command, output, code != 0 and f"[{refused_by}]" in output if refused_by else code == 0)

    def write(self, who: str, path: str, content: str, *, refused_by: str | None = None) -> None:
        """Put a Write to the installed hook as Claude Code would, and carry it out only if it passes."""
        self._show(f"{who}> Write {path}")
        file = self._place(who) / path
        call = {"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"file_path": str(file)}}
        hook = [str(self.repo / ".git/gitteam/claude-hook"), "PreToolUse"]
        code, output = self._execute(who, hook, json.dumps(call))
        _expect(f"Write {path}", output, code == 0)
        reason = json.loads(output or "{}").get("hookSpecificOutput", {}).get("permissionDecisionReason", "")
        if reason:
            self._show(reason)
        else:
            file.write_text(content)
        _expect(f"Write {path}", reason, f"[{refused_by}]" in reason if refused_by else not reason)

    def _place(self, who: str) -> Path:
        return self.repo if who == PERSON else self.repo.with_suffix(".team") / who

    def _execute(self, who: str, argv: list[str], stdin: str) -> tuple[int, str]:
        env = self._env | {"CLAUDE_PROJECT_DIR": str(self._place(who))}
        done = subprocess.run(
            argv, cwd=self._place(who), env=env, input=stdin.encode(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return done.returncode, done.stdout.decode(errors="replace").rstrip()


def scratch_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="gitteam-demo-")).resolve()


def _expect(command: str, output: str, as_told: bool) -> None:
    if not as_told:
        message = f"this step did not go as the demo tells it: {command}"
        raise CouldNotCheck("finish the demo", Finding("demo-failed", message, "", output=output, unchecked=True))
