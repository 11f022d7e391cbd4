"""Commands that start, steer, land and remove teammates."""

from argparse import ArgumentParser, Namespace

from gitteam.api import Document, Team
from gitteam.cli.command import Command, add_teammate, option_value, spend_of
from gitteam.cli.deciding import at_terminal, confirmed, team_for_decision
from gitteam.errors import BadInput, Finding
from gitteam.team import values
from gitteam.text import command, counted, listed
from gitteam.work.inputs import read_text_file


class _Running(Command):
    GROUP = "run a team"


class Spawn(_Running):
    """Give a new teammate a task, a branch and a worktree.

    If only one role writes, gitteam spawn 'TASK' is enough, and the teammate is named after the task.
    By default the worktree is ../REPO.team/NAME and the branch is team/NAME.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("role", metavar="ROLE", nargs="?", help="a role of the team file")
        parser.add_argument("task", metavar="TASK", nargs="?", default="", help="what to do")
        parser.add_argument("--name", help="the teammate's name (default: ROLE if given, else from TASK)")
        parser.add_argument("--task-file", metavar="FILE", help="read the task from a file, or - for stdin")
        parser.add_argument(
            "--issue",
            metavar="N",
            type=option_value(values.whole_number(1)),
            help="take the task from this issue, which its pull request closes",
        )
        parser.add_argument(
            "--after", metavar="NAME", action="append", default=[], help="land only after this teammate"
        )
        parser.add_argument("--from", dest="start", metavar="REV", help="start here instead of at the target")
        parser.add_argument("--branch", help="work on this branch, which is created if it does not exist")
        parser.add_argument("--model", help="the agent's model, in place of the role's")
        parser.add_argument(
            "--grant", metavar="PATH", action="append", default=[], help="a person lets it write this protected path"
        )
        parser.add_argument("--sign-key", metavar="FILE", help="sign the grant with this SSH key")
        parser.add_argument("--run", action="store_true", help="start its agent in the background")
        parser.add_argument("--land", action="store_true", help="with --run: land its work once it is ready")
        parser.add_argument(
            "--budget", metavar="USD", type=option_value(values.dollars), help="with --run: the most that it may spend"
        )

    def call(self, team: Team, args: Namespace) -> Document:
        if args.task and args.task_file:
            raise BadInput("spawn", Finding("bad-usage", "there is both a TASK and a --task-file", "give one"))
        task = read_text_file(args.task_file) if args.task_file else args.task
        return (team_for_decision(args.sign_key) if args.grant else team).spawn(
            args.role,
            task,
            name=args.name,
            after=args.after,
            start=args.start,
            branch=args.branch,
            run=args.run,
            land=args.land,
            budget=args.budget,
            model=args.model,
            grant=args.grant,
            sign_key=args.sign_key,
            issue=args.issue,
            confirm=confirmed if args.issue and at_terminal() else None,
        )

    def text(self, document: Document, args: Namespace) -> str:
        name = document["name"]
        spawned = f"spawned {name} on {document['branch']}, from {document['from']} at {document['base'][:12]}"
        if document["grants"]:
            spawned += f"\ngranted {listed(document['grants'], 50)}"
        if args.run:
            # On a stack, it starts as soon as the work beneath it is up for review.
            until = "is up for review or has landed" if args.start else "has landed"
            when = f", once {listed(args.after)} {until}" if args.after else ""
            return f"{spawned}\nits agent runs in the background{when}\nnext: gitteam wait {name}"
        if document["cli"] is None:
            return f"{spawned}\nnext: gitteam run {name}"
        # Started by hand, Codex would have no hooks, and could not commit.
        if document["sandbox"] or document["cli"] != "claude":
            return f"{spawned}\nnext: gitteam run {name}, or in your terminal: gitteam run {name} --interactive"
        agent = command("claude", "--model", document["model"]) if document["model"] else "claude"
        return f"{spawned}\nnext: gitteam run {name}, or by hand: {command('cd', document['worktree'])} && {agent}"


class Run(_Running):
    """Supervise agents through work, gates and review.

    With no NAME and no --tasks, it runs every teammate that has a worktree here. It ends when each is
    ready or landed (exit code 0), or waits for something that only a person can give.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates to start or resume")
        parser.add_argument("--tasks", metavar="FILE", help="a YAML list of {id, role, task, files, after} to work off")
        parser.add_argument("--land", action="store_true", help="land what is ready, or open its pull request")
        parser.add_argument("--budget", metavar="USD", type=option_value(values.dollars), help="for this whole run")
        parser.add_argument("--budget-action", choices=("pause", "notify"), default="pause", help="once that is spent")
        parser.add_argument("--detach", action="store_true", help="go on in the background")
        parser.add_argument("--interactive", action="store_true", help="give one teammate's agent this terminal")
        parser.add_argument(
            "--restart", action="store_true", help="only start the supervisor, for what is in the queue"
        )

    def call(self, team: Team, args: Namespace) -> Document:
        return team.run(
            *args.names,
            tasks=args.tasks,
            land=args.land,
            budget=args.budget,
            budget_action=args.budget_action,
            detach=args.detach,
            interactive=args.interactive,
            restart=args.restart,
        )

    def text(self, document: Document, args: Namespace) -> str:
        from gitteam.runner.summary import RunRow, as_table

        if "pid" in document and "log" not in document:
            return "the supervisor runs\nnext: gitteam wait" if document["pid"] else "nothing in the queue can move"
        if "log" in document:
            return f"running in the background; its log is {document['log']}\nnext: gitteam wait"
        if "spend" not in document:
            return "nobody has work to do; start with gitteam spawn [ROLE] 'TASK'"
        rows = [
            RunRow(row["name"], row["role"], row["state"], row["detail"], row["spend"] and spend_of(row["spend"]))
            for row in document["teammates"]
        ]
        return as_table(rows, document["spend"] and spend_of(document["spend"]))


class Wait(_Running):
    """Block until teammates are finished, or need someone.

    Exits with 0 if each has finished, 1 if one is stopped, stuck or waiting, and 3 after --timeout.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", metavar="NAME", nargs="*", help="default: every teammate with a live task")
        parser.add_argument("--any", action="store_true", help="return as soon as one is no longer at work")
        parser.add_argument(
            "--timeout", metavar="DURATION", type=option_value(values.duration), help="give up after, say, 90s or 10m"
        )

    def call(self, team: Team, args: Namespace) -> Document:
        return team.wait(*args.names, for_any=args.any, timeout=args.timeout)

    def text(self, document: Document, args: Namespace) -> str:
        lines = []
        for row in document["teammates"]:
            detail = f": {row['detail']}" if row["detail"] else ""
            lines.append(f"{row['name']} is {row['state']}{detail}; next: {row['next']}")
        return "\n".join(lines) or "no teammate has a live task"


class Stop(_Running):
    """End a teammate's agent and all that it started, keeping its work."""

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates to stop")
        parser.add_argument("--all", action="store_true", help="every agent and every run of this repository")
        parser.add_argument("--drop", action="store_true", help="give up a list's tasks that have not started")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.stop(*args.names, everything=args.all, drop=args.drop)

    def text(self, document: Document, args: Namespace) -> str:
        lines = []
        if document["stopped"]:
            lines.append(f"stopped {listed(document['stopped'], 50)}; the work is kept")
        if document["taken_off"]:
            lines.append(f"took {listed(document['taken_off'], 50)} off the queue")
        if document["dropped"]:
            lines.append(f"dropped {listed(document['dropped'], 50)}")
        return "\n".join([*lines, *document["hints"]]) or "no agent was running"


class Tell(_Running):
    """Send a teammate a message, which arrives with its next tool call.

    A person's message becomes part of the task, which the judge scores. If the teammate has landed, the message
    is a follow-up task, in the same worktree and agent session.
    """

    def configure(self, parser: ArgumentParser) -> None:
        add_teammate(parser)
        parser.add_argument("text", metavar="TEXT", help="up to 4,000 characters")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.tell(args.name, args.text)

    def text(self, document: Document, args: Namespace) -> str:
        name, resume = document["name"], document["next"]
        first = f", but first: {document['held_up']}" if document["held_up"] else ""
        if document["follows"]:
            return f"{name} had landed, so this is its follow-up task{first}\nnext: {resume}"
        if first:
            return f"{name} will read it when it is resumed{first}\nnext: {resume}"
        return {
            "at-next-call": f"{name} will read it with its next tool call",
            "on-resume": f"{name} will read it when it is resumed: {resume}",
            "never": f"{name} has landed, so no agent will read this; for more work, run gitteam spawn ROLE TASK",
        }[document["read"]]


class Land(_Running):
    """Run every gate, then merge into the target.

    Several branches, also from several commands at once, share one run of the gates. If it fails, the branch
    that breaks it goes back to its teammate and the others land. Under `landing: pr` it opens pull requests.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates whose work to land")
        parser.add_argument("--ready", action="store_true", help="every teammate that is ready")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.land(*args.names, ready=args.ready)

    def text(self, document: Document, args: Namespace) -> str:
        lines = document["summary"]
        return "\n".join(lines) if lines or document["refused"] else "nobody is ready; see gitteam status"


class Pr(_Running):
    """Push a teammate's branch with the ledger, and open or update its pull request.

    The gates must pass first, though the verdict and the approval may still be to come.
    With no sign-in to the forge, it prints the title, the description and the link at which to open it.
    """

    def configure(self, parser: ArgumentParser) -> None:
        add_teammate(parser)

    def call(self, team: Team, args: Namespace) -> Document:
        return team.pr(args.name)

    def text(self, document: Document, args: Namespace) -> str:
        line = str(document["summary"])
        return f"{document['title']}\n\n{document['body']}\n{line}" if document["outcome"] == "pushed" else line


class Remove(_Running):
    """Remove a teammate's worktree and branch, losing no work.

    It keeps whatever exists nowhere else, and says why. --force saves that first and prints how to get it back.
    """

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", metavar="NAME", nargs="*", help="the teammates to remove")
        parser.add_argument("--landed", action="store_true", help="every teammate whose work has landed")
        parser.add_argument("--force", action="store_true", help="save what exists nowhere else, then remove")

    def call(self, team: Team, args: Namespace) -> Document:
        return team.remove(*args.names, landed=args.landed, force=args.force)

    def text(self, document: Document, args: Namespace) -> str:
        lines = []
        for one in document["removed"]:
            branch = document["kept_branches"].get(one["name"])
            stays = f"; the branch {branch} stays" if branch else ""
            lines.append(f"removed {one['name']}{stays}")
            for saved in one["saved"]:
                lines += [f"  saved {saved['what']}; to get them back:", f"    {saved['command']}"]
        expected = [one for one in document["kept"] if one["expected"]]
        for one in expected:
            lines += [f"kept {one['name']}:", *(f"  {finding['message']}" for finding in one["findings"])]
        if expected:
            lines.append("leave those still at work; to give one up, gitteam remove NAME --force saves its work first")
        return "\n".join(lines) if lines or document["kept"] else "there are no teammates"


class Sync(_Running):
    """Share the ledger through the remote, and bring in what was merged there.

    After the first sync, claims, names and decisions go through the remote by themselves.
    The target is fast-forwarded if it can be, and never pushed.
    """

    def configure(self, parser: ArgumentParser) -> None:
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--remote", metavar="NAME", help="the remote (default: the last one, else the target's)")
        choice.add_argument("--off", action="store_true", help="keep this clone's ledger to itself until the next sync")
        parser.add_argument("--upgrade", action="store_true", help="raise the shared ledger to the newest format")
        parser.add_argument("--yes", action="store_true", help="upgrade without asking")

    def call(self, team: Team, args: Namespace) -> Document:
        yes = confirmed if at_terminal() and not args.yes else args.yes
        return team.sync(remote=args.remote, off=args.off, upgrade=args.upgrade, yes=yes)

    def text(self, document: Document, args: Namespace) -> str:
        if args.off:
            return "this clone keeps its ledger to itself until the next gitteam sync"
        received = counted(document["received"], "event")
        lines = [f"received {received} from {document['remote']}, and sent {document['sent']}"]
        if args.upgrade:
            lines.append(f"the shared ledger has format {document['format']}")
        if document["target_moved"]:
            lines.append(f"fast-forwarded {document['target']}")
        lines += [f"landed: {name}" for name in document["landed"]]
        return "\n".join([*lines, *(f"reverted and reopened: {name}" for name in document["reopened"])])


class Lead(_Running):
    """Make this Claude Code session the lead, and print its brief."""

    def text(self, document: Document, args: Namespace) -> str:
        return str(document["brief"])
