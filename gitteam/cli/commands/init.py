"""Write a starter team file and install the hooks.

Safe to repeat. Run it once in each clone.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from gitteam.cli.answer import Answer
from gitteam.errors import BadInput, Finding
from gitteam.git.repo import Repo
from gitteam.text import command
from gitteam.work.setup.install import init, install_pre_receive

GROUP = "set up"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--target", metavar="BRANCH", help="the branch that work lands on")
    parser.add_argument("--ci", choices=("github",), help="also write a workflow that runs gitteam check")
    parser.add_argument("--ci-source", metavar="URL", help="where CI installs gitteam from (default: as here)")
    parser.add_argument("--pre-receive", action="store_true", help="on a server: install only the hook for pushes")


def run(args: Namespace) -> Answer:
    repo = Repo.open()
    if (args.ci_source and not args.ci) or (args.ci and (args.pre_receive or repo.here.root == repo.common_dir)):
        message = "--ci-source goes with --ci, which needs a working tree and no --pre-receive"
        raise BadInput("set up", Finding("bad-usage", message, "see gitteam init --help"))
    if args.pre_receive:
        hook, target = install_pre_receive(repo, args.target)
        return Answer({"hook": hook, "target": target}, f"installed {hook}; pushes to {target} must pass gitteam check")
    if args.ci:
        from gitteam.forges import workflow

        source = workflow.pinned_source(repo.here.root, args.ci_source)
        workflow.require_writable(repo.here.root)
    result = init(repo, args.target)
    written = workflow.write_workflow(repo.here.root, result.target, source) if args.ci else None
    lines = [
        f"{'wrote' if result.created else 'found'} {result.team_file}",
        f"installed the git and Claude Code hooks; work lands on {result.target}",
    ]
    if result.remote:
        lines.append(f"the ledger is shared through {result.remote}")
    if written:
        lines.append(f"{'wrote' if written.changed else 'found'} {written.file}, which installs {written.source}")
    lines.append("next:")
    if written and written.changed:
        lines.append(f"  commit {written.file}, and make its job a required check")
    if not result.committed:
        commit = f"{command('git', 'add', result.team_file)} && git commit -m 'Add the team'"
        lines += [f"  read {result.team_file}, then commit it on {result.target}:", f"  {commit}"]
    if result.created:
        lines.append("  gitteam doctor --gates")
    lines.append("  gitteam spawn ROLE 'TASK'")
    return Answer(asdict(result) | {"workflow": written and asdict(written)}, "\n".join(lines))
