"""Open or update the pull request of a branch that is pushed."""

import json
import shutil
from typing import NamedTuple

from gitteam.errors import CouldNotCheck, Finding
from gitteam.forges import FORGES, forge_of
from gitteam.forges.client import Client, ForgeFailed, NotFound, NotSignedIn, Proposal
from gitteam.forges.description import merged_body
from gitteam.forges.github_client import create_arguments
from gitteam.forges.programs import Program
from gitteam.forges.site import Site, site_of
from gitteam.git.remote import Remote, remote_names
from gitteam.narration import warn
from gitteam.team.model import PullRequestOptions, Team
from gitteam.text import one_line, quoted

_ACTION = "open the pull request"


class Published(NamedTuple):
    """`outcome` is opened, updated, or pushed: then a person opens it, at `url` if that is known."""

    outcome: str
    url: str | None
    number: int | None = None


def publish(remote: Remote, team: Team, proposal: Proposal, *, may_open: bool = True) -> Published:
    """Update the branch's open pull request and move it to `proposal.base`, or else open one."""
    site = site_of(remote)
    forge = forge_of(site, team)
    try:
        if forge:
            done = _through(forge.client(remote, site), proposal, team.pull_request, may_open)
        else:
            done = try_gh(remote, site, proposal, team.pull_request)
    except ForgeFailed as error:
        error.action, error.findings[0].hint = _ACTION, f"the branch is pushed; {error.findings[0].hint}"
        raise
    link = (forge or FORGES["github"]).link_to_open(site.page, proposal.base, proposal.branch) if site else None
    return done or Published("pushed", link)


def _through(client: Client, proposal: Proposal, options: PullRequestOptions, may_open: bool) -> Published | None:
    try:
        found = client.find(proposal.branch)
    except (NotSignedIn, NotFound) as error:
        # Nobody has to give gitteam a sign-in: a person can open the pull request.
        warn(f"{error.findings[0].message}; {error.findings[0].hint}")
        return None
    if found is None or found.state != "open":
        if not may_open:
            message = f"the pull request of {quoted(proposal.branch)} has just been merged or closed"
            raise ForgeFailed(message, "run gitteam sync")
        made = client.open(proposal, options)
        return Published("opened", made.url, made.number)
    body, base = _new_body(found.body, proposal), proposal.base if proposal.base != found.base else None
    if body or base:
        client.edit(found.number, body=body, base=base)
    return Published("updated", found.url, found.number)


def try_gh(remote: Remote, site: Site | None, proposal: Proposal, options: PullRequestOptions) -> Published | None:
    """Publish through `gh` on a host of no known forge, which may be GitHub Enterprise. None if `gh` cannot.

    The host is not named to `gh api`, which would send it a token before anything says that it is GitHub.
    """
    if not shutil.which("gh"):
        return None
    gh = Program("gh", "GitHub", remote, None)
    # Among several remotes gh prefers one named upstream, which does not have the ledger.
    where = [f"--repo={site.host}/{site.path}"] if site and len(remote_names(remote.repo)) > 1 else []
    fields = "--json=url,body,baseRefName,isCrossRepository"
    listing = gh.run("pr", "list", f"--head={proposal.branch}", "--state=open", fields, *where)
    if listing.returncode:
        warn(f"gh pr list failed with exit code {listing.returncode}: {one_line(listing.stderr, 300)}")
        return None
    try:
        # --head also matches a fork's branch of the same name.
        found = next((row for row in json.loads(listing.stdout) if not row["isCrossRepository"]), None)
    except (ValueError, LookupError, TypeError):
        warn(f"gh pr list printed no JSON: {one_line(listing.stdout, 300)}")
        return None
    if found is None:
        extras = [f"--label={one}" for one in options.labels]
        extras += [f"--reviewer={one.lstrip('@')}" for one in options.reviewers]
        created = _must(gh, *create_arguments(proposal, options), *extras, *where, stdin=proposal.body)
        return Published("opened", created.strip().rpartition("\n")[2] or None)
    body, has_moved = _new_body(found["body"], proposal), found.get("baseRefName", proposal.base) != proposal.base
    if body or has_moved:
        _edit(gh, found["url"], body or found["body"], proposal.base if has_moved else None)
    return Published("updated", found["url"])


def _edit(gh: Program, url: str, body: str, base: str | None) -> None:
    if gh.run("pr", "edit", url, "--body-file=-", *([f"--base={base}"] if base else []), stdin=body).returncode:
        # Before 2.82, `gh pr edit` asks for a field that GitHub has dropped.
        host, _, path = url.partition("://")[2].replace("/pull/", "/pulls/").partition("/")
        fields = json.dumps({"body": body} | ({"base": base} if base else {}))
        _must(gh, "api", f"repos/{path}", f"--hostname={host}", "--method=PATCH", "--input=-", stdin=fields)


def _must(gh: Program, *arguments: str, stdin: str) -> str:
    done = gh.run(*arguments, stdin=stdin)
    if done.returncode:
        message = f"gh {' '.join(arguments[:2])} failed with exit code {done.returncode}"
        hint = "the branch is pushed; fix what gh reports, then run the command again"
        raise CouldNotCheck(_ACTION, Finding("gh-failed", message, hint, output=done.stderr, unchecked=True))
    return done.stdout


def _new_body(existing: str, proposal: Proposal) -> str | None:
    """Return the updated description, or None if it is up to date. A browser saves it with CRLF."""
    existing = existing.replace("\r\n", "\n")
    wanted = merged_body(existing, proposal.body)
    return wanted if wanted.strip() != existing.strip() else None
