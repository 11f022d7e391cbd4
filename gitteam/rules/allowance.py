"""Work out how much money, time and judging a task may use, and how much it has used."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from gitteam.model.rules import OUT_OF_TIME, OVER_BUDGET
from gitteam.model.task import Task, Verdict
from gitteam.team.model import Role


@dataclass(frozen=True)
class Spend:
    """A sum in US dollars. `known` is a lower bound unless the sum is `complete`.

    `tokens` were used on top of it, by agents that report no dollars.
    """

    known: float
    complete: bool
    tokens: int = 0

    @classmethod
    def of(cls, amounts: Iterable[float | None], tokens: int = 0) -> "Spend":
        listed = list(amounts)
        return cls(round(sum(amount or 0 for amount in listed), 6), bool(listed) and None not in listed, tokens)

    def __str__(self) -> str:
        if self.complete:
            return in_dollars(self.known)
        if self.tokens:
            return (f"{in_dollars(self.known)} and " if self.known else "") + f"{self.tokens:,} tokens"
        return f"at least {in_dollars(self.known)}" if self.known else "unknown"

    def as_json(self) -> dict[str, object]:
        tokens = {"tokens": self.tokens} if self.tokens else {}
        return {"usd": self.known if self.complete else None, "at_least_usd": self.known, **tokens}


def spend(task: Task) -> Spend:
    """Add up a task's spend. It is unknown if gitteam launched no agent, since a person may have started one."""
    return Spend.of(task.spend.values(), sum(task.tokens.values()))


def budget(role: Role, task: Task) -> float | None:
    return None if role.budget is None else role.budget + _extended(task, "dollars")


def time_limit(role: Role, task: Task) -> float | None:
    return None if role.timeout is None else role.timeout + _extended(task, "seconds")


def low_scores(role: Role, task: Task) -> list[Verdict]:
    """List the verdicts that used up a round. One that a person's amendment voided did not."""
    return [verdict for verdict in task.verdicts if verdict.score < role.judge_pass and not verdict.is_outdated]


def rounds_left(role: Role, task: Task) -> int:
    return role.judge_rounds + int(_extended(task, "rounds")) - len(low_scores(role, task))


def usual_extension(role: Role, task: Task) -> dict[str, float]:
    """Work out the default for `extend`: one more round, budget or timeout, for whichever has run out."""
    amounts: dict[str, float] = {}
    blocked_by = task.block.rule if task.block else None
    if role.judge and rounds_left(role, task) <= 0:
        amounts["rounds"] = 1 - rounds_left(role, task)
    if role.budget and (blocked_by == OVER_BUDGET or spend(task).known >= (budget(role, task) or 0)):
        amounts["dollars"] = role.budget
    if role.timeout and (blocked_by == OUT_OF_TIME or task.seconds >= (time_limit(role, task) or 0)):
        amounts["seconds"] = role.timeout
    return amounts


def in_dollars(amount: float) -> str:
    """Format an amount. Small ones keep more digits, so that none shows as zero."""
    return f"${amount:.2f}" if amount >= 0.1 or amount == round(amount, 2) else f"${amount:.3g}"


def in_tokens(count: int) -> str:
    """Format a count for a narrow column."""
    return f"{count / 1e6:.1f}M tok" if count >= 999_500 else f"{max(1, round(count / 1000))}k tok"


def in_time(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number) or f"{seconds:.1g}s"


def at_time(moment: float, now: float) -> str:
    """Format a time by the local clock, with its day unless that is today."""
    then = time.localtime(moment)
    return time.strftime("%H:%M" if then[:3] == time.localtime(now)[:3] else "%H:%M on %a %d %b", then)


def cost_of_launch(total: float, before: float) -> float:
    """Work out a launch's cost from its session's total. A total below the one before means that it lost count."""
    return round(max(0, total - before) if total >= before - 1e-6 else total, 6)


def _extended(task: Task, unit: str) -> float:
    return sum(decision.amounts.get(unit, 0) for decision in task.decided("extend"))
