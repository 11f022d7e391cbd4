"""Three teammates do random things to a real repository, and gitteam must answer as a small model does.

GITTEAM_TEST_LONG=1 plays many more games; `-s` prints what happened in them.
"""

import itertools
import os
import shutil
from collections import Counter

import pygit2
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot

from support.modes import LONG
from support.person import decide
from support.team_model import FOLDERS, ROLES, TEAM, TeamModel, differences

PATHS = [f"{folder}/{name}" for folder in FOLDERS for name in ("old", "n\u00e9w [1]")]
# A file that never moves keeps git from taking a rename for that of its whole folder.
FILES = {f"{folder}/{name}": f"{folder} {name}\n" for folder in FOLDERS for name in ("old", "anchor")}
WRITES = ("edit", "rename", "delete", "chmod", "symlink", "amend")
MOVES = (*WRITES, "merge", "rebase", "squash", "doubt", "resolve", "grant", "done", "land", "deliver", "person")

# The move, who makes it, two paths, and a switch that mostly says whether hooks run.
STEP = st.tuples(*map(st.sampled_from, (MOVES, list(ROLES), PATHS, PATHS)), st.booleans())
EVERY_MOVE = [
    ("edit", "api-1", "free/old", "", True),
    ("symlink", "api-2", "free/old", "", True),
    ("rename", "api-2", "web/old", "api/n\u00e9w [1]", False),
    ("chmod", "web-1", "locked/old", "", False),
    ("done", "api-2", "", "", True),
    ("grant", "api-2", "web/old", "", True),
    ("done", "api-2", "", "", True),
    ("doubt", "api-2", "", "", True),
    ("squash", "api-2", "", "", False),
    ("land", "api-2", "", "", True),
    ("resolve", "api-2", "", "", True),
    ("person", "api-1", "shared/old", "", True),
    ("rebase", "api-2", "", "", True),
    ("land", "api-2", "", "", True),
    ("merge", "api-1", "", "", False),
    ("done", "api-1", "", "", True),
    ("edit", "api-1", "free/old", "", False),
    ("land", "api-1", "", "", False),
    ("amend", "api-1", "web/anchor", "", False),
    ("land", "api-1", "", "", False),
    ("delete", "web-1", "free/old", "", False),
]


class Game:
    def __init__(self, project, counts):
        self.project, self.counts, self.model = project, counts, TeamModel()
        self.numbers = itertools.count()
        self.mates = {name: self.hire(name) for name in ROLES}

    def hire(self, name):
        mate = self.project.start(ROLES[name], "--name", name, task=f"Task {next(self.numbers)}")
        mate.gitteam("step", "1").passes()
        return mate

    def play(self, move, name, path, other, switch):
        self.counts[move] += 1
        before, mate = self.project.head(), self.mates[name]
        if move in WRITES:
            self.write(mate, move, path, other, switch)
        else:
            getattr(self, move)(mate, path, switch)
        assert move in ("land", "deliver", "person") or self.project.head() == before
        tasks = Snapshot.take(Repo.open(str(self.project.path))).state.tasks.values()
        held = {task.name: {*task.claims, *task.grants} for task in tasks}
        assert held == {name: member.claims | member.grants for name, member in self.model.members.items()}
        assert sum(map(len, held.values())) == len(set().union(*held.values()))

    # Facts, read with libgit2.

    def tree(self, revision):
        repo, index = pygit2.Repository(self.project.path), pygit2.Index()
        index.read_tree(repo.revparse_single(revision).peel(pygit2.Tree))
        return {one.path: (one.mode, str(one.id)) for one in index if not one.path.startswith(".gitteam/tasks/")}

    def base(self, mate):
        repo = pygit2.Repository(self.project.path)
        return str(repo.merge_base(*(repo.revparse_single(name).id for name in ("trunk", mate.branch))))

    def change(self, mate):
        """What the branch adds, and the paths that both sides touched, where only git can say what a merge gives."""
        base, target = self.tree(self.base(mate)), self.tree("trunk")
        own = differences(base, self.tree(mate.branch))
        added = {path: entry for path, entry in own.items() if entry != target.get(path)}
        return added, own.keys() & differences(base, target).keys()

    # Moves.

    def write(self, mate, move, path, other, hooks):
        file = mate.path / path
        if move == "rename" and os.path.lexists(file):
            file.rename(mate.path / other)
        elif move == "delete" and os.path.lexists(file):
            file.unlink()
        elif move == "chmod" and file.is_file() and not file.is_symlink():
            file.chmod(file.stat().st_mode ^ 0o111)
        else:
            file.unlink(missing_ok=True)
            content = f"version-{next(self.numbers)}"
            file.symlink_to(content) if move == "symlink" else file.write_text(content)
        mate.git("add", "--all")
        is_own_commit = mate.run("git", "merge-base", "--is-ancestor", "HEAD", "trunk").code == 1
        self.commit(mate, hooks, mate.head(), amend=move == "amend" and is_own_commit)

    def commit(self, mate, hooks, fallback, amend=False):
        staged = mate.git("write-tree")
        if not hooks:
            repo = pygit2.Repository(mate.path)
            head, author = repo.head.peel(), pygit2.Signature("Agent", "agent@example.com")
            parents = head.parent_ids if amend else [head.id]
            repo.head.set_target(repo.create_commit(None, author, author, "Quietly\n", staged, parents))
            return
        # Putting back what the target has is no write.
        versions = (mate.head(), "trunk", self.base(mate))
        written = set.intersection(*(set(differences(self.tree(version), self.tree(staged))) for version in versions))
        offences = self.model.offences(mate.name, written)
        result = mate.run("git", "commit", "--allow-empty", "-m", "Work", *["--amend"] * amend)
        assert bool(result.code) == bool(offences), result.stderr
        assert all(f"'{path}'" in result.stderr and f"[{rule}]" in result.stderr for rule, path in offences)
        self.counts["commits refused" if offences else "commits passed"] += 1
        if offences:
            mate.git("reset", "--hard", fallback)
        else:
            self.model.claim(mate.name, written)

    def merge(self, mate, _, by_gitteam):
        clashes = self.change(mate)[1]
        result = mate.gitteam("update") if by_gitteam else mate.run("git", "merge", "--no-edit", "trunk")
        if result.code:
            assert clashes or mate.record_path in result.stdout, result.stdout + result.stderr
            mate.git("merge", "--abort")

    def rebase(self, mate, *_):
        if mate.run("git", "rebase", "trunk").code:
            mate.git("rebase", "--abort")

    def squash(self, mate, _, hooks):
        head = mate.head()
        mate.git("reset", "--soft", self.base(mate))
        self.commit(mate, hooks, head)

    def doubt(self, mate, *_):
        self.model.members[mate.name].open_doubts.append(mate.json("doubt", "Is it right?")["id"])

    def resolve(self, mate, *_):
        if doubts := self.model.members[mate.name].open_doubts:
            mate.gitteam("resolve", doubts.pop(), "--evidence", "It is").passes()

    def grant(self, mate, path, _):
        if self.project.state(mate.name) != "landed":
            decide(self.project, "grant", mate.name, path)
            self.model.grant(mate.name, path)

    def person(self, _, path, __):
        (self.project.path / path).unlink(missing_ok=True)
        self.project.commit({path: f"person-{next(self.numbers)}"})

    def done(self, mate, *_):
        member, (change, clashes) = self.model.members[mate.name], self.change(mate)
        result = mate.gitteam("done", "--json")
        found = _findings(result)
        if found == {("already-landed", None)}:
            assert not change
            return
        # With a clash the merged paths are git's to say; they are still claimed by the model's rules.
        self.model.claim(mate.name, self.merged_paths(mate) if clashes else change)
        if not clashes:
            assert found == self.expected(mate.name, change)
        if not found:
            member.completed, member.claimed_since = change, False
        self.counts["done refused" if found else "done passed"] += 1

    def land(self, mate, _, starts_anew):
        member, (change, clashes) = self.model.members[mate.name], self.change(mate)
        before = self.tree("trunk")
        by_name, by_commit = (
            self.project.gitteam("check", "--head", one, "--json") for one in (mate.branch, mate.head())
        )
        result = self.project.gitteam("land", mate.name, "--json")
        found, gained = _findings(result), differences(before, self.tree("trunk"))
        assert not gained or (result.code == 0 and member.completed is not None and not member.open_doubts)
        assert not self.model.offences(mate.name, gained)
        assert self.project.git("status", "--porcelain") == ""
        if not change and self.project.state(mate.name) in ("landed", "working") and member.completed is None:
            return
        assert (result.code, found) == (by_name.code, _findings(by_name))
        assert result.code == by_commit.code
        if not clashes:
            assert {one for one in found if one[0] not in ("not-done", "stale-record")} == self.expected(
                mate.name, change
            )
            assert gained == (change if result.code == 0 else {})
            assert result.code or all(member.completed.get(path, "") == entry for path, entry in gained.items())
            if change == member.completed and not member.claimed_since:
                assert found == self.expected(mate.name, change)
        self.counts["landings refused" if found else "landings"] += 1
        self.counts["landings with a clash"] += bool(clashes)
        if any(rule == "conflict" for rule, _ in found):
            member.completed = None
        if result.code == 0:
            self.model.land(mate.name)
            if starts_anew:
                self.mates[mate.name] = self.hire(mate.name)
            else:
                mate.gitteam("update").passes()

    def deliver(self, mate, _, starts_anew):
        """Do what the refusals ask for. Then the work must land."""
        member = self.model.members[mate.name]
        if mate.gitteam("update").code:
            mate.git("read-tree", "--reset", "-u", "trunk")
            mate.git("commit", "--no-edit")
        if offences := self.model.offences(mate.name, self.change(mate)[0]):
            paths = [path for _, path in offences]
            mate.git("--literal-pathspecs", "restore", "--source=trunk", "--staged", "--worktree", "--", *paths)
            self.commit(mate, True, mate.head())
        while member.open_doubts:
            self.resolve(mate)
        self.done(mate)
        self.land(mate, None, starts_anew)
        assert self.change(self.mates[mate.name])[0] == {}

    def expected(self, name, change):
        doubts = {("open-uncertainty", None)} if self.model.members[name].open_doubts else set()
        return self.model.offences(name, change) | doubts

    def merged_paths(self, mate):
        tree = self.project.run("git", "merge-tree", "--write-tree", "trunk", mate.branch).stdout.split()[0]
        return differences(self.tree("trunk"), self.tree(tree))


def _findings(result):
    assert result.code in (0, 1), result.stdout
    return {(finding["rule"], finding["path"]) for finding in result.json.get("findings", ())}


def test_the_target_gains_what_the_model_allows_and_nothing_else(make_project):
    counts = Counter()

    @settings(
        max_examples=20 if LONG else 2,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @example("merge", EVERY_MOVE)
    @given(
        st.sampled_from(["merge", "squash"]), st.lists(STEP, min_size=40 if LONG else 15, max_size=40 if LONG else 15)
    )
    def game(landing, steps):
        counts["games"] += 1
        project = make_project(f"{TEAM}landing: {landing}\n", FILES, f"game-{counts['games']}/repo")
        playing = Game(project, counts)
        for step, _ in itertools.groupby([*steps, *(("deliver", name, "", "", False) for name in ROLES)]):
            playing.play(*step)
        shutil.rmtree(project.path.parent)

    game()

    print(dict(sorted(counts.items())))
    assert all(counts[what] for what in (*MOVES, "commits refused", "done refused", "landings refused", "landings"))
