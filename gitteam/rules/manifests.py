"""Recognise the files that list a project's dependencies, and sum up a change to a lock file."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from gitteam.text import listed, one_line

# Compiled when first used, since every check loads this module and few need them.
_MANIFEST = (
    r"pyproject\.toml|setup\.(py|cfg)|requirements[\w.-]*\.txt|Pipfile|package(-lock)?\.json|pnpm-lock\.yaml"
    r"|Cargo\.toml|go\.(mod|sum)|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?|.*\.lockb?"
)
_INSTALL_RECIPE = (
    r"tox\.ini|noxfile\.py|Makefile|[Jj]ustfile|\.python-version|\.nvmrc|\.node-version|\.tool-versions|uv\.toml"
    r"|\.npmrc|\.yarnrc(\.yml)?|pnpm-workspace\.yaml|\.pnpmfile\.cjs|npm-shrinkwrap\.json|.*\.patch"
)
_BUILD_FILE = (
    r"go\.work|CMakeLists\.txt|tsconfig.*\.json|settings\.gradle(\.kts)?|pubspec\.yaml|mix\.exs|Package\.swift"
    r"|(docker-)?compose\.ya?ml|.*\.[cf]sproj"
)
_UPWARD_PATH = r"(?<![\w./])(?:\./)?(?:\.\./)+[\w@+-][\w@+.-]*"
_LOCK_FILE = (
    r".+\.(lockb?|lockfile)|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json"
    r"|go(\.work)?\.sum|pylock(\..+)?\.toml|Package\.resolved|\.terraform\.lock\.hcl"
)
_REQUIREMENTS = r"(requirements|constraints).*\.(txt|in)$"
_MOST_PACKAGES = 60
_MOST_HOSTS = 20
_MOST_LINE_CHARACTERS = 500
# A line that names a package and its version: go.sum, Gemfile.lock, Gradle, pnpm, and Bun and Mix.
_ON_ONE_LINE = (
    r"(\S+) (v[^\s/]+)(?:/go\.mod)? h1:"
    r"| {4}([\w.-]+) \((\d[^)]*)\)$"
    r"|([\w.-]+:[\w.-]+):([^=\s]+)="
    r"|  ['/]?(@?[\w./-]+)@(\d[\w.+-]*)\S*:(?: \{\})?$"
    r"|\s*\"[^\"]+\": \[\"(@?[^@\"]+)@([^\"]+)\""
    r"|\s*\"([^\"]+)\": \{:hex, [^,]+, \"([^\"]+)\""
)
# In other formats, a package's version is the next one after its name.
_NAME = (
    r"\s*\"?(?:name|identity)\"? ?[=:] \"([^\"]+)\",?$"
    r"|\s*\"(?:[^\"]*node_modules/)?([^\"]+)\": \{$"
    r"|\"?(@?[^\s@\"]+)@.*:$"
    r"|provider \"([^\"]+)\" \{$"
    r"|  ([\w-]+):$"
)
_VERSION = r"\s*\"?version\"? *[=:]? +\"?(?:==)?([^\s\",]+)\"?,?$"
_HOST = r"://(?:[^/\s\"'@]*@)?([\w.-]+)"


def is_manifest(name: str) -> bool:
    return bool(re.fullmatch(_MANIFEST, name))


def is_lock_file(path: str) -> bool:
    return bool(re.fullmatch(_LOCK_FILE, path.rpartition("/")[2]))


def setup_inputs(paths: Iterable[str], setup: str) -> list[str]:
    """Keep the files in which a change may change what the command `setup` installs."""
    return _named(paths, setup, f"{_MANIFEST}|{_INSTALL_RECIPE}")


def dependency_lists(paths: Iterable[str], commands: str) -> list[str]:
    """Keep the files that may say where a dependency is. `commands` is the text of setup and the gates."""
    return _named(paths, commands, f"{_MANIFEST}|{_INSTALL_RECIPE}|{_BUILD_FILE}")


def _named(paths: Iterable[str], text: str, names: str) -> list[str]:
    """Keep the paths that the text has, or whose last part fits `names`, and lists of requirements."""
    fits, lists_requirements = re.compile(names).fullmatch, re.compile(_REQUIREMENTS).search
    return [path for path in paths if path in text or fits(path.rpartition("/")[2]) or lists_requirements(path)]


def neighbours_named(text: str, folder: str = "") -> set[str]:
    """Find each NAME for which the text, of a file in `folder`, has a path to ../NAME from the repository's top."""
    paths = (posixpath.normpath(posixpath.join(folder, path)).split("/") for path in re.findall(_UPWARD_PATH, text))
    return {parts[1] for parts in paths if len(parts) == 2 and parts[0] == ".."}


def lock_file_summary(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Describe how the lines `new` differ from `old`. A format that is not known gives no packages."""
    before, after = _packages(old), _packages(new)
    changed = sorted(name for name in before.keys() & after.keys() if before[name] != after[name])
    groups = {
        "added": [f"{name} {_versions(after[name])}" for name in sorted(after.keys() - before.keys())],
        "changed": [f"{name} {_versions(before[name])} -> {_versions(after[name])}" for name in changed],
        "removed": sorted(before.keys() - after.keys()),
    }
    lines = [f"packages {verb}: {_short(names, _MOST_PACKAGES)}" for verb, names in groups.items() if names]
    if not lines:
        lines.append("no package or version changed" if before or after else "its packages could not be read")
    if hosts := sorted(_hosts(new) - _hosts(old)):
        lines.append(f"hosts that it did not name before: {_short(hosts, _MOST_HOSTS)}")
    return lines


def _packages(lines: Sequence[str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    name = ""
    for whole in lines:
        line = whole[:_MOST_LINE_CHARACTERS].rstrip().removeprefix("\ufeff")
        if match := re.match(_ON_ONE_LINE, line):
            package, version = filter(None, match.groups())
            found.setdefault(package, set()).add(version)
        elif match := re.match(_NAME, line):
            name = next(filter(None, match.groups()))
        elif name and (match := re.match(_VERSION, line)):
            found.setdefault(name, set()).add(match[1])
            name = ""
    return found


def _hosts(lines: Sequence[str]) -> set[str]:
    return {host.lower() for line in lines for host in re.findall(_HOST, line)}


def _versions(versions: set[str]) -> str:
    return " and ".join(sorted(versions))


def _short(items: list[str], most: int) -> str:
    return listed([one_line(item, 100) for item in items], most)
