"""Open and update pull requests through `gh`, and build the link that does without it."""

import json
import re
import shutil
import subprocess
from urllib.parse import quote

from gitteam.errors import CouldNotCheck, Finding
from gitteam.forges.description import merged_body
from gitteam.git.remote import Remote, remote_names, without_credentials
from gitteam.git.runner import outside_git_environment
from gitteam.narration import warn
from gitteam.text import one_line

_TIMEOUT_SECONDS = 120


def web_address(remote_url: str) -> str | None:
    """The repository's page, if its URL names a host."""
    if match := re.fullmatch(r"(https?://[^/]+)/(.+)", remote_url):
        site, path = match.groups()
    elif match := re.fullmatch(r"(?:ssh|git)://([^/:]+)(?::\d+)?/(.+)|(?:[^@/]+@)?([^/:]+):(?!//)/?(.+)", remote_url):
        site, path = f"https://{match[1] or match[3]}", match[2] or match[4]
    else:
        return None
    return f"{site}/{path.rstrip('/').removesuffix('.git')}"


def compare_link(remote_url: str, base: str, branch: str) -> str | None:
    if (page := web_address(remote_url)) is None:
        return None
    span = f"{quote(base)}...{quote(branch)}"
    return f"{page}/-/compare/{span}" if "gitlab" in page.split("/")[2] else f"{page}/compare/{span}?expand=1"


def open_or_update(remote: Remote, base: str, branch: str, title: str, body: str) -> tuple[str, str] | None:
    """What was done ("opened" or "updated") and the URL. None if `gh` is missing or cannot see this repository."""
    if shutil.which("gh") is None:
        return None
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
    hint = "the branch is pushed; mend what gh reports, then run the command again"
    finding = Finding("gh-failed", f"gh pr {verb} {problem}", hint, output=output, unchecked=True)
    raise CouldNotCheck("open the pull request", finding)
