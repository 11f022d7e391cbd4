"""What became of `gitteam.checks`."""

from gitteam.checks import attribution, branch, pipeline, ranges, segments
from gitteam.compat.old_modules import Names, old_fields, old_keywords
from gitteam.rules.environment import environment_filter

MODULES = {
    "gitteam.checks.branches": Names(
        ranges,
        Judged=old_fields(ranges.SegmentResult, unit="segment"),
        Judgement=old_fields(ranges.RangeResult, units="segments"),
        PATH_RULES=("read-only", "protected-path", "foreign-path", "contested-path", "claimed-path", "unowned-path"),
        judge_range=ranges.check_range,
        run_all_commands=old_keywords(ranges.run_all_commands, judgement="result"),
        refuse_unattributed=old_keywords(ranges.refuse_unattributed, judgement="result"),
    ),
    "gitteam.checks.commands": Names(environment_filter=environment_filter),
    "gitteam.checks.dropped": Names(branch),
    "gitteam.checks.markers": Names(branch),
    "gitteam.checks.pipeline": Names(Report=old_fields(pipeline.GateReport, holds="still_valid")),
    "gitteam.checks.proposal": Names(
        ranges, Proposal=old_fields(ranges.ProposedChange, judgement="result"), judge_proposal=ranges.check_proposal
    ),
    "gitteam.checks.signs": Names(attribution, Signs=attribution.Attribution),
    "gitteam.checks.team_file": Names(branch),
    "gitteam.checks.two_targets": Names(branch),
    "gitteam.checks.units": Names(
        segments, Unit=segments.Segment, Splitter=old_fields(segments.Splitter, signs="attribution")
    ),
    "gitteam.checks.weakened": Names(branch),
}
