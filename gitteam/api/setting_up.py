"""Put gitteam into a clone, check it there, and take it out."""

from gitteam.api.calls import Call, Calls, Document, as_json, bad_usage, passed
from gitteam.errors import Finding, GitteamError, Refusal, failure
from gitteam.text import quoted


class SettingUp(Calls):
    def init(
        self,
        *,
        target: str | None = None,
        ci: str | None = None,
        ci_source: str | None = None,
        pre_receive: bool = False,
        commit: bool = False,
    ) -> Document:
        """Write a starter team file if there is none, and install the hooks. `ci` names a forge to write a job for.

        `commit` also commits the team file, if the target has none.
        """
        from gitteam.forges import FORGES, workflow
        from gitteam.work.setup.install import init, install_pre_receive

        with self._call("init") as call:
            repo = call.repo
            if (ci_source and not ci) or (ci and (pre_receive or repo.here.root == repo.common_dir)):
                message = "--ci-source goes with --ci, which needs a working tree and no --pre-receive"
                raise bad_usage("set up", message, "see gitteam init --help")
            if pre_receive:
                hook, target = install_pre_receive(repo, target)
                return passed({"hook": hook, "target": target})
            if ci and ci not in FORGES:
                raise bad_usage("set up", f"there is no CI job for {quoted(ci)}", f"use {', '.join(FORGES)}")
            root = repo.here.root
            file = FORGES[ci].job_file(root) if ci else None
            source = workflow.prepare(file, root, ci_source) if file else ""
            result = init(repo, target, commit=commit)
            job = workflow.write_workflow(file, root, result.target, source) if file else None
            starter = result.starter
            return passed(
                {
                    "starter": starter and {"setup": starter.setup, "gates": starter.gates, "missing": starter.missing},
                    "target": result.target,
                    "team_file": result.team_file,
                    "created": result.created,
                    "committed": result.committed,
                    "commit_command": result.commit_command,
                    "merge_guard": result.merge_guard,
                    "remote": result.remote,
                    "in_inbox": _in_inbox(call),
                    "workflow": job
                    and {"file": job.file, "source": job.source, "changed": job.changed, "next_step": job.next_step},
                }
            )

    def validate(self) -> Document:
        """Check the working copy's team file."""
        from gitteam.work.setup.validate import validate

        with self._call("validate") as call:
            team = validate(call.repo)
            roles, gates = [role.name for role in team.roles], [gate.name for gate in team.gates]
            return passed({"file": team.file, "roles": roles, "gates": gates})

    def schema(self) -> Document:
        """The team file's JSON Schema. It needs no repository."""
        from gitteam.team.parse import team_schema

        return passed({"schema": team_schema()})

    def doctor(self, *, gates: bool = False) -> Document:
        """Check the set-up, and prove that the guards fire. With `gates`, also run the gates on the target."""
        from gitteam.work.setup.doctor import examine

        with self._call("doctor") as call:
            checks = list(examine(call.repo, gates=gates))
            rows = [
                {"name": one.name, "result": one.result, "summary": one.summary, "findings": as_json(one.findings)}
                for one in checks
            ]
            problems = [finding for check in checks for finding in check.problems]
            data = {"checks": rows, "in_inbox": _in_inbox(call)}
            return passed(data, [failure("verify this clone", problems)] if problems else [])

    def uninstall(self) -> Document:
        """Return hooks, settings and git config to how they were. Whatever holds work or history stays."""
        from gitteam.work.setup.install import uninstall

        with self._call("uninstall") as call:
            if marker := call.repo.here.marker():
                message = f"this is the worktree of teammate {quoted(marker.name)}"
                raise Refusal("uninstall", Finding("wrong-teammate", message, "a person runs it in the main checkout"))
            left = uninstall(call.repo)
            kept = {"worktrees": left.worktrees, "refs": left.refs}
            return passed({"kept": kept, "kept_folders": left.folders, "with_submodules": left.with_submodules})


def _in_inbox(call: Call) -> int | None:
    """Count what waits for a person. None if the ledger cannot be read, which must not stop a repair."""
    from gitteam.reports.documents import inbox_document

    try:
        inbox = inbox_document(call.snapshot())
    except GitteamError:
        return None
    return len(inbox["items"]) + len(inbox["idle"])
