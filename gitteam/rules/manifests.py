"""Recognise the files that list a project's dependencies."""

import re

_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|requirements[\w.-]*\.txt|Pipfile|package(-lock)?\.json|pnpm-lock\.yaml"
    r"|Cargo\.toml|go\.(mod|sum)|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?|.*\.lockb?"
)
_INSTALL_RECIPE = re.compile(r"tox\.ini|noxfile\.py|Makefile|[Jj]ustfile|\.python-version|\.nvmrc")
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
