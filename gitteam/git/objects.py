"""Read and write blobs, trees and commits without touching any index."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping, Sequence

from gitteam.git import loose
from gitteam.git.reader import GitObject, is_object_id, is_plain_name
from gitteam.git.repo import Repo
from gitteam.git.runner import GitFailed, nul_joined

# "mode type oid" by name, as ls-tree prints it and mktree reads it.
TreeEntries = dict[str, str]


def file_entry(blob: str) -> str:
    return f"100644 blob {blob}"


def folder_entry(tree: str) -> str:
    return f"040000 tree {tree}"


def entry_oid(entry: str) -> str:
    return entry.rpartition(" ")[2]


def list_tree(repo: Repo, treeish: str, *paths: str) -> TreeEntries:
    """List the top of a tree, or just `paths`. A path that ends in a slash lists that folder."""
    top = _entries(repo, treeish if is_object_id(treeish) else tree_of(repo, treeish))
    if not paths:
        return dict(top)
    found: TreeEntries = {}
    for path in paths:
        parts = [part for part in os.path.normpath(path).split("/") if part != "."]
        name = parts.pop() if parts and not path.endswith("/") else None
        entries, prefix = top, "".join(f"{part}/" for part in parts)
        for part in parts:
            entries = _entries(repo, entry_oid(entries[part])) if " tree " in entries.get(part, "") else {}
        if name is None:
            found |= {prefix + child: entry for child, entry in entries.items()}
        elif name in entries:
            found[prefix + name] = entries[name]
    return dict(sorted(found.items(), key=_tree_order))


def _entries(repo: Repo, oid: str) -> TreeEntries:
    return repo.remembered(("tree", oid), lambda: _read_tree(repo, oid))


def _read_tree(repo: Repo, oid: str) -> TreeEntries:
    (tree,) = repo.reader.contents([f"{oid}^{{tree}}"])
    return dict(map(_parse_row, _rows(tree)))


def _rows(tree: GitObject) -> list[bytes]:
    """Split a tree object. Each row is an octal mode, a space, a name, a NUL and a binary object id."""
    data, after_name, rows, start = tree.data, 1 + len(tree.oid) // 2, [], 0
    while start < len(data):
        end_of_name = data.find(b"\0", start)
        end = end_of_name + after_name
        if end_of_name < 0 or end > len(data):
            raise GitFailed(("cat-file",), f"gave a malformed tree for {tree.oid}")
        rows.append(data[start:end])
        start = end
    return rows


def _parse_row(row: bytes) -> tuple[str, str]:
    head, _, oid = row.partition(b"\0")
    try:
        mode, name = head.split(b" ", 1)
        return os.fsdecode(name), f"{_mode_and_type(int(mode, 8))} {oid.hex()}"
    except ValueError:
        raise GitFailed(("cat-file",), f"gave a malformed tree entry: {head!r}") from None


def differing_files(repo: Repo, old: str, new: str) -> set[tuple[str, str]]:
    """Find the path and entry of each file that only one of two trees has in that form.

    It goes down a level at a time, and opens only the folders that differ.
    """
    files: set[tuple[str, str]] = set()
    old_folders, new_folders = [("", old)], [("", new)]
    while old_folders or new_folders:
        old_rows, new_rows = _rows_in(repo, old_folders), _rows_in(repo, new_folders)
        old_folders, old_files = _folders_and_files(old_rows - new_rows)
        new_folders, new_files = _folders_and_files(new_rows - old_rows)
        files |= old_files ^ new_files
    return files


def _rows_in(repo: Repo, folders: list[tuple[str, str]]) -> set[tuple[str, bytes]]:
    trees = repo.reader.contents([oid for _, oid in folders])
    return {(prefix, row) for (prefix, _), tree in zip(folders, trees, strict=True) for row in _rows(tree)}


def _folders_and_files(rows: set[tuple[str, bytes]]) -> tuple[list[tuple[str, str]], set[tuple[str, str]]]:
    folders, files = [], set()
    for prefix, row in rows:
        name, entry = _parse_row(row)
        if " tree " in entry:
            folders.append((f"{prefix}{name}/", entry_oid(entry)))
        else:
            files.add((prefix + name, entry))
    return folders, files


def _mode_and_type(mode: int) -> str:
    """As ls-tree prints them. Old trees hold other modes, such as 100664."""
    if stat.S_ISREG(mode):
        return "100755 blob" if mode & stat.S_IXUSR else "100644 blob"
    if stat.S_ISLNK(mode):
        return "120000 blob"
    return "040000 tree" if stat.S_ISDIR(mode) else "160000 commit"


def list_files(repo: Repo, treeish: str) -> list[str]:
    return repo.git("ls-tree", "-r", "-z", "--full-tree", "--name-only", treeish).fields


def file_entries(repo: Repo, treeish: str) -> TreeEntries:
    """Map the path of every file in a tree to its entry."""
    rows = repo.git("ls-tree", "-r", "-z", "--full-tree", treeish).fields
    return {name: entry for entry, _, name in (row.partition("\t") for row in rows)}


def find_blobs(repo: Repo, treeish: str, *paths: str) -> dict[str, str]:
    """Map those of `paths` that are files in the tree to their blob ids."""
    entries = list_tree(repo, treeish, *paths) if paths else {}
    return {path: entry_oid(entry) for path, entry in entries.items() if " blob " in entry}


def read_blobs(repo: Repo, oids: Sequence[str]) -> list[bytes]:
    return [blob.data for blob in repo.reader.contents(oids)]


def read_file(repo: Repo, treeish: str, path: str) -> bytes | None:
    blob = find_blobs(repo, treeish, path).get(path)
    return read_blobs(repo, [blob])[0] if blob else None


def tree_of(repo: Repo, commit: str) -> str:
    name = commit if is_plain_name(commit) else repo.git("rev-parse", "--verify", "--end-of-options", commit).text
    (tree,) = repo.reader.info([f"{name}^{{tree}}"])
    if tree is None:
        raise GitFailed(("cat-file",), f"cannot find the tree of {commit}")
    return tree.oid


def write_blob(repo: Repo, data: bytes) -> str:
    return _write(repo, "blob", data)


def write_tree(repo: Repo, entries: Mapping[str, str]) -> str:
    rows = sorted(entries.items(), key=_tree_order)
    data = b"".join(
        b"%o %b\0%b" % (int(entry[:6], 8), os.fsencode(name), bytes.fromhex(entry_oid(entry))) for name, entry in rows
    )
    # Without --missing, a partial clone would download every blob that the tree names.
    listing = nul_joined([f"{entry}\t{name}" for name, entry in rows])
    return loose.store(repo, "tree", data) or repo.git("mktree", "-z", "--missing", stdin=listing).text


def _write(repo: Repo, kind: str, data: bytes) -> str:
    return loose.store(repo, kind, data) or repo.git("hash-object", "-w", "-t", kind, "--stdin", stdin=data).text


def _tree_order(row: tuple[str, str]) -> bytes:
    """Git sorts a folder as if its name ended in a slash."""
    return os.fsencode(f"{row[0]}/" if " tree " in row[1] else row[0])


def with_file(repo: Repo, treeish: str | None, path: str, blob: str) -> str:
    """Write a tree like `treeish` with one file set.

    The cost depends on the path's depth, not the repository's size.
    """
    entries = list_tree(repo, treeish) if treeish else {}
    name, _, below = path.partition("/")
    if below:
        folder = entry_oid(entries[name]) if " tree " in entries.get(name, "") else None
        entries[name] = folder_entry(with_file(repo, folder, below, blob))
    else:
        entries[name] = file_entry(blob)
    return write_tree(repo, entries)


def without_path(repo: Repo, tree: str, path: str) -> str:
    """Write a tree like `tree` without one file or folder. A folder that this leaves empty goes too."""
    entries = list_tree(repo, tree)
    name, _, below = path.partition("/")
    if name not in entries or (below and " tree " not in entries[name]):
        return tree
    folder = entry_oid(entries.pop(name))
    if below:
        smaller = without_path(repo, folder, below)
        if smaller == folder:
            return tree
        if list_tree(repo, smaller):
            entries[name] = folder_entry(smaller)
    return write_tree(repo, entries)


def with_tree(repo: Repo, commit: str, tree: str) -> str:
    """Write a commit with another tree, and the parents, people and message of `commit`. It has no signature."""
    header, _, message = read_blobs(repo, [commit])[0].partition(b"\n\n")
    kept = [
        line for line in header.split(b"\n") if line.startswith((b"parent ", b"author ", b"committer ", b"encoding "))
    ]
    data = b"\n".join([f"tree {tree}".encode(), *kept, b"", message])
    return _write(repo, "commit", data)


def write_commit(repo: Repo, tree: str, parents: Sequence[str], message: str, *, sign: bool = False) -> str:
    """Commit as the configured user. With `sign`, follow commit.gpgsign, which commit-tree ignores."""
    return _commit_tree(repo, tree, parents, message.encode(), {}, sign=sign)


def _commit_tree(
    repo: Repo, tree: str, parents: Sequence[str], message: bytes, author: dict[str, str], *, sign: bool
) -> str:
    signing = "-S" if sign and repo.config_flag("commit.gpgsign") else "--no-gpg-sign"
    lineage = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
    command = ("-c", "i18n.commitEncoding=UTF-8", "commit-tree", signing, *lineage, tree)
    return repo.git(*command, stdin=message, env=_identity(repo) | author).text


def write_commits_from(repo: Repo, files: Sequence[str]) -> None:
    """Store the commits whose raw forms are in these files."""
    paths = os.fsencode("".join(f"{file}\n" for file in files))
    repo.git("hash-object", "-w", "-t", "commit", "--no-filters", "--stdin-paths", stdin=paths)


def copy_commit(repo: Repo, commit: str, tree: str, parent: str) -> str:
    """Commit `tree` on `parent` with the author and message of `commit`, as a rebase does."""
    plain = ("--no-show-signature", "--no-notes", "--encoding=UTF-8", "--date=raw")
    name, email, date, message = repo.git("log", "-1", "-z", *plain, "--format=%an%x00%ae%x00%ad%x00%B", commit).fields
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
    return _commit_tree(repo, tree, [parent], os.fsencode(message), author, sign=True)


def committer(repo: Repo) -> str:
    """Return who `write_commit` commits as, in the form "Name <email>"."""
    return repo.git("var", "GIT_COMMITTER_IDENT", env=_identity(repo)).text.rsplit(" ", 2)[0]


def _identity(repo: Repo) -> dict[str, str | None]:
    # Inside a hook these describe the commit that the user is making.
    env: dict[str, str | None] = dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"])
    for part, fallback in (("name", "gitteam"), ("email", "gitteam@localhost")):
        if f"user.{part}" not in repo.config:
            value = os.environ.get(f"GIT_COMMITTER_{part.upper()}", fallback)
            env |= {f"GIT_AUTHOR_{part.upper()}": value, f"GIT_COMMITTER_{part.upper()}": value}
    return env
