import pytest

from gitteam.errors import BadInput
from gitteam.rules.policy import Policy
from gitteam.team.codeowners import MOST_BYTES, parse_codeowners
from gitteam.team.parse import parse_team

TEAM = parse_team(
    b"roles: [{name: a, handles: ['@org/a', '@org/x/a', '@@developer']}, {name: b, handles: [b@example.com]}]",
    "team.yaml",
)
GITLAB = ".gitlab/CODEOWNERS"


def owners(codeowners, path, file="CODEOWNERS", forge=None):
    policy = Policy.compile(TEAM, None, parse_codeowners(codeowners.encode(), file, forge))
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


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("internal/README.md", ["internal/README.md", "docs/internal/README.md"], ["README.md"]),
        ("/docs/*", ["docs/x"], ["docs/a/x", "a/docs/x"]),
        ("docs/*", ["docs/x", "a/docs/x"], ["docs/a/x"]),
        ("/docs/**/*", ["docs/x", "docs/a/x"], ["x"]),
        ("model/db/", ["model/db/a/x", "a/model/db/x"], ["model/x"]),
        ("*.[ch]", ["x.c", "a/.x.h"], ["x.o"]),
        ("\\#x.rb", ["#x.rb"], ["x.rb"]),
        ("my\\ folder/*.md", ["my folder/x.md"], ["my/x.md"]),
    ],
)
def test_patterns_match_as_on_gitlab(pattern, inside, outside):
    assert [path for path in inside + outside if owners(f"{pattern} @org/a", path, GITLAB)] == inside


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("[Code] @org/a|/src/", ["a"]),
        ("\ufeff^[The code][2] @org/x/a\r|/src/\r", ["a"]),
        ("[Code] @org/a|/src/ b@example.com", ["b"]),
        ("[Code] @org/a|[Docs]|/src/", []),
        ("[Code]|/src/ @org/a|[Docs]|* b@example.com", ["a", "b"]),
        ("/src/ @org/a|[Docs]|* @nobody", ["a"]),
        ("[Code]|/src/ @org/a|[Docs]|[CODE]|* b@example.com", ["b"]),
        ("* @org/a|!/src/|/src/x @org/a|[Docs]|* b@example.com", ["b"]),
        ("[Code]|/src/ nobody @@developer", ["a"]),
        ("[Code] @org/a|[Unclosed b@example.com|/src/", ["a"]),
    ],
)
def test_each_of_gitlabs_sections_names_its_own_owners(lines, expected):
    assert owners(lines.replace("|", "\n"), "src/x") == expected


def test_the_forge_or_the_folder_says_whose_rules_apply():
    assert owners("db/x @org/a", "src/db/x", forge="gitlab") == ["a"]
    assert owners("[Code] @org/a\n/src/", "src/x", forge="github") == []
    assert owners("[Code] @org/a\n/src/", "src/x", ".github/CODEOWNERS") == []
