"""Read and write the random game's repository with libgit2 and git, never with gitteam."""

from functools import cache
from typing import NamedTuple

import pygit2
from pygit2.enums import FileMode

from support import game_gates
from support.team_model import SUBMODULE, differences

AUTHOR = "Somebody", "somebody@example.com"
TASKS = ".gitteam/tasks/"


class Merge(NamedTuple):
    """What merging a commit gives. `clashes` are the paths that both sides changed, where git has the last word."""

    tree: dict
    change: dict
    clashes: set
    conflicts: set


class Facts:
    def __init__(self, project, library):
        self.project, self.library = project, library
        self.repo = pygit2.Repository(project.path)
        self._trees, self._merge = {}, cache(self._merge)

    def oid(self, revision):
        return str(self.repo.revparse_single(revision).id)

    def base(self, *revisions):
        return str(self.repo.merge_base(*map(self.oid, revisions)))

    def tree(self, revision):
        tree = self.repo.revparse_single(revision).peel(pygit2.Tree)
        if tree.id not in self._trees:
            index = pygit2.Index()
            index.read_tree(tree)
            self._trees[tree.id] = {
                one.path: (one.mode, str(one.id)) for one in index if not one.path.startswith(TASKS)
            }
        return self._trees[tree.id]

    def merge(self, head, onto="trunk"):
        return self._merge(self.oid(head), self.oid(onto))

    def _merge(self, head, onto):
        base, target = self.tree(self.base(onto, head)), self.tree(onto)
        own = differences(base, self.tree(head))
        clashes, conflicts = own.keys() & differences(base, target).keys(), []
        if clashes:
            options = ("--write-tree", "-z", "--name-only", "--no-messages")
            merged = self.project.run("git", "merge-tree", *options, onto, head)
            oid, *conflicts = merged.stdout.rstrip("\0").split("\0")
            tree = self.tree(oid)
        else:
            tree = {path: entry for path, entry in (target | own).items() if entry}
        return Merge(tree, differences(target, tree), clashes, {one for one in conflicts if not one.startswith(TASKS)})

    def gives(self, head, onto, tree):
        """True if merging `head` makes `tree` of `onto`, without a conflict."""
        merge = self.merge(head, onto)
        return merge.tree == tree and not merge.conflicts

    def words(self, entry):
        if entry is None or entry[0] == FileMode.LINK:
            return set()
        if entry[0] == FileMode.COMMIT:
            return set(self.library[entry[1]].tree["version"].data.decode().split("\n"))
        return set(self.repo[entry[1]].data.decode().split("\n"))

    def passes(self, tree, with_submodule):
        return not self.failing(tree, with_submodule)

    def failing(self, tree, with_submodule):
        words = set().union(*(self.words(entry) for path, entry in tree.items() if path != SUBMODULE))
        return game_gates.failing(words, self.words(tree[SUBMODULE]) if with_submodule else ())

    def moves_of_the_target(self):
        """The old and the new commit of each move, oldest first. One command may move the target several times."""
        lines = (self.project.path / ".git/logs/refs/heads/trunk").read_text().splitlines()
        return [tuple(line.split()[:2]) for line in lines]

    def landings(self, old, new):
        """The teammate, the parent and the commit of each landing between two commits, oldest first."""
        found = []
        while new != old:
            commit = self.repo[new]
            parent = str(commit.parent_ids[0])
            found.insert(0, (commit.message_trailers["Gitteam-Teammate"], parent, new))
            new = parent
        return found


def stage(place, paths, pointer=None):
    """Stage paths as they are on disk, or the submodule at the commit `pointer`. Returns the staged tree."""
    index = pygit2.Repository(place.path).index
    for path in paths:
        if path == SUBMODULE:
            (place.path / path).mkdir(exist_ok=True)
            index.add(pygit2.IndexEntry(path, pygit2.Oid(hex=pointer), FileMode.COMMIT))
        elif (place.path / path).is_symlink() or (place.path / path).exists():
            index.add(path)
        elif path in index:
            index.remove(path)
    index.write()
    return str(index.write_tree())


def commit_without_hooks(place, tree, amend=False):
    repo = pygit2.Repository(place.path)
    head = repo.head.peel()
    parents = head.parent_ids if amend else [head.id]
    repo.head.set_target(repo.create_commit(None, *[pygit2.Signature(*AUTHOR)] * 2, "Quietly\n", tree, parents))


def release(library, word):
    """Add a commit to the submodule's own repository, and return it."""
    builder = library.TreeBuilder()
    builder.insert("version", library.create_blob(f"{word}\n".encode()), FileMode.BLOB)
    parents = [] if library.head_is_unborn else [library.head.target]
    return str(library.create_commit("HEAD", *[pygit2.Signature(*AUTHOR)] * 2, "Release\n", builder.write(), parents))
