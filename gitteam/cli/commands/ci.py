"""The command for CI and for a server's hook."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from gitteam.api import Document, Finding, GitteamError, Team
from gitteam.cli.command import Answer, team_here
from gitteam.cli.piped import Piped
from gitteam.narration import say, to_stderr
from gitteam.text import command


class Check(Piped):
    """Run the gates on a branch, from a plain clone.

    It needs no init, and fetches the base, the ledger and the history that the clone lacks.
    In GitHub Actions and GitLab CI it reads the base, the head and the branch from the job.
    """

    GROUP = "CI"

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--base", metavar="REV", help="the branch to merge into, whose rules apply")
        parser.add_argument("--head", metavar="REV", help="what would be merged (default: HEAD)")
        parser.add_argument("--branch", help="the name of the head's branch")
        parser.add_argument("--role", help="check a branch that has no task as this role's")
        parser.add_argument("--gates", action="store_true", help="also run the gate commands")
        parser.add_argument("--format", choices=("text", "github"), default="text", help="github adds annotations")
        parser.add_argument("--no-fetch", action="store_true", help="use only what this clone has")
        parser.add_argument("--pre-receive", action="store_true", help="check a push, as a server's hook; reads stdin")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.check(
            base=args.base,
            head=args.head,
            branch=args.branch,
            role=args.role,
            gates=args.gates,
            fetch=not args.no_fetch,
        )

    def text(self, document: Document, args: Namespace) -> str:
        nothing = f"passed: merging {document['head'][:12]} into {document['base_name']} changes nothing"
        return "\n".join(unit["summary"] for unit in document["units"]) or nothing

    def next_step(self, document: Document, args: Namespace) -> str:
        """What follows a full pass is a merge, which a plain clone does not do with gitteam."""
        lacks_gates = any(notice["rule"] == "gates-not-run" for notice in document["notices"])
        if args.gates or not lacks_gates or os.environ.get("CI"):
            return ""
        given = {"--base": args.base, "--head": args.head, "--branch": args.branch, "--role": args.role}
        options = [word for flag, value in given.items() if value for word in (flag, value)]
        options += ["--no-fetch"] if args.no_fetch else []
        return command("gitteam", "check", *options, "--gates")

    def run(self, args: Namespace) -> Answer:
        if args.pre_receive:
            from gitteam.guards.pre_receive import guard_push

            guard_push(os.fsdecode(sys.stdin.buffer.read()))
            return Answer({"findings": []})
        logs_to_github = args.format == "github" or os.environ.get("GITHUB_ACTIONS")
        try:
            document = self._call_for_github(args) if logs_to_github else self.call(team_here(), args)
        except GitteamError as error:
            if len(units := error.data.get("units", ())) > 1:
                say("\n".join(unit["summary"] for unit in units))
            raise
        return Answer(document, self.text(document, args)) if logs_to_github else self.answer(document, args)

    def _call_for_github(self, args: Namespace) -> Document:
        """The runner obeys commands in the log, so everything that goes there is defused."""
        from gitteam.forges.github_actions import defused, defused_copies

        try:
            document = self.call(Team(".", on_message=lambda line: to_stderr(defused(line))), args)
        except GitteamError as error:
            error.findings = defused_copies(error.findings)
            outcome = error.outcome.replace("-", " ") if error.data else "could not check"
            _annotate(args, outcome, error.data, error.findings)
            raise
        _annotate(args, "passed", document, [])
        return document


def _annotate(args: Namespace, outcome: str, document: Document, findings: Sequence[Finding]) -> None:
    from gitteam.forges.github_actions import annotations, defused_copies, summary

    if args.format != "github":
        return
    warnings, notices = (
        defused_copies([Finding(**fields) for fields in document.get(key, ())]) for key in ("warnings", "notices")
    )
    for level, some in (("error", findings), ("warning", warnings), ("notice", notices)):
        for line in annotations(level, some):
            print(line, file=sys.stderr if args.json else sys.stdout, flush=True)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        units = [unit["summary"] for unit in document.get("units", ())]
        with open(path, "a", encoding="utf-8") as file:
            file.write(summary(outcome, units, findings, warnings, notices))
