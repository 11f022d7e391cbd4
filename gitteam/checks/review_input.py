"""What a reviewer reads: the task with its amendments, what the teammate declared, and the whole change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from gitteam.checks.pipeline import GateReport
from gitteam.git.filediff import FileDiff, deltas, file_diffs
from gitteam.ledger import record
from gitteam.ledger.amendments import Amendment, amendments_of
from gitteam.ledger.events import closing_messages, summary_of
from gitteam.ledger.reviews import reviewers_comments
from gitteam.ledger.snapshot import Snapshot
from gitteam.model.rules import WEAKENED_CHECKS
from gitteam.model.task import Task
from gitteam.rules import manifests
from gitteam.rules.manifests import is_lock_file
from gitteam.rules.review import verdict_lines
from gitteam.text import indented, one_line, printable, shown

# Up to this size, a lock file's own lines are no longer than a summary might be.
_MOST_LOCK_FILE_CHARACTERS = 2000
_MOST_EARLIER_TASKS = 5


@dataclass(frozen=True)
class ReviewInput:
    task: Task
    report: GateReport
    diffs: list[FileDiff]
    summary: str = ""
    # For people. The judge goes by the work, not by what its author says of it.
    closing_messages: Sequence[str] = ()
    amendments: Sequence[Amendment] = ()
    # The texts of the landed tasks that this one follows up, newest first.
    earlier_tasks: Sequence[str] = ()
    lock_file_summaries: Sequence[str] = ()
    # What reviewers asked for on its pull request.
    comments: Sequence[str] = ()

    @classmethod
    def gather(cls, snapshot: Snapshot, task: Task, report: GateReport) -> "ReviewInput":
        repo, change = snapshot.repo, report.change
        work = [delta for delta in deltas(repo, change.target, change.tree) if delta.path != task.record_path]
        said = closing_messages(repo, snapshot.state.oid, [task.id])[task.id]
        summary, amendments = summary_of(repo, snapshot.state.oid, task), amendments_of(snapshot, task)
        earlier = [one_line(one.text, 2000) for one in islice(snapshot.earlier_tasks(task), _MOST_EARLIER_TASKS)]
        comments = reviewers_comments(repo, snapshot.state.oid, task.id) if task.pull_request else []
        return cls(task, report, file_diffs(repo, work), summary, said, amendments, earlier, comments=comments)

    @property
    def weakened(self) -> list[str]:
        return [warning.message for warning in self.report.warnings if warning.rule == WEAKENED_CHECKS]

    @property
    def files(self) -> list[str]:
        return [
            f"{shown(diff.delta.path)} ({diff.unshown or f'+{len(diff.added)} -{len(diff.removed)}'})"
            for diff in self.diffs
        ]

    @property
    def unshown(self) -> list[str]:
        return [f"{diff.delta.path} ({diff.unshown})" for diff in self.diffs if diff.unshown]

    @property
    def too_large(self) -> list[str]:
        """The files that may hold new code, but were too large to read."""
        return [diff.delta.path for diff in self.diffs if diff.unshown not in ("", "binary") and not _is_bulk(diff)]

    def diff(self) -> str:
        return "".join(map(_patch, self.diffs))

    def with_lock_files_summed_up(self) -> "ReviewInput":
        """Replace the lines of each lock file that has changed much by what they say."""
        diffs, summaries = [], []
        for diff in self.diffs:
            is_long = is_lock_file(diff.delta.path) and len(diff.hunks) > _MOST_LOCK_FILE_CHARACTERS
            diffs.append(replace(diff, unshown="too long") if is_long else diff)
            if is_long:
                head = f"{shown(diff.delta.path)} (+{len(diff.added)} -{len(diff.removed)})"
                summaries.append("\n  ".join([head, *manifests.lock_file_summary(diff.old, diff.new)]))
        return replace(self, diffs=diffs, lock_file_summaries=summaries)

    def without_bulk(self, most_characters: int) -> "ReviewInput":
        """Leave out the lines of deleted files and lock files, if the diff is over the limit."""
        if len(self.diff()) <= most_characters:
            return self
        named = (replace(one, unshown=one.unshown or "too long") if _is_bulk(one) else one for one in self.diffs)
        return replace(self, diffs=list(named))

    def sections(self) -> dict[str, str]:
        """Map each section's title to its text, in reading order. Empty sections are left out."""
        task = self.task
        sections = {
            "Task, as it was given": task.text or "(none was given)",
            "What people added to the task, oldest first": "\n".join(map(_amendment, self.amendments)),
            "What reviewers asked for on its pull request": "\n\n".join(self.comments),
            "Landed tasks that this one follows up": "\n".join(self.earlier_tasks),
            "Summary, as the teammate wrote it": self.summary,
            "Record, as the teammate declared it": record.readable(task),
            "Weakened checks": "\n".join(self.weakened),
            "Gate commands": self._gates(),
            "Decisions by people": "\n".join(
                f"{one.kind} by {one.by}: {one.rule} {one.text}"
                for one in task.decisions
                if one.counts and one.text and one.kind not in ("answer", "reject")
            ),
            "Earlier verdicts": "\n".join(line for verdict in task.verdicts for line in verdict_lines(verdict)),
            "Files": "\n".join(self.files),
            "Lock files, summed up": "\n".join(self.lock_file_summaries),
            "Diff": self.diff() or "(no file changes)",
        }
        return {title: printable(text).rstrip("\n") for title, text in sections.items() if text}

    def _gates(self) -> str:
        if self.report.gates:
            return "\n".join(
                f"{gate.name}: {gate.finding.message if gate.finding else 'passed'}\n{gate.output}".rstrip()
                for gate in self.report.gates
            )
        done = self.task.completion
        return f"passed on {done.commit[:12]}: {', '.join(done.gates)}" if done and done.gates else ""


def _amendment(given: Amendment) -> str:
    """A teammate's question stays on its one line, so that it cannot pose as what a person said."""
    asked = f"\n  (the teammate had written: {one_line(given.asked)})" if given.asked else ""
    return f"{one_line(given.by)} {given.action}:\n{indented(given.text)}{asked}"


def _is_bulk(diff: FileDiff) -> bool:
    return diff.delta.is_deleted or is_lock_file(diff.delta.path)


def _patch(diff: FileDiff) -> str:
    delta, path = diff.delta, shown(diff.delta.path)
    lines = [f"diff --git a/{path} b/{path}"]
    if delta.is_new:
        lines.append(f"new file mode {delta.new_mode}")
    elif delta.is_deleted:
        lines.append(f"deleted file mode {delta.old_mode}")
    elif delta.old_mode != delta.new_mode:
        lines += [f"old mode {delta.old_mode}", f"new mode {delta.new_mode}"]
    if diff.unshown:
        return "\n".join([*lines, f"[not shown: {diff.unshown}]", ""])
    old, new = "/dev/null" if delta.is_new else f"a/{path}", "/dev/null" if delta.is_deleted else f"b/{path}"
    return "\n".join([*lines, f"--- {old}", f"+++ {new}", diff.hunks])
