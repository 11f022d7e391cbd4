import json

import pytest

from gitteam.errors import BadInput
from gitteam.team.parse import parse_team

from support.project import TEAM


def parse(text, file="team.yaml"):
    return parse_team(text if isinstance(text, bytes) else text.encode(), file)


def problems(text, file="team.yaml"):
    with pytest.raises(BadInput) as raised:
        parse(text, file)
    return [(finding.message, finding.hint) for finding in raised.value.findings]


def test_only_roles_and_their_names_are_required():
    team = parse("roles: [{name: coder}]")

    assert (team.roles[0].judge_pass, team.roles[0].judge_rounds, team.roles[0].env_allow) == (7, 3, None)
    assert (team.unowned, team.claims, team.landing, team.limits.teammates) == ("claim", "exclusive", "merge", None)


def test_every_error_comes_at_once_with_its_line_and_remedy():
    text = """\
roles:
  - name: api
    own_files: [/src/]
    judge: api
    budget: lots
  - name: web
    judge: reviwer
    timeout: 45
    owns_files: [/docs/]
  - name: reviewer
    owns_files: [/docs/]
    model: a
    model: b
unowned: deny
"""

    assert problems(text) == [
        ("team.yaml:3: unknown key 'own_files'", "did you mean 'owns_files'?"),
        ("team.yaml:4: role 'api' is its own judge", "name another role as the judge"),
        ("team.yaml:5: budget: 'lots' is not an amount above zero", "write US dollars, as in 5 or 2.50"),
        ("team.yaml:7: unknown judge 'reviwer'", "did you mean 'reviewer'?"),
        ("team.yaml:8: timeout: '45' is not a duration", "give it a unit, as in 90s, 45m or 1h30m"),
        (
            "team.yaml:11: '/docs/' already belongs to role 'web' on line 9",
            "give it to one role, or list it under shared",
        ),
        ("team.yaml:13: 'model' is already set on line 12", "keep one of them"),
        ("team.yaml:14: unowned: 'deny' is not a choice", "use one of claim, refuse"),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        TEAM.replace("\n", "\r\n").encode(),
        TEAM.encode("utf-8-sig"),
        TEAM.encode("utf-16"),
        TEAM.replace("\n", "  # a comment\n").encode(),
        TEAM.replace("[/src/api/]", "/src/api/").encode(),
        TEAM.replace("/src/api/", "./src/api/").encode(),
        TEAM.replace("true", "Yes").encode(),
        (TEAM + "---\n").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert parse(saved) == parse(TEAM)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_json_has_the_same_keys_and_may_hold_tabs_and_escapes(encoding):
    role = {"name": "qa", "owns_files": ["d/\U0001f41e.md"], "approve": True, "judge": None, "budget": 5}
    text = json.dumps({"roles": [role]}, indent="\t").replace("d/", "d\\/").replace("\n", "\r\n")

    (read,) = parse(text.encode(encoding), "team.json").roles

    assert (read.owns_files[0].text, read.approve, read.judge, read.budget) == ("d/\U0001f41e.md", True, None, 5)


@pytest.mark.parametrize(
    ("key", "written", "value"),
    [
        ("budget", "5", 5),
        ("budget", "$5", 5),
        ("budget", '"2.50 USD"', 2.5),
        ("timeout", "1h30m", 5400),
        ("timeout", "90 seconds", 90),
        ("timeout", "1.5h", 5400),
        ("judge_pass", "7.5", 7.5),
        ("command", "codex exec '{prompt}'", ("codex", "exec", "{prompt}")),
        ("env_allow", "[]", ()),
    ],
)
def test_values_as_people_write_them(key, written, value):
    assert getattr(parse(f"roles:\n- name: a\n  {key}: {written}").roles[0], key) == value


@pytest.mark.parametrize("name", ["no", "007", "1.10", "on"])
def test_a_name_is_never_taken_for_a_number_or_a_flag(name):
    assert parse(f"roles: [{{name: {name}}}]").roles[0].name == name


def test_roles_can_share_defaults_through_a_merge_key():
    team = parse("roles:\n- &first {name: a, model: opus}\n- {<<: *first, name: b}")

    assert [(role.name, role.model) for role in team.roles] == [("a", "opus"), ("b", "opus")]


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        ("", "expected keys", "roles"),
        ("roles: []", "no roles", "add one"),
        ("roles: [{model: x}]", "'name' is missing", "add name"),
        ("roles: [{name: a b}]", "branch name", "letters"),
        ("roles: [{name: a}, {name: A}]", "already on line", "rename"),
        ("roles: [{name: a, resolve_by: judge}]", "no judge", "add judge"),
        ("roles: [{name: a, judge_pass: 70}]", "from 0 to 10", "such as 7"),
        ("roles: [{name: a, judge_rounds: 0}]", "from 1 up", "digits"),
        ("roles: [{name: a, budget: '1,50'}]", "not an amount", "2.50"),
        ("roles: [{name: a, env_deny: 'A, B'}]", "variable", "[PATH"),
        ("roles: [{name: a, read_only: maybe}]", "neither true nor false", "true or false"),
        ("roles:\n\t- name: a", "team.yaml:2", "not tabs"),
        (TEAM + "protected: [*.py]", "unquoted *", '"*.py"'),
        (TEAM + "protected:\n- **/x", "unquoted *", '"*.py"'),
        (TEAM + "protected: [*lock]", "alias", '"*.py"'),
        (TEAM + "protected:\n- !/src/db/", "tag", "in quotes"),
        (TEAM + "protected: [src\\db]", "backslash", "src/db"),
        (TEAM + 'protected: ["src\\db"]', "escape", "forward slashes"),
        (TEAM + 'protected: ["src\\api"]', "backslash", "forward slashes"),
        (TEAM + "protected: [../x]", "can match nothing", "from the repository's top"),
        (TEAM + "protected: ['[z-a]']", "not a gitignore pattern", "/src/"),
        (TEAM + "protected: ['[[:alpha:]]']", "character class", "[a-z]"),
        (TEAM + "protected: ['" + "a" * 5000 + "']", "longer than 4,096", "shorten"),
        (TEAM + "protected: ['a[b']", "not a gitignore pattern", "/src/"),
        (TEAM + "gates: [{run: x, roles: [ap]}]", "unknown role", "'api'"),
        (TEAM + "gates: [{run: ' '}]", "runs nothing", "command"),
        (TEAM + "approvers: [ana]", "not an approver", "SSH public key"),
        (TEAM + "---\nroles: []", "second document", "---"),
        ("version: 3\nnew_key: 1", "newer than this gitteam", "upgrade"),
        (b"roles: \xff", "not plain text", "UTF-8"),
        ("#" * 2_000_000, "larger than 1024 KiB", "shorten"),
        ("[" * 100, "nested", "flatten"),
        ("[" * 100_000, "nest", ""),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12)),
            "expanded",
            "aliases",
        ),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_names_its_cause_and_the_fix(text, cause, remedy):
    message, hint = problems(text)[0]

    assert cause in message
    assert remedy in hint
