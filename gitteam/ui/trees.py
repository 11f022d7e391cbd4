"""Arrange paths as the rows of a tree."""

from dataclasses import dataclass

from gitteam.api import Document
from gitteam.ui.diffs import File

_DEEPEST = 6
_MOST_FILES_OF_A_FOLDER = 12


@dataclass(frozen=True)
class FolderRow:
    """`shares` are each owner's start and width in a bar, in per cent. `more` counts the files that are not listed."""

    about: Document
    name: str
    depth: int
    shares: list[tuple[str, float, float]]
    files: list[Document]
    more: int


def file_tree(files: list[File]) -> list[tuple[int, str, File | None]]:
    """List each row's depth, name and file. Folders that hold only one other share a row."""
    top: Document = {}
    for file in files:
        *folders, name = file.about["path"].split("/")
        place = top
        for folder in folders:
            place = place.setdefault(f"{folder}/", {})
        place[name] = file
    rows: list[tuple[int, str, File | None]] = []
    waiting = [(0, name, entry) for name, entry in reversed(top.items())]
    while waiting:
        depth, name, entry = waiting.pop()
        if isinstance(entry, File):
            rows.append((min(depth, _DEEPEST), name, entry))
        elif len(entry) == 1 and (only := next(iter(entry))).endswith("/"):
            waiting.append((depth, name + only, entry[only]))
        else:
            rows.append((min(depth, _DEEPEST), name, None))
            waiting += [(depth + 1, child, inner) for child, inner in reversed(entry.items())]
    return rows


def folder_rows(folders: list[Document]) -> list[FolderRow]:
    rows = []
    above: list[str] = []
    for folder in folders:
        path = folder["path"]
        above = [one for one in above if path.startswith(one)]
        total, start, shares = sum(folder["owners"].values()), 0.0, []
        for owner, count in folder["owners"].items():
            shares.append((owner, round(start, 2), round(100 * count / total, 2)))
            start += 100 * count / total
        files = sorted(folder["files"], key=lambda file: (not file["conflicts"], -len(file["changed_by"])))
        room = max(_MOST_FILES_OF_A_FOLDER, sum(bool(file["conflicts"]) for file in files))
        name = path.removeprefix(above[-1]) if above else path
        rows.append(FolderRow(folder, name, min(len(above), _DEEPEST), shares, files[:room], len(files[room:])))
        above.append(path)
    return rows
