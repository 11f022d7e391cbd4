"""Decide what a confined process sees of the machine.

The system is read-only. The user's home, the temporary folders and the other checkouts are hidden whole, as no list
of secret files is complete, and the programs in them are shown again.
"""

import contextlib
import glob
import os
import pwd
import site
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import gitteam
from gitteam.git.layout import relative_to
from gitteam.git.repo import Repo
from gitteam.git.worktree import persons_checkout
from gitteam.install.assets import shipped
from gitteam.install.git_hooks import project_hooks_folder
from gitteam.model.names import SCRATCH_PREFIX
from gitteam.rules.reproducible import DEPENDENCY_FOLDERS
from gitteam.sandbox.models import Needs, needs_of
from gitteam.sandbox.mounts import Kind, Mounts
from gitteam.sandbox.orders import Orders, listed_path

_SYSTEMS_SECRETS = (
    *("/run", "/var/lib/docker", "/var/lib/kubelet", "/etc/ssl/private", "/etc/ssh", "/etc/kubernetes"),
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-"),
)
_HIDDEN = ("/home", "/root", "/media", "/mnt", *_SYSTEMS_SECRETS)
_KEYS_IN_THE_HOME = (".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".config/gcloud", ".config/gh")
# These name secrets that may be kept outside the home.
_SECRET_PLACES = (
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR", "NETRC"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "KUBECONFIG", "DOCKER_CONFIG", "GNUPGHOME", "GH_CONFIG_DIR"),
    *("XDG_RUNTIME_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GIT_CONFIG_GLOBAL"),
)
_MOVED_PARTS_OF_THE_HOME = ("XDG_CONFIG_HOME", "XDG_DATA_HOME")
# If set, each gets a folder of the sandbox's own.
_CACHES = (
    *("TMPDIR", "XDG_CACHE_HOME", "XDG_STATE_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache"),
    *("NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "GOCACHE", "GOMODCACHE", "GRADLE_USER_HOME"),
)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# In the home. Version managers' programs only hand over to what is installed here.
_TOOLS = (
    *(".pyenv", ".rbenv", ".asdf", ".nvm", ".volta", ".rustup", ".sdkman/candidates", ".tool-versions"),
    *(".local/share/mise", ".config/mise/config.toml", ".local/share/uv/python", ".local/lib", ".config/git/ignore"),
    *(".config/git/attributes", ".cache/ms-playwright"),
)
_SIGNS_OF_AN_INSTALLATION = (
    "pyvenv.cfg",
    "conda-meta",
    "lib/python3*/os.py",
    "lib/node_modules",
    "pkg/tool",
    "release",
)


def home_folder() -> str:
    return os.path.realpath(os.path.expanduser("~"))


def places_of_keys() -> list[str]:
    in_home = (f"{home_folder()}/{name}" for name in _KEYS_IN_THE_HOME)
    return [os.path.realpath(path) for path in (*_SYSTEMS_SECRETS, *in_home, *_places(_SECRET_PLACES, os.environ))]


def machine_view(repo: Repo, orders: Orders, private: str) -> Mounts:
    """Build all of the view but the working folder and the git dir. `private` holds the sandbox's own folders."""
    mounts, home = Mounts(), home_folder()
    roots = [checkout.root for checkout in repo.checkouts()]
    named = _places((*_SECRET_PLACES, *_MOVED_PARTS_OF_THE_HOME), os.environ)
    for path in (*_HIDDEN, *_account_home(), *named, repo.common_dir):
        mounts.hide(path)
    # With the worktrees' folder, to cover the teammates that are spawned later.
    for path in (*{os.path.dirname(root) for root in _our_roots(repo)}, *roots, *_other_projects(repo)):
        mounts.hide(path)
    own = {"/tmp": "tmp", "/var/tmp": "tmp", home: "home"}
    own |= {os.path.realpath(orders.env[name]): name for name in _CACHES if orders.env.get(name, "").startswith("/")}
    needs = needs_of(orders.argv[0]) if orders.is_agent else Needs()
    if needs.folder:
        own[needs.folder_in(home, orders.env)] = os.path.basename(needs.folder)
    for place, name in own.items():
        if place != "/" and relative_to(place, orders.folder) is None:
            os.makedirs(f"{private}/{name}", exist_ok=True)
            mounts.put(place, Kind.WRITE, f"{private}/{name}")
    mounts.show_links(os.path.expanduser("~"))
    for root in roots:
        if mounts.is_stand_in(root) and root not in own:
            mounts.put(root, Kind.EMPTY)

    # Showing one of these would undo the hiding.
    whole = [*own, *roots, repo.common_dir, f"{home}/.local", f"{home}/.config"]
    for path in dict.fromkeys(_programs(repo, orders, home, mounts)):
        real = os.path.realpath(path)
        if all(relative_to(one, real) is None for one in whole) and not _is_a_teammates(repo, path):
            mounts.show(path)
    for name in needs.shown:
        mounts.show(f"{needs.folder_in(home, orders.env)}/{name}")
    for path in _sockets():
        mounts.hide(path)
    for written in (*orders.read, *orders.write):
        # A write beside a listed path must fail. It would seem to reach the user's folder, and be deleted later.
        folder = data_folder_above(os.path.realpath(listed_path(repo, written)))
        if folder and folder not in own and mounts.is_stand_in(folder):
            mounts.put(folder, Kind.EMPTY)
    for written in orders.read:
        mounts.show(listed_path(repo, written))
    for written in orders.write:
        if not os.path.exists(path := listed_path(repo, written)):
            os.makedirs(path)
        mounts.show(path, Kind.WRITE)
    # The links to dependencies at ../NAME. A teammate's manifest can ask for one, so they open nothing by themselves.
    for entry in os.scandir(os.path.dirname(orders.folder)) if orders.git_dir else ():
        if entry.is_symlink() and mounts.shows(os.path.realpath(entry.path)):
            mounts.show_links(entry.path)
    return mounts


def data_folder_above(path: str) -> str | None:
    """Return the folder at the top of the home that holds a path, unless programs keep their caches there."""
    home = home_folder()
    top, is_deeper, _ = (relative_to(path, home) or "").partition("/")
    return f"{home}/{top}" if is_deeper and not top.startswith(".") and top != "go" else None


def _other_projects(repo: Repo) -> list[str]:
    """List the checkouts beside the main one, but for those whose programs are on PATH."""
    main, tools = persons_checkout(repo), [os.path.realpath(folder) for folder in _places(["PATH"], os.environ)]
    above = os.path.dirname(main.root) if main else "/"
    # At the top, a checkout may be /etc.
    found = glob.glob(f"{glob.escape(above)}/*/.git") if above != "/" else []
    roots = (os.path.dirname(path) for path in found)
    return [root for root in roots if all(relative_to(folder, os.path.realpath(root)) is None for folder in tools)]


def _programs(repo: Repo, orders: Orders, home: str, mounts: Mounts) -> Iterator[str]:
    """Yield what programs need in order to run. None of it is chosen by a teammate."""
    yield from (sys.prefix, sys.base_prefix, sys.executable, os.path.dirname(gitteam.__file__))
    yield from (str(shipped(name)) for name in ("hooks", "githooks"))
    yield from (*site.getsitepackages(), *(f"{home}/{name}" for name in _TOOLS), project_hooks_folder(repo))
    yield from _places(_CERTIFICATES, os.environ)
    yield from (os.path.expanduser(repo.config.get(key, "/")) for key in ("core.excludesfile", "core.attributesfile"))
    if main := persons_checkout(repo):
        yield from (f"{main.root}/{name}" for name in (*DEPENDENCY_FOLDERS, ".husky", ".claude/agents"))
    for path in orders.programs:
        yield from _with_installation(path)
    for folder in _places(["PATH"], os.environ):
        if not mounts.shows(os.path.realpath(folder)) and os.path.isdir(folder) and not _is_a_teammates(repo, folder):
            yield folder
            yield from _with_installation(f"{folder}/.")
            with contextlib.suppress(OSError):
                yield from (
                    one for entry in os.scandir(folder) if entry.is_symlink() for one in _with_installation(entry.path)
                )


def _with_installation(program: str) -> Iterator[str]:
    """Yield a program, and the Python environment, npm packages or SDK that it is a part of."""
    real = os.path.realpath(program)
    yield program
    if "/node_modules/" in real:
        yield real[: real.index("/node_modules/")] + "/node_modules"
    prefix = os.path.dirname(real if os.path.isdir(real) else os.path.dirname(real))
    if any(glob.glob(sign, root_dir=prefix) for sign in _SIGNS_OF_AN_INSTALLATION):
        yield prefix
        if os.path.islink(python := f"{prefix}/bin/python"):
            yield from (python, os.path.dirname(os.path.dirname(os.path.realpath(python))))


def _is_a_teammates(repo: Repo, path: str) -> bool:
    """True for a path in one of gitteam's worktrees, where a link could lead anywhere."""
    return any(relative_to(path, root) is not None for root in _our_roots(repo))


def _our_roots(repo: Repo) -> list[str]:
    def find() -> list[str]:
        return [one.root for one in repo.checkouts() if one.marker() or f"/{SCRATCH_PREFIX}" in one.root]

    return repo.remembered("our roots", find)


def _places(names: tuple[str, ...] | list[str], env: Mapping[str, str]) -> list[str]:
    return [path for name in names for path in env.get(name, "").split(os.pathsep) if path.startswith("/")]


def _account_home() -> list[str]:
    """Return the account's own home folder, which $HOME may not name."""
    with contextlib.suppress(KeyError):
        return [pwd.getpwuid(os.getuid()).pw_dir]
    return []


def _sockets() -> list[str]:
    """List the machine's Unix sockets. A read-only mount does not stop a connection to one."""
    rows = (row.split(None, 7) for row in Path("/proc/net/unix").read_text(errors="surrogateescape").splitlines())
    return list({row[7] for row in rows if len(row) == 8 and row[7].startswith("/") and os.path.exists(row[7])})
