"""Turn a command of a role that has a sandbox into the command that starts its keeper."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from gitteam.errors import CouldNotCheck, Finding
from gitteam.git.layout import CONFINED, Checkout, find_checkout, read_text, relative_to, write_file
from gitteam.git.repo import Repo
from gitteam.install.assets import python_command
from gitteam.model.names import JUDGE_VARIABLE, TEAMMATE_VARIABLE
from gitteam.rules.environment import named_by
from gitteam.sandbox import engine
from gitteam.sandbox.models import MODEL_KEYS
from gitteam.sandbox.orders import PRIVATE, Orders, listed_path
from gitteam.sandbox.untrusted import UntrustedFolder
from gitteam.team.model import Role, Sandbox
from gitteam.text import quoted
from gitteam.workspace.ending import MARK_VARIABLE

_IDENTITY = (TEAMMATE_VARIABLE, JUDGE_VARIABLE, "GITTEAM_HIDDEN_VARIABLES")
# The first would be denied and reported for no cause. The second keeps Go's cache deletable with the worktree.
_SETTINGS = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "GOFLAGS": "-modcacherw"}
_INTERPRETER = re.compile(r"(ba|da|a|k|z|fi)?sh|python[\d.]*|node|perl|ruby")
# In the gates' own home, only these outlive a run.
_DOWNLOADS = (".cache", ".npm", ".yarn/berry/cache", ".cargo/registry", ".m2/repository", ".gradle/caches", "go/pkg")


def require_sandbox(repo: Repo, role: Role) -> None:
    """Raise unless the role has no sandbox, or can have it. It is never started without."""
    if role.sandbox and (problem := engine.unavailable(role.name) or opens_too_much(repo, role)):
        raise CouldNotCheck(f"start role {quoted(role.name)}", problem)


def keeper_command(
    argv: Sequence[str],
    folder: str,
    env: Mapping[str, str],
    mark: str | None,
    role: Role,
    *,
    services: bool,
    file: IO[bytes],
) -> list[str]:
    """Write the keeper's orders to `file`, which it must inherit. Only an agent has a `mark`."""
    sandbox, checkout = role.sandbox or Sandbox(), find_checkout(folder)
    if checkout is None:
        raise OSError(2, "it is no checkout", folder)
    # A judge's or planner's copy is a repository of its own, which borrows the team's objects.
    lender = read_text(f"{checkout.git_dir}/objects/info/alternates") or ""
    common = checkout.common_dir if checkout.is_linked else os.path.dirname(lender)
    require_sandbox(Repo(Checkout(common, common)), role)
    note_confinement(checkout, role)
    identity = {name: env[name] for name in _IDENTITY if name in env} | {MARK_VARIABLE: mark} if mark else {}
    withheld = {} if mark or role.env_allow is not None else named_by(MODEL_KEYS, env)
    orders = Orders(
        argv=list(argv),
        env=_SETTINGS | {name: value for name, value in env.items() if name not in withheld},
        folder=checkout.root,
        common_dir=common,
        git_dir=checkout.git_dir if checkout.is_linked else "",
        role=role.name,
        network=list(sandbox.network),
        read=list(sandbox.read),
        write=list(sandbox.write),
        programs=_programs([argv[0], *role.command[1:]] if mark else _words(argv[-1])),
        task_folder=(mark or "").removesuffix("#judge"),
        identity=identity,
        leaves_services=services,
    )
    file.write(json.dumps(orders).encode())
    file.seek(0)
    return [*python_command(), "-m", "gitteam.sandbox.keeper", str(file.fileno())]


def note_confinement(checkout: Checkout | None, role: Role | None) -> None:
    """Note whether a confined process writes the worktree, before git or a hook can run any of its files."""
    if checkout and checkout.is_linked:
        if not (role and role.sandbox):
            Path(checkout.git_dir, CONFINED).unlink(missing_ok=True)
        elif not checkout.is_confined:
            write_file(f"{checkout.git_dir}/{CONFINED}", b"")


def start_afresh(repo: Repo, checkout: Checkout, role: Role | None) -> bool:
    """Delete what confined gates have left in a scratch worktree. Returns True if its packages must not be reused.

    A role keeps its own downloads. Nothing of it is left for another, not even what `git clean` overlooks.
    """
    root, name = f"{checkout.git_dir}/{PRIVATE}", role.name if role and role.sandbox else ""
    if not (name or checkout.is_confined):
        return False
    if role:
        require_sandbox(repo, role)
    os.makedirs(root, exist_ok=True)
    is_same = checkout.is_confined and read_text(f"{root}/role") == name
    UntrustedFolder(root).clear(but=[f"home/{folder}" for folder in _DOWNLOADS] if is_same else [])
    if checkout.is_confined and not is_same:
        for entry in set(os.listdir(checkout.root)) - {".git"}:
            UntrustedFolder(checkout.root).delete(entry)
    write_file(f"{root}/role", name.encode(), durable=False)
    note_confinement(checkout, role)
    return not is_same


def opens_too_much(repo: Repo, role: Role) -> Finding | None:
    """Find a path under `write` through which the role could leave its sandbox."""
    trusted = [repo.common_dir, os.path.realpath(os.path.expanduser("~")), os.path.dirname(os.path.dirname(__file__))]
    for written in role.sandbox.write if role.sandbox else ():
        path = os.path.realpath(listed_path(repo, written))
        inside = [one for one in trusted if path == "/" or relative_to(one, path) is not None]
        if inside or relative_to(path, repo.common_dir):
            message = f"role {quoted(role.name)} may write {quoted(written)}, and so what runs outside its sandbox"
            hint = f"list a folder that neither holds nor is a part of {quoted([*inside, repo.common_dir][0])}"
            return Finding("no-sandbox", message, hint, line=role.line, unchecked=True)
    return None


def _programs(words: Sequence[str]) -> list[str]:
    """Find the program and an interpreter's script, if they are named by their whole paths."""
    named = list(words[:2] if words and _INTERPRETER.fullmatch(os.path.basename(words[0])) else words[:1])
    return [path for path in map(os.path.expanduser, named) if path.startswith("/")]


def _words(script: str) -> list[str]:
    try:
        return shlex.split(script)
    except ValueError:
        return []
