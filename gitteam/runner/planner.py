"""Have a read-only agent turn a goal into a task list."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field

from gitteam.agent_clis import cli_of
from gitteam.errors import BadInput, CouldNotCheck, Finding, GitteamError, Refusal, failure
from gitteam.git.layout import write_file
from gitteam.git.worktree_admin import export
from gitteam.ledger.local import STOP_ASKED
from gitteam.ledger.plans import new_plan_file, note_costs
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.queue import ListedTask
from gitteam.model.rules import NAME_TAKEN, OVER_BUDGET, RUN_BUDGET
from gitteam.narration import say, warn
from gitteam.rules import plans
from gitteam.rules.allowance import Spend, in_dollars
from gitteam.rules.ownership import WriteContext, check_paths
from gitteam.runner import launch
from gitteam.runner.launch import Ending
from gitteam.runner.launch_teammate import unenforceable_limits
from gitteam.runner.read_only import ReadOnlyAgent, own_cap, throwaway_folder
from gitteam.runner.retries import Retries
from gitteam.runner.stopping import register_run
from gitteam.runner.task_list import listed_paths, parse_tasks
from gitteam.team.model import Pattern, Role, Team
from gitteam.team.patterns import PROTECTED_BY_DEFAULT
from gitteam.text import command, counted, listed, one_line, printable, quoted
from gitteam.work import naming
from gitteam.work.people.attention import notify

_ACTION = "plan the goal"
_NO_PLAN = "no-plan"
_PROTECTED = "protected-path"
_CLAUDE_CODE = Role("planner", read_only=True)
_MOST_LISTED = 50
_MOST_ANSWER_CHARACTERS = 100_000
_HOW_TO_PLAN = """\
Each task goes to an agent of its own, in its own git worktree. Tasks run at the same time, and nobody watches them. \
Each is merged by itself once the gates pass, and its judge if it has one.

- Read the code that the goal touches before you plan.
- Make each task small: one change that a reviewer reads in one go, with its tests and docs. Use as few tasks as the \
goal needs; one is fine. Plan nothing that the goal does not ask for.
- An agent and its judge see only their own task, and not the goal. Say what to change and why, name the files, and \
spell out every name or format that two tasks must agree on.
- End each task with "Done when:" and a way to tell that it works, such as a command and its result.
- The gates must pass with only that task, and those that it comes after, merged.
- Give `after` only if a task needs another's code. It then starts once that is merged.
- Give each task a role that may write all of its files. Split work that crosses roles."""
_SHARING = {
    "exclusive": "A file belongs to one task at a time, so tasks that name the same file run one after the other.",
    "warn": "Tasks may change the same file, but keep them to different parts of it, or they will conflict.",
}
_ANSWER = """\
Answer with one JSON object and nothing else, as in: {"tasks": [{"id": "parse-dates", "role": ROLE, "task": TEXT, \
"files": ["src/dates.py", "tests/test_dates.py"], "after": [ID]}], "notes": TEXT}

- id: a short name of lower-case letters, digits and dashes. It names the agent and its branch.
- files: the paths that the task will change or create, from the top of the repository. They are reserved for it, so \
name no whole folder.
- notes: optional; what you assumed or left out, for the person who approves the plan. If the goal is already met, or \
too unclear to plan, give no tasks and say why here."""


@dataclass
class Draft:
    """One answer of the planner. `text` is its task list, or else what it said."""

    text: str = ""
    notes: str = ""
    entries: list[ListedTask] = field(default_factory=list)
    # With any of these, the list cannot be run.
    errors: list[Finding] = field(default_factory=list)
    # The agent failed, so asking again would not help.
    is_final: bool = False
    # The list can be run, but these tasks would stop at a person.
    obstacles: list[Finding] = field(default_factory=list)


class Planner:
    """Plans one goal. The list is kept as `file`, so that no answer that was paid for is lost."""

    def __init__(self, snapshot: Snapshot, goal: str, budget: float | None) -> None:
        self._snapshot, self._goal, self._budget = snapshot, goal, budget
        self._role = snapshot.team.role(snapshot.team.planner) or _CLAUDE_CODE
        self._costs: list[float | None] = []
        self._tokens = 0
        self.file = new_plan_file(snapshot.repo)

    @property
    def spend(self) -> Spend:
        return Spend.of(self._costs, self._tokens)

    def plan(self) -> Draft:
        """Return a list that can be run. Any error that is raised says what was spent."""
        self._require_an_agent()
        for line in unenforceable_limits(self._role, self._budget, interactive=False):
            warn(line)
        repo = self._snapshot.repo
        # As for a run, `stop --all` finds this process.
        files = register_run(repo)
        try:
            with throwaway_folder("planner") as folder:
                export(repo, self._snapshot.target, folder)
                return self._plan(ReadOnlyAgent(self._snapshot, self._role, "planner", "a plan", folder, files))
        except GitteamError as error:
            error.data["spend"] = self.spend.as_json()
            raise
        finally:
            shutil.rmtree(files.folder, ignore_errors=True)
            self._report_spend()

    def _require_an_agent(self) -> None:
        team = self._snapshot.team
        if all(role.read_only for role in team.roles):
            message = f"every role in {team.file} is read-only, so nobody could do a task"
            raise BadInput(_ACTION, Finding("bad-usage", message, "add a role that writes"))
        try:
            launch.program(self._role)
        except CouldNotCheck as error:
            if team.planner is None:
                hint = f"install Claude Code, or set planner: in {team.file} to a role with a cli or command"
                error.findings[0].hint = hint
            raise

    def _plan(self, agent: ReadOnlyAgent) -> Draft:
        prompt = for_planner(self._snapshot, self._role, self._goal)
        say(f"{self._role.name} is studying {self._snapshot.repo.target} at {self._snapshot.target[:12]}")
        draft = self._ask(agent, prompt)
        # Some goals need a protected file, however they are cut.
        problems = draft.errors or [one for one in draft.obstacles if one.rule != _PROTECTED]
        if problems and not draft.is_final:
            say(f"its answer has {counted(len(problems), 'error')}, so it gets one more try")
            second = self._ask(agent, with_errors(prompt, draft.text, problems))
            if draft.errors and second.is_final:
                draft.errors += second.errors
            elif draft.errors or second.entries:
                draft = second
        if any(error.path == self.file for error in draft.errors):
            write_file(self.file, draft.text.encode())
            say(f"to use its list, fix the errors below and run {command('gitteam', 'run', '--tasks', self.file)}")
            raise BadInput(_ACTION, *draft.errors, data={"file": self.file})
        if draft.errors:
            raise failure(_ACTION, draft.errors)
        if not draft.entries:
            message = f"the planner gave no tasks: {draft.notes or 'it did not say why'}"
            raise Refusal(_ACTION, Finding(_NO_PLAN, message, "say more about what you want, and plan again"))
        write_file(self.file, draft.text.encode())
        return draft

    def _ask(self, agent: ReadOnlyAgent, prompt: str) -> Draft:
        retries = Retries(agent.files)
        while True:
            if (cap := self._cap()) is not None and cap <= 0:
                return self._out_of_money()
            ending = self._launch(agent, prompt, cap)
            if not retries.wait_after(ending.result):
                break
        if ending.result.hit_budget and ending.result.verdict is None:
            return self._out_of_money()
        if cause := agent.failure(ending):
            return Draft(errors=[self._no_plan(cause, "fix the cause, and plan again", ending)], is_final=True)
        said = "\n".join(ending.stdout) or ending.result.closing_message
        try:
            answer = plans.from_output(said) if ending.result.verdict is None else ending.result.verdict
            tasks, notes = plans.tasks_and_notes(answer)
            draft = Draft(plans.as_task_list(self._goal, tasks, notes), notes)
        except ValueError as problem:
            return Draft(said, errors=[self._no_plan(str(problem), 'a planner must answer {"tasks": [...]}', ending)])
        try:
            draft.entries = parse_tasks(draft.text.encode(), self.file, self._snapshot.team) if tasks else []
        except BadInput as error:
            draft.errors = error.findings
        draft.obstacles = [finding for entry in draft.entries for finding in obstacles(self._snapshot, entry)]
        return draft

    def _launch(self, agent: ReadOnlyAgent, prompt: str, cap: float | None) -> Ending:
        prepared = agent.prepare(prompt, plans.SCHEMA, cap, plans.is_answer)
        note_costs(self.file, [*self._costs, None])
        ending = launch.execute(prepared, agent.files)
        self._costs.append(ending.result.dollars)
        self._tokens += ending.result.tokens or 0
        note_costs(self.file, self._costs, self._tokens)
        if ending.interrupted:
            raise KeyboardInterrupt
        if agent.files.read(STOP_ASKED) is not None:
            raise Refusal(_ACTION, Finding(_NO_PLAN, "gitteam stop --all ended the planning", "plan again"))
        return ending

    def _cap(self) -> float | None:
        """Return what is left of the smaller of the role's budget and the command's. Both cover every try."""
        limits = [limit for limit in (own_cap(self._role), self._budget) if limit is not None]
        return min(limits) - self.spend.known if limits else None

    def _out_of_money(self) -> Draft:
        own = own_cap(self._role)
        if own is not None and (self._budget is None or own < self._budget):
            rule, limit, hint = OVER_BUDGET, own, f"raise the budget at {self._snapshot.team.at(self._role.line)}"
        else:
            rule, limit, hint = RUN_BUDGET, self._budget or 0, "plan again with a larger --budget"
        message = f"the planner used up its {in_dollars(limit)} before it had a list that can be run"
        return Draft(errors=[Finding(rule, message, hint)], is_final=True)

    def _no_plan(self, cause: str, hint: str, ending: Ending) -> Finding:
        message = f"planner {quoted(self._role.name)} gave no task list: {cause}"
        return Finding(_NO_PLAN, message, hint, output=ending.last_words, unchecked=True)

    def _report_spend(self) -> None:
        if self._costs:
            say(f"spend of the planner: {self.spend}")
        if own_cap(self._role) is None and self._role.budget and self.spend.known >= self._role.budget:
            notify(self._snapshot, f"{self._role.name} went over its budget in planning")


def obstacles(snapshot: Snapshot, entry: ListedTask) -> list[Finding]:
    """Find what would stop a task of a valid list, and can be seen before it starts."""
    findings, namesake = [], snapshot.state.find(entry.id)
    # A landed teammate hands its name on, and the same entry goes on with the task that it has.
    is_handed_on = namesake is not None and (not namesake.live or namesake.batch_key == entry.key)
    if not is_handed_on and (cause := naming.name_taken(snapshot, entry.id, entry.role, None)):
        findings.append(Finding(NAME_TAKEN, f"{entry.id}: {cause}", "give the task another id"))
    if snapshot.role(entry.role).read_only:
        message = f"{entry.id}: role {quoted(entry.role)} is read-only"
        return [*findings, Finding("read-only", message, "give the task to a role that writes")]
    refused = check_paths(snapshot.policy, WriteContext.of_role(entry.role), listed_paths(snapshot, entry)).findings
    for rule in dict.fromkeys(one.rule for one in refused):
        first, *others = (one for one in refused if one.rule == rule)
        also = f"; so too {listed([one.path or '' for one in others])}" if others else ""
        hint = "it waits for your grant" if rule == _PROTECTED else "leave that to a task whose role may write it"
        findings.append(Finding(rule, f"{entry.id}: {first.message}{also}", hint, path=first.path))
    return findings


def for_planner(snapshot: Snapshot, planner: Role, goal: str) -> str:
    head = (
        "You plan work for a team of coding agents. Turn the goal below into a list of tasks. Change nothing."
        f" Your working folder is a copy of the branch {snapshot.repo.target}, with no dependencies installed."
        f" {cli_of(planner).judge_abilities(planner)} {one_line(planner.description)}"
    )
    sections = {
        "How to plan": _HOW_TO_PLAN,
        "The team": "\n".join([*_roles(snapshot.team), *_rules(snapshot.team)]),
        "Work under way, which you must not plan again": "\n".join(_under_way(snapshot)),
        "Your answer": _ANSWER,
        "The goal": printable(goal),
    }
    return "\n\n".join([head.rstrip(), *(f"## {title}\n\n{text}" for title, text in sections.items() if text)])


def with_errors(prompt: str, answer: str, findings: Sequence[Finding]) -> str:
    """Add the last answer and its errors to the first prompt, since a planner keeps no session."""
    errors = (f"- {one_line(one.message)}; {one_line(one.hint)}" for one in findings[:_MOST_LISTED])
    parts = [
        prompt,
        f"## Your first answer\n\n{printable(answer[-_MOST_ANSWER_CHARACTERS:])}",
        "## Its errors\n\n" + "\n".join(errors),
        "Fix these, keep the rest, and answer again with the whole JSON object. This is your last try.",
    ]
    return "\n\n".join(parts)


def _roles(team: Team) -> list[str]:
    lines, judges = [], {role.judge for role in team.roles}
    for role in team.roles:
        if role.read_only:
            lines.append(f"- Role {role.name} only reads, so give it no task.")
            continue
        has_handles = team.codeowners and role.handles
        facts = [
            one_line(role.description, 300).rstrip("."),
            f"Only it may write {_patterns(role.owns_files)}" if role.owns_files else "",
            f"It owns what CODEOWNERS gives to {listed(list(role.handles))}" if has_handles else "",
            f"Its work is judged by {role.judge}" if role.judge else "",
            "It judges the work of others" if role.name in judges else "",
            "Its work waits for a person's approval" if role.approve or role.approve_plan else "",
        ]
        lines.append(". ".join([f"- Role {role.name}", *filter(None, facts)]) + ".")
    return lines


def _rules(team: Team) -> list[str]:
    unowned = "Any role may" if team.unowned == "claim" else "No role may"
    protected = ", ".join(filter(None, [", ".join(PROTECTED_BY_DEFAULT), _patterns(team.protected)]))
    lines = [
        f"{unowned} write a file that no role owns.",
        *([f"Every task may edit, at any time: {_patterns(team.shared)}."] if team.shared else []),
        _SHARING["exclusive" if team.claims == "exclusive" else "warn"],
        f"Protected files stop a task until a person grants them: {protected}. Give such a change its own task.",
    ]
    gates = [f"  {one_line(gate.run, 300)}" for gate in team.gates]
    return [*lines, *(["The gates run:", *gates] if gates else ["No gate runs the project's tests."])]


def _under_way(snapshot: Snapshot) -> list[str]:
    lines = []
    for task in list(snapshot.state.live())[:_MOST_LISTED]:
        holds = f" (holds {listed(list(task.claims), 10)})" if task.claims else ""
        lines.append(f"- {task.name}: {one_line(task.text or task.intent, 300)}{holds}")
    return [*lines, "These ids are taken, and `after` cannot name them."] if lines else []


def _patterns(patterns: Sequence[Pattern]) -> str:
    return listed([pattern.text for pattern in patterns], _MOST_LISTED)
