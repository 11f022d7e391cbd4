"""Read commits and their trailers."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from gitteam.git.layout import read_text
from gitteam.git.reader import is_object_id
from gitteam.git.repo import Repo
from gitteam.git.trailers import PREFIX

_FIELDS = ("%H", "%P", "%an", "%ae", "%ct", "%s", "%(trailers:only,unfold)")


@dataclass(slots=True)
class Commit:
    """One commit. `trailers` has only gitteam's own, without their prefix."""

    oid: str
    parents: list[str]
    author: str
    email: str
    time: int
    subject: str
    trailers: list[tuple[str, str]]

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.trailers if name == key]

    def value(self, key: str) -> str:
        return next(iter(self.values(key)), "")


def commits(repo: Repo, *revisions: str) -> list[Commit]:
    """List commits, newest first. `revisions` may include options of rev-list."""
    return [commit for commit, _ in _log(repo, "", revisions)]


def with_messages(repo: Repo, *revisions: str) -> list[tuple[Commit, str]]:
    """Like `commits`, with each one's whole message."""
    return _log(repo, "%B", revisions)


def messages(repo: Repo, *revisions: str) -> dict[str, str]:
    """Map commits to their whole messages, newest first."""
    return {commit.oid: text for commit, text in with_messages(repo, *revisions)}


def _log(repo: Repo, extra: str, revisions: Iterable[str]) -> list[tuple[Commit, str]]:
    plain, wanted = ("--no-show-signature", "--no-notes", "--encoding=UTF-8"), (extra, *_FIELDS)
    fields = repo.git("log", "-z", *plain, f"--format={'%x00'.join(wanted)}", *revisions, "--").fields
    rows = zip(*[iter(fields)] * len(wanted), strict=True)
    # On a long branch, nearly every commit has the same trailers.
    parsed = {block: _own_trailers(block) for block in set(fields[len(wanted) - 1 :: len(wanted)])}
    return [
        (Commit(oid, parents.split(), author, email, int(time or 0), subject, parsed[trailers]), more)
        for more, oid, parents, author, email, time, subject, trailers in rows
    ]


def deletions(repo: Repo, paths: Iterable[str], *revisions: str) -> list[str]:
    """List the commits that delete any of `paths`, newest first. Missing revisions are ignored."""
    options = ("--no-show-signature", "--no-follow", "--no-merges", "--full-history", "--no-renames", "--no-patch")
    found = repo.git("log", "--ignore-missing", *options, "--diff-filter=D", "--format=%H", *revisions, "--", *paths)
    return found.text.split()


def changes_to(repo: Repo, path: str, *revisions: str) -> list[Commit]:
    """List the commits of a first-parent chain that change `path`, merges too, newest first."""
    options = ("--ignore-missing", "--first-parent")
    found = repo.git("--literal-pathspecs", "rev-list", *options, *revisions, "--", path).text.split()
    return commits(repo, "--no-walk=unsorted", *found) if found else []


def files_written(repo: Repo, folder: str, *revisions: str) -> dict[str, list[str]]:
    """Map each commit that is not a merge to the files that it adds or changes in `folder`."""
    options = (
        "--no-show-signature",
        "--no-merges",
        "--full-history",
        "--no-follow",
        "--no-renames",
        "--diff-filter=AM",
    )
    written: dict[str, list[str]] = {}
    for field in repo.git("log", "-z", "--format=%H", "--name-only", *options, *revisions, "--", folder).fields:
        if "/" in field:
            written[next(reversed(written))].append(field.removeprefix("\n"))
        else:
            written[field.strip()] = []
    return written


def ever_held(repo: Repo, path: str, blob: str, *revisions: str) -> bool:
    """True if any of those commits had this blob at `path`. Missing revisions are ignored."""
    options = ("--no-show-signature", "--no-follow", "--no-patch", "--format=%H", f"--find-object={blob}")
    return bool(repo.git("log", "-1", "--ignore-missing", *options, *revisions, "--", path).text)


def count(repo: Repo, *revisions: str) -> int:
    return int(repo.git("rev-list", "--count", *revisions, "--").text)


def ancestors_among(repo: Repo, candidates: Iterable[str], tip: str) -> set[str]:
    """Pick the commits that `tip` is or descends from, in one walk."""
    oids = [oid for oid in dict.fromkeys(candidates) if is_object_id(oid)]
    present = {found.oid for found in repo.reader.info(oids) if found and found.kind == "commit"}
    if present <= {tip}:
        return present
    listing = "".join(f"{revision}\n" for revision in [*present, f"^{tip}"])
    return present - set(repo.git("rev-list", "--stdin", stdin=listing.encode()).text.split())


def shallow_commits(repo: Repo) -> set[str]:
    """List the commits whose parents a shallow clone lacks."""
    return set((read_text(f"{repo.common_dir}/shallow") or "").split())


def is_cut_off(repo: Repo, *tips: str) -> bool:
    """True if a shallow clone lacks needed history: all of it for one commit, or down to the merge base for two."""
    if not (shallow := shallow_commits(repo)):
        return False
    bases = repo.git("merge-base", "--all", *tips, ok=(0, 1)).text.split() if len(tips) > 1 else []
    return not shallow.isdisjoint(repo.git("rev-list", *tips, "--not", *bases, "--").text.split())


def body_of(repo: Repo, commit: str) -> str:
    """Read back the body that was given to `compose`."""
    (found,) = repo.reader.contents([f"{commit}^{{commit}}"])
    raw = os.fsdecode(found.data).partition("\n\n")[2]
    return "\n".join(line[4:] for line in raw.splitlines() if line.startswith("    "))


def _own_trailers(block: str) -> list[tuple[str, str]]:
    pairs = (line.partition(":") for line in block.split("\n"))
    return [
        (key.strip()[len(PREFIX) :].title(), value.strip())
        for key, _, value in pairs
        if key.lower().startswith(PREFIX.lower())
    ]
