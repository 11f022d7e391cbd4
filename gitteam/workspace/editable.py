"""Keep a Python that has another checkout installed editable from serving that checkout's code to the gates.

PYTHONPATH brings in `redirect_imports`, but a command may replace it, and `python -I` ignores it. So the gates get a
stand-in for such a virtual environment, which has its packages and starts the redirect itself.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from gitteam.errors import Finding
from gitteam.git.layout import Checkout, relative_to, write_file
from gitteam.git.repo import Repo
from gitteam.model.names import SANDBOX_VARIABLE
from gitteam.team.model import Gate
from gitteam.workspace.own_code import REDIRECT

_SITES = "lib*/*/site-packages"
# A line of a path file, or a string in an import hook.
_NAMED_PATH = re.compile(r"""^((?:/|\.\./).*?)\s*$|["'](/[^"'\n]+)["']""", re.MULTILINE)
# Installers use the second form if the path is long or has spaces.
_PYTHON_SCRIPT = re.compile(rb"#![^\n]*/(python|pypy)|#!/bin/sh\n'''exec'")


def with_stand_ins(repo: Repo, checkout: Checkout, env: dict[str, str]) -> dict[str, str]:
    """Replace each virtual environment on PATH that has another checkout installed. The original is not changed."""
    stand_ins, path, changed = Path(checkout.git_dir, "gitteam-environments"), [], {}
    shutil.rmtree(stand_ins, ignore_errors=True)
    for number, folder in enumerate(env["PATH"].split(os.pathsep)):
        original = Path(os.path.realpath(os.path.join(checkout.root, folder))).parent
        # Copying from one that a confined process has made could follow its links to any file.
        is_theirs = SANDBOX_VARIABLE in env and original.is_relative_to(checkout.root)
        if (
            not is_theirs
            and _is_virtual(original)
            and Path(folder).name == "bin"
            and _installed(repo, checkout.root, original)
        ):
            stand_in = stand_ins / str(number)
            _mirror(original, original, stand_in, f"{checkout.git_dir}/{REDIRECT}")
            path.append(f"{stand_in}/bin")
            if "VIRTUAL_ENV" in env and os.path.realpath(env["VIRTUAL_ENV"]) == str(original):
                changed["VIRTUAL_ENV"] = str(stand_in)
        else:
            path.append(folder)
    return env | changed | {"PATH": os.pathsep.join(path)}


def weak_redirects(repo: Repo, root: str, gates: Iterable[Gate], env: Mapping[str, str]) -> list[Finding]:
    """Warn of each Python that has another checkout than `root` installed, and that no stand-in replaces.

    That is the one on PATH if it is not a virtual environment, and any whose programs a gate names by their path.
    """
    programs = {word for gate in gates for word in re.findall(r"""[^\s"'=:;&|(]+/bin/[\w.-]+""", gate.run)}
    named = [os.path.expanduser(re.sub(r"^\$\{?HOME\}?", "~", word)) for word in sorted(programs)]
    prefixes = {Path(root, program).parent.resolve().parent for program in named}
    for name in ("python", "python3"):
        found = shutil.which(name, path=env.get("PATH"))
        if found and not _is_virtual(prefix := Path(found).parent.resolve().parent):
            user = env.get("PYTHONUSERBASE") or f"{env.get('HOME')}/.local"
            # pyenv's programs only hand over to one of its versions, and Debian's pip installs under local/.
            prefixes |= {prefix, prefix / "local", Path(user), *prefix.glob("versions/*")}
    hint = "name the programs of an active virtual environment without a path, or install the project in worktree.setup"
    findings = []
    for prefix in sorted(prefixes):
        if other := _installed(repo, root, prefix):
            message = (
                f"the Python in {prefix} has {other} installed editable: "
                "a gate that replaces PYTHONPATH, or runs python -I or -E, tests that checkout and not the change"
            )
            findings.append(Finding("editable-install", message, hint))
    return findings


def _is_virtual(prefix: Path) -> bool:
    return os.path.isfile(prefix / "pyvenv.cfg")


def _installed(repo: Repo, own_root: str, prefix: Path) -> str | None:
    """Return a checkout, other than `own_root`, that an editable install in this environment points into."""
    roots = sorted((one.root for one in repo.checkouts()), key=len, reverse=True)
    for site in (*prefix.glob("lib*/*/*-packages"), *prefix.glob("lib*/python/site-packages")):
        for file in (*site.glob("*.pth"), *site.glob("*editable*.py")):
            text = file.read_text(errors="replace") if os.access(file, os.R_OK) and file.is_file() else ""
            for line, string in _NAMED_PATH.findall(text.replace("\0", "")):
                real = os.path.realpath(site / (line or string))
                root = next((root for root in roots if relative_to(real, root) is not None), own_root)
                # An environment may lie inside a checkout, and is no part of its code.
                if root != own_root and not (relative_to(str(prefix), root) and relative_to(real, str(prefix))):
                    return root
    return None


def _mirror(folder: Path, original: Path, stand_in: Path, redirect: str) -> None:
    """Fill the stand-in's counterpart of `folder`, mostly with links."""
    (stand_in / folder.relative_to(original)).mkdir(parents=True)
    for entry in folder.iterdir():
        inside = entry.relative_to(original)
        copy, is_folder = stand_in / inside, entry.is_dir() and not entry.is_symlink()
        if is_folder and inside.match(_SITES):
            # With links to the packages, an installer that a gate runs would delete the person's files.
            start = f"import site, sys; site.addsitedir({str(entry)!a}); sys.path.insert(0, {redirect!a})"
            write_file(f"{copy}/gitteam.pth", os.fsencode(f"{entry}\n{start}\n"), durable=False)
        elif is_folder and (str(inside) == "bin" or any(site.is_relative_to(entry) for site in original.glob(_SITES))):
            _mirror(entry, original, stand_in, redirect)
        elif entry.is_symlink() and entry.is_dir() and entry.resolve().parent == folder:
            copy.symlink_to(entry.resolve().name)
        elif folder.name == "bin" and _is_python_script(entry):
            # Both sh and Python can run this.
            command = shlex.join([f"{stand_in}/bin/python", str(entry)])
            run = f"import runpy; runpy.run_path({str(entry)!a}, run_name='__main__')"
            write_file(str(copy), os.fsencode(f"#!/bin/sh\n'''exec' {command} \"$@\"\n'''\n{run}\n"), durable=False)
            copy.chmod(0o755)
        else:
            copy.symlink_to(entry)


def _is_python_script(file: Path) -> bool:
    if file.is_symlink() or not (file.is_file() and os.access(file, os.R_OK | os.X_OK)):
        return False
    with file.open("rb") as opened:
        return bool(_PYTHON_SCRIPT.match(opened.read(1024)))
