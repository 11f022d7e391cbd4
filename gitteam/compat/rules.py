"""What became of `gitteam.rules`."""

from gitteam.compat.old_modules import Names, old_fields, old_keywords
from gitteam.errors import Finding
from gitteam.model import actor, names, rules, task
from gitteam.rules import environment, manifests, ownership, path_matching, reproducible, review


def gitteam_command(kind: str, name: str) -> Finding | None:
    return actor.may_not_run(actor.Actor(kind, agent_sign="an agent asked"), name)


MODULES = {
    "gitteam.rules.allowance": Names(
        COULD_NOT_CHECK=rules.COULD_NOT_CHECK,
        AGENT_FAILED=rules.AGENT_FAILED,
        RETRIED_BY_RUN=rules.RETRIED_BY_RUN,
        STUCK=rules.STUCK,
        OVER_BUDGET=rules.OVER_BUDGET,
        OUT_OF_TIME=rules.OUT_OF_TIME,
        OUT_OF_ROUNDS=rules.OUT_OF_ROUNDS,
    ),
    "gitteam.rules.conduct": Names(
        HUMAN_COMMANDS=actor.DECISIONS,
        gitteam_command=gitteam_command,
        TEAMMATE_COMMANDS=actor.TEAMMATE_COMMANDS,
        teammate_spawns=actor.teammate_spawns,
        unassigned=actor.unassigned,
        judge_writes=actor.judge_writes,
    ),
    "gitteam.rules.globbing": Names(path_matching),
    "gitteam.rules.matching": Names(
        path_matching,
        Spelling=path_matching.PathFolding,
        PatternIndex=old_fields(path_matching.PatternIndex, drawers="buckets"),
    ),
    "gitteam.rules.ownership": Names(
        RECORDS=names.RECORDS,
        record_path=names.record_path,
        Holder=ownership.ClaimSet,
        Seat=ownership.WriteContext,
        Ruling=ownership.WriteCheck,
        rule_on=old_keywords(ownership.check_paths, seat="write_context"),
    ),
    "gitteam.rules.reproducible": Names(is_usually_a_tools=reproducible.is_usually_tool_folder),
    "gitteam.rules.review": Names(
        NEVER_OVERRIDDEN=("conflict", "identity-mismatch", "removed-task", "bad-team-file", "target-behind"),
        Holds=review.StillValid,
        standing_completion=old_keywords(review.current_completion, holds="still_valid"),
        standing_verdict=old_keywords(review.current_verdict, holds="still_valid"),
        standing_decision=old_keywords(review.current_decision, holds="still_valid"),
        standing_overrides=old_keywords(review.current_overrides, holds="still_valid"),
        unreviewed=old_keywords(review.review_findings, holds="still_valid"),
    ),
    "gitteam.rules.manifests": Names(sways_setup=lambda path, setup: bool(manifests.setup_inputs([path], setup))),
    "gitteam.rules.secret_files": Names(environment),
    "gitteam.rules.task": Names(
        task, Described=task.FileNote, Hold=task.Block, Task=old_fields(task.Task, hold="block")
    ),
}
