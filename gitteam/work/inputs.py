"""Read and check the text, files and paths that commands are given."""

import os
import sys
from collections.abc import Sequence

from gitteam.errors import BadInput, Finding
from gitteam.git.layout import enclosing, relative_to
from gitteam.git.repo import Repo
from gitteam.rules.environment import without_tokens
from gitteam.sandbox import client
from gitteam.text import quoted

MOST_TASK_CHARACTERS = 100_000
MOST_NOTE_CHARACTERS = 10_000
_MOST_FILE_BYTES = 4 * 1024 * 1024


def checked_text(text: str, what: str, limit: int = MOST_NOTE_CHARACTERS, *, may_be_empty: bool = False) -> str:
    # An agent that a person started has that person's variables.
    text = without_tokens(text, os.environ).replace("\r\n", "\n").strip()
    if not text and not may_be_empty:
        raise BadInput(f"take {what}", Finding("bad-usage", f"{what} is empty", "say it in a few words"))
    if len(text) > limit:
        message = f"{what} has {len(text):,} characters, and the limit is {limit:,}"
        raise BadInput(f"take {what}", Finding("too-large", message, "shorten it, and point to a file for the rest"))
    return text


def read_file(name: str, folder: str = "") -> bytes:
    """The bytes of a file that the user named from `folder`, or of standard input for "-"."""
    action = f"read {quoted(name)}"
    if name != "-" and client.asked_from:
        message = "gitteam runs outside your sandbox, and reads no file for you"
        raise BadInput(action, Finding("not-relayed", message, "give - in its place, and pipe the file in"))
    if name == "-" and sys.stdin.isatty():
        raise BadInput(
            action, Finding("bad-usage", "nothing is piped to standard input", "pipe it in, or use a heredoc")
        )
    try:
        with open(sys.stdin.fileno() if name == "-" else os.path.join(folder, name), "rb", closefd=name != "-") as file:
            data = file.read(_MOST_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(action, Finding("bad-usage", str(error.strerror).lower(), "check the path", path=name)) from None
    if len(data) > _MOST_FILE_BYTES:
        raise BadInput(action, Finding("too-large", "it is larger than 4 MiB", "shorten it", path=name))
    return data


def read_text_file(name: str) -> str:
    try:
        return read_file(name).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        finding = Finding("bad-usage", f"byte {error.start} is not UTF-8", "save the file as UTF-8", path=name)
        raise BadInput(f"read {quoted(name)}", finding) from None


def repository_paths(repo: Repo, given: Sequence[str], cwd: str = "") -> list[str]:
    """Turn paths that were given from `cwd` into paths from the top of the repository. A folder ends in a slash."""
    return list(dict.fromkeys(_repository_path(repo, path, client.asked_from or cwd) for path in given))


def _repository_path(repo: Repo, given: str, cwd: str) -> str:
    folder, name = os.path.split(os.path.abspath(os.path.join(cwd, given)))
    absolute = os.path.join(os.path.realpath(folder), name)
    ours = (checkout for checkout in enclosing(os.path.realpath(folder)) if checkout.common_dir == repo.common_dir)
    path = next((relative_to(absolute, checkout.root) for checkout in ours), None)
    # The team file spells "from the top" with a leading slash, so people do here too.
    if path is None and given.startswith("/") and not os.path.exists("/" + given.split("/")[1]):
        return _repository_path(repo, repo.here.root + given, cwd)
    if not path:
        message = f"{quoted(given)} is not a file or folder inside the repository"
        raise BadInput("use the path", Finding("bad-usage", message, "give a path such as src/app.py", path=given))
    is_folder = given.endswith("/") or (os.path.isdir(absolute) and not os.path.islink(absolute))
    return f"{path}/" if is_folder and not os.path.exists(f"{absolute}/.git") else path
