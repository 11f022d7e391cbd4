"""What became of `gitteam.work`."""

from gitteam.agent_clis import claude_health
from gitteam.checks import review_input
from gitteam.compat.old_modules import Names, old_fields, old_keywords
from gitteam.errors import BadInput, Finding, Refusal
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.model import names, state
from gitteam.model.actor import DECISIONS, may_not_run
from gitteam.model.rules import blocks_lifted_by
from gitteam.model.task import Task
from gitteam.reports import audit, board, brief, forecast, owners
from gitteam.work import create_worktree, identity, progress, remove, rescue, spawn, worktrees
from gitteam.work.landing import batches, requests
from gitteam.work.people import approval, attention, decide, tell
from gitteam.work.setup import health, install
from gitteam.work.teammate import declare, join


def session_teammate(repo: Repo) -> str | None:
    return identity.current_actor(repo).name or None


def acting_task(snapshot: Snapshot, as_name: str | None) -> Task:
    return join.acting_task(snapshot, identity.current_actor(snapshot.repo), as_name)


def join_session(snapshot: Snapshot, name: str) -> Task:
    return join.join_task(snapshot, identity.current_actor(snapshot.repo), name)


def sign_of_agent(snapshot: Snapshot) -> str | None:
    return identity.current_actor(snapshot.repo).agent_sign or None


def require_person(snapshot: Snapshot, verb: str) -> None:
    if finding := may_not_run(identity.current_actor(snapshot.repo), verb if verb in DECISIONS else "approve"):
        raise Refusal(verb, finding)


def refuse_teammates(repo: Repo, action: str) -> None:
    if finding := may_not_run(identity.current_actor(repo), "lead"):
        raise Refusal(action, Finding(finding.rule, f"an agent of the team cannot {action}", finding.hint))


def starting_commit(snapshot: Snapshot, revision: str | None, branch: str | None) -> str:
    if branch is None:
        return snapshot.target if revision is None else snapshot.repo.require_commit(revision)
    if tip := create_worktree.branch_to_adopt(snapshot.repo, branch):
        return tip
    raise BadInput("spawn", Finding("unknown-revision", f"there is no branch {branch!r}", "check its name"))


MODULES = {
    "gitteam.work.actor": Names(
        identity,
        TEAMMATE_VARIABLE=names.TEAMMATE_VARIABLE,
        acting_task=acting_task,
        claude_session=identity.agent_session,
        session_teammate=session_teammate,
    ),
    "gitteam.work.desk": Names(worktrees),
    "gitteam.work.landing.batch": Names(batches, Entry=batches.BatchEntry),
    "gitteam.work.landing.tickets": Names(requests, Ticket=requests.LandRequest),
    "gitteam.work.people.approval": Names(as_text=old_keywords(approval.review_text, dossier="material")),
    "gitteam.work.people.attention": Names(
        hold=attention.block_task, hold_unchecked=attention.block_unchecked, lift_hold=attention.unblock
    ),
    "gitteam.work.people.decide": Names(Proposal=decide.ProposedDecision),
    "gitteam.work.people.person": Names(
        decide,
        JUDGE_VARIABLE=names.JUDGE_VARIABLE,
        sign_of_agent=sign_of_agent,
        require_person=require_person,
        refuse_teammates=refuse_teammates,
    ),
    "gitteam.work.removal.reasons_to_keep": Names(remove, obstacles=remove.find_obstacles, losses=remove.find_losses),
    "gitteam.work.removal.remove": Names(remove),
    "gitteam.work.removal.rescue": Names(rescue),
    "gitteam.work.setup.claude_setup": Names(claude_health),
    "gitteam.work.setup.init": Names(install),
    "gitteam.work.setup.uninstall": Names(install),
    "gitteam.work.spawning.furnish": Names(create_worktree, furnish=create_worktree.create_worktree),
    "gitteam.work.spawning.restore": Names(create_worktree),
    "gitteam.work.spawning.spawn": Names(spawn),
    "gitteam.work.spawning.start": Names(
        spawn, branch_to_adopt=create_worktree.branch_to_adopt, starting_commit=starting_commit
    ),
    "gitteam.work.teammate.claim": Names(MOST_CLAIM_TRAILERS=names.MOST_CLAIM_TRAILERS),
    "gitteam.work.teammate.done": Names(HOLDS_LIFTED_BY_DONE=blocks_lifted_by("done")),
    "gitteam.work.teammate.doubt": Names(declare),
    "gitteam.work.teammate.join": Names(join=join_session),
    "gitteam.work.teammate.plan": Names(declare),
    "gitteam.work.tell": Names(tell),
    "gitteam.work.views.audit": Names(audit, Entry=audit.LogEntry),
    "gitteam.work.views.board": Names(board, Row=board.BoardRow, worktree_problems=health.task_problems),
    "gitteam.work.views.brief": Names(brief),
    "gitteam.work.views.dossier": Names(review_input, Dossier=review_input.ReviewInput),
    "gitteam.work.views.forecast": Names(forecast),
    "gitteam.work.views.owners": Names(owners),
    "gitteam.work.views.progress": Names(
        progress,
        MENDED_BY_HAND=state.FIXED_BY_HAND,
        Need=state.Need,
        Progress=old_fields(state.Progress, must_listen_first="must_read_first"),
    ),
}
