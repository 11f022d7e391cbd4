"""Put a description into the project's pull request template."""

import os
import re
from collections.abc import Iterator, Sequence

from gitteam.forges import FORGES, forge_of
from gitteam.forges.description import MOST_BODY_CHARACTERS
from gitteam.forges.site import site_of
from gitteam.git import objects
from gitteam.git.remote import Remote
from gitteam.git.repo import Repo
from gitteam.ledger.snapshot import Snapshot
from gitteam.narration import warn
from gitteam.text import quoted

_EXTENSIONS = (".md", ".txt", "")
_FRONT_MATTER = r"\A---\n(?:[\w-]+:.*\n(?:[ \t-].*\n|\n)*?)+---(?:\n|\Z)"
_COMMENTS = r"(?>\s*<!--(?s:.*?)-->)*+"
_ASKS_FOR_A_SUMMARY = rf"(?i){_COMMENTS}\s*#+ .*\b(?:summary|descri\w+|overview|what|changes)\b.*{_COMMENTS}"


def in_template(remote: Remote, snapshot: Snapshot, description: str) -> str:
    """Put the description under the template's first heading if that asks for a summary, and else above it all.

    The template is the target's: on the branch, an agent could have written it.
    """
    forge = forge_of(site_of(remote), snapshot.team)
    places = [place for one in ([forge] if forge else FORGES.values()) for place in one.template_places]
    found = next(_templates(snapshot.repo, snapshot.target, places), None)
    if found is None:
        return description
    data = objects.read_file(snapshot.repo, snapshot.target, found) or b""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if len(text) + len(description) + 4 > MOST_BODY_CHARACTERS:
        warn(f"{quoted(found)} is left out, as a description may have only {MOST_BODY_CHARACTERS:,} characters")
        return description
    text = re.sub(_FRONT_MATTER, "", text)
    split = heading.end() if (heading := re.match(_ASKS_FOR_A_SUMMARY, text)) else 0
    return "\n\n".join(filter(None, (part.strip("\n") for part in (text[:split], description, text[split:])))) + "\n"


def _templates(repo: Repo, commit: str, places: Sequence[str]) -> Iterator[str]:
    """Yield the templates, best first. A place is a file's path without its extension, in any case.

    From a folder of that name, only its sole file or its default counts.
    """
    in_folders = []
    for place in places:
        parent, name = os.path.split(place)
        for path, entry in objects.list_tree(repo, commit, *([f"{parent}/"] if parent else [])).items():
            if _is_text(path, entry) and _stem(path) == name:
                yield path
            elif " tree " in entry and os.path.basename(path).lower() == name:
                inside = [one for one, its in objects.list_tree(repo, commit, f"{path}/").items() if _is_text(one, its)]
                in_folders += [one for one in inside if len(inside) == 1 or _stem(one) in ("default", name)]
    yield from in_folders


def _is_text(path: str, entry: str) -> bool:
    return entry.startswith("100") and os.path.splitext(path)[1].lower() in _EXTENSIONS and _stem(path)[0] != "."


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0].lower()
