"""Choose the operations of a game at random. Some choices are short stories, or little would ever land."""

import itertools
import random
import shutil
import signal
import time
from contextlib import closing
from types import SimpleNamespace
from unittest import mock

from support.game import LINES, Game
from support.game_gates import CLASHING, FAULTS, Trouble
from support.team_model import FOLDERS, ROLES, SUBMODULE

NAMES = ("old", "n\u00e9w [1]")
WEIGHTS = {
    "write": 62,
    "catch_up": 3,
    "doubt": 1,
    "grant": 1,
    "person": 5,
    "break_target": 1.5,
    "done": 2,
    "land": 2,
    "deliver": 2,
    "insist": 2,
    "override": 1.5,
    "batch": 3,
}


class Player:
    def __init__(self, game, dice):
        self.game, self.dice, self.play = game, dice, game.play
        for name in ROLES:
            self.play("hire", name)

    def turn(self):
        story = self.dice.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
        getattr(self, story)(self.dice.choice(list(ROLES)))

    def chance(self, share):
        return self.dice.random() < share

    def path(self, name, anywhere=0.1):
        folders = FOLDERS if self.chance(anywhere) else (ROLES[name], "shared", "shared", "free")
        return f"{self.dice.choice(folders)}/{self.dice.choice(NAMES)}"

    def trouble(self, share=0.3):
        if not self.chance(share):
            return None
        gate = self.dice.choice(("build", "build", "tests", "scan"))
        if self.chance(0.2):
            return Trouble(gate, self.dice.choice((1, 1, 1, 2)), self.dice.choice((signal.SIGKILL, signal.SIGHUP)))
        return Trouble(gate, self.dice.choice((1, 1, 2)))

    # Stories.

    def write(self, name):
        move = self.dice.choice(["edit"] * 9 + ["rename", "delete", "chmod", "symlink", "amend", "bump"])
        word = self.dice.choice((*FAULTS, *CLASHING)) if self.chance(0.08) else ""
        if move == "bump" and (ROLES[name] == "web" or self.chance(0.2)):
            args = ["bug" if self.chance(0.3) else ""]
        elif move in ("edit", "bump"):
            move, args = "edit", [self.path(name), word, self.dice.choice(LINES)]
        elif move == "symlink" and not self.game.model.claims_are_exclusive:
            # Git cannot merge a link, so a claim on one is exclusive after all. The model leaves that out.
            args = [f"shared/{self.dice.choice(NAMES)}"]
        else:
            args = [self.path(name), self.path(name)] if move == "rename" else [self.path(name)]
        self.play(move, name, *args, hooks=self.chance(0.1))

    def catch_up(self, name):
        move = self.dice.choice(("merge", "rebase", "squash"))
        if move == "merge":
            self.merge(name)
        elif move == "squash":
            self.play(move, name, hooks=self.chance(0.3))
        else:
            self.play(move, name)

    def doubt(self, name):
        self.play("resolve" if self.game.model.members[name].open_doubts else "doubt", name)

    def grant(self, name):
        path = self.path(name, anywhere=1)
        if not (self.game.model.members[name].has_landed or path.startswith("shared/")):
            self.play("grant", name, path)

    def person(self, name):
        self.play("person", SUBMODULE if self.chance(0.05) else self.path(name), "", self.dice.choice(LINES))

    def break_target(self, name):
        """The person breaks the target, mostly after the teammate has finished."""
        self.finish(name)
        self.play("person", self.path(name), self.dice.choice(FAULTS), self.dice.choice(LINES))
        self.land(name)
        if self.chance(0.7):
            self.fix_target()

    def done(self, name):
        self.play("done", name, self.trouble())

    def land(self, *names, trouble_share=0.3):
        also_check = len(names) == 1 and self.chance(0.3)
        landed = self.play("land", *names, trouble=self.trouble(trouble_share), also_check=also_check)
        for name in landed:
            if self.chance(0.1):
                self.play("hire", name)
            else:
                self.merge(name)
        return landed

    def deliver(self, name):
        """Do what the refusals ask for. Then the work must land."""
        self.finish(name)
        self.land(name, trouble_share=0)
        assert self.game.merged(name).change == {}

    def insist(self, name):
        """Try faulty work while the gates are in trouble, and then once more."""
        self.tidy(name)
        self.spoil(name)
        self.play("done", name, self.trouble(1))
        if self.play("done", name):
            self.land(name)

    def override(self, name):
        """The person accepts faulty work. It may change afterwards, meet another fault, or land with another's."""
        # A task that has landed takes no decision until it passes `done` again.
        if self.game.model.members[name].has_landed:
            self.finish(name)
        self.tidy(name)
        other = self.dice.choice([one for one in ROLES if one != name])
        names = self.dice.sample([name, other], 2) if self.chance(0.4) else [name]
        if other in names:
            self.finish(other)
        self.spoil(name)
        self.play("override", name)
        if self.chance(0.3):
            self.write(name)
        self.play("done", name)
        if self.chance(0.4):
            self.play("person", "free/anchor", self.dice.choice(FAULTS), self.dice.choice(LINES))
        self.land(*names)

    def batch(self, _):
        """Several finish, and land in one command. Two of them may pass alone and fail together."""
        names = self.dice.sample(list(ROLES), self.dice.choice((2, 3, 3)))
        words = [*CLASHING, ""] if self.chance(0.3) else [""] * 3
        self.fix_target(FAULTS + CLASHING)
        for name, word, line in zip(names, self.dice.sample(words, 3), self.dice.sample(LINES, 3), strict=False):
            self.tidy(name, FAULTS + CLASHING)
            self.play("edit", name, f"shared/{self.dice.choice(('anchor', 'anchor', 'old'))}", word, line, hooks=False)
            self.play("done", name)
        self.land(*(names if self.chance(0.5) else ()), trouble_share=0.5)

    # Parts of stories.

    def merge(self, name):
        if self.chance(0.2):
            self.play("update", name)
        else:
            self.play("merge", name, hooks=self.chance(0.1))

    def spoil(self, name):
        if ROLES[name] == "web" and self.chance(0.3):
            self.play("bump", name, "bug", hooks=False)
        else:
            self.play("edit", name, "shared/anchor", self.dice.choice((*FAULTS, "secret")), LINES[0], hooks=False)

    def holding(self, tree, words):
        return sorted(path for path, entry in tree.items() if self.game.facts.words(entry) & set(words))

    def fix_target(self, words=FAULTS):
        tree = self.game.facts.tree("trunk")
        if not self.game.facts.passes(tree, True):
            words = FAULTS + CLASHING
        for path in self.holding(tree, words):
            self.play("person", path, "", None)

    def tidy(self, name, words=FAULTS):
        """Remove every reason for a refusal. The branch takes in the target only if it has to."""
        game = self.game
        self.fix_target()

        def unwanted():
            merge = game.merged(name)
            faulty = self.holding(merge.change, words if game.would_pass(merge) else FAULTS + CLASHING)
            return sorted({*faulty, *merge.conflicts, *(path for _, path in game.model.offences(name, merge.change))})

        if unwanted():
            self.merge(name)
        # Putting one file back may bring back a word that clashes with another file's.
        while paths := unwanted():
            self.play("revert", name, paths, hooks=self.chance(0.1))
        while game.model.members[name].open_doubts:
            self.play("resolve", name)

    def finish(self, name):
        self.tidy(name)
        if not self.game.merged(name).change:
            # Or the edit could conflict with one on the target.
            self.merge(name)
            self.play("edit", name, "shared/anchor", "", self.dice.choice(LINES), hooks=False)
        assert self.play("done", name)


def play(folder, seed, script, counts, **settings):
    """Play a game in a new folder, and add what happens to `counts`. `script(player)` chooses the operations.

    After a failure the folder is kept, and the error lists the operations.
    """
    dice = random.Random(seed)
    chosen = {
        "landing": dice.choice(("merge", "squash")),
        "claims": dice.choice(("exclusive", "exclusive", "merge")),
        "retries": dice.choice((None, None, 0, 2)),
    } | settings
    # `land --ready` sorts by a time in whole seconds. With the real clock, a seed would not give the same game twice.
    # This one stays behind the real one, which a process of its own reads.
    ticks = itertools.count(time.time() - 3600)
    clock = SimpleNamespace(strftime=time.strftime, gmtime=lambda: time.gmtime(next(ticks)))
    with (
        mock.patch("gitteam.ledger.state.time", clock),
        # Asking git for its version would cost a process for each command.
        mock.patch("gitteam.git.repo.require_recent_git", lambda git: None),
        closing(Game(folder, counts, **chosen)) as game,
    ):
        try:
            script(Player(game, dice))
        except Exception as error:
            error.add_note("\n".join([f"game {seed} with {chosen}, in {folder}:", *map(str, game.history)]))
            raise
    shutil.rmtree(folder)


def at_random(operations):
    def script(player):
        while len(player.game.history) < operations:
            player.turn()

    return script
