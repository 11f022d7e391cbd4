"""Write docs/commands.md from each command's own help: python docs/make_commands.py"""

import argparse
from pathlib import Path

from gitteam.cli.parser import GROUPS, command_names, command_parser, load_command

PAGE = Path(__file__).with_name("commands.md")
HEAD = """\
# Commands

<!-- Made from --help by docs/make_commands.py. -->

Every command takes `--json` and `--help`. The [exit codes](formats.md#exit-codes) are 0 passed, 1 refused,
2 bad usage or team file, and 3 could not check. Nothing prompts without a terminal.
`git team COMMAND` works too, but git takes `git team --help` for itself, so use `git team help`.

The commands under [Decide](#decide) take `--sign-key FILE`, which signs with that SSH key in place of asking y/N.
Those under [Teammates](#teammates), but for `join`, take `--as NAME` when they are not run in the teammate's worktree.
"""
SAID_ONCE = {"decide": "--sign-key", "teammates": "--as"}


def spelling(action):
    """Spelt here, since argparse lays its own text out differently in each Python version."""
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    value = "" if action.nargs == 0 else value + "..." * (action.nargs in ("*", "+"))
    return f"{', '.join(action.option_strings)} {value}".strip()


def section(name):
    parser = command_parser(name)
    in_head = {"--help", "--json", SAID_ONCE.get(load_command(name).GROUP)}
    actions = [one for one in parser._actions if in_head.isdisjoint(one.option_strings)]
    actions = [one for one in actions if one.help != argparse.SUPPRESS]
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
