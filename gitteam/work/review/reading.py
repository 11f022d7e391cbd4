"""Ask the forge about the team's pull requests. `sync` does that for all of them, and `pr` for its own."""

import os
import time

from gitteam.checks.pipeline import Stage, evaluate
from gitteam.errors import Finding, GitteamError, Refusal
from gitteam.forges import client_of
from gitteam.forges.client import Client, ForgeDown, ForgeFailed, NotSignedIn, RateLimited, Request
from gitteam.git.remote import Remote
from gitteam.git.repo import Repo
from gitteam.ledger.local import TaskFiles
from gitteam.ledger.messages import has_unread_message
from gitteam.ledger.pull_requests import editing, known
from gitteam.ledger.reviews import rounds_of
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.sync import team_remote
from gitteam.model.events import EventKind
from gitteam.model.pull_request import Known, Reply, RequestState
from gitteam.model.rules import REQUEST_CLOSED
from gitteam.model.task import Task
from gitteam.narration import warn
from gitteam.rules.progress import closed_request
from gitteam.rules.review import counts_forge_approvals
from gitteam.text import one_line, quoted
from gitteam.work.people.attention import notify
from gitteam.work.review import selection
from gitteam.work.review.approvals import locate, number_in, usable_approvals
from gitteam.work.review.passing_on import pass_on
from gitteam.work.review.replying import reply
from gitteam.work.review.selection import Item

_MOST_OUTPUT = 20_000


def read_pull_requests(repo: Repo) -> list[str]:
    """Read each pull request that may have news, and pass that on. Returns what stood in the way."""
    snapshot = Snapshot.take(repo)
    out = [(task, facts) for task in snapshot.state.tasks.values() if (facts := known(repo, task))]
    wanted = [(task, facts) for task, facts in out if facts.is_open or task.live]
    if not (wanted and snapshot.has_rules):
        return []
    remote = team_remote(repo)
    if (client := client_of(remote, snapshot.team)) is None:
        return []
    if quiet := [facts.problem for _, facts in wanted if facts.quiet_until > time.time()]:
        return quiet[:1]
    notes, outage = [], None
    for task, _ in wanted:
        with editing(repo, task) as facts:
            try:
                if outage:
                    raise outage
                _read(Snapshot.take(repo), remote, client, task, facts)
            except GitteamError as error:
                outage = error if isinstance(error, ForgeDown | NotSignedIn) else None
                # Whoever opens pull requests by hand, with no token, needs no reminder at each sync.
                if facts.number or not isinstance(error, NotSignedIn) or error.is_refused:
                    notes.append(_note_problem(facts, error))
    return list(dict.fromkeys(notes))


def note_outage(repo: Repo, error: GitteamError) -> None:
    """Mark what is known of each open pull request as out of date, when not even git gets an answer."""
    for task in Snapshot.take(repo).state.live():
        if (stored := known(repo, task)) and stored.is_open:
            with editing(repo, task) as facts:
                _note_problem(facts, error)


def before_push(repo: Repo, name: str) -> bool:
    """Read a task's pull request again, and return whether it is open. Refuse if it was closed."""
    snapshot = Snapshot.take(repo)
    task = snapshot.state.named(name)
    try:
        facts = _refreshed(snapshot, task)
    except NotSignedIn:
        facts = known(repo, task)
    if facts and facts.state is RequestState.CLOSED and task.live:
        need = closed_request(task, facts)
        finding = Finding(REQUEST_CLOSED, need.message, f"run {need.command}; {'; '.join(need.details)}")
        raise Refusal(f"open a pull request for {quoted(name)}", finding)
    return facts is not None and facts.is_open


def before_landing(snapshot: Snapshot, task: Task) -> None:
    """Ask again about an approval on the forge that a landing here would rest on, as it may have been withdrawn."""
    role = snapshot.team.role(task.role)
    if counts_forge_approvals(snapshot.team) and role and role.approve and task.live and task.pull_request:
        try:
            _refreshed(snapshot, task)
        except ForgeFailed as error:
            with editing(snapshot.repo, task) as facts:
                facts.approvals = []
                warn(_note_problem(facts, error))


def after_push(repo: Repo, task_id: str, head: str, *, awaits_review: bool) -> None:
    """Note what the pull request now has, and answer the round of review that this push ends."""
    snapshot = Snapshot.take(repo)
    task = snapshot.task(task_id)
    client = client_of(team_remote(repo), snapshot.team) if snapshot.has_rules else None
    with editing(repo, task) as facts:
        facts.number = facts.number or (number_in(task.pull_request) if client else None)
        if facts.head != head:
            facts.head, facts.failing, facts.awaited_review = head, [], awaits_review
            if facts.number and facts.state is not RequestState.CHANGES_REQUESTED:
                facts.state = RequestState.OPEN
        is_at_work = TaskFiles(repo, task.id).live_worker() not in (None, os.getpid())
        # A round outlives a pull request that was merged before its answer, and is then answered on the next.
        is_owed = facts.reply or (facts.number and rounds_of(repo, snapshot.state.oid, task.id).began)
        if is_owed and not (is_at_work or has_unread_message(repo, task.id, Snapshot.take(repo).state.oid)):
            facts.reply = Reply.DUE
        if facts.reply is Reply.DUE and client and facts.number:
            try:
                reply(Snapshot.take(repo), client, task, facts, facts.number)
            except ForgeFailed as error:
                warn(f"the reply is not posted yet: {error.findings[0].message}; gitteam sync tries again")


def _refreshed(snapshot: Snapshot, task: Task) -> Known | None:
    repo = snapshot.repo
    if not (task.pull_request and snapshot.has_rules and (client := client_of(team_remote(repo), snapshot.team))):
        return None
    with editing(repo, task) as facts:
        try:
            _read(snapshot, team_remote(repo), client, task, facts, only_looks=True)
        except ForgeFailed as error:
            if facts.is_open:
                _note_problem(facts, error)
            raise
        return facts


def _read(
    snapshot: Snapshot, remote: Remote, client: Client, task: Task, facts: Known, *, only_looks: bool = False
) -> None:
    request = locate(client, task, facts)
    facts.read_at, facts.problem = time.time(), ""
    if request is None:
        return
    is_own = task.live and snapshot.repo.worktree_of(task.id) is not None
    if facts.reply is Reply.DUE and request.state == "open" and not only_looks:
        reply(snapshot, client, task, facts, request.number)
        snapshot = Snapshot.take(snapshot.repo)
    reviews = client.reviews(request.number) if request.state != "closed" else []
    standing = selection.standing_reviews(request, reviews, client.can_write)
    role = snapshot.team.role(task.role)
    facts.awaited_review |= bool(role and role.approve and counts_forge_approvals(snapshot.team))
    was_closed, failed = facts.state is RequestState.CLOSED, _failed_checks(client, request, facts)
    facts.url, facts.number, facts.head = request.url, request.number, request.head
    facts.approvals = usable_approvals(remote, request, standing)
    is_approved = _is_approved(snapshot, task, facts)
    # Once it is approved, a check that still waits for that has to be run again, which a person should see.
    facts.failing = [name for name, item in failed if item or is_approved]
    facts.state = selection.state_of(request, standing, is_failing=bool(facts.failing), is_approved=is_approved)
    if is_own and request.state == "closed" and not was_closed:
        notify(snapshot, f"{task.name} needs a human: {closed_request(task, facts).message}")
    if is_own and is_approved and any(item is None for _, item in failed):
        client.check_again(request.head, max((one.at for one in reviews if one.verdict == "approved"), default=0))
    if is_own and request.state == "open" and not only_looks:
        comments = selection.comment_items(request.number, reviews, client.comments(request.number), client.can_write)
        checks = [item for _, item in failed if item]
        _pass_on_new(snapshot, task, facts, {EventKind.REVIEW: comments, EventKind.CHECK_FAILED: checks})


def _failed_checks(client: Client, request: Request, facts: Known) -> list[tuple[str, Item | None]]:
    """List the names of the failed checks, each with what to tell the teammate if it can do anything about it."""
    failed: list[tuple[str, Item | None]] = []
    seen, facts.checks_read = facts.checks_read, {}
    for check in client.checks(request.head) if request.state == "open" else ():
        if check.state != "failed":
            continue
        name, run = one_line(check.name), f"{request.head} {check.id}"
        # A log is fetched once, not at each look.
        output = facts.checks_read[run] = seen[run] if run in seen else client.output_of(check)[-_MOST_OUTPUT:]
        item = Item(selection.check_key(request.head, check), f"{quoted(name)} failed on {request.head[:12]}", output)
        only_waits = selection.only_awaits_review(check, output, awaited_review=facts.awaited_review)
        failed.append((name, None if only_waits else item))
    return failed


def _is_approved(snapshot: Snapshot, task: Task, facts: Known) -> bool:
    """True if an approval is of the change that the pull request has now."""
    commits = {one.commit for one in facts.approvals}
    if facts.head in commits or not commits:
        return bool(commits)
    if not (task.live and snapshot.team.role(task.role) and snapshot.repo.commit(facts.head)):
        return False
    return any(map(evaluate(snapshot, task, facts.head, Stage.DONE).still_valid, commits))


def _pass_on_new(snapshot: Snapshot, task: Task, facts: Known, found: dict[EventKind, list[Item]]) -> None:
    if not any(found.values()):
        return
    rounds = rounds_of(snapshot.repo, snapshot.state.oid, task.id)
    new = {kind: [item for item in items if item.key not in rounds.labels] for kind, items in found.items()}
    for kind, items in new.items():
        if items:
            pass_on(snapshot.repo, task.id, kind, items)
    if rounds.began or any(new.values()):
        facts.reply, facts.reviewed = Reply.OWED, facts.reviewed or facts.head


def _note_problem(facts: Known, error: GitteamError) -> str:
    cause = error.findings[0]
    facts.problem = one_line(
        f"a pull request could not be read: {'; '.join(filter(None, [cause.message, cause.hint]))}"
    )
    if isinstance(error, RateLimited):
        facts.quiet_until = time.time() + error.wait_seconds
    return facts.problem
