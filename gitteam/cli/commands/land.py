"""Run every gate, then merge into the target.

Several branches, also from several commands at once, share one run of the gates. If it fails, the branch
that breaks it goes back to its teammate and the others land.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.errors import BadInput, Finding, GitteamError
from gitteam.git.repo import Repo
from gitteam.work.land import Landed, land_all, ready_names

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates whose work to land")
    parser.add_argument("--ready", action="store_true", help="every teammate that is ready")


def run(args: Namespace) -> Answer:
    if bool(args.names) == args.ready:
        raise BadInput("land", Finding("bad-usage", "give either names or --ready", "see gitteam status"))
    repo = Repo.open()
    names = ready_names(repo) if args.ready else args.names
    if not names:
        return Answer({"landed": [], "refused": []}, "nobody is ready; see gitteam status")
    outcomes = land_all(repo, names)
    landings = [outcome for outcome in outcomes.values() if isinstance(outcome, Landed)]
    errors = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, GitteamError)}
    lines = [
        f"{'landed' if one.report else 'already landed:'} {one.task.name} on {repo.target} at {one.commit[:12]}"
        for one in landings
    ]
    data: dict[str, object] = {
        "landed": [{"name": one.task.name, "commit": one.commit} for one in landings],
        "refused": _refused(errors),
    }
    return Answer(data, "\n".join(lines), errors=list(dict.fromkeys(errors.values())))


def _refused(errors: dict[str, GitteamError]) -> list[dict[str, object]]:
    return [
        {"name": name, "outcome": error.outcome, "findings": [finding.as_json() for finding in error.findings]}
        for name, error in errors.items()
    ]
