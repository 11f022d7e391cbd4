"""Remember a run in which all gates passed, and decide whether it stands for a later one."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property

from gitteam.git.cache import Cache
from gitteam.git.repo import Repo
from gitteam.narration import say
from gitteam.rules.environment import environment_filter, swaying_gates
from gitteam.team.model import Gate, Role, Team
from gitteam.text import listed, quoted
from gitteam.workspace.copies import copied_contents
from gitteam.workspace.preparation import inherited_by_gates

# Each gate's output, and the seconds that it took.
Outputs = list[tuple[str, float]]


class Passes:
    """What is remembered of one tree: its last run if all gates passed, and whether any run has failed."""

    def __init__(self, repo: Repo, team: Team, role: Role | None, tree: str) -> None:
        self._repo, self._team, self._role = repo, team, role
        self._cache, self._passed, self._failed = Cache(repo.local_dir), f"gates-{tree}", f"gates-failed-{tree}"
        self._copies = copied_contents(repo, team, role)

    def standing_for(self, gates: Sequence[Gate]) -> Outputs | None:
        """Return the outputs of a pass that begins with these gates. If it does not count, say why."""
        last = self._cache.get(self._passed)
        if not last or (key := self._key(gates)) not in last["runs"]:
            return None
        inputs = self._inputs(own_python=last["own_python"])
        if last["after_failure"] or self._cache.get(self._failed):
            say("running the gates, as this tree has both failed and passed")
        elif _digest(inputs) != last["inputs"]:
            now, then = self._checksums(inputs), last["checksums"]
            changed = sorted(name for name in {*now, *then} if now.get(name) != then.get(name)) or ["the environment"]
            say(f"running the gates, as these differ from when this tree passed: {listed(changed, 10)}")
        else:
            return list(last["runs"][key])
        return None

    def forget(self) -> None:
        self._cache.drop(self._passed)

    def note_failure(self) -> None:
        """Record a failed run. No pass on this tree counts from now on, as it may be luck."""
        self._cache.put(self._failed, True)
        # Another run may have passed meanwhile.
        self.forget()

    def remember(self, gates: Sequence[Gate], outputs: Outputs, *, own_python: bool) -> None:
        """Store a pass. With `own_python`, the checkout's virtual environment took the place of the caller's."""
        # Nobody knows which version of a file the gates got, if it changed during the run.
        if copied_contents(self._repo, self._team, self._role) != self._copies:
            return
        inputs = self._inputs(own_python=own_python)
        last = {
            "runs": {self._key(gates[:count]): outputs[:count] for count in range(1, len(gates) + 1)},
            "inputs": _digest(inputs),
            "checksums": self._checksums(inputs),
            "own_python": own_python,
            # Kept here too, in case the note of the failure gets damaged.
            "after_failure": bool(self._cache.get(self._failed)),
        }
        self._cache.put(self._passed, last)

    @cached_property
    def _variables(self) -> dict[str, str]:
        return swaying_gates(inherited_by_gates(self._repo, self._role))

    def _inputs(self, *, own_python: bool) -> list[tuple[str, str]]:
        """List the variables and the copied files that the gates get, by name."""
        variables = {name: value for name, value in self._variables.items() if name != "VIRTUAL_ENV" or not own_python}
        return sorted((variables | {quoted(path): content for path, content in self._copies.items()}).items())

    def _checksums(self, inputs: Sequence[tuple[str, str]]) -> Mapping[str, str]:
        """Digest each input, to name what differs later. A checksum is too short to give a secret away."""
        return {name: _digest((self._passed, name, value))[:3] for name, value in inputs}

    def _key(self, gates: Sequence[Gate]) -> str:
        """Name the team file's part of a run. A gate may need what the ones before it build."""
        worktree = self._team.worktree
        setting = (worktree.setup, [pattern.text for pattern in worktree.copy], environment_filter(self._role))
        return _digest((setting, [(gate.run, gate.timeout) for gate in gates]))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
