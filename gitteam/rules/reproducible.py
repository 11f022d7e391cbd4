"""Recognise files that tools can generate again, so that deleting them loses no work."""

DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv", ".tox", ".nox", ".gradle")
_CACHE_FOLDERS = (
    "__pycache__",
    ".hypothesis",
    ".mypy_cache",
    ".nox",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".turbo",
    ".venv",
)
# People write into folders with these names too, such as a test's fixtures.
_USUALLY_TOOLS = ("node_modules", ".gradle", ".next")
_CACHE_FILES = (".DS_Store", ".coverage", ".eslintcache")
_OUTPUT_FOLDERS = ("build", "_build", "dist", "out", "lib", "bin", "obj", "target", "coverage", "htmlcov")
_OUTPUT_ENDINGS = (".tsbuildinfo", ".js.map", ".o", ".a", ".so", ".dylib", ".class", ".pyc")


def is_reproducible(path: str) -> bool:
    """True if the path alone shows that a tool made it. It is relative to a worktree; a folder ends in a slash."""
    *folders, name = path.split("/")
    if name in _CACHE_FILES or any(folder in _CACHE_FOLDERS for folder in folders):
        return True
    if folders[:1] == ["src"]:
        return len(folders) > 1 and folders[1].endswith(".egg-info")
    return bool(folders) and (folders[0] == "venv" or is_usually_tool_folder(folders[0]))


def is_usually_tool_folder(folder_name: str) -> bool:
    """True if a folder with this name is usually a tool's. Below the top level, git must also ignore it."""
    return folder_name in _USUALLY_TOOLS or folder_name.endswith(".egg-info")


def looks_built(path: str) -> bool:
    """True if builds usually write such a path. That is only a guess, so the file must not simply be deleted."""
    *folders, name = path.split("/")
    return name.endswith(_OUTPUT_ENDINGS) or any(folder in _OUTPUT_FOLDERS for folder in folders)
