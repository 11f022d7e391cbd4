"""Look at the team and its work."""

import os
from collections.abc import Iterable

from gitteam.api.calls import Calls, Document, as_json, passed, require_positive
from gitteam.errors import BadInput, Finding, Refusal, failure
from gitteam.git.layout import read_text
from gitteam.git.worktree import Worktree
from gitteam.ledger.local import LAST_SHOWN, RUN_LOG, TaskFiles
from gitteam.narration import say, warn
from gitteam.text import quoted


class Looking(Calls):
    def status(self, *, most_landed: int | None = None) -> Document:
        """Where each teammate stands, and which branches will conflict.

        If more than `most_landed` have landed with nothing more to say, they get no rows, and `landed` names them.
        """
        from gitteam.reports.board import board, board_document

        with self._call("status") as call:
            return passed(board_document(board(call.repo, most_landed=most_landed)))

    def show(self, name: str, *, output: bool = False) -> Document:
        """One teammate's task, plan, files and doubts; or with `output`, what its agent did under `run`.

        It works for a removed teammate too. If several had the name, a task's id says which is meant.
        """
        from gitteam.reports.documents import task_document

        with self._call("show") as call:
            snapshot = call.snapshot()
            task = snapshot.named_or_removed(name)
            if not output:
                return passed(task_document(snapshot, task))
            files = TaskFiles(call.repo, task.id)
            data = {"name": task.name, "output": read_text(files.path(RUN_LOG)) or "", "folder": files.folder}
            return passed({**data, "silent_process": files.live_process() if files.last_seen() is None else None})

    def log(self, name: str | None = None, *, last: int | None = None) -> Document:
        """The audit trail, oldest first, with the refusals seen on this machine."""
        from gitteam.reports.audit import audit_trail
        from gitteam.reports.documents import log_document
        from gitteam.team.document import suggestion

        require_positive("show the log", last=last or None)
        with self._call("log") as call:
            trail = audit_trail(call.repo, last if name is None else None)
        entries = [entry for entry in trail if name in (None, entry.teammate)]
        if name is not None and not entries:
            hint = suggestion(name, dict.fromkeys(entry.teammate for entry in trail if entry.teammate), "teammates")
            raise BadInput("show the log", Finding("unknown-teammate", f"no teammate was named {quoted(name)}", hint))
        return passed(log_document(entries if last is None else entries[max(0, len(entries) - last) :]))

    def owner(self, paths: str | Iterable[str | os.PathLike[str]] | None = None) -> Document:
        """Who may write each path, and which line says so. By default, every tracked file."""
        from gitteam.reports.owners import owners

        with self._call("owner") as call:
            given = [paths] if isinstance(paths, str) else paths
            found = owners(call.repo, Worktree(call.repo.here).tracked() if given is None else call.paths(given))
        rows = [
            {"path": one.path, "owner": one.owner, "rule": one.rule, "source": one.source, "held_by": one.held_by}
            for one in found
        ]
        return passed({"paths": rows})

    def review(self, name: str) -> Document:
        """What a reviewer reads: the task, the record and the whole change, or what its landing changed."""
        from gitteam.reports.documents import review_document

        with self._call("review") as call:
            snapshot = call.snapshot()
            task = snapshot.named_or_removed(name)
            # Of a removed teammate, only what has landed is left to read.
            data = review_document(snapshot, task if task.has_landed else snapshot.state.named(name))
            if call.actor.is_human and task.live:
                TaskFiles(call.repo, task.id).write(LAST_SHOWN, data["commit"])
            return passed(data)

    def judge(self, name: str) -> Document:
        """Have the role's judge score a teammate's finished work. A low score raises `Refusal`."""
        from gitteam.model.state import TaskState
        from gitteam.reports.documents import verdict_document
        from gitteam.rules.review import verdict_lines
        from gitteam.runner.judge import judge
        from gitteam.work.progress import progress

        with self._call("judge") as call:
            task_id = call.snapshot().state.named(name).id
            result, snapshot = judge(call.repo, task_id), call.snapshot()
            task, verdict = snapshot.task(task_id), result.verdict
            now, needed = progress(snapshot, task), snapshot.role(task.role).judge_pass
        data: Document = {"name": task.name, "state": str(now.state), "score": verdict.score, "new": result.is_new}
        data |= {"verdict": verdict_document(verdict), "next": now.next_command}
        if verdict.score >= needed:
            return passed(data)
        message = f"judge {quoted(verdict.judge)} scored this change {verdict.score:g}; it needs {needed:g}"
        way = now.next_command if now.state is TaskState.NEEDS_HUMAN else f"gitteam run {task.name}"
        low = Finding("low-score", message, f"run {way}", output="\n".join(verdict_lines(verdict)[1:]))
        raise Refusal(f"pass {quoted(task.name)}", low, data=data)

    def check(
        self,
        *,
        base: str | None = None,
        head: str | None = None,
        branch: str | None = None,
        role: str | None = None,
        gates: bool = False,
        fetch: bool = True,
    ) -> Document:
        """Run the gates on a branch, from a plain clone. In CI, the job says what the base and the head are."""
        from gitteam.forges import current_job
        from gitteam.forges.forge import Job
        from gitteam.work.check import Gatherer, check, describe_segment, outcome_of

        with self._call("check") as call:
            if base and head not in (None, "HEAD"):
                job = Job() if any(map(os.environ.get, ("CI", "GITHUB_ACTIONS", "GITLAB_CI"))) else None
            else:
                job = current_job(os.environ)
            gatherer = Gatherer(call.repo, job, may_fetch=fetch)
            checked = check(call.repo, gatherer, gatherer.range(base, head, branch), role, gates=gates)
            proposal, result = checked.proposal, checked.proposal.result
            for finding in result.warnings:
                warn(f"{finding.message} [{finding.rule}]")
            for finding in checked.notices:
                say(f"notice: {finding.message} [{finding.rule}]")
        units = [
            {
                "kind": "task" if part.identity.task_id else "role" if part.identity.role else "person",
                "teammate": part.task and part.task.name,
                "role": part.identity.role,
                "task_id": part.identity.task_id,
                "head": part.segment.head,
                "paths": part.change.paths,
                "rules": [finding.rule for finding in part.findings],
                "summary": f"{outcome_of(part.findings)}: {describe_segment(part)}",
            }
            for part in result.segments
        ]
        data: Document = {"base": checked.range.base, "base_name": checked.range.base_name, "head": checked.range.head}
        data |= {"team_changes": proposal.team_changes, "units": units, "warnings": as_json(result.warnings)}
        data |= {"overridden": as_json(result.overridden), "notices": as_json(checked.notices)}
        if proposal.findings:
            raise failure("pass the branch", proposal.findings, data)
        return passed({"findings": [], **data})
