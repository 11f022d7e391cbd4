"""Compare the files of two trees line by line. No attribute or diff driver can hide a change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.git import objects
from gitteam.git.repo import Repo

MOST_BYTES = 2 * 1024 * 1024
_ABSENT, _SUBMODULE = "000000", "160000"
_NO_FINAL_NEWLINE = "\\ No newline at end of file\n"


@dataclass(frozen=True)
class Delta:
    path: str
    old_mode: str
    new_mode: str
    old_oid: str
    new_oid: str

    @property
    def is_new(self) -> bool:
        return self.old_mode == _ABSENT

    @property
    def is_link(self) -> bool:
        return self.new_mode == "120000"

    @property
    def is_submodule(self) -> bool:
        return self.new_mode == _SUBMODULE

    @property
    def is_deleted(self) -> bool:
        return self.new_mode == _ABSENT


@dataclass(frozen=True)
class FileDiff:
    """The changes to one file. `removed` and `added` are line numbers; `unshown` says why there are no lines."""

    delta: Delta
    old: Sequence[str] = ()
    new: Sequence[str] = ()
    removed: Sequence[int] = ()
    added: Sequence[int] = ()
    hunks: str = ""
    unshown: str = ""


def deltas(repo: Repo, old: str, new: str, *filters: str) -> list[Delta]:
    options = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none", *filters)
    fields = repo.git("diff-tree", *options, old, new, "--").fields
    return [Delta(path, *raw[1:].split()[:4]) for raw, path in zip(fields[::2], fields[1::2], strict=True)]


def line_counts(repo: Repo, old: str, new: str) -> dict[str, tuple[int, int]]:
    """Count the lines added to and removed from each file that differs. A binary file has none."""
    fields = iter(repo.git("diff-tree", "-r", "-z", "--numstat", "--find-renames", old, new, "--").fields)
    counts = {}
    for row in fields:
        added, removed, path = row.split("\t", 2)
        if not path:
            # The two names of a renamed file follow.
            _, path = next(fields), next(fields)
        counts[path] = (0, 0) if added == "-" else (int(added), int(removed))
    return counts


def matches_in(repo: Repo, blob: str, pattern: str) -> list[str]:
    """Find the texts in a blob that an extended regular expression matches, whatever its size or attributes."""
    plain = ("--text", "--no-textconv", "--no-color", "--no-line-number", "--no-column", "-h", "--only-matching", "-E")
    return repo.git("grep", *plain, "-e", pattern, blob, ok=(0, 1), env={"LC_ALL": "C"}).text.splitlines()


def read_sides(repo: Repo, wanted: Sequence[Delta]) -> dict[str, bytes]:
    """Read the old and new content of files, by object id. Blobs over `MOST_BYTES` are left out."""
    sides = {oid: mode for one in wanted for mode, oid in ((one.old_mode, one.old_oid), (one.new_mode, one.new_oid))}
    content = {oid: b"" for oid, mode in sides.items() if mode == _ABSENT}
    content |= {oid: f"Subproject commit {oid}\n".encode() for oid, mode in sides.items() if mode == _SUBMODULE}
    blobs = [oid for oid in sides if oid not in content]
    found = repo.reader.info(blobs)
    # A missing blob stays in the list, so that reading it raises.
    small = [oid for oid, blob in zip(blobs, found, strict=True) if blob is None or blob.size <= MOST_BYTES]
    return content | dict(zip(small, objects.read_blobs(repo, small), strict=True))


def file_diffs(repo: Repo, wanted: Sequence[Delta]) -> list[FileDiff]:
    content = read_sides(repo, wanted) if wanted else {}
    return [_diff(delta, content.get(delta.old_oid), content.get(delta.new_oid)) for delta in wanted]


def _diff(delta: Delta, old: bytes | None, new: bytes | None) -> FileDiff:
    if old is None or new is None:
        return FileDiff(delta, unshown=f"larger than {MOST_BYTES // 1024**2} MiB")
    if _is_binary(new or old):
        return FileDiff(delta, unshown="binary")
    old = b"" if _is_binary(old) else old
    before, after = _lines(old), _lines(new)
    if not old:
        # A new file needs no comparison, which saves the slow import of pygit2.
        hunk = f"@@ -0,0 +1,{len(after)} @@\n" + "".join(f"+{line}\n" for line in after)
        hunk += "" if new.endswith(b"\n") else _NO_FINAL_NEWLINE
        return FileDiff(delta, (), after, (), range(1, len(after) + 1), hunk if after else "")
    import pygit2

    text, removed, added = [], [], []
    for part in pygit2.Patch.create_from(old, new, flag=pygit2.enums.DiffOption.FORCE_TEXT).hunks:
        text.append(f"@@ -{part.old_start},{part.old_lines} +{part.new_start},{part.new_lines} @@\n")
        for line in part.lines:
            if line.origin == "+":
                added.append(line.new_lineno)
                text.append(f"+{after[line.new_lineno - 1]}\n")
            elif line.origin in "- ":
                removed += [line.old_lineno] if line.origin == "-" else []
                text.append(f"{line.origin}{before[line.old_lineno - 1]}\n")
            else:
                text.append(_NO_FINAL_NEWLINE)
    return FileDiff(delta, before, after, removed, added, "".join(text))


def _is_binary(data: bytes) -> bool:
    """True if much of the data is not text. Git's test, a single NUL, would let code hide from its reviewers."""
    if b"\0" not in data:
        return False
    return 20 * (data.count(b"\0") + data.decode(errors="replace").count("\ufffd")) > len(data)


def _lines(data: bytes) -> list[str]:
    return data.decode(errors="replace").removesuffix("\n").split("\n") if data else []
