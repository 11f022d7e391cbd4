import json
import random

import pytest

from gitteam.rules.path_matching import PathFolding, matching
from gitteam.rules.policy import Policy
from gitteam.team.parse import parse_team
from gitteam.team.patterns import literal_pattern, parse_pattern

from support.project import Project

NAMES = ["a", "b", "ab", "a.py", "b.py", ".a", "a b", "A", "-a", "a*", "[a]", "a\n", "a.b.c", "#a", "!a"]
# No "a**": git 2.39 reads it as "a" and then "**", against its own manual. Git 2.56 and gitteam do not.
PIECES = ["a", "b", "ab", "*", "**", "***", "?", "*.py", "a*", "*b", "[ab]", "[!a]", "[a-c]*", "a[!x]b", ".*"]
PIECES += [
    "a.py",
    "a b",
    "a\\*",
    "\\[a]",
    "a?",
    "*.*",
    "*.b.c",
    "\\#a",
    "\\!a",
    "*.[p]y",
    "a ",
    "[]a]",
    "[a-]*",
    "[^a-b]*",
    "a\\ ",
]


def test_single_patterns_agree_with_git_check_ignore(tmp_path):
    chance = random.Random(2026)
    repo = Project.plain(tmp_path / "repo", {"x": ""})
    paths = sorted({"/".join(chance.choices(NAMES, k=chance.randint(1, 4))) for _ in range(150)})
    patterns = {
        chance.choice(["", "/"]) + "/".join(chance.choices(PIECES, k=chance.randint(1, 3))) + chance.choice(["", "/"])
        for _ in range(1200)
    }
    # Each pattern gets a folder of its own, so that one git call answers for all.
    folders = {f"d{number}": pattern for number, pattern in enumerate(sorted(patterns))}
    repo.write({f"{folder}/.gitignore": pattern + "\n" for folder, pattern in folders.items()})
    asked = "".join(f"{folder}/{path}\0" for folder in folders for path in paths)

    by_git = set(repo.git("check-ignore", "-z", "--stdin", "--no-index", stdin=asked).split("\0"))

    assert len(by_git) > 5000
    for folder, pattern in folders.items():
        assert matching([parse_pattern(pattern)], paths) == [p for p in paths if f"{folder}/{p}" in by_git], pattern


def test_the_last_matching_pattern_of_a_list_wins_per_file():
    patterns = [parse_pattern(text) for text in ("/src/", "!/src/db/", "/src/db/seed.py")]

    assert matching(patterns, ["src/a.py", "src/db/x.py", "src/db/seed.py"]) == ["src/a.py", "src/db/seed.py"]


def test_a_literal_pattern_matches_its_path_and_no_other():
    names = [*(name for name in NAMES if name.isprintable()), "a?", "a\\b", "a ", "app/[id]/page.tsx", "x\ny", "\udcff"]

    for name in names:
        assert matching([parse_pattern(literal_pattern(name))], names) == [name]


def test_many_wildcards_take_no_exponential_time():
    pattern = parse_pattern("**/" * 30 + "*a" * 30 + "b")

    assert matching([pattern], ["/".join(["a" * 200] * 30)]) == []


def test_spellings_that_the_disk_takes_for_one_path_match_alike():
    paths = ["SRC/Caf\u00e9/a", "src/cafe\u0301/a"]
    patterns = [parse_pattern("/src/caf\u00e9/")]

    assert matching(patterns, paths) == []
    assert matching(patterns, paths, PathFolding(normalize=True)) == paths[1:]
    assert matching(patterns, paths, PathFolding(ignore_case=True, normalize=True)) == paths


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("/app/[id]/", ["app/[id]/page.tsx", "app/i/x", "app/d/x"], ["app/id/x", "app/[i]/x"]),
        ("/app/[user-id]/*.tsx", ["app/[user-id]/a.tsx"], ["app/[user-id]/a.ts"]),
        ("[...slug].astro", ["a/[...slug].astro", "s.astro"], ["[slug].astro"]),
        ("/[[...all]]/[0-9]*", ["[[...all]]/1a"], ["[[...all]]/a"]),
        ("/a/[x=int]-[y]", ["a/[x=int]-[y]", "a/x-[y]"], ["a/[x]-[y]"]),
    ],
)
def test_brackets_match_as_a_name_and_as_a_class(pattern, inside, outside):
    assert matching([parse_pattern(pattern)], inside + outside) == inside


def test_a_name_in_brackets_is_as_specific_as_any_other():
    roles = {"a": "/app/", "b": "/app/[id]/", "c": "/app/[id]/edit/", "d": "/app/[id]/edit/[tab].tsx"}
    team = {"roles": [{"name": name, "owns_files": [pattern]} for name, pattern in roles.items()]}
    policy = Policy.compile(parse_team(json.dumps(team).encode(), "team.yaml"))
    paths = ["app/x", "app/[id]/x", "app/[id]/edit/x", "app/[id]/edit/[tab].tsx"]

    assert [[owner.group for owner in policy.ownership(path).owners] for path in paths] == [["a"], ["b"], ["c"], ["d"]]


@pytest.mark.parametrize("pattern", ["/third/lib/", "lib/", "/third/lib/**", "/third/*/", "/third/lib/*"])
def test_a_folder_pattern_matches_a_submodule_only(pattern):
    patterns = [parse_pattern(pattern)]

    assert matching(patterns, ["third/lib"], PathFolding(is_submodule=lambda _: True)) == ["third/lib"]
    assert matching(patterns, ["third/lib"]) == []
    assert (
        matching([parse_pattern("/**"), parse_pattern(f"!{pattern}")], ["third/lib"], PathFolding(is_submodule=bool))
        == []
    )
