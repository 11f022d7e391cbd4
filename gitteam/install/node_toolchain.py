"""Work out how to install a Node project with npm, pnpm, Yarn or Bun, and how to run its tests."""

import re
from fnmatch import fnmatchcase
from posixpath import dirname, normpath
from typing import Any

from gitteam.install.project import ProjectFiles, Toolchain, table_in

_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
# How to install: exactly the lock file, the lock file as far as it fits, and with none. In CI pnpm is always exact.
_INSTALLS = {
    "npm": ("ci", "install --no-save", "install --no-package-lock"),
    "pnpm": ("install --frozen-lockfile", "install --frozen-lockfile", "install --no-lockfile"),
    "yarn": ("install --frozen-lockfile", "install --pure-lockfile", "install --no-lockfile"),
    "bun": ("install --frozen-lockfile", "install --no-save", "install --no-save"),
}


def node_toolchain(project: ProjectFiles) -> Toolchain | None:
    if "package.json" not in project.paths:
        return None
    package = project.table("package.json")
    manager, install = _node_install(project, package)
    members = _workspace_members(project, package)
    setup, programs = [install], [manager] if manager == "bun" else ["node", manager]
    if script := _test_script(package):
        test, tested = f"{manager} run {script}", [package]
    elif tested := [member for member in members if _test_script(member) == "test"]:
        test = _in_each_workspace(project, manager, "test")
    else:
        where = "package.json has no" if not members else "neither package.json nor any workspace has a"
        return Toolchain("node", None, setup, programs, f'{where} "test" script that runs tests once and ends')
    if any("react-scripts" in str(table_in(one, "scripts")) for one in tested):
        # It would otherwise wait for changes.
        test = f"CI=true {test}"
    scripts = table_in(package, "scripts")
    if "build" not in f"{scripts.get('pretest')} {scripts.get(script or '')}" and _needs_build(members):
        build = f"{manager} run build" if "build" in scripts else _in_each_workspace(project, manager, "build")
        test = f"{build} && {test}"
    return Toolchain("node", test, setup, programs)


def _node_install(project: ProjectFiles, package: dict[str, Any]) -> tuple[str, str]:
    """Return the package manager, and its command that installs without writing a lock file."""
    locked = [manager for lock, manager in _NODE_LOCKS.items() if lock in project.paths]
    if project.paths & {"package-lock.json", "npm-shrinkwrap.json"}:
        locked.append("npm")
    manager = str(package.get("packageManager")).partition("@")[0]
    if manager not in _INSTALLS:
        manager = next(iter(locked), "pnpm" if "pnpm-workspace.yaml" in project.paths else "npm")
    if manager == "yarn" and is_modern_yarn(project):
        return manager, "yarn install --immutable" if manager in locked else "yarn install"
    strict, lenient, unlocked = _INSTALLS[manager]
    if manager not in locked:
        return manager, f"{manager} {unlocked}"
    return manager, f"{manager} {lenient if _ci_allows_a_stale_lock(project, manager) else strict}"


def _ci_allows_a_stale_lock(project: ProjectFiles, manager: str) -> bool:
    """True if the project's CI runs a plain install. Then nothing keeps the lock file fit for a strict one."""
    jobs = [path for path in project.paths if path.startswith((".github/workflows/", ".gitlab-ci.yml", ".circleci/"))]
    plain_install = re.compile(rf"\b{manager} (install|i)[ \t]*(&&|;|\r?$)", re.MULTILINE)
    return any(plain_install.search(project.text(path)) for path in jobs)


def is_modern_yarn(project: ProjectFiles) -> bool:
    named = re.match(r"yarn@(?!1\.)", str(project.table("package.json").get("packageManager")))
    return bool(named) or "\n__metadata:" in project.text("yarn.lock")


def _in_each_workspace(project: ProjectFiles, manager: str, script: str) -> str:
    if manager == "pnpm":
        return f"pnpm --recursive run {script}"
    if manager == "bun":
        return f"bun run --filter '*' {script}"
    if manager == "yarn" and is_modern_yarn(project):
        return f"yarn workspaces foreach --all --topological run {script}"
    # Also for Yarn 1, whose own command fails at a workspace that lacks the script.
    return f"npm run {script} --workspaces --if-present"


def _test_script(package: dict[str, Any]) -> str | None:
    """Name the script that runs the tests. A placeholder is none, nor is one that waits for changes."""
    for name in ("test", "test:ci", "test:unit"):
        script = str(table_in(package, "scripts").get(name, ""))
        is_placeholder = re.fullmatch(r"\s*(echo\b[^&;|]*)?(&&|;)?\s*(exit \d+|true)?\s*", script)
        if not is_placeholder and not re.search(r"--watch(All)?(\s|$)", script):
            return name
    return None


def _workspace_members(project: ProjectFiles, package: dict[str, Any]) -> list[dict[str, Any]]:
    declared = table_in(package, "workspaces").get("packages") or package.get("workspaces")
    patterns = [str(pattern) for pattern in declared] if isinstance(declared, list) else []
    if "pnpm-workspace.yaml" in project.paths:
        patterns = re.findall(r"[\w.*!][^\s\"',\]]*", project.text("pnpm-workspace.yaml"))
    folders = sorted(dirname(path) for path in project.paths if path.endswith("/package.json"))
    return [
        project.table(f"{folder}/package.json")
        for folder in folders
        if any(fnmatchcase(folder, normpath(pattern)) for pattern in patterns)
    ]


def _needs_build(members: list[dict[str, Any]]) -> bool:
    """True if one workspace imports what another builds."""
    wanted = {name for one in members for key in ("dependencies", "devDependencies") for name in table_in(one, key)}
    return any(
        str(one.get("name")) in wanted
        and "build" in table_in(one, "scripts")
        and re.search(r"\b(dist|build|lib|out)/", f"{one.get('main')} {one.get('exports')}")
        for one in members
    )
