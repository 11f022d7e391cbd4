"""The team file's JSON Schema, for editors. `gitteam validate` checks more than it can express."""

from gitteam.team.parse import TEAM_KEYS, Schema, object_schema


def team_schema() -> Schema:
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "gitteam team file"}
    return header | object_schema(TEAM_KEYS, required="roles")
