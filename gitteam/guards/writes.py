"""Let a teammate's writes through, or not. The tool-call guard and pre-commit share this."""

from __future__ import annotations

from gitteam.git.repo import Repo
from gitteam.ledger.standing import Standing
from gitteam.rules.ownership import Ruling, rule_on

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence


def needs_a_closer_look(standing: Standing, task_id: str, paths: Sequence[str]) -> bool:
    """False if the teammate may write all of these as things stand, so that no more facts are needed."""
    ruling = rule_on(standing.policy, standing.seat(task_id), paths)
    return bool(ruling.findings or ruling.to_claim)


def admit(
    repo: Repo,
    standing: Standing,
    task_id: str,
    paths: Sequence[str],
    find_ignored: Callable[[Sequence[str]], list[str]] = lambda _: [],
    *,
    already_written: bool = False,
) -> Ruling:
    """Rule on the paths and claim the new ones. A path that is already held costs no further git call.

    A write that is yet to happen is all or nothing. Of those `already_written`, the good ones are claimed anyway.
    """
    seat = standing.seat(task_id)
    ruling = rule_on(standing.policy, seat, paths)
    unsettled = [*ruling.to_claim, *(finding.path or "" for finding in ruling.findings)]
    if ignored := set(find_ignored(unsettled) if unsettled else ()):
        ruling = rule_on(standing.policy, seat, paths, ignored)
    # With a shared ledger, a release or a grant on another machine may have lifted a refusal.
    worth_asking = ruling.findings and standing.is_shared
    if not (worth_asking or (ruling.to_claim and (already_written or not ruling.findings))):
        return ruling
    from gitteam.work.teammate.claim import claim

    refused = {finding.path for finding in ruling.findings}
    in_git = [path for path in paths if path not in ignored or path in refused]
    return claim(repo, task_id, in_git, even_if_some_refused=already_written)
