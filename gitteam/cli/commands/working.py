"""Commands that a teammate runs."""

from argparse import ArgumentParser, Namespace

from gitteam.api import Document, Team
from gitteam.cli.command import Command, add_acting_teammate
from gitteam.cli.deciding import team_for_decision
from gitteam.cli.next_step import caller
from gitteam.model.names import CONFIDENCES
from gitteam.text import counted, listed
from gitteam.work.inputs import read_file


class _Working(Command):
    GROUP = "teammates"

    def configure(self, parser: ArgumentParser) -> None:
        add_acting_teammate(parser)


class _MidTask(_Working):
    """A command after which the teammate goes on with its task."""

    def next_step(self, document: Document, args: Namespace) -> str:
        return document.get("held_up") or f"finish and commit the work, then gitteam done{_as(args)}"


class Brief(_Working):
    """Print your task, your paths and what the others are doing."""

    def call(self, team: Team, args: Namespace) -> Document:
        return team.brief(name=args.acting)

    def text(self, document: Document, args: Namespace) -> str:
        return str(document["brief"])


class Join(Brief):
    """Take up a spawned teammate's task in this Claude Code session."""

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the teammate to become")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.join(args.name)


class Declare(_MidTask):
    """Say what you will do, before your first write.

    Repeat it to add steps and files. A pattern that spells out one file claims it.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "yaml", metavar="-", nargs="?", help="read intent, confidence, reason, steps and files as YAML from stdin"
        )
        parser.add_argument("--intent", metavar="TEXT", default="", help="what you will do")
        parser.add_argument("--confidence", type=str.lower, choices=CONFIDENCES, help="how sure you are")
        parser.add_argument("--reason", metavar="TEXT", default="", help="why you are that sure")
        parser.add_argument("--step", metavar="TEXT", action="extend", nargs="+", default=[], help="a step of the plan")
        _add_files(parser, "files that will change")
        super().configure(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        return team.declare(
            intent=args.intent,
            confidence=args.confidence or "",
            reason=args.reason,
            steps=args.step,
            files=args.file,
            yaml=read_file(args.yaml) if args.yaml else None,
            name=args.acting,
        )

    def text(self, document: Document, args: Namespace) -> str:
        claimed = f"; claimed {listed(document['claimed'])}" if document["claimed"] else ""
        return f"declared {counted(document['steps'], 'step')}{claimed}"


class Step(_MidTask):
    """Mark steps of your plan finished, or drop them."""

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("numbers", metavar="N", nargs="+", type=int, help="steps count from 1")
        parser.add_argument("--drop", metavar="WHY", help="the steps are not needed, for this reason")
        super().configure(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        return team.step(*args.numbers, drop=args.drop, name=args.acting)

    def text(self, document: Document, args: Namespace) -> str:
        return f"{counted(len(document['open_steps']), 'step')} left"


class Doubt(_Working):
    """Note an uncertainty, which blocks completion while open."""

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("text", metavar="TEXT", help="what you are unsure of")
        super().configure(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        return team.doubt(args.text, name=args.acting)

    def text(self, document: Document, args: Namespace) -> str:
        return f"opened {document['id']}; close it with gitteam resolve {document['id']} --evidence TEXT{_as(args)}"


class Resolve(_MidTask):
    """Close an uncertainty with evidence."""

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", metavar="ID", help="such as U1")
        parser.add_argument("--evidence", metavar="TEXT", required=True, help="what you checked, and what it showed")
        super().configure(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        return team.resolve(args.id, args.evidence, name=args.acting)

    def text(self, document: Document, args: Namespace) -> str:
        return f"noted the evidence for {document['id']}"


class Ask(_Working):
    """Park a question, or a request for files, for a person."""

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("text", metavar="TEXT", help="the question, or why you need the files")
        parser.add_argument("--path", action="extend", nargs="+", default=[], help="a file or folder that you need")
        super().configure(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        return team.ask(args.text, *args.path, name=args.acting)

    def text(self, document: Document, args: Namespace) -> str:
        return f"parked {document['id']} for a person; go on with other work, or stop"


class Release(_MidTask):
    """Give back claims on files that you have not changed."""

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", metavar="PATH", nargs="+", help="files or folders")
        super().configure(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        return team.release(*args.paths, name=args.acting)

    def text(self, document: Document, args: Namespace) -> str:
        return f"released {listed(document['released'])}" if document["released"] else "held none of them"


class Update(_MidTask):
    """Merge what has landed into your branch."""

    def call(self, team: Team, args: Namespace) -> Document:
        return team.update(name=args.acting)

    def text(self, document: Document, args: Namespace) -> str:
        if document["merged"]:
            return f"merged {' and '.join(document['sources'])} into {document['branch']}"
        return f"already has {document['target']}"


class Done(_Working):
    """Run the completion gates on your committed work.

    The steps, files and summary are kept even if a gate fails.
    --land is for a person's own fix in a teammate's worktree: commit it, and this does all the rest.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--steps", metavar="N", action="extend", nargs="+", default=[], help="the finished steps: numbers, or all"
        )
        _add_files(parser, "files that changed")
        parser.add_argument("--summary", metavar="TEXT", default="", help="what you did, for whoever reviews it")
        parser.add_argument("--land", action="store_true", help="then have it judged and approved, and land it")
        parser.add_argument("--sign-key", metavar="FILE", help="with --land: approve with this SSH key, unasked")
        super().configure(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        given = {"steps": args.steps, "files": args.file, "summary": args.summary, "name": args.acting}
        deciding = team_for_decision(args.sign_key) if args.land else team
        return deciding.done(**given, land=args.land, sign_key=args.sign_key)

    def text(self, document: Document, args: Namespace) -> str:
        if args.land:
            return "\n".join(document["summary"])
        passed = [name for name in document["gates"] if name not in document["waived"]]
        groups = {"commands": passed, "failed but waived": document["waived"]}
        ran = "; ".join(f"{title}: {', '.join(names)}" for title, names in groups.items() if names)
        ran = ran or "no gate command applies"
        return f"{document['name']} passed the gates ({ran})"

    def next_step(self, document: Document, args: Namespace) -> str:
        return str(document["next"]) if caller().may_lead else "stop here; the rest is for the lead or a person"


def _as(args: Namespace) -> str:
    return f" --as {args.acting}" if args.acting else ""


def _add_files(parser: ArgumentParser, which: str) -> None:
    text = f"{which}, from the top of the repository"
    parser.add_argument("--file", metavar="PATTERN:WHY", action="extend", nargs="+", default=[], help=text)
