"""Write docs/commands.md from each command's own help: python docs/make_commands.py"""

import argparse
from pathlib import Path

from gitteam.cli.parser import GROUPS, command_names, command_parser, load_command

PAGE = Path(__file__).with_name("commands.md")
HEAD = """\
# Commands

<!-- Made from --help by docs/make_commands.py. -->

Every command takes `--json` and `--help`. The [exit codes](how-it-works.md#three-outcomes) are 0 passed, 1 refused,
2 bad usage or team file, and 3 could not check. Nothing prompts without a terminal.
"""


def spelling(action):
    """Spelt here, since argparse lays its own text out differently in each Python version."""
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    value = "" if action.nargs == 0 else value + "..." * (action.nargs in ("*", "+"))
    return f"{', '.join(action.option_strings)} {value}".strip()


def section(name):
    parser = command_parser(name)
    actions = [one for one in parser._actions if one.dest not in ("help", "json") and one.help != argparse.SUPPRESS]
    operands = [one for one in actions if not one.option_strings]
    usage = [f"[{spelling(one)}]" if one.nargs in ("?", "*") else spelling(one) for one in operands]
    rows = [f"- `{spelling(one)}`: {one.help}" for one in actions if one.help]
    return "\n\n".join(filter(None, [f"### `{' '.join([name, *usage])}`", parser.description.strip(), "\n".join(rows)]))


def render():
    parts = [HEAD.strip()]
    for group in GROUPS:
        parts.append(f"## {group[0].upper()}{group[1:]}")
        parts += [section(name) for name in command_names() if group == load_command(name).GROUP]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
