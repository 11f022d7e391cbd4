"""Run the gates on a branch, from a plain clone.

It needs no init, and fetches the base, the ledger and the history that the clone lacks.
In GitHub Actions and GitLab CI it reads the base, the head and the branch from the job.
"""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from gitteam.cli.answer import Answer
from gitteam.errors import Finding, GitteamError, failure
from gitteam.forges.ci import Job, current_job
from gitteam.git.repo import Repo
from gitteam.narration import listen, say, to_stderr
from gitteam.work.check import Checked, Gatherer, check, describe_segment, outcome_of

GROUP = "CI"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REV", help="the target, whose rules apply")
    parser.add_argument("--head", metavar="REV", help="what would be merged (default: HEAD)")
    parser.add_argument("--branch", help="the name of the head's branch")
    parser.add_argument("--role", help="judge a branch that has no task as this role's")
    parser.add_argument("--gates", action="store_true", help="also run the gate commands")
    parser.add_argument("--format", choices=("text", "github"), default="text", help="github adds annotations")
    parser.add_argument("--no-fetch", action="store_true", help="use only what this clone has")
    parser.add_argument("--pre-receive", action="store_true", help="judge a push, as a server's hook; reads stdin")


def run(args: Namespace) -> Answer:
    if args.pre_receive:
        from gitteam.guards.pre_receive import guard_push

        guard_push(os.fsdecode(sys.stdin.buffer.read()))
        return Answer({"findings": []})
    if _logs_to_github(args):
        from gitteam.forges.annotations import defused

        listen(lambda line: to_stderr(defused(line)))
    try:
        checked = _check(args)
    except GitteamError as error:
        _tell_github(args, "could not check", [], error.findings)
        raise
    result, findings, notices = checked.proposal.result, checked.proposal.findings, checked.notices
    segments = [f"{outcome_of(part.findings)}: {describe_segment(part)}" for part in result.segments]
    _tell_github(args, outcome_of(findings), segments, findings, result.warnings, notices)
    data = _data(checked)
    for level, some in (("warning", result.warnings), ("notice", notices)):
        for finding in some:
            say(f"{level}: {finding.message} [{finding.rule}]")
    if findings:
        for segment in segments if len(segments) > 1 else ():
            say(segment)
        raise failure("pass the branch", findings, data)
    nothing = f"passed: merging {checked.range.head[:12]} into {checked.range.base_name} changes nothing"
    return Answer({"findings": [], **data}, "\n".join(segments) or nothing)


def _check(args: Namespace) -> Checked:
    repo = Repo.open()
    in_ci = any(os.environ.get(name) for name in ("CI", "GITHUB_ACTIONS", "GITLAB_CI"))
    job = (Job() if in_ci else None) if args.base and args.head not in (None, "HEAD") else current_job(os.environ)
    gatherer = Gatherer(repo, job, may_fetch=not args.no_fetch)
    return check(repo, gatherer, gatherer.range(args.base, args.head, args.branch), args.role, gates=args.gates)


def _data(checked: Checked) -> dict[str, object]:
    result = checked.proposal.result
    lists = {"warnings": result.warnings, "overridden": result.overridden, "notices": checked.notices}
    segments = [
        {
            "kind": "task" if part.identity.task_id else "role" if part.identity.role else "person",
            "teammate": part.task and part.task.name,
            "role": part.identity.role,
            "task_id": part.identity.task_id,
            "head": part.segment.head,
            "paths": part.change.paths,
            "rules": [finding.rule for finding in part.findings],
        }
        for part in result.segments
    ]
    data = {"base": checked.range.base, "head": checked.range.head, "team_changes": checked.proposal.team_changes}
    return {**data, "units": segments, **{key: [one.as_json() for one in some] for key, some in lists.items()}}


def _logs_to_github(args: Namespace) -> bool:
    return args.format == "github" or bool(os.environ.get("GITHUB_ACTIONS"))


def _tell_github(
    args: Namespace,
    outcome: str,
    segments: Sequence[str],
    findings: Sequence[Finding],
    warnings: Sequence[Finding] = (),
    notices: Sequence[Finding] = (),
) -> None:
    if not _logs_to_github(args):
        return
    from gitteam.forges.annotations import annotations, defuse, summary

    defuse([*findings, *warnings, *notices])
    if args.format != "github":
        return
    for level, some in (("error", findings), ("warning", warnings), ("notice", notices)):
        for line in annotations(level, some):
            print(line, file=sys.stderr if args.json else sys.stdout, flush=True)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "a", encoding="utf-8") as file:
            file.write(summary(outcome, segments, findings, warnings, notices))
