"""Tell the reviewers what the teammate did about a round of review, or why it did not."""

import re
from collections.abc import Collection, Sequence

from gitteam.forges import markdown
from gitteam.forges.client import Client, Comment
from gitteam.git import history
from gitteam.git.merges import changed_paths
from gitteam.ledger.reviews import Rounds, rounds_of
from gitteam.ledger.snapshot import Snapshot
from gitteam.ledger.transaction import transact
from gitteam.model.events import Event, EventKind
from gitteam.model.pull_request import Known, Reply
from gitteam.model.task import Task
from gitteam.narration import say
from gitteam.text import listed
from gitteam.work.review.selection import key_of, place_of

_MOST_COMMITS = 20
_MOST_ANSWER_CHARACTERS = 1500
_MOST_CHARACTERS = 50_000
# As in "R1: text", "- **R1:** text" or "R1, R2 - text".
_LABELS = re.compile(
    r"[\s>*_#-]*(R\d+(?:(?:, ?| and |, and )R\d+)*)[*_]*\s*(?:\([^)]*\))?[*_]*\s*[:.\u2013\u2014-][*_]*\s*"
)


def reply(snapshot: Snapshot, client: Client, task: Task, facts: Known, number: int) -> None:
    """Answer each line comment in its thread where the forge has threads, and the rest in one comment."""
    repo = snapshot.repo
    rounds = rounds_of(repo, snapshot.state.oid, task.id)
    if rounds.began:
        comments = client.comments(number)
        for mark, text, to in _replies(snapshot, task, facts, rounds, {key_of(number, c.id): c for c in comments}):
            # An earlier try may have been cut short after posting this.
            if not any(one.from_gitteam and mark in one.body for one in comments):
                client.reply(number, f"{text}\n\n{mark}", to)
        summary = f"replied to {listed([rounds.labels[key] for key in rounds.unanswered])} on its pull request"
        transact(repo, lambda fresh: Event(EventKind.REPLY, fresh.task(task.id), summary))
        say(f"{task.name} {summary}")
    facts.reply, facts.reviewed = Reply.NONE, ""


def answers_in(messages: Sequence[str], labels: Collection[str]) -> tuple[dict[str, str], str]:
    """Split an agent's closing messages into its latest answer to each label, and its latest other words."""
    answers: dict[str, str] = {}
    other = ""
    for message in messages:
        current: list[str] = []
        rest = []
        for line in message.splitlines():
            match = _LABELS.match(line)
            if match and (named := [one for one in re.findall(r"R\d+", match[1]) if one in labels]):
                current = named
                answers |= dict.fromkeys(current, line[match.end() :])
            elif current and (line.strip() or not answers[current[0]]):
                answers |= {label: f"{answers[label]}\n{line}".strip() for label in current}
            elif current:
                current = []
            else:
                rest.append(line)
        other = "\n".join(rest).strip() or other
    return {label: text for label, text in answers.items() if text}, other


def _replies(
    snapshot: Snapshot, task: Task, facts: Known, rounds: Rounds, comments: dict[str, Comment]
) -> list[tuple[str, str, Comment | None]]:
    """List each reply's hidden mark, its Markdown, and the comment that it answers."""
    said = [history.body_of(snapshot.repo, ending) for ending in rounds.endings]
    answers, other = answers_in(said, [rounds.labels[key] for key in rounds.unanswered])
    replies: list[tuple[str, str, Comment | None]] = []
    parts, name = [_what_changed(snapshot, task, facts)], markdown.code(task.name)
    for key in rounds.unanswered:
        label, comment = rounds.labels[key], comments.get(key)
        if label not in answers:
            continue
        answer = markdown.quote(answers[label], _MOST_ANSWER_CHARACTERS)
        if comment and comment.thread:
            text = f"Teammate {name}, as of {facts.head[:12]}:\n\n{answer}"
            replies.append((f"<!-- gitteam:answers {rounds.began} {label} -->", text, comment))
        elif sum(map(len, parts)) < _MOST_CHARACTERS:
            parts.append(f"{_about(key, comment)}:\n\n{answer}")
    if len(answers) < len(rounds.unanswered):
        unanswered = "It gave no answer of its own." if not answers else "It gave no answer to the rest."
        parts.append(f"It says:\n\n{markdown.quote(other)}" if other else unanswered)
    return [*replies, (f"<!-- gitteam:answers {rounds.began} -->", "\n\n".join(parts), None)]


def _what_changed(snapshot: Snapshot, task: Task, facts: Known) -> str:
    """Say what was pushed, from git and not from the agent's account."""
    repo, name = snapshot.repo, markdown.code(task.name)
    before = repo.commit(facts.reviewed) if facts.reviewed and repo.commit(facts.head) else None
    if before and set(changed_paths(repo, before, facts.head)) <= {task.record_path}:
        return f"Teammate {name} has read this round of review, and changed nothing."
    own = ["--no-merges", "--reverse", facts.head, f"^{before}", f"^{snapshot.target}"]
    new = history.commits(repo, *own) if before else []
    work = [one for one in new[-_MOST_COMMITS:] if changed_paths(repo, f"{one.oid}^", one.oid) != [task.record_path]]
    lines = [f"- {one.oid[:12]} {markdown.prose(one.subject, 200)}" for one in work]
    return "\n".join(
        [f"Teammate {name} has worked on this round of review, and pushed {facts.head[:12]}.", "", *lines]
    ).strip()


def _about(key: str, comment: Comment | None) -> str:
    if key.startswith("check/"):
        return f"On the failed check {markdown.code(key.split('/', 2)[2])}"
    if comment is None:
        return "On the review"
    return markdown.prose(f"On the comment by {comment.author.login}{place_of(comment)}")
