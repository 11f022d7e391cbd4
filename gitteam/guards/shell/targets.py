"""The files that well-known programs change, read from their arguments."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gitteam.guards.shell.script import Invocation
from gitteam.guards.shell.words import UNKNOWN
from gitteam.rules.options import Arguments

_MOST_FILES_IN_A_FOLDER = 5000


@dataclass(frozen=True)
class Target:
    """A file that a program changes, by its absolute path.

    A deletion or a new link changes a symlink itself, not what it points to.
    """

    path: str
    deletes: bool = False
    follows_link: bool = True


def targets_of(invocation: Invocation) -> list[Target]:
    read = _PROGRAMS.get(invocation.program)
    found = read(invocation.args, invocation.cwd) if read else ()
    return [target for target in found if UNKNOWN not in target.path]


def _written(cwd: str, names: list[str]) -> Iterator[Target]:
    return (Target(os.path.join(cwd, name)) for name in names if name not in ("", "-"))


def _operands(valued: str = "") -> Callable[[list[str], str], Iterator[Target]]:
    return lambda args, cwd: _written(cwd, Arguments(args, valued).operands)


def _output_option(names: str, others: str) -> Callable[[list[str], str], Iterator[Target]]:
    return lambda args, cwd: _written(cwd, [Arguments(args, f"{names} {others}").value(names) or ""])


def _sed(args: list[str], cwd: str) -> Iterator[Target]:
    scripts = "-e -f --expression --file"
    # BSD sed takes the empty backup suffix as a word of its own.
    given = Arguments([arg for arg in args if arg], scripts, attached="-i")
    files = given.operands if given.has(scripts) else given.operands[1:]
    return _written(cwd, files if given.has("-i --in-place") else [])


def _perl(args: list[str], cwd: str) -> Iterator[Target]:
    given = Arguments(args, "-e -E", attached="-i -I -M -m -F")
    files = given.operands if given.has("-e -E") else given.operands[1:]
    return _written(cwd, files if given.has("-i") else [])


def _dd(args: list[str], cwd: str) -> Iterator[Target]:
    return _written(cwd, [arg.removeprefix("of=") for arg in args if arg.startswith("of=")])


def _chmod(args: list[str], cwd: str) -> Iterator[Target]:
    # A mode such as -x looks like an option, and is then no operand.
    given = Arguments(args)
    files = given.operands if given.has("-r -w -x -X --reference") else given.operands[1:]
    return (target for target in _written(cwd, files) if UNKNOWN in target.path or not os.path.isdir(target.path))


def _remove(args: list[str], cwd: str) -> Iterator[Target]:
    return (Target(os.path.join(cwd, name), True, name.endswith("/")) for name in Arguments(args).operands if name)


def _placed(args: list[str], cwd: str, valued: str = "") -> Iterator[tuple[str, str]]:
    """Each source of a cp-like command, with the path that it gets."""
    given = Arguments(args, f"-t --target-directory -S --suffix {valued}")
    folder, sources = given.value("-t --target-directory"), list(given.operands)
    if folder is None and len(sources) < 2:
        return
    named = folder or sources.pop()
    destination = os.path.join(cwd, named)
    if UNKNOWN in destination:
        yield from ((os.path.join(cwd, source), destination) for source in sources)
        return
    is_folder = bool(folder) or named.endswith("/") or len(sources) > 1 or os.path.isdir(destination)
    for source in sources:
        into = is_folder and not given.has("-T --no-target-directory")
        name = os.path.basename(source.rstrip("/")) if UNKNOWN not in source else UNKNOWN
        yield os.path.join(cwd, source), os.path.join(destination, name) if into else destination


def _copies(source: str, destination: str, follows_link: bool = True) -> Iterator[Target]:
    if UNKNOWN in source or not os.path.isdir(source):
        yield Target(destination, follows_link=follows_link)
        return
    files = (os.path.join(folder, name) for folder, _, names in os.walk(source) for name in names)
    for _, file in zip(range(_MOST_FILES_IN_A_FOLDER), files, strict=False):
        yield Target(os.path.join(destination, os.path.relpath(file, source)))


def _copy(args: list[str], cwd: str) -> Iterator[Target]:
    return (target for pair in _placed(args, cwd) for target in _copies(*pair))


def _install(args: list[str], cwd: str) -> Iterator[Target]:
    placed = [] if Arguments(args).has("-d --directory") else _placed(args, cwd, "-m -o -g --mode --owner --group")
    return (Target(destination) for _, destination in placed)


def _link(args: list[str], cwd: str) -> Iterator[Target]:
    return (Target(destination, follows_link=False) for _, destination in _placed(args, cwd))


def _move(args: list[str], cwd: str) -> Iterator[Target]:
    for source, destination in _placed(args, cwd):
        yield Target(source.rstrip("/"), deletes=True, follows_link=False)
        yield from _copies(source, destination, follows_link=False)


_PROGRAMS: dict[str, Callable[[list[str], str], Iterator[Target]]] = {
    "chmod": _chmod,
    "cp": _copy,
    "curl": _output_option("-o --output", "-H -X -d -u -A -w -F -b -e -m -T"),
    "dd": _dd,
    "install": _install,
    "ln": _link,
    "mv": _move,
    "perl": _perl,
    "rm": _remove,
    "sed": _sed,
    "sort": _output_option("-o --output", "-k -t -S -T"),
    "tee": _operands(),
    "touch": _operands("-d -r -t --date --reference"),
    "truncate": _operands("-s -r --size --reference"),
    "unlink": _remove,
    "wget": _output_option("-O --output-document", "-P -U -T -t"),
}
