"""One `land` command of the random game: what the model expects before it, and what must be true after it."""

from gitteam.ledger.transaction import note_landings

from support.game_gates import gates_named
from support.team_model import GATE_FAILED, ROLES, SUBMODULE, TARGET_BROKEN, differences, findings

BY_A_GATE = {GATE_FAILED, TARGET_BROKEN}


class Landing:
    def __init__(self, game, names, also_check):
        self.game, self.facts, self.model, self.counts = game, game.facts, game.model, game.counts
        self.names, self.before = names, game.facts.oid("trunk")
        self.heads = {name: game.facts.oid(game.mates[name].branch) for name in names or ROLES}
        self.predicted = {name: self._prediction(name) for name in self.heads}
        # `check` passes a branch that changes nothing, while `land` still wants it to be done.
        self.checked = {name: self._check(name) for name in names if also_check and game.merged(name).change}
        # The commit of each teammate that has landed.
        self.landed = {}
        # The gates that fail on what has landed.
        self.waived = set()

    def check_move(self, old, new):
        """The target gained what the model allows, and passes its gates unless a person overrode that very gate."""
        landings, with_submodule = self.facts.landings(old, new), False
        for name, parent, commit in landings:
            member, merge = self.model.members[name], self.facts.merge(self.heads[name], parent)
            gained = differences(self.facts.tree(parent), self.facts.tree(commit))
            assert gained == merge.change and not merge.conflicts
            assert not self.model.objections(name, gained)
            # A review is of the change to the target as it was, before the others of the batch.
            alone = self.facts.merge(self.heads[name], old).tree
            assert any(self.facts.gives(one, old, alone) for one in member.passed), "it never passed done"
            with_submodule |= SUBMODULE in gained
            self.counts["landings"] += 1
            self.counts["landings of a file that both sides changed"] += bool(merge.clashes & gained.keys())
            self.counts["landings of the submodule"] += SUBMODULE in gained
        self.counts["moves checked in a fresh clone"] += 1
        self.counts["batches"] += len(landings) > 1
        if failing := self.game.gates.failing_in_a_clone(self.game.project.path, new, with_submodule):
            overridden = self.game.overridden(landings[0][0], old, self.facts.tree(new)) if len(landings) == 1 else ()
            unwaived = [gate for gate in failing if gate not in overridden]
            assert not unwaived, f"land moved the target to {new}, which fails {unwaived} in a fresh clone"
            self.waived.update(failing)
            self.counts["landings by an override"] += 1
        for name, _, commit in landings:
            self.model.land(name)
            self.landed[name] = commit

    def note_kill(self):
        # The next write would free the claims, but for files edited until then. The model frees them at once.
        note_landings(self.game.repo, self.game.project.head("trunk"))
        for name in self.heads.keys() - self.landed.keys():
            # It may have been sent back.
            self.model.members[name].record_is_behind = True

    def check_answer(self, result, may_be_misled):
        """The answer names who landed, and refuses the others for the right reasons."""
        refused = {one["name"]: findings(one) for one in result.json["refused"]}
        reported = {one["name"] for one in result.json["landed"]}
        assert bool(result.code) == bool(refused) and self.landed.keys() <= reported and not reported & refused.keys()
        assert not self.names or reported | refused.keys() == set(self.names)
        assert all(self.model.members[name].has_landed for name in reported)
        for name, checked in self.checked.items():
            if not self.model.members[name].has_landed or name in self.landed:
                assert checked == refused.get(name, set()) - BY_A_GATE
        for name, (expected, is_current) in self.predicted.items():
            is_answered = name in reported or name in refused
            assert is_answered or expected or not is_current, f"{name} is ready, but was left out"
            # What landed before it in this command may have changed the same files.
            meets_others = name in refused and self.landed and self.game.merged(name).clashes
            if is_answered and expected is not None and not meets_others:
                found = refused.get(name, set()) - BY_A_GATE
                assert {one for one in found if one[0] not in ("not-done", "stale-record")} == expected, (name, found)
                assert not is_current or found == expected, (name, found)
        for name, found in refused.items():
            self._check_blame(name, found, may_be_misled)
        for one in result.json["refused"]:
            self.game.note_failures(one["name"], one["findings"])
        named = gates_named(warning for warning in result.json["warnings"] if warning["rule"] == "waived-gate")
        assert named == self.waived or (self.game.gates.flaked and named > self.waived), (named, self.waived)
        is_reported = any(warning["rule"] == "flaky-gate" for warning in result.json["warnings"])
        assert self.game.gates.flaked or not is_reported
        self.counts["flakes reported by land"] += is_reported

    def _prediction(self, name):
        """The findings before any gate runs, and whether they are all. None if the model cannot say."""
        member, merge = self.model.members[name], self.game.merged(name)
        if merge.conflicts or (member.has_landed and not merge.change):
            return None, False
        is_same = member.passed and all(self.facts.gives(one, "trunk", merge.tree) for one in member.passed)
        is_current = is_same and not member.record_is_behind
        return self.model.objections(name, merge.change), is_current

    def _check(self, name):
        by_name, by_commit = (
            self.game.project.gitteam("check", "--head", one, "--json")
            for one in (self.game.mates[name].branch, self.heads[name])
        )
        # Commits without hooks after a landing name no task, so only the branch's name says whose they are.
        assert by_name.code == by_commit.code or self.model.members[name].has_landed
        self.counts["landings compared with check"] += 1
        return findings(by_name.json)

    def _check_blame(self, name, found, may_be_misled):
        """Only what really fails is blamed, unless a flake outlasts the retries."""
        targets = [self.before, *self.landed.values()]
        self.counts["landings refused"] += 1
        if GATE_FAILED in found:
            self.counts["landings refused by a gate"] += 1
            merges = (self.game.merged(name, target) for target in targets)
            assert may_be_misled or not all(map(self.game.would_pass, merges)), f"{name} is blamed, but passes"
        if TARGET_BROKEN in found:
            self.counts["landings refused for a broken target"] += 1
            is_sound = all(self.facts.passes(self.facts.tree(target), True) for target in targets)
            assert may_be_misled or not is_sound, "the target is blamed, but passes"
        if GATE_FAILED in found or any(rule == "conflict" for rule, _ in found):
            self.model.members[name].passed = []
