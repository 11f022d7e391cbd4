import pytest

from gitteam.errors import BadInput
from gitteam.rules.policy import Policy
from gitteam.team.codeowners import MOST_BYTES, parse_codeowners
from gitteam.team.parse import parse_team

TEAM = parse_team(b"roles: [{name: a, handles: ['@org/a']}, {name: b, handles: [b@example.com]}]", "team.yaml")


def owners(codeowners, path):
    policy = Policy.compile(TEAM, None, parse_codeowners(codeowners.encode(), "CODEOWNERS"))
    return [match.group for match in policy.ownership(path).owners]


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("*", ["x", "a/b/x"], []),
        ("**/*", ["x", "a/b/x"], []),
        ("*.js", ["x.js", "a/x.js"], ["x.JS", "x.json"]),
        ("docs/*", ["docs/x.md"], ["docs/a/x.md", "a/docs/x.md"]),
        ("/*", ["x"], ["a/x"]),
        ("apps/", ["apps/x", "a/apps/b/x"], ["apps"]),
        ("/docs/", ["docs/a/x"], ["a/docs/x"]),
        ("**/logs", ["logs/x", "a/b/logs/c/x"], ["a/logs.txt"]),
        ("/apps/one", ["apps/one", "apps/one/x"], ["apps/ones"]),
        ("my\\ folder/", ["my folder/x"], ["my/x"]),
        ("/pages/\\[id\\]/", ["pages/[id]/x"], ["pages/i/x"]),
        ("[ab].py", [], ["a.py", "[ab].py"]),
        ("/site/[lang]/", ["site/[lang]/x"], ["site/l/x"]),
        ("*.[ch]", ["x.[ch]"], ["x.c"]),
        ("!x", [], ["x", "!x"]),
    ],
)
def test_patterns_match_as_on_github(pattern, inside, outside):
    assert [path for path in inside + outside if owners(f"{pattern} @org/a", path)] == inside


def test_the_last_match_wins_even_if_it_is_broader_or_names_nobody():
    assert owners("/src/db/ @org/a\n/src/ b@example.com", "src/db/x") == ["b"]
    assert owners("/src/ @org/a\n/src/db", "src/db/x") == []
    assert owners("/src/ @org/a\n/src/db no-owner", "src/db/x") == ["a"]


def test_a_file_as_an_editor_saves_it_reads_the_same():
    assert owners("\ufeff/src/\t@Org/A # not b@example.com\r\n\r\n  # /src/ b@example.com\r\n", "src/x") == ["a"]


def test_a_file_that_github_would_not_load_is_an_error():
    with pytest.raises(BadInput, match="larger than"):
        parse_codeowners(b"#" * (MOST_BYTES + 1), "CODEOWNERS")
