"""The table of commands, and the parsers, help and shell completion that are built from it."""

import argparse
from functools import partial
from importlib import import_module
from typing import NoReturn

import gitteam
from gitteam.cli.command import Command
from gitteam.errors import BadInput, Finding
from gitteam.model.names import LEDGER_REF
from gitteam.text import quoted

GROUPS = ("set up", "run a team", "look", "decide", "teammates", "CI")
EVERYDAY = ("init", "spawn", "plan", "ui", "status", "wait", "inbox", "tell", "land")
# By module of cli/commands, so that a command loads only its own.
_NAMES_BY_MODULE = {
    "setting_up": "init validate schema doctor uninstall demo completion",
    "planning": "plan",
    "running": "spawn run wait stop tell lead",
    "landing": "land pr remove sync",
    "looking": "status show log owner review judge",
    "page": "ui",
    "morning": "report exec undo",
    "deciding": "inbox approve reject answer grant extend",
    "working": "brief join declare step doubt resolve ask release update done",
    "ci": "check",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
_EXIT_CODES = "exit codes: 0 passed, 1 refused, 2 bad usage or team file, 3 could not check"
# Straight from git, which answers several times sooner than Python starts.
_NAMES = rf"git ls-tree --full-tree --name-only {LEDGER_REF}:tasks 2>/dev/null | sed -n 's/-[0-9a-f]*\.json$//p'"
_COMPLETE_NAMES = {
    "bash": f'_gitteam_names() {{ {_NAMES} | while read -r name; do [[ $name == "$1"* ]] && echo "$name"; done; }}',
    "zsh": f'_gitteam_names() {{ compadd -- ${{(f)"$({_NAMES})"}} }}',
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        has_spare_words = message.startswith("unrecognized arguments: ") and " -" not in message
        hint = ("put a text of several words in quotes, or " if has_spare_words else "") + f"see {self.prog} --help"
        raise BadInput("read the command line", Finding("bad-usage", message, hint))


def command_names() -> list[str]:
    return sorted(_MODULE_OF)


def load_command(name: str) -> Command:
    if name not in _MODULE_OF:
        from gitteam.team.document import suggestion

        hint = suggestion(name, command_names(), "commands")
        raise BadInput("read the command line", Finding("bad-usage", f"{quoted(name)} is not a gitteam command", hint))
    classes = vars(import_module(f"gitteam.cli.commands.{_MODULE_OF[name]}"))
    command: Command = (classes.get(f"{name.title()}Command") or classes[name.title()])()
    return command


def all_commands() -> dict[str, Command]:
    return {name: load_command(name) for name in command_names()}


def summary(command: Command) -> str:
    return (command.__doc__ or "").partition("\n")[0].rstrip(".")


def command_parser(name: str) -> Parser:
    # Argparse makes a formatter for each argument, and one with no width imports shutil to ask the terminal.
    formatter = partial(argparse.RawDescriptionHelpFormatter, width=100)
    parser = Parser(prog=f"gitteam {name}", formatter_class=formatter, allow_abbrev=False)
    configure(parser, load_command(name))
    return parser


def configure(parser: argparse.ArgumentParser, command: Command) -> None:
    parser.description = "\n".join(line.strip() for line in (command.__doc__ or "").splitlines())
    command.configure(parser)
    parser.add_argument("--json", action="store_true", help="answer in JSON")


def overview(*, everything: bool = False) -> str:
    """The commands of an ordinary day, and the others by name. With `everything`, each has its line."""
    lines = ["usage: gitteam COMMAND [--json] [--help]", "       gitteam --version", "", gitteam.__doc__ or ""]
    commands = all_commands()
    groups = {group: [name for name, command in commands.items() if group == command.GROUP] for group in GROUPS}
    for title, names in groups.items() if everything else [("an ordinary day", EVERYDAY)]:
        lines += ["", f"{title}:", *(f"  {name:<12}{summary(commands[name])}" for name in names)]
    if not everything:
        lines += ["", "the rest, which gitteam --help --all describes:"]
        lines += [
            f"  {f'{group}:':<12}{' '.join(name for name in names if name not in EVERYDAY)}"
            for group, names in groups.items()
        ]
    return "\n".join([*lines, "", "New here? Try gitteam demo, which needs no account.", _EXIT_CODES])


def completion_script(shell: str) -> str:
    import shtab

    whole = argparse.ArgumentParser(prog="gitteam")
    whole.add_argument("--version", action="store_true", help="print the version")
    subparsers = whole.add_subparsers()
    for name, command in all_commands().items():
        parser = subparsers.add_parser(name, help=summary(command))
        configure(parser, command)
        parser.description = summary(command)
        for action in parser._actions:
            if action.metavar == "NAME":
                vars(action)["complete"] = dict.fromkeys(_COMPLETE_NAMES, "_gitteam_names")
            elif action.metavar in ("FILE", "PATH"):
                vars(action)["complete"] = shtab.FILE
    return str(shtab.complete(whole, shell, preamble=_COMPLETE_NAMES[shell]))
