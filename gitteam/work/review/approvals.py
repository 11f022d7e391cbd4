"""Find a task's pull request on the forge, and the approvals that it has there."""

import contextlib
import re
from collections.abc import Sequence

from gitteam.errors import CouldNotCheck, Finding
from gitteam.forges import client_of
from gitteam.forges.client import Client, ForgeFailed, NotFound, Request, Review
from gitteam.git.remote import Remote
from gitteam.model.pull_request import Approval, Known
from gitteam.model.task import Task
from gitteam.team.model import Team
from gitteam.work.review.selection import approvals_among, standing_reviews


def number_in(link: str) -> int | None:
    match = re.search(r"://.*/(?:pulls?|merge_requests)/(\d+)$", link)
    return int(match[1]) if match else None


def locate(client: Client, task: Task, facts: Known) -> Request | None:
    """Find the task's pull request. An earlier task of the same name may have left one on the same branch."""
    request = None
    if number := facts.number or number_in(facts.link):
        request = client.request(number)
        if request.state != "closed":
            return request
    # A person may have opened it by hand, or opened another in place of a closed one.
    found = client.find(task.branch)
    return found if found and (found.state == "open" or found.head == facts.head) else request


def usable_approvals(remote: Remote, request: Request, standing: Sequence[Review]) -> list[Approval]:
    """Keep the approvals whose commits can be had, as only the commit itself shows what was approved."""
    approvals, repo = [] if request.state == "closed" else approvals_among(standing), remote.repo
    for commit in {one.commit for one in approvals if not repo.commit(one.commit)}:
        with contextlib.suppress(CouldNotCheck):
            remote.fetch_commits([commit])
    return [one for one in approvals if repo.commit(one.commit) == one.commit]


def connect(remote: Remote | None, team: Team) -> tuple[Remote, Client]:
    """Find the forge that can verify an approval. Raises `CouldNotCheck` if there is none."""
    if remote and (client := client_of(remote, team)):
        return remote, client
    hint = f"name it with forge: in {team.file}" if remote else "add the remote, and leave out --no-fetch"
    message = "the approval may be on the pull request, but there is no forge to ask"
    raise CouldNotCheck("verify the approval", Finding(ForgeFailed.rule, message, hint, unchecked=True))


def approvals_on_forge(remote: Remote, client: Client, task: Task) -> list[Approval]:
    """Ask the forge for a task's approvals, and do not go by what this clone remembers."""
    request = client.find(task.branch)
    if (request is None or request.state != "open") and (number := number_in(task.pull_request)):
        with contextlib.suppress(NotFound):
            # The link is only the ledger's word, so it cannot stand in for the branch's open pull request.
            linked = client.request(number)
            request = linked if linked.state == "merged" else request
    if request is None:
        return []
    standing = standing_reviews(request, client.reviews(request.number), client.can_write)
    return usable_approvals(remote, request, standing)
