"""Read and write blobs, trees and commits without touching any index."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache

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
    """The top of a tree, or just `paths`; a path with a closing slash lists that folder."""
    is_object_id = len(treeish) in (40, 64) and not treeish.strip("0123456789abcdef")
    return _by_name((_remembered_listing if is_object_id else _listing)(repo, treeish, paths))


def _by_name(rows: list[str]) -> TreeEntries:
    return {name: entry for entry, _, name in (row.partition("\t") for row in rows)}


def _listing(repo: Repo, treeish: str, paths: tuple[str, ...]) -> list[str]:
    return repo.git("--literal-pathspecs", "ls-tree", "-z", "--full-tree", treeish, "--", *paths).fields


# An object never changes, and one command looks at the same few again and again.
_remembered_listing = lru_cache(maxsize=32)(_listing)


def list_files(repo: Repo, treeish: str) -> list[str]:
    return repo.git("ls-tree", "-r", "-z", "--full-tree", "--name-only", treeish).fields


def file_entries(repo: Repo, treeish: str) -> TreeEntries:
    """Every file of a tree, by path."""
    return _by_name(repo.git("ls-tree", "-r", "-z", "--full-tree", treeish).fields)


def find_blobs(repo: Repo, treeish: str, *paths: str) -> dict[str, str]:
    """Blob ids of those `paths` that are files in the tree."""
    entries = list_tree(repo, treeish, *paths) if paths else {}
    return {path: entry_oid(entry) for path, entry in entries.items() if " blob " in entry}


def read_blobs(repo: Repo, oids: Sequence[str]) -> list[bytes]:
    if not oids:
        return []
    stream = repo.git("cat-file", "--batch", stdin="".join(f"{oid}\n" for oid in oids).encode()).out
    blobs, start = [], 0
    for oid in oids:
        header_end = stream.index(b"\n", start)
        size = stream[start:header_end].rpartition(b" ")[2]
        if not size.isdigit():
            raise GitFailed(("cat-file",), f"cannot find object {oid}")
        blobs.append(stream[header_end + 1 : header_end + 1 + int(size)])
        start = header_end + int(size) + 2
    return blobs


def read_file(repo: Repo, treeish: str, path: str) -> bytes | None:
    blob = find_blobs(repo, treeish, path).get(path)
    return read_blobs(repo, [blob])[0] if blob else None


def tree_of(repo: Repo, commit: str) -> str:
    return repo.git("rev-parse", "--verify", f"{commit}^{{tree}}").text


def write_blob(repo: Repo, data: bytes) -> str:
    return repo.git("hash-object", "-w", "--stdin", stdin=data).text


def write_tree(repo: Repo, entries: Mapping[str, str]) -> str:
    # Without --missing, a partial clone would download every blob that the tree names.
    rows = [f"{entry}\t{name}" for name, entry in entries.items()]
    return repo.git("mktree", "-z", "--missing", stdin=nul_joined(rows)).text


def with_file(repo: Repo, treeish: str | None, path: str, blob: str) -> str:
    """A tree like `treeish` with one file set. It costs the path's depth, not the repository's size."""
    entries = list_tree(repo, treeish) if treeish else {}
    name, _, below = path.partition("/")
    if below:
        folder = entry_oid(entries[name]) if " tree " in entries.get(name, "") else None
        entries[name] = folder_entry(with_file(repo, folder, below, blob))
    else:
        entries[name] = file_entry(blob)
    return write_tree(repo, entries)


def write_commit(repo: Repo, tree: str, parents: Sequence[str], message: str, *, sign: bool = False) -> str:
    """Commit as the configured user. With `sign`, follow commit.gpgsign, which commit-tree ignores."""
    # Inside a hook these describe the commit that the user is making.
    env: dict[str, str | None] = dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"])
    for part, fallback in (("name", "gitteam"), ("email", "gitteam@localhost")):
        if f"user.{part}" not in repo.config:
            committer = os.environ.get(f"GIT_COMMITTER_{part.upper()}", fallback)
            env |= {f"GIT_AUTHOR_{part.upper()}": committer, f"GIT_COMMITTER_{part.upper()}": committer}
    signing = "-S" if sign and repo.config_flag("commit.gpgsign") else "--no-gpg-sign"
    lineage = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
    command = ("-c", "i18n.commitEncoding=UTF-8", "commit-tree", signing, *lineage, tree)
    return repo.git(*command, stdin=message.encode(), env=env).text
