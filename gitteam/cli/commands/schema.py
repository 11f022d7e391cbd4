"""Print the team file's JSON Schema, for editors.

Save it as .gitteam/team.schema.json, and begin the team file with:
# yaml-language-server: $schema=team.schema.json
"""

import json
from argparse import ArgumentParser, Namespace

from gitteam.cli.answer import Answer
from gitteam.team.schema import team_schema

GROUP = "set up"


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def run(args: Namespace) -> Answer:
    schema = team_schema()
    return Answer({"schema": schema}, json.dumps(schema, indent=2))
