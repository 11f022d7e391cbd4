"""Every rule id that a finding can carry, and what follows from it. docs/rules.md is made from this table.

Code asks a row for its properties, as in `rule(finding.rule).grantable`. The ids that some code must single
out have a constant.
"""

from enum import StrEnum
from typing import NamedTuple


class Waits(StrEnum):
    """What must happen before the rule stops refusing."""

    CALLER = "whoever ran the command"
    TEAMMATE = "the teammate"
    JUDGE = "the judge"
    PERSON = "a person"
    OTHERS = "other work"
    RETRY = "another try"
    NOTHING = "nothing"


class Rule(NamedTuple):
    id: str
    waits_for: Waits
    meaning: str
    # A person may waive it for one change, with `approve --override`.
    overridable: bool = False
    # It is about who may write a path.
    ownership: bool = False
    # A grant of the path settles it.
    grantable: bool = False
    # It is about the verdict or the approval, which come after `done`.
    review: bool = False
    # Only running the team file's commands can tell whether it applies.
    from_command: bool = False
    # `doctor` passes in spite of it: work can go on, and nothing lands unchecked.
    advisory: bool = False
    # For the rule of a block: the commands that lift it, beside `extend`.
    lifted_by: tuple[str, ...] = ()

    @property
    def awaits_review(self) -> bool:
        """The work is as it should be, and a judge or a person has yet to look at it."""
        return self.review and self.waits_for is not Waits.TEAMMATE


RULES: dict[str, Rule] = {}
SECTIONS: dict[str, list[Rule]] = {}


def rule(rule_id: str) -> Rule:
    """An id from a later release, as a shared ledger may hold, waits for a person."""
    return RULES.get(rule_id) or Rule(rule_id, Waits.PERSON, "")


def blocks_lifted_by(command: str) -> tuple[str, ...]:
    return tuple(row.id for row in RULES.values() if command in row.lifted_by)


def _section(title: str, *rows: Rule) -> None:
    SECTIONS[title] = list(rows)
    RULES.update({row.id: row for row in rows})


AGENT_FAILED = "agent-failed"
CANNOT_COMMIT = "cannot-commit"
CLAIMED_PATH = "claimed-path"
CONFLICT = "conflict"
COULD_NOT_CHECK = "could-not-check"
DECLINED = "declined"
GATE_FAILED = "gate-failed"
GATE_UNCHECKED = "gate-unchecked"
LANDING_UNDONE = "landing-undone"
LOCKED = "locked"
REJECTED_LANDING = "rejected-landing"
LOW_SCORE = "low-score"
NAME_TAKEN = "name-taken"
NO_LEDGER = "no-ledger"
LIVE_PROCESS = "live-process"
NO_MERGE_GUARD = "no-merge-guard"
NO_VERDICT = "no-verdict"
NOT_DONE = "not-done"
OPEN_UNCERTAINTY = "open-uncertainty"
OUT_OF_ROUNDS = "judge-rounds"
OUT_OF_TIME = "timeout"
OVER_BUDGET = "budget"
REJECTED_PLAN = "rejected-plan"
REQUEST_CLOSED = "pull-request-closed"
REVIEW_ROUNDS = "review-rounds"
RUN_BUDGET = "run-budget"
STALLED = "stalled"
NO_SUPERVISOR = "no-supervisor"
PUSH_REFUSED = "push-refused"
FORGE_UNREAD = "forge-unread"
SETUP_FAILED = "setup-failed"
SILENT_AGENT = "silent-agent"
STUCK = "stuck"
TARGET_BROKEN = "target-broken"
TEAM_FULL = "team-full"
UNAPPROVED = "unapproved"
UNAPPROVED_PLAN = "unapproved-plan"
UNKNOWN_ROLE = "unknown-role"
WEAKENED_CHECKS = "weakened-checks"

_CALLER, _TEAMMATE, _JUDGE, _PERSON, _OTHERS, _RETRY, _NOTHING = Waits


def _gate(rule_id: str, waits_for: Waits, meaning: str) -> Rule:
    return Rule(rule_id, waits_for, meaning, overridable=True)


def _path(rule_id: str, waits_for: Waits, meaning: str) -> Rule:
    return _gate(rule_id, waits_for, meaning)._replace(ownership=True, grantable=True)


def _review(rule_id: str, waits_for: Waits, meaning: str) -> Rule:
    return _gate(rule_id, waits_for, meaning)._replace(review=True)


def _command(rule_id: str, waits_for: Waits, meaning: str) -> Rule:
    return _gate(rule_id, waits_for, meaning)._replace(from_command=True)


_section(
    "Who may write a path",
    _path("foreign-path", _TEAMMATE, "The path belongs to another role."),
    _path("protected-path", _TEAMMATE, "The path is protected, or gitteam writes it."),
    _path("unowned-path", _TEAMMATE, "The path belongs to no role, under `unowned: refuse`."),
    _path("contested-path", _PERSON, "Two roles' patterns match the path equally well."),
    _path(CLAIMED_PATH, _OTHERS, "Another teammate has claimed the path, or was granted it."),
    _path("read-only", _TEAMMATE, "The role, or a judge, may write nothing.")._replace(grantable=False),
    Rule(
        "would-conflict",
        _TEAMMATE,
        "The change conflicts with other work. A write is refused once; repeat it to go on.",
    ),
    Rule("wrong-checkout", _TEAMMATE, "The path is in another checkout, or among git's own files."),
    Rule("still-changed", _TEAMMATE, "A claim cannot be released while the file is changed."),
    Rule("nothing-to-grant", _CALLER, "The teammate may write those paths already."),
)
_section(
    "Gates",
    _gate("undeclared", _TEAMMATE, "The teammate has not declared its intent, confidence and plan."),
    _gate(UNAPPROVED_PLAN, _PERSON, "The plan needs a person's approval."),
    _gate(REJECTED_PLAN, _TEAMMATE, "A person rejected the plan."),
    _gate("unfinished-plan", _TEAMMATE, "A step of the plan is open."),
    _gate("undescribed-change", _TEAMMATE, "A changed file has no declared reason."),
    _gate(OPEN_UNCERTAINTY, _TEAMMATE, "A doubt is open."),
    _gate("conflict-markers", _TEAMMATE, "A file holds conflict markers."),
    _gate("outside-link", _TEAMMATE, "A link points into another checkout of the repository."),
    _gate("unpushed-submodule", _TEAMMATE, "A submodule points to a commit that its remote lacks, or may lack."),
    _gate("stale-record", _TEAMMATE, "The task's record is missing, or differs from the ledger."),
    _gate("stale-base", _TEAMMATE, "The branch holds commits that the target has dropped."),
    _gate("unlanded-dependency", _OTHERS, "The task builds on one that has not landed."),
    _gate(NOT_DONE, _TEAMMATE, "This change has not passed `done`."),
    _review(NO_VERDICT, _JUDGE, "The judge has not scored this change."),
    _review(LOW_SCORE, _TEAMMATE, "The judge's score is below `judge_pass`."),
    _review(UNAPPROVED, _PERSON, "The change needs a person's approval, or a person rejected it."),
    _command(GATE_FAILED, _TEAMMATE, "A gate command fails on the merged tree."),
    _command(GATE_UNCHECKED, _RETRY, "A gate command timed out, or could not be run."),
    _command(SETUP_FAILED, _RETRY, "`worktree.setup` failed. If the target alone passes, it goes to the teammate."),
    Rule("teardown-failed", _PERSON, "`worktree.teardown` failed, so the worktree was kept."),
    Rule(CONFLICT, _TEAMMATE, "The branch conflicts with the target."),
    Rule("uncommitted-work", _TEAMMATE, "The worktree has changes that no commit holds."),
    Rule("commit-message", _TEAMMATE, "The project's commit-msg hook accepts no message for a commit of gitteam's."),
    Rule("unfinished-operation", _TEAMMATE, "A merge, rebase or the like is under way in the worktree."),
    Rule("wrong-branch", _TEAMMATE, "The teammate is leaving its branch, or has left it."),
    Rule("identity-mismatch", _TEAMMATE, "The branch, its records and its trailers name different tasks or roles."),
    Rule("removed-task", _PERSON, "The task is not in the ledger, or was removed."),
    Rule("unattributed", _PERSON, "A change is of no task or role. It refuses only under `ci.unattributed: refuse`."),
    Rule("judge-unchecked", _RETRY, "The judge gave no verdict."),
    Rule(WEAKENED_CHECKS, _NOTHING, "A warning: the change makes the tests ask for less."),
    Rule("team-change", _NOTHING, "A notice: what the change does to the team's rules."),
    Rule("gates-not-run", _NOTHING, "A notice: `check` did not run the gate commands."),
    Rule("more", _NOTHING, "Stands for the annotations that GitHub would not show."),
)
_section(
    "Landing",
    Rule("already-landed", _CALLER, "The task's work has landed."),
    Rule(LANDING_UNDONE, _PERSON, "The target no longer holds work that had landed.", lifted_by=("done", "amendment")),
    Rule(
        TARGET_BROKEN,
        _PERSON,
        "A gate fails on the target with no branch merged.",
        lifted_by=("run", "done", "override", "amendment"),
    ),
    Rule(REJECTED_LANDING, _PERSON, "The forge has merged work that a person had rejected."),
    Rule("waived-gate", _NOTHING, "A warning: a gate did not pass, and a person has overridden that."),
    Rule("flaky-gate", _NOTHING, "A warning: a gate failed, and then passed on the same tree."),
    Rule("target-busy", _RETRY, "The target keeps moving, is locked, or its checkout is in mid-operation."),
    Rule("target-dirty", _PERSON, "The landing would overwrite uncommitted files."),
    Rule("target-behind", _PERSON, "The branch holds commits of the remote's target that this clone's lacks."),
    Rule("target-ahead", _PERSON, "A pull request would publish commits that only this clone's target has."),
    Rule("target-rewritten", _CALLER, "A push would drop commits from the target."),
    Rule("octopus-merge", _CALLER, "`git merge` of several branches at once cannot be checked."),
    Rule("remote-ahead", _TEAMMATE, "The remote's branch has commits that cannot be taken into the teammate's."),
    Rule("forge-down", _RETRY, "The forge gave no answer, or one that makes no sense."),
    Rule("forge-rate-limit", _RETRY, "The forge asks for a pause between requests."),
    Rule("forge-sign-in", _PERSON, "The forge's token or client program is missing, or the forge refuses the token."),
    Rule(FORGE_UNREAD, _PERSON, "Reviews do not arrive, as the forge is unknown or could not be read.", advisory=True),
    Rule("forge-failed", _RETRY, "The forge refused a request."),
    Rule("gh-failed", _RETRY, "`gh` could not open or update the pull request."),
)
_section(
    "Who may do what",
    Rule("human-only", _PERSON, "Only a person may run the command."),
    Rule(
        "untrusted-issue",
        _PERSON,
        "The issue is by a bot or by someone without write access, and no person has read it.",
    ),
    Rule("lead-only", _CALLER, "Only the lead or a person may run the command."),
    Rule("lead-delegates", _CALLER, "The lead must delegate this work."),
    Rule("teammate-spawns", _CALLER, "A teammate cannot start more teammates."),
    Rule("subagent-limit", _CALLER, "The agent may not start another subagent."),
    Rule("unassigned", _CALLER, "The agent or folder belongs to no task."),
    Rule("wrong-teammate", _CALLER, "A teammate acts only for itself."),
    Rule("protected-branch", _CALLER, "The git command would move the target, the ledger or another's branch."),
    Rule("skipped-hooks", _CALLER, "The git command skips or changes the hooks."),
    Rule("shared-stash", _CALLER, "All worktrees share one stash."),
)
_section(
    "Decisions",
    Rule(DECLINED, _CALLER, "The person did not answer yes."),
    Rule("changed-since-review", _PERSON, "The work or the plan changed after it was shown."),
    Rule("not-overridable", _CALLER, "The rule cannot be overridden, or does not refuse this change."),
    Rule("nothing-to-extend", _CALLER, "The task is at no such limit."),
    Rule("unsigned-decision", _CALLER, "Under `approvers`, a decision must be signed."),
    Rule("not-an-approver", _CALLER, "The key is not one of `approvers`."),
    Rule("bad-key", _CALLER, "`ssh-keygen` cannot use the key."),
    Rule("no-ssh-keygen", _PERSON, "`ssh-keygen` is missing."),
)
_section(
    "Blocked tasks",
    Rule(COULD_NOT_CHECK, _RETRY, "A check got no answer.", lifted_by=("run", "done", "override", "verdict")),
    Rule(AGENT_FAILED, _RETRY, "The agent's program failed.", lifted_by=("run", "done")),
    Rule(
        CANNOT_COMMIT,
        _PERSON,
        "A permission rule, a missing tool or git's set-up keeps the agent from declaring or committing.",
        advisory=True,
        lifted_by=("run", "done", "amendment"),
    ),
    Rule(SILENT_AGENT, _PERSON, "An agent or a judge still runs, but has shown no sign of life for a long time."),
    Rule(STUCK, _PERSON, "The agent was sent back repeatedly, and got no further.", lifted_by=("done", "override")),
    Rule(OUT_OF_ROUNDS, _PERSON, "The judge's rounds are used up.", lifted_by=("override", "amendment")),
    Rule(REVIEW_ROUNDS, _PERSON, "The rounds of review on its pull request are used up.", lifted_by=("amendment",)),
    Rule(REQUEST_CLOSED, _PERSON, "Its pull request was closed without a merge, and gitteam opens no other."),
    Rule(OVER_BUDGET, _PERSON, "The role's `budget` is spent."),
    Rule(OUT_OF_TIME, _PERSON, "The role's `timeout` is used up."),
    Rule(RUN_BUDGET, _PERSON, "The run's `--budget` is spent."),
    Rule(STALLED, _PERSON, "Nothing will move the task until a person does. The inbox gives the cause."),
    Rule(NO_SUPERVISOR, _PERSON, "Work that was handed over is unfinished, and the supervisor is not running."),
    Rule("question", _PERSON, "The teammate has asked a question."),
    Rule("grant", _PERSON, "The teammate has asked for a path."),
)
_section(
    "Why `run` or `wait` ended",
    Rule("assigned", _PERSON, "No agent has started on the task."),
    Rule("working", _TEAMMATE, "The task is still being worked on."),
    Rule("waiting", _OTHERS, "The task waits for another teammate."),
    Rule("needs-human", _PERSON, "The task is in the inbox."),
    Rule("stopped", _PERSON, "The agent ended before the work was done."),
    Rule("done", _JUDGE, "The task has passed `done`, and has not been judged."),
    Rule("ready", _NOTHING, "The task can land. `wait` lists it beside those that cannot."),
    Rule("landed", _NOTHING, "The task has landed. `wait` lists it beside those that have not."),
    Rule("removed", _NOTHING, "The teammate was removed before its work landed. Only `show` and `report` list it."),
    Rule("queued", _OTHERS, "An entry of the task list waits for its turn."),
    Rule("parked", _PERSON, "An entry of the task list waits for one that failed."),
    Rule("already-running", _OTHERS, "Another process works on the task."),
    Rule("no-sandbox", _PERSON, "The role has a sandbox, and would run without it or in one that does not hold."),
    Rule("sandbox-denied", _TEAMMATE, "A confined teammate's index or commits hold what git must not use outside."),
    Rule("no-relay", _RETRY, "A confined agent's command found nobody outside the sandbox to carry it out."),
    Rule("not-relayed", _TEAMMATE, "A confined agent may not run this command, or have it read a file."),
    Rule("no-agent", _PERSON, "The role's program is missing, or could not be started."),
    Rule("no-judge", _CALLER, "The role has no judge."),
    Rule("prompt-as-code", _PERSON, "The role's command would run its prompt as a script."),
    Rule("run-failed", _RETRY, "The supervisor could not be started, or kept ending."),
)
_section(
    "Spawning and removing",
    Rule("bad-name", _CALLER, "The name cannot be a teammate's or a branch's."),
    Rule(NAME_TAKEN, _CALLER, "A teammate, branch or folder has that name."),
    Rule("duplicate-task", _CALLER, "A teammate has this very task."),
    Rule(TEAM_FULL, _OTHERS, "The team is at `limits.teammates`."),
    Rule("no-branch", _PERSON, "The task's branch is not in this clone."),
    Rule("no-worktree", _PERSON, "The task has no worktree on this machine."),
    Rule("broken-worktree", _PERSON, "The worktree is no longer linked to this repository."),
    Rule("locked-worktree", _PERSON, "Someone has locked the worktree."),
    Rule("target-worktree", _PERSON, "The worktree has the target checked out."),
    Rule(LIVE_PROCESS, _CALLER, "A process still works there."),
    Rule(
        "not-landed",
        _CALLER,
        "The task has not landed, so `remove --landed` keeps it and `undo` has nothing to revert.",
    ),
    Rule("unlanded-commits", _CALLER, "Removing would lose commits."),
    Rule("untracked-files", _CALLER, "Removing would lose untracked files."),
    Rule("ignored-files", _CALLER, "Removing would lose ignored files that are new or edited."),
    Rule("inner-repository", _CALLER, "Removing would lose a repository or a submodule's commits."),
)
_section(
    "The ledger and the remote",
    Rule("bad-ledger", _PERSON, "The ledger is damaged, or its branch has been deleted."),
    _gate("newer-format", _PERSON, "A later gitteam wrote the ledger or the record."),
    Rule("older-format", _PERSON, "A feature needs a later format than the shared ledger has: `sync --upgrade`."),
    Rule(NO_LEDGER, _PERSON, "The task is in no ledger that this clone can reach."),
    Rule("ledger-rewritten", _CALLER, "A push would drop events from the ledger."),
    Rule("unshared-ledger", _PERSON, "The remote has a ledger that this clone does not share.", advisory=True),
    Rule("no-remote", _CALLER, "There is no such remote."),
    Rule("offline", _RETRY, "The remote could not be reached."),
    Rule(PUSH_REFUSED, _PERSON, "The remote refused a push."),
    Rule("remote-busy", _RETRY, "Others kept changing the ledger, or a pull request's branch."),
    Rule("incomplete-clone", _CALLER, "The clone lacks history that the answer depends on."),
)
_section(
    "Set-up",
    Rule("no-repository", _CALLER, "The folder is in no git repository."),
    Rule("no-commits", _CALLER, "The repository has no commits."),
    Rule("not-set-up", _PERSON, "`gitteam init` has not run in this clone."),
    Rule("no-target", _PERSON, "The target branch is missing, or nothing names it."),
    Rule("no-team-file", _PERSON, "The target has no team file."),
    Rule("bad-team-file", _PERSON, "The team file has an error, or would have one after this change."),
    Rule("bad-settings", _PERSON, "Claude Code's local settings cannot be read."),
    Rule("git-too-old", _PERSON, "Git is older than gitteam needs."),
    Rule("hooks-inactive", _PERSON, "Git or an agent CLI would not call gitteam's hooks."),
    Rule("probe-failed", _PERSON, "A guard let `doctor`'s probe through."),
    Rule("hook-in-the-way", _PERSON, "The pre-receive hook cannot be installed beside the server's own."),
    Rule("file-in-the-way", _PERSON, "The workflow's file exists, and gitteam did not write it."),
    Rule("unknown-source", _CALLER, "There is no URL from which CI could install gitteam."),
    Rule("unknown-agent", _PERSON, "A role names an agent definition that the target lacks."),
    Rule(NO_MERGE_GUARD, _PERSON, "A plain `git merge` is not guarded in this clone.", advisory=True),
    Rule("uncommitted-team-file", _PERSON, "The team file has edits that do not count yet.", advisory=True),
    Rule("old-team-version", _PERSON, "The team file uses a setting that is newer than its `version`.", advisory=True),
    Rule(
        "no-gate", _PERSON, "The team file has no gate, or none for this change, so work lands untested.", advisory=True
    ),
    Rule("idle-gate", _PERSON, "A gate's `paths` match no tracked file.", advisory=True),
    Rule("editable-install", _PERSON, "A gate's Python may import another checkout's code.", advisory=True),
    Rule("hook-manager", _PERSON, "The project's hook manager is not installed.", advisory=True),
    Rule("no-claude", _PERSON, "`claude` is not on PATH.", advisory=True),
    Rule("no-codex", _PERSON, "`codex` is not on PATH, is not signed in, or cannot start its sandbox.", advisory=True),
    Rule("old-codex", _PERSON, "Codex is older than the version that was tested.", advisory=True),
    Rule("unenforced-budget", _PERSON, "A role has a `budget`, but its agent reports no dollars.", advisory=True),
    Rule("old-claude", _PERSON, "Claude Code is older than the version that was tested.", advisory=True),
)
_section(
    "Input",
    Rule("bad-usage", _CALLER, "An argument is wrong or missing."),
    Rule("too-large", _CALLER, "An input is past its limit."),
    Rule("bad-declaration", _CALLER, "The declaration's YAML has an error."),
    Rule("bad-task-list", _CALLER, "The task list has an error."),
    Rule("no-plan", _CALLER, "The planner gave no task list, or one with no tasks."),
    Rule("no-session", _CALLER, "The command works only in an agent's session."),
    Rule("unknown-teammate", _CALLER, "No teammate has that name."),
    Rule(UNKNOWN_ROLE, _PERSON, "The team file has no such role."),
    Rule("unknown-revision", _CALLER, "The revision names no commit."),
    Rule("unknown-step", _CALLER, "The plan has no such step."),
    Rule("unknown-uncertainty", _CALLER, "The task has no such doubt."),
    Rule("unknown-question", _CALLER, "The task has no such question or doubt."),
)
_section(
    "Failures",
    Rule("git-failed", _RETRY, "A git command failed."),
    Rule(LOCKED, _RETRY, "Another gitteam command holds a lock."),
    Rule("out-of-time", _RETRY, "A guard, or `wait --timeout`, ran out of time."),
    Rule("system-error", _RETRY, "The operating system refused something."),
    Rule("sandboxed", _PERSON, "An agent CLI's own sandbox keeps the command from doing its job, or may."),
    Rule("guard-failed", _PERSON, "A hook crashed, so the write was refused."),
    Rule("demo-failed", _PERSON, "A step of the demo did not go as told."),
    Rule("internal-error", _PERSON, "A bug in gitteam."),
)

RETRIED_BY_RUN = blocks_lifted_by("run")
