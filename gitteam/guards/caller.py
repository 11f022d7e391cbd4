"""What the write and shell checks are given, and what they return. Nothing here belongs to one agent CLI."""

from __future__ import annotations

from gitteam.errors import Finding
from gitteam.git.repo import Repo
from gitteam.ledger.guard_cache import GuardCache
from gitteam.model.actor import LEAD, PERSON, Actor
from gitteam.work.identity import Teammate


class Caller:
    """Who makes a tool call, and from which folder. `repo.here` is the checkout that its session started in."""

    def __init__(self, repo: Repo, actor: Actor, cwd: str, guard_cache: GuardCache | None = None) -> None:
        self.repo = repo
        self.actor = actor
        self.cwd = cwd
        self._guard_cache = guard_cache

    @property
    def guard_cache(self) -> GuardCache:
        """Read on first use, as a person's calls rarely need it."""
        self._guard_cache = self._guard_cache or GuardCache.current(self.repo)
        return self._guard_cache

    def is_at_home(self, teammate: Teammate) -> bool:
        """True if the session started in the teammate's worktree. An in-process teammate starts in its lead's."""
        return teammate.checkout.git_dir == self.repo.here.git_dir

    @property
    def as_name(self) -> str | None:
        """What its commands must give to --as, if their folder does not tell gitteam which teammate runs them."""
        return self.actor.name if isinstance(self.actor, Teammate) and not self.is_at_home(self.actor) else None

    def with_reminder(self, refusal: str) -> str:
        """Add a line about --as for a teammate that needs it."""
        if self.as_name is None:
            return refusal
        return f"{refusal}\nhint: outside your worktree, gitteam's commands for your task need --as {self.as_name}"

    def relieve_idle_lead(self) -> None:
        """Treat a lead as the person's own session while no task is live."""
        if self.actor.kind == LEAD and not self.guard_cache.has_live_task:
            self.actor = Actor(PERSON, agent_sign=self.actor.agent_sign)


class FileEdit:
    """What a tool is about to do to a file: replace `old` with `new`. With no `old`, `new` is the whole file."""

    def __init__(self, new: str, old: str = "", *, everywhere: bool = False) -> None:
        self.new = new
        self.old = old
        self.everywhere = everywhere

    def applied_to(self, content: bytes | None) -> bytes | None:
        """Work out the file that results. None if the edit does not fit, so that the tool will reject it."""
        old, new = (text.encode(errors="replace") for text in (self.old, self.new))
        if not old:
            return new
        if content is None:
            return None
        # Editing tools show a model LF, and keep the file's own line endings.
        if content.count(b"\r\n") * 2 > content.count(b"\n"):
            old, new, content = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new, content))
        matches = content.count(old)
        return content.replace(old, new) if matches == 1 or (matches and self.everywhere) else None


class GuardResult:
    """The answer before a tool call. Any finding refuses it; `action` completes "cannot ..."."""

    def __init__(self, action: str, findings: list[Finding], *, needs_brief: bool = False) -> None:
        self.action = action
        self.findings = findings
        self.warnings: list[Finding] = []
        # The teammate writes before it may start, so it has most likely not seen its brief.
        self.needs_brief = needs_brief
        # The names that the command gives to `gitteam join`, for a CLI whose agents share one session.
        self.joins: list[str] = []
