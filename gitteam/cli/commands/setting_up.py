"""Commands that set a clone up, check it, and take gitteam out."""

import json
from argparse import ArgumentParser, Namespace

from gitteam.api import Document, Team
from gitteam.api.calls import bad_usage
from gitteam.cli.command import Answer, Command
from gitteam.cli.commands.page import add_page_options
from gitteam.cli.next_step import SPAWN
from gitteam.cli.piped import Piped
from gitteam.model.rules import rule
from gitteam.narration import say
from gitteam.text import command, counted, one_line, printable


class _SettingUp(Command):
    GROUP = "set up"


class Init(_SettingUp):
    """Write a starter team file and install the hooks.

    Safe to repeat. Run it once in each clone.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--target", metavar="BRANCH", help="the branch that work lands on")
        parser.add_argument("--commit", action="store_true", help="also commit the team file, if that branch has none")
        parser.add_argument(
            "--ci", choices=("github", "gitlab", "gitea"), help="also write a CI job that runs gitteam check"
        )
        parser.add_argument("--ci-source", metavar="URL", help="where CI installs gitteam from (default: as here)")
        parser.add_argument("--pre-receive", action="store_true", help="on a server: install only the hook for pushes")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.init(
            target=args.target, ci=args.ci, ci_source=args.ci_source, pre_receive=args.pre_receive, commit=args.commit
        )

    def text(self, document: Document, args: Namespace) -> str:
        target = document["target"]
        if args.pre_receive:
            return f"installed {document['hook']}; pushes to {target} must pass gitteam check"
        file, job = document["team_file"], document["workflow"]
        lines = [
            f"{'wrote' if document['created'] else 'found'} {file}" + (", which is committed" if args.commit else ""),
            f"installed the git and Claude Code hooks; work lands on {target}",
        ]
        if document["remote"]:
            lines.append(f"the ledger is shared through {document['remote']}")
        if job:
            lines.append(f"{'wrote' if job['changed'] else 'found'} {job['file']}, which installs {job['source']}")
        if starter := document["starter"]:
            lines += [f"setup: {starter['setup']}"] if starter["setup"] else []
            lines += [f"gate: {gate}" for gate in starter["gates"]]
            lines += [f"missing: {what}" for what in starter["missing"]]
        lines.append("next:")
        if job and job["changed"]:
            lines.append(f"  commit {job['file']}, then {job['next_step']}")
        if not document["committed"]:
            lines.append(f"  read {file}, then commit it on {target}:")
            lines.append(f"  {document['commit_command']}")
        if document["created"]:
            lines.append("  gitteam doctor --gates")
        return "\n".join([*lines, "  gitteam spawn 'TASK'" if starter else f"  {_first_step(document)}"])


class Validate(_SettingUp):
    """Check the working copy's team file.

    Lists every error with its line, and each pair of patterns that leaves a tracked file contested.
    """

    def text(self, document: Document, args: Namespace) -> str:
        roles, gates = counted(len(document["roles"]), "role"), counted(len(document["gates"]), "gate")
        return f"{document['file']} is valid: {roles}, {gates}"

    def next_step(self, document: Document, args: Namespace) -> str:
        return "commit any change to it, then gitteam doctor"


class Schema(_SettingUp, Piped):
    """Print the team file's JSON Schema, for editors.

    Save it as .gitteam/team.schema.json, and begin the team file with:
    # yaml-language-server: $schema=team.schema.json
    """

    def text(self, document: Document, args: Namespace) -> str:
        return json.dumps(document["schema"], indent=2)

    def next_step(self, document: Document, args: Namespace) -> str:
        return "save it as .gitteam/team.schema.json; gitteam validate checks more than a schema can"


class Doctor(_SettingUp):
    """Check the set-up, and prove that the guards fire.

    It tries a commit, a write and a merge that must be refused, and leaves nothing of them behind.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--gates", action="store_true", help="also run the gate commands, on the branch that work lands on"
        )

    def call(self, team: Team, args: Namespace) -> Document:
        return team.doctor(gates=args.gates)

    def text(self, document: Document, args: Namespace) -> str:
        width, lines = max(len(check["result"]) for check in document["checks"]), []
        name_width = max(14, *(len(check["name"]) for check in document["checks"]))
        for check in document["checks"]:
            lines.append(f"{check['result']:<{width}}  {check['name']:<{name_width}} {check['summary']}".rstrip())
            for finding in check["findings"]:
                if rule(finding["rule"]).advisory:
                    lines.append(" " * (width + 2) + one_line(f"{finding['message']}; {finding['hint']}"))
        return "\n".join(lines)

    def next_step(self, document: Document, args: Namespace) -> str:
        return _first_step(document)


class Uninstall(_SettingUp, Piped):
    """Return hooks, settings and git config to how they were.

    Your own later edits stay, and so does whatever holds work or history: the team file, branches,
    teammates' worktrees and the ledger.
    """

    def text(self, document: Document, args: Namespace) -> str:
        forced = document["with_submodules"]
        plain = [path for path in document["kept"]["worktrees"] if path not in forced]
        commands = [command("git", "worktree", "remove", path) for path in plain]
        commands += [command("rm", "-r", folder) for folder in document["kept_folders"]]
        commands += [command("git", "update-ref", "-d", ref) for ref in document["kept"]["refs"]]
        lines = ["removed gitteam's hooks, settings and git config; committed files and branches stay"]
        if commands:
            lines += ["these hold work or history; to delete them too:", *(f"  {one}" for one in commands)]
        if forced:
            lines.append("git removes a worktree with submodules only by force, which also deletes uncommitted work:")
            lines += [f"  {command('git', 'worktree', 'remove', '--force', path)}" for path in forced]
        return "\n".join(lines)

    def next_step(self, document: Document, args: Namespace) -> str:
        return "gitteam init, if you want it back"


class Demo(_SettingUp):
    """Watch a scripted team at work in a scratch repository.

    It needs no account, and leaves the repository there to look at; with --ui, only if you give --dir.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dir", metavar="FOLDER", help="a new folder for it (default: a temporary one)")
        parser.add_argument("--ui", action="store_true", help="open the page on a team that is waiting for you")
        add_page_options(parser)

    def run(self, args: Namespace) -> Answer:
        from gitteam.cli.demo_story import run_demo

        if args.ui:
            from gitteam.cli.demo_page import visit

            visit(args.dir, port=args.port, opens_browser=not args.no_open)
            return Answer(text="\nthe demo has ended\nnext: in a project of yours, gitteam init, then gitteam ui")
        if args.port is not None or args.no_open:
            raise bad_usage("run the demo", "--port and --no-open are for the page", "add --ui")
        repository = run_demo(args.dir, say if args.json else lambda text: print(printable(text), flush=True))
        look = f"{command('cd', repository)}, then try gitteam status, gitteam log or git log --graph"
        return Answer({"repository": repository}, f"\n# The repository is still there: {look}")


class Completion(_SettingUp):
    """Print a completion script for your shell.

    bash: gitteam completion bash > ~/.local/share/bash-completion/completions/gitteam
    zsh:  gitteam completion zsh > ~/.zfunc/_gitteam    (with ~/.zfunc in $fpath)
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("shell", choices=("bash", "zsh"), help="the shell")

    def run(self, args: Namespace) -> Answer:
        from gitteam.cli.parser import completion_script

        script = completion_script(args.shell)
        return Answer({"script": script}, script)


def _first_step(document: Document) -> str:
    waiting = document["in_inbox"]
    return f"gitteam inbox, which has {counted(waiting, 'item')}" if waiting else SPAWN
