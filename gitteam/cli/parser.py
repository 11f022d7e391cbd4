"""Build the argument parser from the modules in `commands/`, loading only the one that is run."""

import argparse
import importlib
import os
from functools import partial
from types import ModuleType
from typing import NoReturn

import gitteam
from gitteam.errors import BadInput, Finding
from gitteam.text import quoted

GROUPS = ("set up", "run a team", "look", "decide", "teammates", "CI")
_EXIT_CODES = "exit codes: 0 passed, 1 refused, 2 bad usage or team file, 3 could not check"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput("read the command line", Finding("bad-usage", message, f"see {self.prog} --help"))


def command_names() -> list[str]:
    files = os.listdir(os.path.join(os.path.dirname(__file__), "commands"))
    return sorted(file.removesuffix(".py") for file in files if file.endswith(".py") and not file.startswith("_"))


def load_command(name: str) -> ModuleType:
    if name not in command_names():
        from gitteam.team.reader import suggestion

        hint = suggestion(name, command_names(), "commands")
        raise BadInput("read the command line", Finding("bad-usage", f"{quoted(name)} is not a gitteam command", hint))
    return importlib.import_module(f"gitteam.cli.commands.{name}")


def summary(command: ModuleType) -> str:
    return (command.__doc__ or "").partition("\n")[0].rstrip(".")


def command_parser(name: str) -> Parser:
    # Argparse makes a formatter for each argument, and one with no width imports shutil to ask the terminal.
    formatter = partial(argparse.RawDescriptionHelpFormatter, width=100)
    parser = Parser(prog=f"gitteam {name}", formatter_class=formatter, allow_abbrev=False)
    configure(parser, load_command(name))
    return parser


def configure(parser: argparse.ArgumentParser, command: ModuleType) -> None:
    parser.description = command.__doc__
    command.configure(parser)
    parser.add_argument("--json", action="store_true", help="answer in JSON")


def overview() -> str:
    commands = {name: load_command(name) for name in command_names()}
    lines = ["usage: gitteam COMMAND [--json] [--help]", "       gitteam --version", "", gitteam.__doc__ or ""]
    for group in GROUPS:
        lines += ["", f"{group}:"]
        lines += [f"  {name:<12}{summary(command)}" for name, command in commands.items() if group == command.GROUP]
    return "\n".join([*lines, "", _EXIT_CODES])
