"""A bare repository standing for a forge, and clones of it standing for machines and CI."""

import json
import sys

from support import states
from support.project import Place, Project

LEDGER = "gitteam/ledger"

# Keeps pull requests in a file, as far as gitteam uses them.
_FAKE_GH = """\
import json, pathlib, sys
file = pathlib.Path(sys.argv[0]).with_name("gh.json")
state = json.loads(file.read_text())
verb, options = sys.argv[2], dict(word[2:].split("=", 1) for word in sys.argv[3:] if word.startswith("--"))
state["calls"].append(sys.argv[1:])
if verb == "list":
    print(json.dumps([one for one in state["requests"] if one["head"] == options["head"]]))
elif verb == "create":
    url = f"https://forge.invalid/org/repo/pull/{len(state['requests']) + 1}"
    state["requests"].append(options | {"url": url, "body": sys.stdin.read(), "isCrossRepository": False})
    print(url)
else:
    next(one for one in state["requests"] if one["url"] == sys.argv[3])["body"] = sys.stdin.read()
file.write_text(json.dumps(state))
"""


class Forge(Place):
    @classmethod
    def behind(cls, project):
        """Become the origin of `project`."""
        forge = cls(project.path.parent / "forge.git")

        def build():
            project.git("init", "--quiet", "--bare", forge.path)
            project.git("remote", "add", "origin", f"file://{forge.path}")
            project.git("push", "--quiet", "--set-upstream", "origin", "trunk")

        states.reuse(project.path, "forge", build)
        return forge

    def clone(self, name, *options):
        self.git("clone", "--quiet", *options, f"file://{self.path}", self.path.parent / name)
        return Project(self.path.parent / name)

    def machine(self, name):
        clone = self.clone(name)
        clone.gitteam("init").passes()
        return clone

    def ci_checkout(self, ref):
        """One commit at depth 1 on a detached HEAD, as a CI job gets it."""
        job = Project(self.path.parent / f"ci-{len(list(self.path.parent.glob('ci-*')))}")
        self.git("init", "--quiet", job.path)
        job.git("remote", "add", "origin", f"file://{self.path}")
        job.git("fetch", "--quiet", "--depth=1", "origin", ref)
        job.git("checkout", "--quiet", "--detach", "FETCH_HEAD")
        return job

    def merge_commit(self, onto, branch, message="Merge", squash=False):
        tree = self.git("merge-tree", "--write-tree", onto, branch)
        return self.git("commit-tree", tree, "-p", onto, *([] if squash else ["-p", branch]), "-m", message)

    def merge(self, branch, squash=False):
        """Press the button."""
        self.git("update-ref", "refs/heads/trunk", self.merge_commit("trunk", branch, squash=squash))

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def go_offline(self):
        self.path.rename(self.path.with_suffix(".away"))

    def come_back(self):
        self.path.with_suffix(".away").rename(self.path)


class FakeGh:
    def __init__(self, folder):
        self.folder = folder
        Place(folder).write({"gh": f"#!{sys.executable} -IS\n{_FAKE_GH}"})
        self.save({"calls": [], "requests": []})

    def load(self):
        return json.loads((self.folder / "gh.json").read_text())

    def save(self, state):
        (self.folder / "gh.json").write_text(json.dumps(state))


def just_before(monkeypatch, module, step, action):
    """Have something happen on the forge once, between two steps of a command."""
    original = getattr(module, step)

    def interrupted(*args, **options):
        monkeypatch.setattr(module, step, original)
        action()
        return original(*args, **options)

    monkeypatch.setattr(module, step, interrupted)
