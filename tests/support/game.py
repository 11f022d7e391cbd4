"""One game: three teammates and a person act on a real repository, and each answer is compared with the model's.

Each method that `play` calls is one operation.
"""

import itertools
import json
import re
import signal

import pygit2

from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot

from support.game_facts import Facts, commit_without_hooks, release, stage
from support.game_gates import CLASHING, FAULTS, Gates, gates_named
from support.game_landing import Landing
from support.person import decide
from support.project import Project
from support.team_model import FOLDERS, GATE_FAILED, ROLES, SUBMODULE, TEAM, TeamModel, differences, findings

# Edits of different lines of one file merge cleanly.
LINES = (0, 3, 6)


def text(path):
    return "".join(f"{path} {number}\n" for number in range(7))


class Game:
    def __init__(self, folder, counts, landing, claims, retries):
        self.counts, self.history, self.model, self.mates = counts, [], TeamModel(claims), {}
        self.numbers, self.gates = itertools.count(), Gates(folder / "gates")
        self.refused_by = {name: set() for name in ROLES}
        self.retries = 1 if retries is None else retries
        self.library = pygit2.init_repository(folder / "library.git", bare=True)
        # A file that never moves keeps git from taking a rename for that of its whole folder.
        files = {path: text(path) for top in FOLDERS for path in (f"{top}/old", f"{top}/anchor")}
        files[".gitmodules"] = f"[submodule {json.dumps(SUBMODULE)}]\npath = {SUBMODULE}\nurl = {self.library.path}\n"
        team = f"{TEAM}landing: {landing}\nclaims: {claims}\n{self.gates.team_file(retries)}"
        self.project = Project.create(folder / "repo", team, files)
        self.facts, self.repo = Facts(self.project, self.library), Repo.open(str(self.project.path))
        self.person(SUBMODULE)
        self.moves_seen = len(self.facts.moves_of_the_target())
        counts.update(["games", f"games with landing: {landing}", f"games with claims: {claims}"])

    def play(self, move, *args, **options):
        self.history.append((move, *args, *options.items()))
        self.counts.update([move, "operations"])
        result = getattr(self, move)(*args, **options)
        moves = len(self.facts.moves_of_the_target())
        assert moves == self.moves_seen + (move == "person"), "the target moved, but nothing landed"
        self.moves_seen = moves
        # Without hooks, no code of gitteam's has run.
        if options.get("hooks", move != "person"):
            self._compare_holders()
        return result

    def merged(self, name, onto="trunk"):
        return self.facts.merge(self.mates[name].branch, onto)

    def would_pass(self, merge):
        return not self.failing(merge)

    def failing(self, merge):
        return self.facts.failing(merge.tree, SUBMODULE in merge.change)

    def overridden(self, name, onto, tree):
        """The gates whose failure a person accepted for the very change that makes `tree` of `onto`."""
        given = self.model.members[name].overridden
        return {gate for commit, gates in given if self.facts.gives(commit, onto, tree) for gate in gates}

    def note_failures(self, name, refusals):
        """Remember the gates that a refusal names. A person may override them, even if they were flakes."""
        head = self.facts.oid(self.mates[name].branch)
        self.refused_by[name] |= {(head, gate) for gate in gates_named(refusals)}

    def close(self):
        self.repo.close()
        self.gates.end_survivors()

    # A teammate's commits.

    def edit(self, name, path, word="", line=0, *, hooks):
        self._commit(name, self._edit(self.mates[name], path, word, line), hooks)

    def amend(self, name, path, *, hooks):
        mate = self.mates[name]
        is_own_commit = self.facts.base("trunk", mate.branch) != self.facts.oid(mate.branch)
        self._commit(name, self._edit(mate, path), hooks, amend=is_own_commit)

    def bump(self, name, word="", *, hooks):
        self._commit(name, self._edit(self.mates[name], SUBMODULE, word), hooks)

    def rename(self, name, path, other, *, hooks):
        mate = self.mates[name]
        self._existing(mate, path).rename(mate.path / other)
        self._commit(name, stage(mate, [path, other]), hooks)

    def delete(self, name, path, *, hooks):
        self._existing(self.mates[name], path).unlink()
        self._commit(name, stage(self.mates[name], [path]), hooks)

    def chmod(self, name, path, *, hooks):
        file = self._existing(self.mates[name], path)
        file.chmod(file.stat().st_mode ^ 0o111)
        self._commit(name, stage(self.mates[name], [path]), hooks)

    def symlink(self, name, path, *, hooks):
        file = self.mates[name].path / path
        file.unlink(missing_ok=True)
        file.symlink_to(f"version-{next(self.numbers)}")
        self._commit(name, stage(self.mates[name], [path]), hooks)

    def revert(self, name, paths, *, hooks):
        mate = self.mates[name]
        mate.git("--literal-pathspecs", "restore", "--source=trunk", "--staged", "--worktree", "--", *paths)
        self._commit(name, stage(mate, []), hooks)

    def squash(self, name, *, hooks):
        mate = self.mates[name]
        head = self.facts.oid(mate.branch)
        mate.git("reset", "--soft", self.facts.base("trunk", head))
        self._commit(name, stage(mate, []), hooks, fallback=head)

    def update(self, name):
        self._finish_merge(name, self.merged(name).clashes, self.mates[name].gitteam("update"))

    def merge(self, name, *, hooks):
        options = [] if hooks else ["-c", "core.hooksPath=/dev/null"]
        clashes = self.merged(name).clashes
        self._finish_merge(name, clashes, self.mates[name].run("git", *options, "merge", "--no-edit", "trunk"), options)

    def rebase(self, name):
        if self.mates[name].run("git", "rebase", "trunk").code:
            self.mates[name].git("rebase", "--abort")

    # A teammate's task.

    def hire(self, name):
        self.mates[name] = self.project.spawn(ROLES[name], "--name", name, task=f"Task {next(self.numbers)}").declare()
        self.mates[name].gitteam("step", "1").passes()
        self.model.hire(name)

    def doubt(self, name):
        self.model.doubt(name, self.mates[name].json("doubt", "Is it right?")["id"])

    def resolve(self, name):
        doubt = self.model.members[name].open_doubts.pop()
        self.mates[name].gitteam("resolve", doubt, "--evidence", "It is").passes()

    def done(self, name, trouble=None):
        member, merge = self.model.members[name], self.merged(name)
        failing, overridden = self.failing(merge), self.overridden(name, "trunk", merge.tree)
        result = self._run(self.mates[name], ["done"], trouble)
        found = result and findings(result.json)
        if found == {("already-landed", None)}:
            assert not merge.change
            return False
        self.model.claim(name, merge.change)
        if result is None:
            return False
        expected = self.model.objections(name, merge.change)
        if not expected and failing - overridden:
            expected = {GATE_FAILED}
        if merge.conflicts:
            assert "conflict" in {rule for rule, _ in found}
        else:
            assert found == expected or (self.gates.flaked and found == {GATE_FAILED}), (found, expected)
        self.note_failures(name, result.json["findings"] if found else [])
        if not found:
            assert failing <= set(result.json["waived"]) <= overridden
            member.passed = [one for one in member.passed if self.facts.gives(one, "trunk", merge.tree)]
            member.passed.append(self.facts.oid(self.mates[name].branch))
            member.record_is_behind = member.has_landed = False
        self.counts["done refused" if found else "done passed"] += 1
        self.counts["done refused by a gate"] += GATE_FAILED in found
        return not found

    # The person.

    def person(self, path, word="", line=0):
        was_sound = self.facts.passes(self.facts.tree("trunk"), False) if self.mates else False
        commit_without_hooks(self.project, self._edit(self.project, path, word, line))
        if self.mates and was_sound != self.facts.passes(self.facts.tree("trunk"), False):
            self.counts["targets broken by a person" if was_sound else "targets fixed by a person"] += 1

    def grant(self, name, path):
        decide(self.project, "grant", name, path)
        self.model.grant(name, path)

    def override(self, name):
        """The person accepts the gates on the screen, which must fail now or have been seen to refuse this change."""
        merge = self.merged(name)
        self.gates.arrange(None)
        screen = decide(self.project, "approve", name, "--override", "gate-failed", "--why", "I accept it").stderr
        shown = set(re.findall(r"^  (\w+) \[gate-failed\]$", screen, re.MULTILINE))
        seen = {gate for commit, gate in self.refused_by[name] if self.facts.gives(commit, "trunk", merge.tree)}
        assert shown <= self.failing(merge) | seen, f"{shown} are waived, but not all have failed"
        assert shown or merge.conflicts or self.would_pass(merge)
        self.model.members[name].overridden.append((self.facts.oid(self.mates[name].branch), shown))

    def land(self, *names, trouble=None, also_check=False):
        """Land the teammates, or with no names all who are ready. Returns those who landed."""
        landing = Landing(self, names, also_check)
        result = self._run(self.project, ["land", *(names or ["--ready"])], trouble)
        for old, new in self.facts.moves_of_the_target()[self.moves_seen :]:
            landing.check_move(old, new)
            self.moves_seen += 1
        assert self.project.git("status", "--porcelain") == ""
        if result is None:
            landing.note_kill()
        else:
            landing.check_answer(result, may_be_misled=self.gates.flaked and trouble.times > self.retries)
        return list(landing.landed)

    # Helpers.

    def _compare_holders(self):
        tasks = Snapshot.take(self.repo).state.tasks.values()
        held = {task.name: {*task.claims, *task.grants} for task in tasks}
        assert held == {name: member.claims | member.grants for name, member in self.model.members.items()}
        if self.model.claims_are_exclusive:
            assert sum(map(len, held.values())) == len(set().union(*held.values()))

    def _run(self, place, args, trouble):
        result = self.gates.run(place, [*args, "--json"], trouble)
        self.counts["gate commands run"] += len(self.gates.ran)
        self.counts["flakes"] += self.gates.flaked
        if result is None:
            self.counts[f"kills of {args[0]}"] += 1
            self.counts[f"kills by {signal.Signals(trouble.signal).name}"] += 1
        assert result is None or result.code in (0, 1), result.stdout + result.stderr
        return result

    def _finish_merge(self, name, clashes, result, options=()):
        """Settle a conflict by taking all of the target's files."""
        mate = self.mates[name]
        if result.code:
            assert clashes or mate.record_path in result.stdout, result.stdout + result.stderr
            mate.git("read-tree", "--reset", "-u", "trunk")
            mate.git(*options, "commit", "--no-edit")
            self.model.members[name].record_is_behind = True

    def _existing(self, place, path):
        file = place.path / path
        if file.is_symlink() or not file.exists():
            file.unlink(missing_ok=True)
            file.write_text(text(f"{path} {next(self.numbers)}"))
        return file

    def _edit(self, place, path, word="", line=0):
        """Put a word on one line, and stage it. With `line` None, take out every word that can fail a gate."""
        fresh = f"version-{next(self.numbers)}"
        if path == SUBMODULE:
            return stage(place, [path], release(self.library, f"{word}\n{fresh}"))
        file = self._existing(place, path)
        lines = file.read_text().splitlines()
        if line is None:
            lines = [fresh if one in (*FAULTS, *CLASHING) else one for one in lines]
        else:
            lines[line] = word or fresh
        file.write_text("\n".join(lines) + "\n")
        return stage(place, [path])

    def _commit(self, name, staged, hooks, amend=False, fallback=None):
        mate, facts = self.mates[name], self.facts
        if not hooks:
            commit_without_hooks(mate, staged, amend)
            return
        head = facts.oid(mate.branch)
        # Putting back what the target has is no write.
        versions = (head, "trunk", facts.base("trunk", head))
        written = set.intersection(*(set(differences(facts.tree(one), facts.tree(staged))) for one in versions))
        offences = self.model.offences(name, written)
        result = mate.run("git", "commit", "--allow-empty", "-m", "Work", *(["--amend"] if amend else []))
        assert bool(result.code) == bool(offences), result.stderr
        assert all(f"'{path}'" in result.stderr and f"[{rule}]" in result.stderr for rule, path in offences)
        self.counts["commits refused" if offences else "commits passed"] += 1
        if offences:
            mate.git("reset", "--hard", fallback or head)
        else:
            self.model.claim(name, written)
