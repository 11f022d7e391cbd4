"""Files that tools write again at will: leaving them behind loses no work."""

DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv", ".tox", ".nox", ".gradle")
_CACHE_FOLDERS = (
    "__pycache__",
    ".hypothesis",
    ".mypy_cache",
    ".next",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".turbo",
)
_CACHE_FILES = (".DS_Store", ".coverage", ".eslintcache")


def is_reproducible(path: str) -> bool:
    """`path` is relative to a worktree; a folder ends in a slash."""
    *folders, name = path.split("/")
    return name in _CACHE_FILES or any(
        folder in DEPENDENCY_FOLDERS or folder in _CACHE_FOLDERS or folder.endswith(".egg-info") for folder in folders
    )
