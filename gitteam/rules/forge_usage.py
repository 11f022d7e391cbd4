"""Check an agent's use of a forge's CLI, which is signed in as the person who started it."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from gitteam.errors import Finding
from gitteam.model.actor import PERSON, STOP_AT_DONE, Actor
from gitteam.rules.options import Arguments


class Act(Enum):
    APPROVE = auto()
    MERGE = auto()
    # It would come back as a reviewer's words, to the teammate and to its judge.
    COMMENT = auto()
    REPORT_CHECK = auto()
    SHOW_TOKEN = auto()


_VALUED_OPTIONS = (
    "-R --repo --hostname --login --remote -X --method -H --header -q --jq --template --input"
    " -F --field --raw-field -b --body -m --message --title --description"
)
_NOUNS = {"gh": ("pr",), "glab": ("mr",), "tea": ("pulls", "pull", "pr")}
_VERBS = {
    "gh": {"merge": Act.MERGE, "review": Act.COMMENT, "comment": Act.COMMENT},
    "glab": {"merge": Act.MERGE, "accept": Act.MERGE, "approve": Act.APPROVE},
    "tea": {
        **dict.fromkeys(("merge", "m"), Act.MERGE),
        **dict.fromkeys(("approve", "lgtm", "a", "review"), Act.APPROVE),
        "reject": Act.COMMENT,
    },
}
# What a request that writes does, by its path. The first that fits counts.
_PATHS = {
    r"/(pulls|merge_requests)/[^/]+/merge$|/merges$|/merge_trains/": Act.MERGE,
    r"/pulls/[^/]+/reviews\b|/merge_requests/[^/]+/approve$": Act.APPROVE,
    r"/(pulls|issues)/.*\bcomments\b|/merge_requests/[^/]+/(notes|discussions)\b": Act.COMMENT,
    r"/(statuses|check-runs)\b": Act.REPORT_CHECK,
}
_MUTATIONS = {
    r"mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest|mergeBranch|mergeRequestAccept": Act.MERGE,
    r"(add|submit|dismiss)PullRequestReview": Act.APPROVE,
    r"addComment|addPullRequestReview\w+|create(Diff)?Note": Act.COMMENT,
}


def forge_objection(actor: Actor, program: str, args: Sequence[str]) -> Finding | None:
    """Say why the actor may not run `gh`, `glab` or `tea` with these arguments. Reading is always allowed."""
    act = None if actor.kind == PERSON else act_of(program, args)
    if act is Act.APPROVE:
        hint = "leave the review to a person; gitteam brings it to the teammate"
        return Finding("human-only", "only a person can review or approve a pull request", hint)
    if act is None or actor.may_lead:
        return None
    if act is Act.MERGE:
        return Finding("lead-only", "merging a pull request is for the lead or a person", STOP_AT_DONE)
    if act is Act.COMMENT:
        hint = "put it in your closing message, which gitteam posts as your reply to a review, or run gitteam ask TEXT"
        return Finding("lead-only", "a comment on the forge would pass for a person's", hint)
    if act is Act.REPORT_CHECK:
        return Finding("lead-only", "a teammate cannot report a check's result", "fix the cause, and run gitteam done")
    return Finding("lead-only", "a teammate gets no token of the forge", f"{program} itself can read what you need")


def act_of(program: str, args: Sequence[str]) -> Act | None:
    given = Arguments(args, _VALUED_OPTIONS + (" -f" if "api" in args[:3] else ""))
    noun, verb, more = [*given.operands, "", "", ""][:3]
    if given.has("--help"):
        return None
    if noun == "api":
        return _act_of_request(given, verb, args)
    if noun == "auth":
        return Act.SHOW_TOKEN if verb == "token" or given.has("--show-token -t") else None
    if (program, noun) == ("tea", "comment") or (program, noun, verb) == ("gh", "issue", "comment"):
        return Act.COMMENT
    if noun not in _NOUNS[program]:
        return None
    if verb == "review" and given.has("--approve -a"):
        return Act.APPROVE
    if given.has("--auto-merge"):
        return Act.MERGE
    if program == "glab" and verb in ("note", "comment"):
        return None if more == "list" else Act.COMMENT
    return _VERBS[program].get(verb)


def _act_of_request(given: Arguments, endpoint: str, args: Sequence[str]) -> Act | None:
    path = "/" + endpoint.partition("?")[0].strip("/")
    if path.endswith("/graphql"):
        text = " ".join(args)
        return next((act for names, act in _MUTATIONS.items() if re.search(rf"\b({names})\s*\(", text)), None)
    # With fields, the method is POST unless another is named.
    method = given.value("-X --method") or ("POST" if given.has("-f -F --field --raw-field --input") else "GET")
    if method.upper() in ("GET", "HEAD"):
        return None
    return next((act for pattern, act in _PATHS.items() if re.search(pattern, path)), None)
