import itertools
import json

import pytest

from gitteam.rules.ownership import ClaimSet, PathSet, WriteContext, check_paths
from gitteam.rules.path_matching import PathFolding
from gitteam.rules.policy import Policy
from gitteam.team.parse import parse_team

from support.project import TEAM


def policy_of(text, spelling=None):
    return Policy.compile(parse_team(text.encode(), "team.yaml"), spelling)


def holder(name, claims=(), grants=(), spelling=None):
    paths = (PathSet.of(given, spelling or PathFolding()) for given in (claims, grants))
    return ClaimSet(name, f"{name}-1", name, *paths)


def outcome(path, team=TEAM, own=None, others=(), ignored=()):
    ruling = check_paths(policy_of(team), WriteContext(own or holder("api"), others), [path], ignored)
    return ruling.findings[0].rule if ruling.findings else "claim" if ruling.to_claim else "free"


@pytest.mark.parametrize(
    ("path", "facts", "expected"),
    [
        ("src/api/x.py", {}, "claim"),
        ("src/api/x.py", {"own": holder("api", ["src/api/x.py"])}, "free"),
        ("README.md", {}, "claim"),
        ("README.md", {"team": TEAM + "unowned: refuse"}, "unowned-path"),
        ("README.md", {"others": [holder("web", ["README.md"])]}, "claimed-path"),
        ("README.md", {"others": [holder("web", ["README.md.bak", "a/README.md"])]}, "claim"),
        ("README.md", {"others": [holder("web", ["README.md"])], "team": TEAM + "claims: warn"}, "free"),
        ("CHANGELOG.md", {"others": [holder("web", ["CHANGELOG.md"])]}, "free"),
        ("src/web/a.ts", {}, "foreign-path"),
        ("src/web/a.ts", {"ignored": ["src/web/a.ts"]}, "free"),
        ("src/web/a.ts", {"own": holder("api", grants=["src/web/a.ts"])}, "free"),
        ("src/web/a.ts", {"own": holder("api", grants=["src/web/"])}, "free"),
        ("src/api/x.py", {"others": [holder("web", grants=["src/api/"])]}, "claimed-path"),
        ("README.md", {"own": holder("reviewer", grants=["README.md"])}, "read-only"),
        ("x.log", {"own": holder("reviewer"), "ignored": ["x.log"]}, "free"),
        (".gitteam/tasks/reviewer-1.yaml", {"own": holder("reviewer")}, "free"),
        (".gitteam/tasks/web-1.yaml", {"own": holder("api", grants=[".gitteam/"])}, "protected-path"),
        (".gitteam/team.yaml", {"own": holder("api", grants=[".gitteam/"])}, "free"),
        (".claude/settings.local.json", {"ignored": [".claude/settings.local.json"]}, "protected-path"),
        (".github/workflows/ci.yml", {}, "protected-path"),
        ("CODEOWNERS", {}, "protected-path"),
        ("CODEOWNERS", {"team": TEAM + "protected: ['!/CODEOWNERS']"}, "claim"),
        ("CHANGELOG.md", {"team": TEAM + "protected: ['*.md']"}, "protected-path"),
    ],
)
def test_who_may_write_a_path(path, facts, expected):
    assert outcome(path, **facts) == expected


@pytest.mark.parametrize(
    ("winner", "loser", "path"),
    [
        ("/src/db/", "/src/", "src/db/x.py"),
        ("src/db/", "src/", "src/db/x.py"),
        ("/src/db/**", "/src/**", "src/db/x.py"),
        ("/src/*.sql", "/src", "src/x.sql"),
        ("/src/x.py", "*.py", "src/x.py"),
        ("defects.md", "/docs/", "docs/defects.md"),
        ("*.py", "**", "src/x.py"),
        ("/src/", "*", "src/x.py"),
    ],
)
def test_the_more_specific_pattern_wins_in_any_order_and_against_shared(winner, loser, path):
    roles = [{"name": "a", "owns_files": [winner]}, {"name": "b", "owns_files": [loser]}]
    for order in itertools.permutations(roles):
        assert [match.group for match in policy_of(json.dumps({"roles": order})).ownership(path).owners] == ["a"]
    assert policy_of(json.dumps({"roles": roles[1:], "shared": [winner]})).ownership(path).shared


@pytest.mark.parametrize(
    ("one", "other", "path"),
    [("/src/", "*.py", "src/x.py"), ("/src/", "tests/", "src/tests/x.py"), ("/a/*.py", "/a/b*", "a/b.py")],
)
def test_with_no_winner_two_roles_contest_a_path_and_a_role_keeps_it_against_shared(one, other, path):
    roles = [{"name": "api", "owns_files": [one]}, {"name": "web", "owns_files": [other]}]

    assert {outcome(path, json.dumps({"roles": roles}), holder(name)) for name in ("api", "web")} == {"contested-path"}
    assert outcome(path, json.dumps({"roles": roles[1:], "shared": [one]})) == "foreign-path"


def test_on_a_case_insensitive_disk_another_spelling_is_the_same_path():
    spelling = PathFolding(ignore_case=True)
    seat = WriteContext(holder("api"), [holder("web", ["README.md"], spelling=spelling)])

    ruling = check_paths(policy_of(TEAM, spelling), seat, ["SRC/WEB/a.ts", "readme.MD", ".GITTEAM/team.yaml"])

    assert [finding.rule for finding in ruling.findings] == ["foreign-path", "claimed-path", "protected-path"]


def test_many_lookups_give_the_same_answers_as_a_few():
    paths = PathSet.of(["a", "b/c"], PathFolding())

    assert {("a" in paths, "b" in paths, "b/c" in paths) for _ in range(50)} == {(True, False, True)}
