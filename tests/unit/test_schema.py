import json
import re

import jsonschema
import pytest
import yaml

from gitteam.errors import BadInput
from gitteam.team import parse
from gitteam.team.parse import team_schema

from support.project import Place

VALIDATOR = jsonschema.Draft7Validator(team_schema())
TABLES = {
    None: parse.TEAM_KEYS,
    "roles": parse.ROLE_KEYS,
    "gates": parse.GATE_KEYS,
    "lead": parse.LEAD_KEYS,
    "limits": parse.LIMITS_KEYS,
    "worktree": parse.WORKTREE_KEYS,
    "ci": parse.CI_KEYS,
}
KEYS = [(section, key) for section, table in TABLES.items() for key in table]
SAMPLES = [True, "no", 0, 1, 7, 11, 2.5, "5.00", "$5", "45m", "1h30m", "other", ["other"], [], {"a": 1}, None]


def find(schema, wanted):
    """The first value of a keyword, at any depth."""
    if isinstance(schema, dict) and wanted in schema:
        return schema[wanted]
    below = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    return next((found for part in below if (found := find(part, wanted))), None)


def properties(section):
    top = team_schema()["properties"]
    return find(top[section], "properties") if section else top


def document(section, key, value):
    team = {"roles": [{"name": "one", "judge": "other"}, {"name": "other"}], "gates": [{"run": "true"}]}
    part = team.setdefault(section, {}) if section else team
    (part[0] if isinstance(part, list) else part)[key] = value
    return team


def complaints(team):
    try:
        parse.parse_team(yaml.safe_dump(team).encode(), "team.yaml")
    except BadInput as error:
        return error.findings
    return []


def test_the_command_prints_a_valid_schema(tmp_path):
    jsonschema.Draft7Validator.check_schema(json.loads(Place(tmp_path).gitteam("schema").passes().stdout))


@pytest.mark.parametrize("section", TABLES)
def test_it_has_exactly_the_keys_that_gitteam_reads(section):
    assert properties(section).keys() == TABLES[section].keys()


def test_it_accepts_whatever_gitteam_accepts():
    documents = (document(section, key, value) for section, key in KEYS for value in SAMPLES)

    assert [team for team in documents if not complaints(team) and not VALIDATOR.is_valid(team)] == []


def test_its_choices_are_gitteams():
    offered = {
        (section, key): re.sub("use one of ", "", finding.hint).split(", ")
        for section, key in KEYS
        for finding in complaints(document(section, key, "?"))
        if finding.hint.startswith("use one of")
    }

    assert len(offered) >= 9
    assert {(section, key): find(properties(section)[key], "enum") for section, key in offered} == offered


@pytest.mark.parametrize(
    "team",
    [
        {},
        {"roles": []},
        {"roles": [{"agent": "x"}]},
        document("roles", "owns", "/src/"),
        document("roles", "name", "a b"),
        document("roles", "judge_pass", 11),
        document("roles", "timeout", 45),
        document("roles", "budget", "much"),
        document("roles", "read_only", "maybe"),
        document("limits", "teammates", 0),
    ],
)
def test_it_flags_the_usual_mistakes(team):
    assert complaints(team)
    assert not VALIDATOR.is_valid(team)
