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
from gitteam.forge.check import Checked, check, describe_unit, outcome_of
from gitteam.forge.ci import Job, current_job
from gitteam.forge.gather import Gatherer
from gitteam.git.repo import Repo
from gitteam.narration import listen, say, to_stderr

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
        from gitteam.forge.annotations import defused

        listen(lambda line: to_stderr(defused(line)))
    try:
        checked = _check(args)
    except GitteamError as error:
        _tell_github(args, "could not check", [], error.findings)
        raise
    judgement, findings, notices = checked.proposal.judgement, checked.proposal.findings, checked.notices
    units = [f"{outcome_of(judged.findings)}: {describe_unit(judged)}" for judged in judgement.units]
    _tell_github(args, outcome_of(findings), units, findings, judgement.warnings, notices)
    data = _data(checked)
    for level, some in (("warning", judgement.warnings), ("notice", notices)):
        for finding in some:
            say(f"{level}: {finding.message} [{finding.rule}]")
    if findings:
        for unit in units if len(units) > 1 else ():
            say(unit)
        raise failure("pass the branch", findings, data)
    nothing = f"passed: merging {checked.range.head[:12]} into {checked.range.base_name} changes nothing"
    return Answer({"findings": [], **data}, "\n".join(units) or nothing)


def _check(args: Namespace) -> Checked:
    repo = Repo.open()
    in_ci = any(os.environ.get(name) for name in ("CI", "GITHUB_ACTIONS", "GITLAB_CI"))
    job = (Job() if in_ci else None) if args.base and args.head not in (None, "HEAD") else current_job(os.environ)
    gatherer = Gatherer(repo, job, may_fetch=not args.no_fetch)
    return check(repo, gatherer, gatherer.range(args.base, args.head, args.branch), args.role, gates=args.gates)


def _data(checked: Checked) -> dict[str, object]:
    judgement = checked.proposal.judgement
    lists = {"warnings": judgement.warnings, "overridden": judgement.overridden, "notices": checked.notices}
    units = [
        {
            "kind": "task" if judged.identity.task_id else "role" if judged.identity.role else "person",
            "teammate": judged.task and judged.task.name,
            "role": judged.identity.role,
            "task_id": judged.identity.task_id,
            "head": judged.unit.head,
            "paths": judged.change.paths,
            "rules": [finding.rule for finding in judged.findings],
        }
        for judged in judgement.units
    ]
    data = {"base": checked.range.base, "head": checked.range.head, "team_changes": checked.proposal.team_changes}
    return {**data, "units": units, **{key: [one.as_json() for one in some] for key, some in lists.items()}}


def _logs_to_github(args: Namespace) -> bool:
    return args.format == "github" or bool(os.environ.get("GITHUB_ACTIONS"))


def _tell_github(
    args: Namespace,
    outcome: str,
    units: Sequence[str],
    findings: Sequence[Finding],
    warnings: Sequence[Finding] = (),
    notices: Sequence[Finding] = (),
) -> None:
    if not _logs_to_github(args):
        return
    from gitteam.forge.annotations import annotations, defuse, summary

    defuse([*findings, *warnings, *notices])
    if args.format != "github":
        return
    for level, some in (("error", findings), ("warning", warnings), ("notice", notices)):
        for line in annotations(level, some):
            print(line, file=sys.stderr if args.json else sys.stdout, flush=True)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "a", encoding="utf-8") as file:
            file.write(summary(outcome, units, findings, warnings, notices))
