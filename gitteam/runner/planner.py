"""Have a read-only agent turn a goal into a task list."""

import shutil
from dataclasses import dataclass, field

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
from gitteam.runner import launch, planner_prompt
from gitteam.runner.launch import Ending
from gitteam.runner.launch_teammate import unenforceable_limits
from gitteam.runner.read_only import ReadOnlyAgent, own_cap, throwaway_folder
from gitteam.runner.retries import Retries
from gitteam.runner.stopping import register_run
from gitteam.runner.task_list import listed_paths, parse_tasks
from gitteam.team.model import Role
from gitteam.text import command, counted, listed, quoted
from gitteam.work import naming
from gitteam.work.people.attention import notify

_ACTION = "plan the goal"
_NO_PLAN = "no-plan"
_PROTECTED = "protected-path"
_CLAUDE_CODE = Role("planner", read_only=True)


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
        self.file = new_plan_file(snapshot.repo)

    @property
    def spend(self) -> Spend:
        return Spend.of(self._costs)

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
                error.findings[0].hint = f"install Claude Code, or set planner: in {team.file} to a role with a command"
            raise

    def _plan(self, agent: ReadOnlyAgent) -> Draft:
        prompt = planner_prompt.for_planner(self._snapshot, self._role, self._goal)
        say(f"{self._role.name} is studying {self._snapshot.repo.target} at {self._snapshot.target[:12]}")
        draft = self._ask(agent, prompt)
        # Some goals need a protected file, however they are cut.
        problems = draft.errors or [one for one in draft.obstacles if one.rule != _PROTECTED]
        if problems and not draft.is_final:
            say(f"its answer has {counted(len(problems), 'error')}, so it gets one more try")
            second = self._ask(agent, planner_prompt.with_errors(prompt, draft.text, problems))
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
        note_costs(self.file, self._costs)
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
