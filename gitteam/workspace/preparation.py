"""Give a teammate's or a scratch worktree its place, ports, environment and setup.

Hooks load this module, so what only `prepare` and agents need is imported where it is used.
"""

from __future__ import annotations

import os
import re
import zlib

from gitteam.errors import CouldNotCheck, Finding
from gitteam.git.layout import Checkout, enclosing, linked_checkouts, read_local, relative_to, write_file
from gitteam.git.lock import waiting_lock
from gitteam.git.repo import Repo
from gitteam.git.runner import outside_git_environment
from gitteam.narration import say
from gitteam.text import listed, one_line, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gitteam.team.model import Role, Team
    from gitteam.workspace.lifeline import Lifeline


_SETUP_TIMEOUT_SECONDS = 60 * 60
_TEARDOWN_TIMEOUT_SECONDS = 10 * 60

PORTS_EACH = 10
# Below the ranges from which Linux and macOS hand out ports of their own.
_FIRST_PORTS = range(20000, 32000, PORTS_EACH)
_PORT_FILE = "gitteam-port"


def worktrees_root(repo: Repo, team: Team) -> str:
    """Return the folder for worktrees. By default it is beside the repository, where no clean-up deletes it."""
    top = repo.main_checkout.root if repo.main_checkout else repo.common_dir
    if os.path.basename(top) in (".bare", ".git"):
        top = os.path.dirname(top)
    if team.worktree.root:
        return os.path.realpath(os.path.join(top, os.path.expanduser(team.worktree.root)))
    # Beside a submodule they would lie in its superproject, whose `git add --all` would take them.
    for outer in list(enclosing(top))[:0:-1]:
        if relative_to(repo.common_dir, f"{outer.git_dir}/modules"):
            return f"{outer.root}.{os.path.relpath(top, outer.root).replace('/', '.')}.team"
    return os.path.realpath(f"{top.removesuffix('.git')}.team")


def worktree_variables(repo: Repo, checkout: Checkout) -> dict[str, str]:
    """Return the variables that tell setup, gates and agents which worktree and ports are theirs."""
    port, project = first_port(repo, checkout), _project_name(checkout)
    return {
        "GITTEAM_WORKTREE": checkout.root,
        "GITTEAM_PORT": str(port),
        "GITTEAM_PORT_LAST": str(port + PORTS_EACH - 1),
        "GITTEAM_PROJECT": project,
        "COMPOSE_PROJECT_NAME": project,
    }


def worktree_environment(repo: Repo, checkout: Checkout, role: Role | None = None) -> dict[str, str]:
    """Build the environment for a command in the worktree. With `role`, it has only what that role may see."""
    from gitteam.rules.environment import visible_to
    from gitteam.workspace.own_code import preferring_own_code

    inherited = visible_to(role, outside_git_environment())
    return preferring_own_code(repo, checkout, inherited) | worktree_variables(repo, checkout)


def gate_environment(repo: Repo, checkout: Checkout, role: Role | None, *, quiet: bool = False) -> dict[str, str]:
    """Build the environment for setup and gates in a scratch worktree. Nothing in it leads to another checkout."""
    from gitteam.rules.environment import visible_to
    from gitteam.workspace.ending import STARTED_IN_VARIABLE
    from gitteam.workspace.own_code import kept_to_checkout, preferring_own_code, without_teammates_additions

    env, changed = kept_to_checkout(repo, checkout, visible_to(role, outside_git_environment()))
    if changed and not quiet:
        say(f"redirected to the gates' own checkout: {listed(changed, 10)}")
    own = worktree_variables(repo, checkout) | {STARTED_IN_VARIABLE: checkout.root}
    return preferring_own_code(repo, checkout, without_teammates_additions(checkout.root, env)) | own


def inherited_by_gates(repo: Repo, role: Role | None) -> dict[str, str]:
    """Return what `gate_environment` takes from this process, spelt alike for every scratch worktree and caller."""
    from gitteam.install.assets import bin_folder
    from gitteam.rules.environment import visible_to
    from gitteam.workspace.own_code import with_paths_into, without_teammates_additions

    anywhere = f"{repo.local_dir}/any-checkout"
    env = with_paths_into(repo, anywhere, visible_to(role, outside_git_environment()))
    env = without_teammates_additions(anywhere, env)
    # Agents get this folder, which has only gitteam in it.
    return env | {"PATH": os.pathsep.join(one for one in env["PATH"].split(os.pathsep) if one != bin_folder(repo))}


def prepare(
    repo: Repo,
    team: Team,
    role: Role | None,
    checkout: Checkout,
    *,
    for_gates: bool = False,
    services: Lifeline | None = None,
) -> None:
    """Copy the listed files into the worktree, link its neighbours, and run `worktree.setup`.

    Before the gates, setup runs code that the role wrote, so it gets the role's filtered environment.
    What setup starts in the background ends with `services`, or else when the worktree is removed.
    """
    from gitteam.install.setup_hooks import keeping_main_hooks
    from gitteam.workspace.copies import copy_files, link_neighbours
    from gitteam.workspace.ending import STARTED_IN_VARIABLE
    from gitteam.workspace.lifeline import Lifeline
    from gitteam.workspace.own_code import without_persons_environment
    from gitteam.workspace.processes import run_shell

    confined = role if role and role.sandbox else None
    first_port(repo, checkout)
    copy_files(repo, team, role, checkout, quiet=for_gates)
    link_neighbours(repo, team, checkout)
    if not (setup := team.worktree.setup):
        return
    say(f"setting up {checkout.root}: {one_line(setup)}")
    env = gate_environment(repo, checkout, role) if for_gates else worktree_environment(repo, checkout, confined)
    env = without_persons_environment(checkout, env) | {STARTED_IN_VARIABLE: checkout.root}
    with keeping_main_hooks(repo, checkout), Lifeline() as own:
        ran = run_shell(
            setup,
            checkout.root,
            env,
            timeout=_SETUP_TIMEOUT_SECONDS,
            label="setup",
            role=role,
            services=services or own,
        )
        own.let_go()
    if ran.code != 0:
        ending = "timed out" if ran.code is None else f"exited with {ran.code}"
        message = f"worktree.setup {ending} in {quoted(checkout.root)} ({team.at(team.key_lines['worktree'])})"
        hint = "fix the cause, then run the same command again"
        if re.search(r"\bpip\b", team.worktree.setup) and "venv" not in team.worktree.setup:
            hint = f"setup cannot use your own environment, so begin it with python3 -m venv .venv &&; {hint}"
        raise CouldNotCheck(
            "set up the worktree", Finding("setup-failed", message, hint, output=ran.output, unchecked=True)
        )


def tear_down(repo: Repo, team: Team, role: Role | None, checkout: Checkout) -> Finding | None:
    """Run `worktree.teardown`, and return its failure if any. It may run the role's code, so secrets are filtered."""
    from gitteam.workspace.own_code import without_persons_environment
    from gitteam.workspace.processes import run_shell

    if not (script := team.worktree.teardown):
        return None
    say(f"tearing down {checkout.root}: {one_line(script)}")
    env = without_persons_environment(checkout, worktree_environment(repo, checkout, role))
    ran = run_shell(script, checkout.root, env, timeout=_TEARDOWN_TIMEOUT_SECONDS, label="teardown", role=role)
    if ran.code == 0:
        return None
    ending = "timed out" if ran.code is None else f"exited with {ran.code}"
    message = f"worktree.teardown {ending} in {quoted(checkout.root)} ({team.at(team.key_lines['worktree'])})"
    hint = "fix the cause and run the same command again, or add --force to remove the worktree all the same"
    return Finding("teardown-failed", message, hint, output=ran.output)


def first_port(repo: Repo, checkout: Checkout) -> int:
    """Return the first of the worktree's ports, and assign it a free range if it has none."""
    if (saved := _saved_port(checkout)) is not None:
        return saved
    with waiting_lock(f"{repo.local_dir}/locks/ports", "another worktree's setup"):
        if (saved := _saved_port(checkout)) is not None:
            return saved
        taken = {_saved_port(other) for other in linked_checkouts(repo.common_dir)}
        # Starting from the path keeps two repositories on one machine apart, most of the time.
        start = zlib.crc32(ascii(checkout.root).encode()) % len(_FIRST_PORTS)
        port = next(
            (port for port in (*_FIRST_PORTS[start:], *_FIRST_PORTS[:start]) if port not in taken), _FIRST_PORTS[start]
        )
        write_file(f"{checkout.git_dir}/{_PORT_FILE}", f"{port}\n".encode())
        return port


def _project_name(checkout: Checkout) -> str:
    """Name the worktree for Docker Compose or a database. A checksum keeps similar paths apart."""
    words = re.findall("[a-z0-9]+", "/".join(checkout.root.split("/")[-2:]).replace(".team/", "/").lower())
    return "_".join([*words, f"{zlib.crc32(ascii(checkout.root).encode()) % 0x10000:04x}"])[-60:].lstrip("_")


def _saved_port(checkout: Checkout) -> int | None:
    return read_local(f"{checkout.git_dir}/{_PORT_FILE}", lambda text: _FIRST_PORTS[_FIRST_PORTS.index(int(text))])
