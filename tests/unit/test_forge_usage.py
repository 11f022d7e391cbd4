"""What an agent may do with a forge's CLI."""

import shlex

import pytest

from gitteam.guards.shell.screen import may_matter
from gitteam.model.actor import JUDGE, LEAD, PERSON, TEAMMATE, Actor
from gitteam.rules.forge_usage import Act, act_of, forge_objection

ACTS = {
    Act.APPROVE: [
        "gh pr review 3 --approve",
        "gh -R o/r pr review -ab --help",
        "glab mr approve",
        "tea pulls lgtm 3",
        "gh api repos/o/r/pulls/3/reviews -f event=APPROVE",
        "glab api -X POST projects/:id/merge_requests/3/approve",
        "gh api graphql -f 'query=mutation { addPullRequestReview (input: $in) { clientMutationId } }'",
    ],
    Act.MERGE: [
        "gh pr merge -m 3",
        "gh pr --repo o/r merge --auto --squash",
        "glab mr accept 3",
        "glab mr create --fill --auto-merge",
        "tea pr m 3",
        "gh api --method=put /repos/o/r/pulls/3/merge/",
        "glab api -XPUT 'projects/1/merge_requests/3/merge?squash=true'",
        "gh api graphql -F 'query=mutation{mergePullRequest(input:$in){clientMutationId}}'",
    ],
    Act.COMMENT: [
        "gh pr comment -b Fixed",
        "gh pr review --comment -b -a",
        "gh issue comment 3 -F reply.md",
        "glab mr note -m list",
        "tea comment 3 Fixed",
        "gh api repos/o/r/pulls/3/comments/8/replies --input reply.json",
    ],
    Act.REPORT_CHECK: ["gh api -f state=success repos/o/r/statuses/abc"],
    Act.SHOW_TOKEN: ["gh auth token", "glab auth status --show-token"],
    None: [
        "gh",
        "gh pr view 3 --comments",
        "gh pr checks",
        "gh pr merge --help",
        "gh pr list --search merge",
        "gh run view 5 --log-failed",
        "gh auth status",
        "glab mr approvers",
        "glab mr note list",
        "tea pulls",
        "gh api repos/o/r/pulls/3/merge",
        "gh api -X GET repos/o/r/pulls/3/reviews -f per_page=100",
        "gh api graphql -f 'query={ viewer { login } }'",
    ],
}


@pytest.mark.parametrize("act", ACTS)
def test_what_a_command_does_on_the_forge(act):
    for command in ACTS[act]:
        program, *args = shlex.split(command)
        assert (command, act_of(program, args), may_matter(command)) == (command, act, True)


@pytest.mark.parametrize(
    ("kind", "rules"),
    [
        (TEAMMATE, ["human-only", *["lead-only"] * 4]),
        (JUDGE, ["human-only", *["lead-only"] * 4]),
        (LEAD, ["human-only"]),
        (PERSON, []),
    ],
)
def test_who_may_do_it(kind, rules):
    found = (forge_objection(Actor(kind), "gh", shlex.split(commands[0])[1:]) for commands in ACTS.values())
    assert [finding.rule for finding in found if finding] == rules
