"""Build the benchmark's repositories."""

import json
import subprocess

from gitteam.git.repo import Repo
from gitteam.work.setup.install import init
from gitteam.work.spawn import Request, spawn
from gitteam.work.teammate.claim import claim
from gitteam.work.teammate.declaration import from_flags
from gitteam.work.teammate.declare import close_steps, declare

ROLES = 16
MODULES = 125


def git(cwd, *args, stdin=None):
    return subprocess.run(
        ["git", *args], cwd=cwd, input=stdin, check=True, capture_output=True, text=True
    ).stdout.strip()


def owned_patterns(role, count):
    """Folders, globs under a folder, and suffixes that match anywhere."""
    shapes = ("/p{role}/m{n}/", "/p{role}/m{n}/**/*.py", "/p{role}/m{n}/*.py", "/p{role}/m{n}/", "*.r{role}x{n}")
    return [shapes[n % len(shapes)].format(role=role, n=n) for n in range(count)]


def patterns_by_role(total):
    return {f"r{role}": owned_patterns(role, (total + role) // ROLES) for role in range(ROLES)}


def team_file(patterns):
    roles = (
        f"  - name: {name}\n    owns_files: {json.dumps(own)}\n" for name, own in patterns_by_role(patterns).items()
    )
    return "roles:\n" + "".join(roles)


def lanekeeper_file(patterns):
    def spelt(pattern):
        return pattern[1:] + "**" * pattern.endswith("/") if pattern.startswith("/") else f"**/{pattern}"

    lanes = [{"name": name, "allow": [*map(spelt, own)]} for name, own in patterns_by_role(patterns).items()]
    lanes[0]["allow"].append(".gitteam/tasks/**")
    return "version: 1\nlanes:\n" + "".join(f"  - {json.dumps(lane)}\n" for lane in lanes)


def import_commits(path, branch, commits, start=None):
    stream = []
    for number, files in enumerate(commits):
        stream.append(f"commit refs/heads/{branch}\ncommitter Bench <bench@example.com> {1_700_000_000 + number} +0000")
        stream += ["data 5\nWork", *([f"from {start}"] if start and not number else [])]
        stream += [f"M 100644 inline {name}\ndata {len(text)}\n{text}" for name, text in files.items()]
    git(path, "fast-import", "--quiet", stdin="\n".join(stream) + "\n")


def build(path, *, files, commits, patterns):
    """`main` has the files and then the commits, all in role r0's folders. `start` is its first commit."""
    path.mkdir(parents=True)
    git(path, "init", "--quiet", "--initial-branch=main")
    tree = {f"p{n % ROLES}/m{n // ROLES % MODULES}/f{n // ROLES // MODULES}.py": f"n = {n}\n" for n in range(files)}
    import_commits(path, "start", [tree | {".gitteam/team.yaml": team_file(patterns)}])
    edits = ({f"p0/m{n % (MODULES // 5) * 5}/f{n // MODULES % 25}.py": f"edit = {n}\n"} for n in range(commits))
    import_commits(path, "main", edits, start="refs/heads/start")
    git(path, "reset", "--quiet", "--hard")
    init(Repo.open(str(path)), "main")
    return Repo.open(str(path))


def add_teammate(repo, number, claims, start=None):
    role = number % ROLES
    spawned = spawn(repo, Request(f"r{role}", f"Task {number}", f"t{number}", start=start))
    declare(repo, spawned.task.id, from_flags("Work", "high", "Known", ["Write it"], ["**:all of it"]))
    claim(repo, spawned.task.id, [f"p{role}/m0/t{number}-{n}.py" for n in range(claims)])
    return spawned


def add_events(repo, spawned, count):
    for _ in range(count):
        close_steps(repo, spawned.task.id, [1], None)
