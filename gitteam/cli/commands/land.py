"""Run every gate, then merge into the target.

Several branches, also from several commands at once, share one run of the gates. If it fails, the branch
that breaks it goes back to its teammate and the others land. Under `landing: pr` it opens pull requests.
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.errors import BadInput, Finding, GitteamError
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.messages import has_unread_message
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.text import one_line
from gitteam.work.landing.deliver import Delivered, catch_up, deliver
from gitteam.work.landing.land import Landed, land_all, ready_names
from gitteam.work.people.questions import open_questions

GROUP = "run a team"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates whose work to land")
    parser.add_argument("--ready", action="store_true", help="every teammate that is ready")


def run(args: Namespace) -> Answer:
    if bool(args.names) == args.ready:
        raise BadInput("land", Finding("bad-usage", "give either names or --ready", "see gitteam status"))
    repo = Repo.open()
    catch_up(repo)
    names = ready_names(repo) if args.ready else list(dict.fromkeys(args.names))
    outcomes = _deliver_all(repo, names) if names else {}
    delivered = [outcome for outcome in outcomes.values() if isinstance(outcome, Delivered)]
    errors = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, GitteamError)}
    data: dict[str, object] = {
        "landed": [{"name": one.task.name, "commit": one.commit} for one in delivered if one.has_landed],
        "pull_requests": [
            {"name": one.task.name, "outcome": one.outcome, "url": one.url} for one in delivered if not one.has_landed
        ],
        "refused": _refused(errors),
    }
    lines = [one.describe(repo.target) for one in delivered] if names else ["nobody is ready; see gitteam status"]
    return Answer(data, "\n".join(lines), errors=list(dict.fromkeys(errors.values())))


def _deliver_all(repo: Repo, names: list[str]) -> dict[str, Delivered | GitteamError]:
    outcomes: dict[str, Delivered | GitteamError] = {}
    snapshot = Snapshot.take(repo)
    for task in map(snapshot.state.named, names):
        _warn_of_loose_ends(snapshot, task)
    if snapshot.team.landing != "pr":
        for name, one in land_all(repo, names).items():
            outcomes[name] = one if isinstance(one, GitteamError) else _delivered(one)
        return outcomes
    for name in names:
        try:
            outcomes[name] = deliver(repo, name)
        except GitteamError as error:
            outcomes[name] = error
    return outcomes


def _warn_of_loose_ends(snapshot: Snapshot, task: Task) -> None:
    if task.completion is None and TaskFiles(snapshot.repo, task.id).live_process():
        warn(f"the agent of {task.name} is still at work; gitteam wait {task.name} returns when it is through")
    elif task.live and (asked := [one for one in open_questions(snapshot, task) if not one.paths]):
        warn(f"nobody has answered {asked[0].id} of {task.name}: {one_line(asked[0].text, 200)}")
    elif task.live and has_unread_message(snapshot.repo, task.id, snapshot.state.oid):
        warn(f"{task.name} has not heard a message that was sent to it; gitteam log {task.name} shows it")


def _delivered(landed: Landed) -> Delivered:
    return Delivered(landed.task, "landed" if landed.report else "already-landed", landed.commit)


def _refused(errors: dict[str, GitteamError]) -> list[dict[str, object]]:
    return [
        {"name": name, "outcome": error.outcome, "findings": [finding.as_json() for finding in error.findings]}
        for name, error in errors.items()
    ]
