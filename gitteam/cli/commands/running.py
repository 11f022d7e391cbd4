"""Commands that start, steer and stop teammates."""

from argparse import ArgumentParser, Namespace

from gitteam.api import Document, Team
from gitteam.cli.command import Command, add_teammate, option_value, spend_of
from gitteam.cli.deciding import at_terminal, confirmed, team_for_decision
from gitteam.cli.next_step import SPAWN, caller, for_caller
from gitteam.errors import BadInput, Finding
from gitteam.model.state import TaskState
from gitteam.team import values
from gitteam.text import command, listed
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
        parser.add_argument("--from", dest="start", metavar="REV", help="start here, and not where work lands")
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
        spawned = (
            f"spawned {document['name']} on {document['branch']}, from {document['from']} at {document['base'][:12]}"
        )
        if document["grants"]:
            spawned += f"\ngranted {listed(document['grants'], 50)}"
        if args.run:
            # On a stack, it starts as soon as the work beneath it is up for review.
            until = "is up for review or has landed" if args.start else "has landed"
            when = f", once {listed(args.after)} {until}" if args.after else ""
            return f"{spawned}\nits agent runs in the background{when}"
        return spawned

    def next_step(self, document: Document, args: Namespace) -> str:
        name = document["name"]
        if args.run:
            return f"gitteam wait {name}"
        if document["cli"] is None:
            return f"gitteam run {name}"
        # Started by hand, Codex would have no hooks, and could not commit.
        if document["sandbox"] or document["cli"] != "claude":
            return f"gitteam run {name}, or in your terminal: gitteam run {name} --interactive"
        agent = command("claude", "--model", document["model"]) if document["model"] else "claude"
        return f"gitteam run {name}, or by hand: {command('cd', document['worktree'])} && {agent}"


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
            return "the supervisor runs" if document["pid"] else "nothing in the queue can move"
        if "log" in document:
            return f"running in the background; its log is {document['log']}"
        if "spend" not in document:
            return "nobody has work to do"
        rows = [
            RunRow(row["name"], row["role"], row["state"], row["detail"], row["spend"] and spend_of(row["spend"]))
            for row in document["teammates"]
        ]
        return as_table(rows, document["spend"] and spend_of(document["spend"]))

    def next_step(self, document: Document, args: Namespace) -> str:
        if "pid" in document:
            return "gitteam wait" if document["pid"] or "log" in document else "gitteam inbox"
        if "spend" not in document:
            return SPAWN
        # A ready task has a detail if it is up for review, or something else stands before its landing.
        ready = [row for row in document["teammates"] if row["state"] == TaskState.READY]
        if names := [row["name"] for row in ready if not row["detail"]]:
            return f"gitteam land {names[0] if len(names) == 1 else '--ready'}"
        return "gitteam status" if ready else "gitteam report"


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
        lines, actor = [], caller()
        for row in document["teammates"]:
            detail = f": {row['detail']}" if row["detail"] else ""
            step = for_caller(row["next"], actor)
            lines.append(f"{row['name']} is {row['state']}{detail}" + (f"; next: {step}" if step else ""))
        return "\n".join(lines) or "no teammate has a live task"

    def next_step(self, document: Document, args: Namespace) -> str:
        return "" if document["teammates"] else "gitteam report"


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

    def next_step(self, document: Document, args: Namespace) -> str:
        return "" if document["hints"] else "gitteam status"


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
        name = document["name"]
        first = f", but first: {document['held_up']}" if document["held_up"] else ""
        if document["follows"]:
            return f"{name} had landed, so this is its follow-up task{first}"
        if first or document["read"] == "on-resume":
            return f"{name} will read it when it is resumed{first}"
        if document["read"] == "never":
            return f"{name} has landed, so no agent will read this"
        return f"{name} will read it with its next tool call"

    def next_step(self, document: Document, args: Namespace) -> str:
        if not caller().may_lead:
            return ""
        if document["follows"] or document["held_up"] or document["read"] == "on-resume":
            return str(document["next"])
        if document["read"] == "never":
            return SPAWN
        return str(document["next"]) if document["handed_over"] else "gitteam status"


class Lead(_Running):
    """Make this Claude Code session the lead, and print its brief."""

    def text(self, document: Document, args: Namespace) -> str:
        return str(document["brief"])
