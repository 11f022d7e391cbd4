"""A real repository with a team, and ways to act in it as a person or as a teammate."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from unittest import mock

from gitteam.cli.main import main
from gitteam.model.rules import RULES

from support import states

TEAM = """\
roles:
  - name: api
    owns_files: [/src/api/]
  - name: web
    owns_files: [/src/web/]
  - name: reviewer
    read_only: true
shared: [/CHANGELOG.md]
"""
FILES = {
    ".gitignore": "*.log\n",
    "CHANGELOG.md": "# Changes\n\none\ntwo\nthree\nfour\nfive\n",
    "README.md": "A project.\n",
    "src/api/app.py": "PORT = 1\n",
    "src/web/a.ts": "export const a = 1\n",
}


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    def passes(self):
        assert self.code == 0, self.stdout + self.stderr
        return self


class Place:
    """A folder in which git and gitteam are run."""

    def __init__(self, path):
        self.path = Path(path)

    def run(self, *argv, stdin=None, env=None):
        done = subprocess.run(
            [os.fspath(word) for word in argv],
            cwd=self.path,
            input=os.fsencode(stdin or b""),
            capture_output=True,
            env=os.environ | (env or {}),
            timeout=180,
        )
        return Result(done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr))

    def git(self, *args, **options):
        """The output of a git command that must succeed."""
        return self.run("git", *args, **options).passes().stdout.rstrip("\n")

    def gitteam(self, *args, stdin=None, env=None):
        """In this process, which is several times quicker; with `stdin`, in a process of its own."""
        if stdin is not None:
            return self.gitteam_process(*args, stdin=stdin, env=env)
        stdout, stderr = io.StringIO(), io.StringIO()
        with (
            contextlib.chdir(self.path),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
            mock.patch.dict(os.environ, env or {}),
        ):
            code = main([os.fspath(word) for word in args])
        return Result(code, stdout.getvalue(), stderr.getvalue())

    def gitteam_process(self, *args, **options):
        """Safe to call from threads."""
        return self.run(sys.executable, "-I", "-m", "gitteam", *args, **options)

    def json(self, *args, **options):
        return self.gitteam(*args, "--json", **options).passes().json

    def refusal(self, *args, code=1, **options):
        """The rule ids with which a command fails."""
        result = self.gitteam(*args, "--json", **options)
        assert result.code == code, result.stdout + result.stderr
        rules = [finding["rule"] for finding in result.json["findings"]]
        assert [rule for rule in rules if rule not in RULES] == []
        return rules

    def read(self, name):
        return (self.path / name).read_text()

    def write(self, files):
        """None deletes a file; a script is made executable."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(os.fsencode(content))
            if os.fsencode(content).startswith(b"#!"):
                path.chmod(0o755)

    def try_commit(self, files, message="Work", skip_hooks=False):
        self.write(files)
        if files:
            self.git("--literal-pathspecs", "add", "--force", "--", *files)
        no_hooks = ["-c", "core.hooksPath=/dev/null"] if skip_hooks else []
        return self.run("git", *no_hooks, "commit", "--quiet", "-m", message)

    def commit(self, files, message="Work", skip_hooks=False):
        self.try_commit(files, message, skip_hooks).passes()
        return self.head()

    def head(self, revision="HEAD"):
        return self.git("rev-parse", revision)


class Teammate(Place):
    def __init__(self, spawned):
        super().__init__(spawned["worktree"])
        self.name, self.task_id, self.branch = spawned["name"], spawned["task_id"], spawned["branch"]
        self.record_path = f".gitteam/tasks/{self.task_id}.yaml"

    def declare(self, *claims):
        """One step, and a code view that covers every file."""
        files = [f"--file={pattern}:part of the task" for pattern in ("**", *claims)]
        plan = ["--intent", "Do the task", "--confidence", "high", "--reason", "It is small", "--step", "Write it"]
        self.gitteam("declare", *plan, *files).passes()
        return self

    def finish(self, files=None):
        """Commit `files`, close the step and pass `done`."""

        def build():
            if files:
                self.commit(files)
            self.gitteam("step", "1").passes()
            self.gitteam("done").passes()

        states.reuse(self.path, ["finish", files], build)
        return self


class Project(Place):
    """The main checkout. The target branch is `trunk`."""

    @classmethod
    def create(cls, path, team_file=TEAM, files=None, init_options=()):
        project = cls.plain(path, FILES | {".gitteam/team.yaml": dedent(team_file)} | (files or {}), init_options)
        project.gitteam("init").passes()
        return project

    @classmethod
    def plain(cls, path, files, init_options=()):
        """A repository with one commit, and no `gitteam init`."""
        project = cls(path)
        project.path.mkdir(parents=True)
        project.git("init", "--quiet", *init_options)
        project.commit({name: content for name, content in files.items() if content is not None}, "Start")
        return project

    @classmethod
    def of_release(cls, path, version):
        """The repository that a release stored in `fixtures`, set up by today's gitteam."""
        project = cls(path.resolve())
        project.path.mkdir()
        project.git("init", "--quiet")
        bundle = Path(__file__).parents[1] / f"fixtures/release-{version}.bundle"
        project.git("fetch", "--quiet", "--update-head-ok", bundle, "refs/heads/*:refs/heads/*")
        project.git("reset", "--quiet", "--hard")
        project.gitteam("init").passes()
        return project

    def clone(self, name, *options):
        self.git("clone", "--quiet", *options, f"file://{self.path}", self.path.parent / name)
        return Project(self.path.parent / name)

    def spawn(self, role, *options, task=None):
        text = task or f"Task {len(list(self.path.glob('.git/gitteam/tasks/*'))) + 1} for {role}"
        return Teammate(self.json("spawn", role, text, *options))

    def start(self, role, *options, claims=(), task=None):
        """Spawn and declare. It may restore a saved state, so a test that watches those commands calls them itself."""

        def build():
            made = self.spawn(role, *options, task=task).declare(*claims)
            return {"worktree": str(made.path), "name": made.name, "task_id": made.task_id, "branch": made.branch}

        return Teammate(states.reuse(self.path, ["start", role, options, claims, task], build))

    def show(self, name):
        return self.json("show", name)

    def state(self, name):
        return self.show(name)["state"]

    def events(self, name=None):
        return [entry["event"] for entry in self.json("log", *filter(None, [name]))["events"]]

    def trailers(self, revision="trunk"):
        return self.git("log", "-1", "--format=%(trailers:only,unfold)", revision).splitlines()

    def hook(self, event, started_in=None, env=None, **payload):
        """Call the installed Claude Code hook as the CLI would, for a session started in some folder."""
        place = started_in or self
        payload = {"session_id": "session-1", "cwd": str(place.path), "hook_event_name": event} | payload
        script = Path(self.git("rev-parse", "--path-format=absolute", "--git-common-dir"), "gitteam", "claude-hook")
        env = {"CLAUDE_PROJECT_DIR": str(place.path)} | (env or {})
        return place.run(script, event, stdin=json.dumps(payload), env=env)

    def denial(self, started_in, tool, tool_input, **payload):
        """Why PreToolUse refuses a tool call, or None."""
        result = self.hook("PreToolUse", started_in, tool_name=tool, tool_input=tool_input, **payload).passes()
        output = result.json.get("hookSpecificOutput", {}) if result.stdout else {}
        assert output.get("permissionDecision") in (None, "deny")
        return output.get("permissionDecisionReason")

    def write_denial(self, started_in, path, **payload):
        return self.denial(started_in, "Write", {"file_path": str(started_in.path / path), "content": ""}, **payload)

    def shell_denial(self, started_in, command, **payload):
        return self.denial(started_in, "Bash", {"command": command}, **payload)
