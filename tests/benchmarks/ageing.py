"""Build repositories with a long past, by replaying one real task's commits and ledger events under new names."""

import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from repositories import git, import_commits

from gitteam.api import Team
from gitteam.git.layout import Checkout, Marker
from gitteam.git.repo import Repo
from gitteam.install import git_hooks

LEDGER = "gitteam/ledger"
FILES = {".gitteam/team.yaml": "roles: [{name: api, owns_files: [/api/]}]\ngates: ['true']\n", "api/app.py": "\n"}
NAME = "specimen"


class Recorded(NamedTuple):
    """A commit. `files` has what it changed against its first parent, with None for a deletion."""

    oid: str
    parents: list[str]
    message: str
    files: dict[str, str | None]


def new_project(path):
    path.mkdir(parents=True)
    git(path, "init", "--quiet", "--initial-branch=main")
    import_commits(path, "main", [FILES])
    git(path, "reset", "--quiet", "--hard")


def start_task(path, name):
    """Spawn a teammate, and commit its work. Returns its task's id."""
    spawned = Team(path).spawn("api", "Change the app", name=name)
    root = Path(spawned["worktree"])
    Team(root).declare(intent="Change it", confidence="high", reason="Known", steps=["Edit"], files=["**:all"])
    (root / "api/app.py").write_text(f"{name}\n")
    git(root, "commit", "--quiet", "--all", "-m", "Work")
    Team(root).step(1)
    return spawned["task_id"]


def land_task(path, name, *, remove):
    task_id = start_task(path, name)
    Team(path).done(name=name)
    Team(path).land(name)
    if remove:
        Team(path).remove(name)
    return task_id


def aged(path, tasks, *, removed=True):
    """Make a project in which that many tasks have landed. Unless `removed`, they keep a branch and a worktree."""
    source = path.with_name(f"{path.name}-source")
    for one in (source, path):
        new_project(one)
    Team(source).init()
    start, task_id = git(source, "rev-parse", "main"), land_task(source, NAME, remove=removed)
    story = {"main": _recorded(source, f"{start}..main"), LEDGER: _recorded(source, LEDGER)}
    ids = {f"t{number:05}": f"t{number:05}-{number:06x}" for number in range(tasks)}
    with _Importer(path, tasks * sum(map(len, story.values()))) as importer:
        tips, branches = {"main": start}, {}
        for name, new_id in ids.items():
            renamed = {task_id: new_id, NAME: name, start: tips["main"]}
            for branch, commits in story.items():
                for commit in commits:
                    parents = [renamed[one] for one in commit.parents] or [*filter(None, [tips.get(branch)])]
                    tips[branch] = renamed[commit.oid] = importer.commit(branch, commit, parents, renamed)
            branches[name] = renamed[story["main"][-1].parents[1]]
    git(path, "reset", "--quiet", "--hard")
    Team(path).init()
    repo = Repo.open(str(path))
    for name, new_id in ids.items():
        Path(repo.local_dir, "tasks", new_id).mkdir(parents=True)
        if not removed:
            root = f"{path}.team/{name}"
            # With their files, they would hold every earlier task's record many times over.
            git(path, "worktree", "add", "--quiet", "--no-checkout", "-b", f"team/{name}", root, branches[name])
            checkout = Checkout(root, f"{repo.common_dir}/worktrees/{name}")
            checkout.mark(Marker(name, "api", new_id))
            git_hooks.activate(repo, checkout)
    git(path, "gc", "--quiet")
    return path


def _recorded(path, span):
    def raw(*args):
        return subprocess.run(["git", *args], cwd=path, check=True, capture_output=True, text=True).stdout

    found = []
    for line in git(path, "rev-list", "--reverse", "--topo-order", "--parents", span).splitlines():
        oid, *parents = line.split()
        changes = git(path, "diff-tree", "-r", "--root", "--no-commit-id", "--name-status", *parents[:1], oid)
        rows = (change.split("\t") for change in changes.splitlines())
        files = {name: None if status == "D" else raw("cat-file", "blob", f"{oid}:{name}") for status, name in rows}
        found.append(Recorded(oid, parents, raw("cat-file", "commit", oid).partition("\n\n")[2], files))
    return found


class _Importer:
    """Writes commits through `git fast-import`, a second apart and ending now."""

    def __init__(self, path, count):
        command = ["git", "fast-import", "--quiet"]
        self._git = subprocess.Popen(command, cwd=path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._start, self._marks = int(time.time()) - count, {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._git.communicate()
        assert self._git.returncode == 0

    def commit(self, branch, commit, parents, renamed):
        def data(text):
            text = rename(text)
            return f"data {len(text.encode())}\n{text}"

        def rename(text):
            return re.sub(rf"[0-9a-f]{{40}}|{NAME}(-[0-9a-f]+)?", lambda old: renamed.get(old[0], old[0]), text)

        mark = len(self._marks) + 1
        lines = [f"commit refs/heads/{branch}", f"mark :{mark}"]
        lines += [f"committer Bench <bench@example.com> {self._start + mark} +0000", data(commit.message)]
        lines += [f"{'merge' if number else 'from'} {self._marks.get(one, one)}" for number, one in enumerate(parents)]
        for name, text in commit.files.items():
            lines.append(f"D {rename(name)}" if text is None else f"M 100644 inline {rename(name)}\n{data(text)}")
        print(*lines, "", f"get-mark :{mark}", sep="\n", file=self._git.stdin, flush=True)
        oid = self._git.stdout.readline().strip()
        self._marks[oid] = f":{mark}"
        return oid
