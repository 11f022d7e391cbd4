"""Read a shell command: list the programs that it runs and the files that it redirects to.

Only what the grammar marks as a command counts, so words in a quoted message or a heredoc never do.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile

from tree_sitter import Node

from gitteam.guards.shell.syntax import parse
from gitteam.guards.shell.words import UNKNOWN, expand, source, text_of

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_MOST_NESTING = 8
_MOST_LOOP_PASSES = 500
_MOST_STEPS = 500_000
_MOST_VARIABLE_CHARACTERS = 20_000
_OWN_SHELL = ("subshell", "command_substitution", "process_substitution", "function_definition")
_WRITING_OPERATORS = (">", ">>", ">|", "&>", "&>>", ">&", "<>")
# Programs that run the rest of their line, with those of their options that take a value.
_WRAPPERS = {
    "-": "",
    "builtin": "",
    "command": "",
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "nice": "-n",
    "nocorrect": "",
    "noglob": "",
    "nohup": "",
    "repeat": "",
    "setsid": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u -g -D",
    "time": "-f -o",
    "timeout": "-s -k",
    "xargs": "-I -n -P -L -d -a -E -s",
}
_PROJECT_RUNNERS = ("uv", "poetry", "pipenv", "pdm", "hatch")
# A piece of the walk. It returns the pieces that come next, if there are any.
_Step = Callable[[], "list[_Step] | None"]


@dataclass(frozen=True)
class Invocation:
    """One run of a program, named without its folder. The words and `cwd` may contain `UNKNOWN`."""

    program: str
    args: list[str]
    cwd: str
    env: dict[str, str]


@dataclass
class Script:
    """What a command does. `redirected_in` are the folders from which a redirect names a relative path."""

    invocations: list[Invocation] = field(default_factory=list)
    redirected_to: list[str] = field(default_factory=list)
    redirected_in: list[str] = field(default_factory=list)
    # It nests too deeply or runs too many commands to be followed, so the lists are incomplete.
    is_too_complex: bool = False


def read_script(command: str, cwd: str, variables: dict[str, str]) -> Script:
    """Parse a command and follow it from `cwd`, without running anything."""
    # Half an emoji, which JavaScript can leave behind, has no bytes to parse.
    text = command.encode(errors="replace").decode()
    walker = _Walker(text)
    try:
        walker.run(text, _Shell(cwd, {"HOME": os.path.expanduser("~"), **variables}))
    except (RecursionError, _TooManySteps):
        walker.script.is_too_complex = True
    return walker.script


class _TooManySteps(Exception):
    """Loops and `eval` can make a short command run any number of others."""


@dataclass
class _Shell:
    """The folder and variables of a shell at one point of the script."""

    cwd: str
    variables: dict[str, str]
    previous: list[str] = field(default_factory=list)

    def fork(self) -> _Shell:
        return _Shell(self.cwd, dict(self.variables))

    def known(self) -> dict[str, str]:
        return self.variables | {"PWD": self.cwd}


class _Walker:
    """Walks the syntax tree in the order in which the shell would run it, and fills in `script`."""

    def __init__(self, text: str) -> None:
        self.script = Script()
        self._text = text
        self._steps = 0
        self._nesting = 0
        self._passes = 0

    def run(self, text: str, shell: _Shell) -> None:
        if self._nesting < _MOST_NESTING:
            self._nesting += 1
            self._visit(parse(os.fsencode(text.replace(UNKNOWN, "${unknown_}"))), shell)
            self._nesting -= 1
        else:
            self.script.is_too_complex = True

    def _visit(self, node: Node, shell: _Shell) -> None:
        """Visit a node. Lists are followed without recursion, because `a && b && c` nests as deep as it is long."""
        pending: list[_Step] = [partial(self._enter, node, shell, [])]
        while pending:
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise _TooManySteps
            pending += reversed(pending.pop()() or [])

    def _enter(self, node: Node, shell: _Shell, redirects: list[Node]) -> list[_Step]:
        """Read a node, or return the steps that will.

        The grammar puts the redirect of `a && b >f` on the list, so `redirects` go down to `b`.
        """
        if node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            own = [child for child in node.named_children if child != body]
            rest = (partial(self._after_heredoc, redirect, shell) for redirect in own)
            return [partial(self._enter, body, shell, [*own, *redirects]), *rest]
        if node.type in ("list", "pipeline", "negated_command"):
            parts, forks = node.named_children, node.type == "pipeline"
            return [
                partial(self._enter, part, shell.fork() if forks else shell, redirects if part is parts[-1] else [])
                for part in parts
            ]
        if node.type == "command":
            self._command(node, shell, redirects)
        elif node.type.endswith("_redirect"):
            self._redirect(node, shell)
        elif not self._is_unused_function(node):
            self._compound(node, shell, redirects)
        return []

    def _is_unused_function(self, node: Node) -> bool:
        """True for a function that the command never names again. It does not outlive the tool call."""
        name = node.child_by_field_name("name") if node.type == "function_definition" else None
        return name is not None and self._nesting == 1 and self._text.count(source(name)) == 1

    def _compound(self, node: Node, shell: _Shell, redirects: list[Node]) -> None:
        for redirect in redirects:
            self._redirect(redirect, shell)
        inner = shell.fork() if node.type in _OWN_SHELL else shell
        body = node.child_by_field_name("body") if node.type == "for_statement" else None
        for child in node.named_children:
            if child == body:
                self._loop(node, child, inner)
            else:
                self._visit(child, inner)
        if node.type == "variable_assignment":
            shell.variables.update([_assignment(node, shell)])

    def _loop(self, node: Node, body: Node, shell: _Shell) -> None:
        variable = node.child_by_field_name("variable")
        values = [
            word for one in node.children_by_field_name("value") for word in expand(one, shell.known(), shell.cwd)
        ]
        self._passes += len(values)
        for value in values if values and self._passes <= _MOST_LOOP_PASSES else [UNKNOWN]:
            shell.variables[source(variable) if variable else ""] = value
            self._visit(body, shell)

    def _command(self, node: Node, shell: _Shell, redirects: list[Node]) -> None:
        words, stdin = [], None
        env: dict[str, str] = {}
        for child in [*node.named_children, *redirects]:
            if child.type.endswith("_redirect"):
                words += self._redirect(child, shell)
                stdin = _given_input(child, shell) or stdin
                continue
            self._visit(child, shell.fork())
            if child.type == "variable_assignment":
                env.update([_assignment(child, shell)])
            else:
                words += expand(child, shell.known(), shell.cwd)
        self._invoke(words, env, stdin, shell)

    def _redirect(self, node: Node, shell: _Shell) -> list[str]:
        """Note a redirect. Returns the words after its destination, which are the command's own arguments."""
        extra = []
        for child in node.named_children:
            if child.type == "file_redirect":
                extra += self._redirect(child, shell)
            elif child.type in ("heredoc_body", "string", "concatenation", *_OWN_SHELL):
                self._visit(child, shell.fork())
        fields = [*node.children_by_field_name("destination"), *node.children_by_field_name("argument")]
        words = [word for child in fields for word in expand(child, shell.known(), shell.cwd)]
        if node.type == "file_redirect" and words and source(fields[0]).startswith("!"):
            # zsh's >! overwrites, as bash's >| does.
            words = words[1:] if words[0] == "!" else [words[0][1:], *words[1:]]
        if node.type != "file_redirect" or not words:
            return words + extra
        operator = next((child.type for child in node.children if not child.is_named), "")
        if operator in _WRITING_OPERATORS and not (operator == ">&" and re.fullmatch(r"\d+|-", words[0])):
            self.script.redirected_to.append(os.path.join(shell.cwd, words[0]))
            self.script.redirected_in += [] if words[0].startswith(("/", UNKNOWN)) else [shell.cwd]
        # After a syntax error, the grammar takes the next command for arguments.
        return extra if node.has_error else words[1:] + extra

    def _after_heredoc(self, redirect: Node, shell: _Shell) -> None:
        """Visit the rest of a line like `cat <<EOF | tee f`, which the grammar puts inside the heredoc's node."""
        if redirect.type == "heredoc_redirect":
            pipelines = [child for child in redirect.named_children if child.type == "pipeline"]
            for rest in dict.fromkeys([*pipelines, *redirect.children_by_field_name("right")]):
                self._visit(rest, shell)

    def _invoke(self, words: list[str], env: dict[str, str], stdin: str | None, shell: _Shell) -> None:
        words, cwd = _unwrapped(words, env, shell.cwd)
        if not words:
            return
        # In zsh, =rm stands for the path of rm.
        program, args = os.path.basename(words[0]).removeprefix("="), words[1:]
        if program in ("cd", "chdir", "pushd", "popd"):
            _change_directory(shell, program, args)
        elif program == "eval":
            self.run(" ".join(args), shell)
        elif program in _SHELLS and (text := _shell_script(args, stdin)) is not None:
            self.run(text, _Shell(cwd, shell.variables | env))
        else:
            self.script.invocations.append(Invocation(program, args, cwd, shell.variables | env))


def _assignment(node: Node, shell: _Shell) -> tuple[str, str]:
    name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
    text = text_of(value, shell.known()) if value else ""
    return source(name) if name else "", text if len(text) <= _MOST_VARIABLE_CHARACTERS else UNKNOWN


def _given_input(redirect: Node, shell: _Shell) -> str | None:
    if redirect.type == "herestring_redirect":
        return "".join(text_of(word, shell.known()) for word in redirect.named_children[-1:])
    return next((source(child) for child in redirect.named_children if child.type == "heredoc_body"), None)


def _unwrapped(words: list[str], env: dict[str, str], cwd: str) -> tuple[list[str], str]:
    """Take off `env`, `timeout`, `uv run`, `python -m` and the like."""
    while words:
        program = os.path.basename(words[0])
        runs_module = re.fullmatch(r"python[\d.]*", program) and "-m" in words[1:4]
        if runs_module or (program in _PROJECT_RUNNERS and words[1:2] == ["run"]):
            words = words[words.index("-m" if runs_module else "run") + 1 :]
            words = list(dropwhile(lambda word: word.startswith("-"), words))
            continue
        if program not in _WRAPPERS or (program == "command" and words[1:2] in (["-v"], ["-V"])):
            break
        words = words[1:]
        while words and (words[0].startswith("-") or re.match(r"\w+=|[\d.]+[smhd]?$", words[0])):
            word, words = words[0], words[1:]
            if word in _WRAPPERS[program].split() and words:
                cwd = os.path.join(cwd, words[0]) if word in ("-C", "--chdir", "-D") else cwd
                words = [UNKNOWN if word == "-I" and words[0] in later else later for later in words[1:]]
            elif re.match(r"\w+=", word):
                env.update([(word.partition("=")[0], word.partition("=")[2])])
        if program == "xargs":
            words = [*(UNKNOWN if "{}" in word else word for word in words), UNKNOWN]
    return words, cwd


def _change_directory(shell: _Shell, program: str, args: list[str]) -> None:
    folder = next((arg for arg in args if arg == "-" or not arg.startswith("-")), shell.variables["HOME"])
    if program == "popd" or folder == "-":
        shell.cwd = shell.previous.pop() if shell.previous else UNKNOWN
    else:
        shell.previous.append(shell.cwd)
        joined = os.path.join(shell.cwd, folder)
        shell.cwd = joined if UNKNOWN in joined else os.path.normpath(joined)


def _shell_script(args: list[str], stdin: str | None) -> str | None:
    for position, arg in enumerate(args[:-1]):
        if re.fullmatch(r"-[a-z]*c[a-z]*", arg):
            return args[position + 1]
    return stdin if all(arg.startswith("-") for arg in args) else None
