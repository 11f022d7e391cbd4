"""Have a role's judge score a change, once."""

import os
from dataclasses import dataclass, replace
from itertools import takewhile

from gitteam.agent_clis import CLIS, cli_of
from gitteam.agent_clis.instructions import with_references
from gitteam.checks.pipeline import GateReport, evaluate, run_commands
from gitteam.checks.review_input import ReviewInput
from gitteam.errors import BadInput, CouldNotCheck, Finding, require_none
from gitteam.git import objects
from gitteam.git.filediff import MOST_BYTES, deltas
from gitteam.git.lock import waiting_lock
from gitteam.git.repo import Repo
from gitteam.git.worktree_admin import export
from gitteam.ledger import record
from gitteam.ledger.amendments import amendments_of
from gitteam.ledger.local import JUDGING, TaskFiles
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.state import now
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.rules import OUT_OF_ROUNDS, STUCK, blocks_lifted_by, rule
from gitteam.model.task import Task, Verdict
from gitteam.narration import say, warn
from gitteam.rules import allowance, verdict
from gitteam.rules.joining import new_ids
from gitteam.rules.review import current_verdict, verdict_lines
from gitteam.runner import prompts
from gitteam.runner.launch import Ending, metered
from gitteam.runner.launch_teammate import unenforceable_limits
from gitteam.runner.read_only import ReadOnlyAgent, own_cap, throwaway_folder
from gitteam.runner.retries import Retries
from gitteam.team.model import Role
from gitteam.text import counted, listed, quoted
from gitteam.work.people.attention import block_task, block_unchecked, notify
from gitteam.work.worktrees import head_of

MOST_DIFF_CHARACTERS = 400_000
_MOST_VOID_PASSES = 3


@dataclass(frozen=True)
class JudgeResult:
    verdict: Verdict
    is_new: bool


class OutOfShare(Exception):
    """The judge reached the amount that the caller allowed it, which is no fault of the task."""


def judge(repo: Repo, task_id: str, most_dollars: float | None = None, *, warns: bool = True) -> JudgeResult:
    """Return the verdict on the task's work, and run the judge if there is none yet.

    Raises `Refusal` for work that is not fit to judge, and `CouldNotCheck` if the judge gives no verdict.
    A run turns `warns` off, since it names the limits that cannot be enforced once, as it starts.
    """
    with waiting_lock(TaskFiles(repo, task_id).path(JUDGING), "the judge that is already at work"):
        snapshot = Snapshot.take(repo)
        task = snapshot.task(task_id)
        role, action = snapshot.role(task.role), f"judge {quoted(task.name)}"
        if role.judge is None:
            message = f"role {quoted(role.name)} has no judge ({snapshot.team.at(role.line)})"
            raise BadInput(action, Finding("no-judge", message, f"read it yourself: gitteam review {task.name}"))
        if warns:
            for line in unenforceable_limits(snapshot.role(role.judge), None, interactive=False):
                warn(line)
        report = evaluate(snapshot, task, head_of(repo, task))
        if earlier := current_verdict(role, task, report.still_valid):
            return JudgeResult(earlier, False)
        if block_if_out_of_rounds(snapshot, task):
            message = f"{quoted(task.name)} has had its {counted(len(allowance.low_scores(role, task)), 'round')}"
            hint = f"a person can allow another: gitteam extend {task.name}"
            require_none(action, [Finding(OUT_OF_ROUNDS, message, hint)])
        report = replace(report, findings=[one for one in report.findings if not rule(one.rule).review])
        run_commands(snapshot, report)
        require_none(action, report.findings)
        material = ReviewInput.gather(snapshot, task, report)
        try:
            score, findings = _run_judge(snapshot, material, most_dollars)
        except CouldNotCheck as error:
            block_unchecked(repo, task_id, error.findings[0])
            raise
        covers = [doubt.id for doubt in task.uncertainties if doubt.evidence]
        given = Verdict(report.change.head, now(), role.judge, score, findings, covers)
        return JudgeResult(_record(repo, material, role, given), True)


def block_if_out_of_rounds(snapshot: Snapshot, task: Task) -> bool:
    role = snapshot.role(task.role)
    if allowance.rounds_left(role, task) > 0:
        return False
    scores = ", ".join(f"{low.score:g}" for low in allowance.low_scores(role, task))
    message = f"judge {quoted(str(role.judge))} scored {scores}; it needs {role.judge_pass:g}, and no round is left"
    block_task(snapshot.repo, task.id, OUT_OF_ROUNDS, message)
    return True


def _record(repo: Repo, material: ReviewInput, role: Role, given: Verdict) -> Verdict:
    judged, task_id = material.task, material.task.id

    def edit(snapshot: Snapshot) -> Event:
        task = snapshot.task(task_id)
        # While the judge worked, a join with another machine's ledger may have renumbered the doubts.
        ids = new_ids(judged, task)
        task.verdicts.append(replace(given, covers=[ids[doubt] for doubt in given.covers]))
        if amendments_of(snapshot, task) != material.amendments:
            task.verdicts[-1].outdate()
        headline, *findings = verdict_lines(task.verdicts[-1])
        if task.block and task.block.rule in blocks_lifted_by("verdict"):
            task.block = None
        summary = f"scored {headline}; it needs {role.judge_pass:g}"
        return Event(EventKind.VERDICT, task, summary, "\n".join(findings), keeps=given.commit)

    snapshot = transact(repo, edit)
    task = snapshot.task(task_id)
    if given.score < role.judge_pass:
        block_if_out_of_rounds(snapshot, task)
    elif current_verdict(role, task, material.report.still_valid) is None:
        _block_if_no_pass_holds(snapshot, task, material.report)
    elif role.approve:
        notify(snapshot, f"{task.name} waits for approval (gitteam approve {task.name})")
    return task.verdicts[-1]


def _block_if_no_pass_holds(snapshot: Snapshot, task: Task, report: GateReport) -> None:
    """Block a task whose passing verdicts keep arriving void. They use no round, so no other limit stops them."""
    void = list(
        takewhile(lambda given: not given.is_outdated and report.still_valid(given.commit), task.verdicts[::-1])
    )
    # Once a person has lifted the block, it gets as many tries again.
    if void and len(void) % _MOST_VOID_PASSES == 0:
        message = f"the same change was judged {len(void)} times, and no verdict held"
        block_task(snapshot.repo, task.id, STUCK, message)


def _run_judge(snapshot: Snapshot, material: ReviewInput, most_dollars: float | None) -> verdict.Scored:
    role = snapshot.role(material.task.role)
    judge_role = snapshot.role(str(role.judge)).judging(role)
    material = _fit_to_judge(material)
    notes = [f"not shown to the judge: {listed(material.unshown, 10)}"] if material.unshown else []
    role_cap, files = own_cap(judge_role), TaskFiles(snapshot.repo, material.task.id)
    cap = min((amount for amount in (role_cap, most_dollars) if amount is not None), default=None)
    with throwaway_folder("judge") as folder:
        _export_change(snapshot.repo, judge_role, material.report, folder, confined=role.sandbox is not None)
        agent = ReadOnlyAgent(snapshot, judge_role, "judge", material.task.name, folder, files)
        prepared = agent.prepare(prompts.for_judge(judge_role, role, material), verdict.SCHEMA, cap, _is_verdict)
        retries = Retries(files)
        while True:
            say(f"{judge_role.name} is judging {material.report.change.head[:12]}")
            session = f"judge-{os.urandom(4).hex()}"
            ending = metered(snapshot.repo, material.task.id, session, prepared, counts_time=False)
            if not retries.wait_after(ending.result):
                break
    if ending.result.hit_budget and cap != role_cap and ending.result.verdict is None:
        raise OutOfShare
    if role_cap is None and judge_role.budget and (ending.result.dollars or 0) >= judge_role.budget:
        notify(snapshot, f"{judge_role.name} went over its budget in judging {material.task.name}")
    try:
        score, findings = _read_verdict(agent, ending, material)
    except ValueError as problem:
        name = material.task.name
        message = f"judge {quoted(judge_role.name)} gave no verdict: {problem}"
        hint = f"fix the cause and run gitteam judge {name}; a person can override no-verdict with gitteam approve"
        finding = Finding("judge-unchecked", message, hint, output=ending.last_words, unchecked=True)
        raise CouldNotCheck(f"judge {quoted(name)}", finding) from None
    return score, [*findings, *map(verdict.remark, notes)]


def _fit_to_judge(material: ReviewInput) -> ReviewInput:
    """Sum up lock files, leave out bulky deletions, and fail if the rest is too large. Code is never left out."""
    material, name = material.with_lock_files_summed_up().without_bulk(MOST_DIFF_CHARACTERS), material.task.name
    if material.too_large:
        files = listed(material.too_large)
        message = f"{files} cannot be shown to a judge: the limit for a file is {MOST_BYTES >> 20} MiB"
    elif (size := len(material.diff())) > MOST_DIFF_CHARACTERS:
        message = f"the diff has {size:,} characters, and a judge gets at most {MOST_DIFF_CHARACTERS:,}"
    else:
        return material
    hint = f"split the work, or have a person read it and run gitteam approve {name} --override no-verdict --why TEXT"
    raise CouldNotCheck(f"judge {quoted(name)}", Finding("too-large", message, hint, unchecked=True))


def _export_change(repo: Repo, judge_role: Role, report: GateReport, folder: str, *, confined: bool) -> None:
    """Write the changed code to `folder`. Instruction files are the target's, so a branch cannot instruct its judge."""
    change = report.change
    instructs = with_references(
        repo, change.target, lambda path: any(cli.is_instruction_file(judge_role, path) for cli in CLIS.values())
    )
    changed = deltas(repo, change.target, change.tree)
    from_target = [(delta.old_mode, delta.old_oid, delta.path) for delta in changed if instructs(delta.path)]
    commit = objects.write_commit(repo, change.tree, [change.target], "The change under review\n")
    export(repo, commit, folder, from_target, confined=confined)


def _is_verdict(output: str) -> bool:
    try:
        verdict.from_output(output, ())
    except ValueError:
        return False
    return True


def _read_verdict(agent: ReadOnlyAgent, ending: Ending, material: ReviewInput) -> verdict.Scored:
    """Raises `ValueError` with the reason if the judge gave no verdict."""
    if cause := agent.failure(ending):
        raise ValueError(cause)
    added = ("\n".join(diff.new[number - 1] for number in diff.added) for diff in material.diffs)
    judged = [*added, str(record.view(material.task) | {"task": ""}), material.summary]
    judged += [amendment.asked for amendment in material.amendments]
    result = ending.result
    if not cli_of(agent.role).has_structured_output:
        return verdict.from_output("\n".join(ending.stdout), judged)
    if result.verdict is None:
        raise ValueError("it answered in prose")
    return verdict.from_object(result.verdict, judged)
