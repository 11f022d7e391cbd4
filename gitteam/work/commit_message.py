"""Word gitteam's own commits so that they follow the project's conventions, and pass its commit-msg hook.

The hook is the project's code, so nothing here may be called under the team lock.
"""

import os
import re
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gitteam.errors import Finding, Refusal
from gitteam.git import history, objects
from gitteam.git.merges import changed_paths
from gitteam.git.repo import Repo
from gitteam.git.runner import Git
from gitteam.git.trailers import PREFIX, trailer
from gitteam.git.worktree import Worktree, persons_checkout
from gitteam.ledger.landed import is_on
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.names import MESSAGE_WIDTH
from gitteam.model.task import Task
from gitteam.rules import commit_style
from gitteam.rules.commit_style import SIGN_OFF
from gitteam.rules.environment import visible_to
from gitteam.text import indented, one_line, quoted

Trailers = Sequence[tuple[str, str]]

_MOST_BORROWED = 2
_HOOK_SECONDS = 300
_LONGEST_WORD = MESSAGE_WIDTH - 8
_IDENTITY = ("Teammate", "Role", "Task")
_OUR_TRAILER = re.compile(rf"^{PREFIX}.*\n(?:[ \t]+\S.*\n)*", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Message:
    """The parts of a commit message. `footers` are the project's; `trailers` are gitteam's, without their prefix."""

    subject: str
    trailers: Trailers
    body: str = ""
    footers: Sequence[str] = ()

    def text(self) -> str:
        """Put the message together. The body is indented, so that no text in it can pass for a trailer."""
        body = "\n".join(_wrapped(line, "    ") for line in indented(self.body).split("\n"))
        notes = [footer for footer in self.footers if not commit_style.is_trailer(footer)]
        theirs = [footer for footer in self.footers if commit_style.is_trailer(footer)]
        sign_offs = [footer for footer in theirs if footer.startswith(SIGN_OFF)]
        block = [*(footer for footer in theirs if footer not in sign_offs), *self.trailer_lines(), *sign_offs]
        return "\n\n".join(filter(None, [one_line(self.subject), body, "\n".join(notes), "\n".join(block)])) + "\n"

    def trailer_lines(self) -> list[str]:
        """Fold long trailers, as git allows."""
        return [_wrapped(trailer(key, value), " ") for key, value in self.trailers]

    def narrowed(self) -> "Message":
        """Cut the words that no line can hold, such as links. The record has them whole."""
        trailers = [(key, value if key in _IDENTITY else _without_long_words(value)) for key, value in self.trailers]
        return replace(self, body=_without_long_words(self.body), trailers=trailers)


@dataclass(frozen=True)
class Accepted:
    """The message that the hook accepted, and its text as the hook left it."""

    message: Message
    text: str


class Wording:
    """Words a commit about a task. `work` has the messages of the task's own unlanded commits, oldest first."""

    def __init__(self, snapshot: Snapshot, task: Task, head: str, *, since: str | None = None) -> None:
        """With `since`, the work is what `head` has added to that commit, even if it has landed."""
        self._repo, self._task, self._role = snapshot.repo, task, snapshot.team.role(task.role)
        self._head = head
        commits = _own_commits(snapshot, task, head, since)
        self.work = list(commits.values())
        self.authors = list(dict.fromkeys(author for _, author in commits))
        self.title = one_line((task.text or task.intent).partition("\n")[0])
        self.conventional_title = commit_style.conventional_title(self.title, self.work)

    def subjects(self, plain: str, chore: str) -> list[str]:
        """Order two subjects for one commit, so that the one in the work's own style is tried first."""
        return [f"chore: {chore}", plain] if self.conventional_title else [plain, f"chore: {chore}"]

    def accepted(self, subjects: Sequence[str], message: Message, worktree: Worktree | None = None) -> Accepted:
        """Find the first wording of `message` that the commit-msg hook accepts, or raise with what the hook said.

        The hook runs in the teammate's `worktree`, or else in the person's checkout.
        """
        complaints = []
        for candidate in self._candidates(subjects, message):
            text, complaint = self._run_hook(candidate, worktree)
            if text:
                return Accepted(candidate, text)
            complaints.append(complaint)
        cause = f"the project's commit-msg hook refuses {quoted(subjects[0])}, and every other wording that was tried"
        hint = (
            f"add a commit that the hook accepts to {quoted(self._task.branch)} (git commit --allow-empty will do), and"
            " try again: gitteam then borrows its subject; if the hook itself is broken, a person must fix it"
        )
        raise Refusal("write the commit message", Finding("commit-message", cause, hint, output=complaints[0]))

    def _candidates(self, subjects: Sequence[str], message: Message) -> Iterator[Message]:
        """Yield gitteam's own wordings, then some after the teammate's last commits, which may name a ticket."""
        whole, message = message, message.narrowed()
        forms = [whole] if whole.text() == message.text() else [whole, message]
        yield from self._with_sign_off(
            [replace(one, subject=subject) for subject in dict.fromkeys(subjects) for one in forms]
        )
        # The tip may be a merge that was finished by hand, and any commit may have skipped the hook.
        tip = history.messages(self._repo, "--merges", f"{self._head}^!").values()
        body = message.body or f"Written by gitteam for {self._task.name}."
        for model in [*self.work[::-1][:_MOST_BORROWED], *tip]:
            # A breaking change or a co-author belongs to that commit alone.
            kept = [one for one in commit_style.footers([model]) if not one.lower().startswith(("breaking", "co-auth"))]
            footers = list(dict.fromkeys([*message.footers, *kept]))
            yield from self._with_sign_off([Message(commit_style.subject_of(model), message.trailers, body, footers)])

    def _with_sign_off(self, wordings: Sequence[Message]) -> Iterator[Message]:
        """Yield each wording signed off. Unless the project is known to sign off, they first come without it."""
        if not self._signs_off():
            yield from wordings
        sign_off = SIGN_OFF + objects.committer(self._repo)
        for wording in wordings:
            yield replace(wording, footers=list(dict.fromkeys([*wording.footers, sign_off])))

    def _signs_off(self) -> bool:
        signed = any(f"\n{SIGN_OFF}" in text for text in self.work)
        return signed or self._repo.config_flag("format.signoff")

    def _run_hook(self, message: Message, worktree: Worktree | None) -> tuple[str, str]:
        """Return the text as the hook leaves it, or no text and the hook's complaint."""
        repo, text = self._repo, message.text()
        if worktree and not worktree.checkout.is_confined:
            # The teammate can edit what runs there, so it sees no more than the teammate may.
            git, visible = worktree.git, visible_to(self._role, worktree.git.env)
            env: dict[str, str | None] = dict.fromkeys(git.env) | visible
        else:
            home = persons_checkout(repo)
            if home and repo.lacks_hook(home, "commit-msg"):
                return text, ""
            git, env = Git(home.root) if home else repo.git, {}
        os.makedirs(repo.local_dir, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=repo.local_dir, prefix="message-") as folder:
            file = Path(folder, "COMMIT_EDITMSG")
            file.write_bytes(text.encode())
            # With no index, a hook manager finds no unstaged edits, which it would take out of the files for a while.
            env |= {"GIT_INDEX_FILE": f"{folder}/index", "GIT_EDITOR": ":"}
            hook = ("hook", "run", "--ignore-missing", "commit-msg", "--", str(file))
            result = git(*hook, ok=None, env=env, timeout=_HOOK_SECONDS)
            edited = file.read_bytes().decode(errors="replace") if file.exists() else ""
        if result.code or not edited.strip():
            return "", result.err.strip()
        return (text if edited == text else _with_our_trailers(edited, message)), ""


def _own_commits(snapshot: Snapshot, task: Task, head: str, since: str | None) -> dict[tuple[str, str], str]:
    """Map the id and author of each commit of the teammate's unlanded work to its message, oldest first."""
    repo = snapshot.repo
    # After a squash, the branch still has the commits that landed.
    landed = [done.commit for done in task.completions if is_on(repo, task, done, snapshot.target)]
    revisions = ("--ignore-missing", head, "--not", *([since] if since else [snapshot.target, *landed]))
    own = {}
    for commit, text in reversed(history.with_messages(repo, "--no-merges", *revisions)):
        is_ours = bool(commit.parents) and _only_writes(repo, commit.parents[0], commit.oid, task.record_path)
        other = snapshot.any_task(commit.value("Task")) if commit.value("Task") not in ("", task.id) else None
        if not (is_ours or (other and other.has_landed)):
            own[commit.oid, f"{commit.author} <{commit.email}>"] = text
    return own


def _only_writes(repo: Repo, parent: str, commit: str, path: str) -> bool:
    before, after = (found and found.oid for found in repo.reader.info([f"{parent}:{path}", f"{commit}:{path}"]))
    return after not in (None, before) and changed_paths(repo, parent, commit) == [path]


def _with_our_trailers(edited: str, message: Message) -> str:
    """Put gitteam's trailers back at the end of a message that a hook has edited, where git looks for them."""
    subject, _, rest = edited.strip().partition("\n")
    rest = _OUR_TRAILER.sub("", rest + "\n")
    paragraphs = re.split(r"\n\s*\n", f"{subject}\n{rest}".strip())
    lines = paragraphs[-1].split("\n")
    is_block = commit_style.is_trailer(lines[0]) and all(commit_style.is_trailer(one) or one[0] == " " for one in lines)
    theirs = [paragraphs.pop()] if is_block and len(paragraphs) > 1 else []
    return "\n\n".join([*paragraphs, "\n".join([*message.trailer_lines(), *theirs])]) + "\n"


def _wrapped(line: str, indent: str) -> str:
    if len(line) <= MESSAGE_WIDTH:
        return line
    return textwrap.fill(line, MESSAGE_WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _without_long_words(text: str) -> str:
    return re.sub(r"\S+", lambda word: one_line(word[0], _LONGEST_WORD), text)
