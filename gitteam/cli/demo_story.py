"""`gitteam demo`: a scripted team in a scratch repository. Its commands run for real, and each must go as told."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from gitteam.errors import BadInput, CouldNotCheck, Finding
from gitteam.git.repo import require_recent_git
from gitteam.git.runner import Git, outside_git_environment
from gitteam.install.assets import install_script
from gitteam.model.names import TEAMMATE_VARIABLE
from gitteam.text import quoted

_TEAM = """\
roles:
  - name: api
    owns_files: [/api/]
    judge: reviewer
  - name: web
    owns_files: [/web/]
  - name: reviewer
    read_only: true
    command: [sh, judge.sh]
gates:
  - {name: tests, run: sh test.sh}
"""
_FILES = {
    ".gitteam/team.yaml": _TEAM,
    "api/price.sh": "price() { echo $(($1 * $2)); }\n",
    "web/page.html": "<h1>Shop</h1>\n",
    "test.sh": '. api/price.sh\n[ "$(price 2 30)" = 60 ]\n',
    "judge.sh": """\
# A scripted judge: it reads its prompt, and looks for one thing in the diff.
if grep -q '^+.*bulk orders'; then
    echo '{"score": 8, "findings": []}'
else
    echo '{"score": 5, "findings": [{"path": "api/price.sh", "line": 2, "message": "say what 90 stands for"}]}'
fi
""",
}
_DISCOUNT = _FILES["api/price.sh"] + 'discounted() { echo $(($(price "$@") * 90 / 100)); }\n'

PERSON = "you"


class Demo:
    """`repo` is the person's checkout; a teammate acts in its worktree beside it."""

    def __init__(self, folder: Path, show: Callable[[str], None]) -> None:
        self.repo = folder / "shop"
        self.repo.mkdir(parents=True)
        self._show = show
        install_script("hooks/gitteam", str(folder / "bin" / "gitteam"))
        inherited = outside_git_environment().items()
        # The user's git settings, and any agent session around the demo, must not change the story.
        self.env = {name: value for name, value in inherited if not name.startswith(("CLAUDE", "GITTEAM_", "GIT_"))}
        self.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.env["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"

    def create(self, files: Mapping[str, str]) -> None:
        """Make the repository, with these files as its first commit."""
        for name, content in files.items():
            (self.repo / name).parent.mkdir(exist_ok=True)
            (self.repo / name).write_text(content)
        identity = "git config user.name Demo && git config user.email demo@example.com"
        self.run(PERSON, f"git init -b main && {identity} && git add . && git commit -m 'Open the shop'", quiet=True)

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
        env = self.env | {"CLAUDE_PROJECT_DIR": str(self._place(who))}
        env |= {} if who == PERSON else {TEAMMATE_VARIABLE: who}
        done = subprocess.run(
            argv, cwd=self._place(who), env=env, input=stdin.encode(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return done.returncode, done.stdout.decode(errors="replace").rstrip()


def run_demo(folder: str | None, show: Callable[[str], None]) -> str:
    """Play the story in a new folder, and return its repository's path."""
    demo = Demo(new_folder(folder), show)
    play(demo)
    return str(demo.repo)


def new_folder(folder: str | None) -> Path:
    require_recent_git(Git("."))
    if folder and os.path.exists(folder) and not (os.path.isdir(folder) and not os.listdir(folder)):
        raise BadInput("run the demo", Finding("bad-usage", f"{quoted(folder)} is in use", "name a new folder"))
    return Path(folder).resolve() if folder else scratch_folder()


def play(demo: Demo) -> None:
    _set_up(demo)
    _foreign_write(demo)
    _skipped_hook(demo)
    _open_doubt(demo)
    _judge_round(demo)
    demo.tell("Both landed, and the history says who did what, what was doubted and who scored it.")
    demo.run(PERSON, "git log --first-parent -2 --format='%s%n%(trailers)'")


def scratch_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="gitteam-demo-")).resolve()


def _set_up(demo: Demo) -> None:
    demo.create(_FILES)
    demo.tell("The teammates and the judge here are scripts, not models. Git, the hooks and the gates are real.")
    demo.run(PERSON, "cat .gitteam/team.yaml")
    demo.run(PERSON, "gitteam init", quiet=True)
    tasks = {"api": ("Add a bulk discount", "api/price.sh"), "web": ("Announce the discount", "web/page.html")}
    for name, (task, _) in tasks.items():
        demo.run(PERSON, f"gitteam spawn {name} '{task}'")
    demo.tell("Each says what it will do before its first write.")
    for name, (task, file) in tasks.items():
        plan = f"--confidence high --reason 'One file' --step 'Edit it' --file '{file}:the discount'"
        demo.run(name, f"gitteam declare --intent '{task}' {plan}")


def _foreign_write(demo: Demo) -> None:
    demo.tell("api reaches for web's file. The Claude Code hook refuses before anything is written.")
    demo.write("api", "web/page.html", "", refused_by="foreign-path")
    demo.write("api", "api/price.sh", _DISCOUNT)
    demo.run("api", "git commit -qam 'Add a bulk discount'")


def _skipped_hook(demo: Demo) -> None:
    demo.tell("web finishes, then slips a change to api's file past the hooks. Landing assumes that no hook ever ran.")
    demo.write("web", "web/page.html", "<h1>Shop</h1>\n<p>10% off bulk orders</p>\n")
    demo.run("web", "git commit -qam 'Announce the discount' && gitteam done --steps all --summary 'One new line'")
    demo.run("web", "echo '# tweak' >> api/price.sh && git commit -qam Tweak --no-verify")
    demo.run(PERSON, "gitteam land web", refused_by="foreign-path")
    demo.run("web", "git restore --source=main api/price.sh && git commit -qam 'Put price.sh back'")
    demo.run(PERSON, "gitteam land web")


def _open_doubt(demo: Demo) -> None:
    demo.tell("api has a doubt. It cannot finish until it has settled it.")
    demo.run("api", "gitteam doubt 'Does the discount round down?'")
    demo.run("api", "gitteam done --steps all", refused_by="open-uncertainty")
    demo.run("api", ". api/price.sh && discounted 1 15")
    demo.run("api", "gitteam resolve U1 --evidence 'It does: 15 becomes 13' && gitteam done")


def _judge_round(demo: Demo) -> None:
    demo.tell("api's role has a judge, so its own word is not enough.")
    demo.run(PERSON, "gitteam judge api", refused_by="low-score")
    demo.write("api", "api/price.sh", _DISCOUNT.replace("discounted", "# 10% off bulk orders\ndiscounted"))
    demo.run("api", "git commit -qam 'Explain the discount' && gitteam done")
    demo.run(PERSON, "gitteam judge api")
    demo.run(PERSON, "gitteam land api")


def _expect(command: str, output: str, as_told: bool) -> None:
    if not as_told:
        message = f"this step did not go as the demo tells it: {command}"
        raise CouldNotCheck("finish the demo", Finding("demo-failed", message, "", output=output, unchecked=True))
