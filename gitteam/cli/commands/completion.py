"""Print a completion script for your shell.

bash: gitteam completion bash > ~/.local/share/bash-completion/completions/gitteam
zsh:  gitteam completion zsh > ~/.zfunc/_gitteam    (with ~/.zfunc in $fpath)
"""

from argparse import ArgumentParser, Namespace

from gitteam.cli import parser as parsers
from gitteam.cli.answer import Answer

GROUP = "set up"
# Straight from git, which answers several times sooner than Python starts.
_NAMES = "git for-each-ref --format='%(refname:lstrip=3)' refs/heads/team 2>/dev/null"
_FUNCTIONS = {
    "bash": f'_gitteam_names() {{ {_NAMES} | while read -r name; do [[ $name == "$1"* ]] && echo "$name"; done; }}',
    "zsh": f'_gitteam_names() {{ compadd -- ${{(f)"$({_NAMES})"}} }}',
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=list(_FUNCTIONS), help="the shell")


def run(args: Namespace) -> Answer:
    import shtab

    whole = ArgumentParser(prog="gitteam")
    whole.add_argument("--version", action="store_true", help="print the version")
    commands = whole.add_subparsers()
    for name in parsers.command_names():
        module = parsers.load_command(name)
        parsers.configure(parser := commands.add_parser(name, help=parsers.summary(module)), module)
        parser.description = parsers.summary(module)
        for action in parser._actions:
            if action.metavar == "NAME":
                vars(action)["complete"] = dict.fromkeys(_FUNCTIONS, "_gitteam_names")
            elif action.metavar in ("FILE", "PATH"):
                vars(action)["complete"] = shtab.FILE
    script = shtab.complete(whole, args.shell, preamble=_FUNCTIONS[args.shell])
    return Answer({"script": script}, script)
