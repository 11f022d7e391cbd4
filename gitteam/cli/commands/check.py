"""Run the gates on a branch, from a plain clone."""

from argparse import ArgumentParser, Namespace

from gitteam.checks.branches import evaluate_branch
from gitteam.checks.pipeline import run_commands
from gitteam.cli.answer import Answer
from gitteam.errors import require_none
from gitteam.git.repo import TARGET_KEY, Repo
from gitteam.git.worktree import Worktree
from gitteam.ledger import store
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import BRANCH

GROUP = "CI"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REV", help="the target, whose rules apply")
    parser.add_argument("--head", metavar="REV", default="HEAD", help="what would be merged (default: HEAD)")
    parser.add_argument("--branch", help="the name of the head's branch")
    parser.add_argument("--role", help="judge a branch that has no task as this role's")
    parser.add_argument("--gates", action="store_true", help="also run the gate commands")


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    base = repo.require_commit(args.base or repo.config.get(TARGET_KEY) or "refs/remotes/origin/HEAD")
    branch = args.branch or (Worktree(repo.here).branch() if args.head == "HEAD" else args.head.removeprefix("origin/"))
    snapshot = Snapshot.at(repo, base, store.tip(repo) or repo.commit(f"refs/remotes/origin/{BRANCH}"))
    report = evaluate_branch(snapshot, repo.require_commit(args.head), branch, args.role)
    if report is None:
        return Answer({"findings": []}, "passed: no teammate's work is on this branch")
    if args.gates:
        run_commands(snapshot, report)
    require_none("pass the branch", report.findings)
    return Answer({"findings": []}, f"passed as role {report.role}")
