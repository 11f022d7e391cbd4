"""GitHub: pull requests through `gh`, and the variables of a GitHub Actions job."""

import json
import re
import subprocess
from collections.abc import Mapping
from typing import Any

from gitteam.errors import BadInput, CouldNotCheck, Finding
from gitteam.forges import github_actions
from gitteam.forges.description import merged_body
from gitteam.forges.forge import Job, Workflow, compare_link, push_job, web_address
from gitteam.git.remote import Remote, remote_names, without_credentials
from gitteam.git.runner import outside_git_environment
from gitteam.narration import warn
from gitteam.text import one_line, quoted

_TIMEOUT_SECONDS = 120


class GitHub:
    has_workflow = True

    def open_or_update(self, remote: Remote, base: str, branch: str, title: str, body: str) -> tuple[str, str] | None:
        """Returns None, with a warning, if `gh` cannot see this repository."""
        where = (f"--base={base}", f"--head={branch}")
        try:
            listed = json.loads(_gh(remote, "list", *where, "--state=open", "--json=url,body,isCrossRepository"))
        except json.JSONDecodeError as error:
            warn(f"gh pr list printed no JSON: {one_line(error.doc, 300)}")
            return None
        except CouldNotCheck as error:
            warn(f"{error.findings[0].message}: {one_line(error.findings[0].output, 300)}")
            return None
        # --head also matches a fork's branch of the same name.
        if found := next((request for request in listed if not request["isCrossRepository"]), None):
            if (wanted := merged_body(found["body"], body)).strip() != found["body"].strip():
                _gh(remote, "edit", found["url"], "--body-file=-", stdin=wanted)
            return "updated", found["url"]
        created = _gh(remote, "create", *where, f"--title={title}", "--body-file=-", stdin=body)
        return "opened", created.strip().rpartition("\n")[2]

    def link_to_open(self, remote: Remote, base: str, branch: str) -> str | None:
        return compare_link(remote.url, base, branch)

    def ci_job(self, env: Mapping[str, str]) -> Job | None:
        if not any(env.get(name) for name in ("GITHUB_ACTIONS", "GITHUB_BASE_REF", "GITHUB_EVENT_NAME")):
            return None
        event, ref = _event(env.get("GITHUB_EVENT_PATH")), env.get("GITHUB_REF", "")
        if base := env.get("GITHUB_BASE_REF"):
            head = _field(event, "pull_request", "head", "sha")
            # That event checks out the base, so checking HEAD would pass any pull request.
            if env.get("GITHUB_EVENT_NAME") == "pull_request_target" and not head:
                raise _unreadable("the event of pull_request_target names no head")
            source, home = (_field(event, "pull_request", side, "repo", "full_name") for side in ("head", "base"))
            # A fork names its branches as it likes, so the name says nothing of this team's tasks or roles.
            return Job(base, head, None if source and home and source != home else env.get("GITHUB_HEAD_REF"))
        queue = re.fullmatch(r"refs/heads/gh-readonly-queue/(.+)/[^/]+", ref)
        if base := _field(event, "merge_group", "base_ref") or (queue and queue[1]):
            return Job(base.removeprefix("refs/heads/"), _field(event, "merge_group", "head_sha"), queued=True)
        branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
        return push_job(branch, _field(event, "repository", "default_branch"), _field(event, "before"))

    def prepare_workflow(self, root: str, source: str | None) -> str:
        pinned = github_actions.pinned_source(root, source)
        github_actions.require_writable(root)
        return pinned

    def write_workflow(self, root: str, target: str, source: str) -> Workflow:
        return github_actions.write_workflow(root, target, source)


def _gh(remote: Remote, verb: str, *arguments: str, stdin: str = "") -> str:
    # Among several remotes gh prefers one named upstream, which does not have the ledger.
    page = web_address(remote.url) if len(remote_names(remote.repo)) > 1 else None
    argv = ["gh", "pr", verb, *arguments, *([f"--repo={page.partition('://')[2]}"] if page else [])]
    env = outside_git_environment() | {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
    try:
        result = subprocess.run(
            argv,
            cwd=remote.repo.git.directory,
            env=env | {"CLICOLOR_FORCE": "0"},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        problem, output = f"gave no answer within {_TIMEOUT_SECONDS} seconds", ""
    else:
        if result.returncode == 0:
            return result.stdout
        problem, output = f"failed with exit code {result.returncode}", without_credentials(result.stderr).strip()
    hint = "the branch is pushed; fix what gh reports, then run the command again"
    finding = Finding("gh-failed", f"gh pr {verb} {problem}", hint, output=output, unchecked=True)
    raise CouldNotCheck("open the pull request", finding)


def _event(path: str | None) -> Any:
    if not path:
        return {}
    try:
        with open(path, "rb") as file:
            return json.load(file)
    except (OSError, ValueError) as error:
        raise _unreadable(f"GITHUB_EVENT_PATH, {quoted(path)}, cannot be read: {error}") from None


def _field(event: Any, *keys: str) -> str | None:
    for key in keys:
        event = event.get(key) if isinstance(event, dict) else None
    return event if isinstance(event, str) else None


def _unreadable(message: str) -> BadInput:
    return BadInput("tell what this job is about", Finding("bad-usage", message, "give both --base and --head"))
