"""Recognise the files that list a project's dependencies."""

import posixpath
import re

_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|requirements[\w.-]*\.txt|Pipfile|package(-lock)?\.json|pnpm-lock\.yaml"
    r"|Cargo\.toml|go\.(mod|sum)|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?|.*\.lockb?"
)
_INSTALL_RECIPE = re.compile(
    r"tox\.ini|noxfile\.py|Makefile|[Jj]ustfile|\.python-version|\.nvmrc|\.node-version|\.tool-versions|uv\.toml"
    r"|\.npmrc|\.yarnrc(\.yml)?|pnpm-workspace\.yaml|\.pnpmfile\.cjs|npm-shrinkwrap\.json|.*\.patch"
)
_BUILD_FILE = re.compile(
    r"go\.work|CMakeLists\.txt|tsconfig.*\.json|settings\.gradle(\.kts)?|pubspec\.yaml|mix\.exs|Package\.swift"
    r"|(docker-)?compose\.ya?ml|.*\.[cf]sproj"
)
_UPWARD_PATH = re.compile(r"(?<![\w./])(?:\./)?(?:\.\./)+[\w@+-][\w@+.-]*")
_LOCK_FILE = re.compile(
    r".+\.(lockb?|lockfile)|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json"
    r"|go(\.work)?\.sum|pylock(\..+)?\.toml|Package\.resolved|\.terraform\.lock\.hcl"
)
_REQUIREMENTS = re.compile(r"(requirements|constraints).*\.(txt|in)$")


def is_manifest(name: str) -> bool:
    return bool(_MANIFEST.fullmatch(name))


def is_lock_file(path: str) -> bool:
    return bool(_LOCK_FILE.fullmatch(path.rpartition("/")[2]))


def sways_setup(path: str, setup: str) -> bool:
    """True if a change to this file may change what the command `setup` installs."""
    name = path.rpartition("/")[2]
    return path in setup or is_manifest(name) or bool(_INSTALL_RECIPE.fullmatch(name) or _REQUIREMENTS.search(path))


def may_name_dependencies(path: str, commands: str) -> bool:
    """True if the file may say where a dependency is. `commands` is the text of setup and the gates."""
    return sways_setup(path, commands) or bool(_BUILD_FILE.fullmatch(path.rpartition("/")[2]))


def neighbours_named(text: str, folder: str = "") -> set[str]:
    """Find each NAME for which the text, of a file in `folder`, has a path to ../NAME from the repository's top."""
    paths = (posixpath.normpath(posixpath.join(folder, path)).split("/") for path in _UPWARD_PATH.findall(text))
    return {parts[1] for parts in paths if len(parts) == 2 and parts[0] == ".."}
