"""What gitteam writes for GitHub Actions: the workflow that runs `check`, and its annotations and summary."""

import copy
import json
import os
import re
from collections.abc import Sequence
from importlib import metadata
from urllib.parse import unquote, urlsplit

from gitteam.errors import BadInput, Finding
from gitteam.forges.description import code, document, prose, section
from gitteam.forges.forge import Workflow, web_address
from gitteam.git.layout import find_checkout, read_text, write_file
from gitteam.git.remote import likely_remote, without_credentials
from gitteam.git.repo import Repo
from gitteam.narration import say, warn
from gitteam.text import printable, quoted

# GitHub shows ten annotations of each level for a step, and drops a summary of over 1 MiB.
MOST_ANNOTATIONS = 10
_SECTION_CHARACTERS = 60_000

FILE = ".github/workflows/gitteam.yml"
_ACTION = "write the workflow"
_PIN_LINE = r"(?m)^( *GITTEAM_SOURCE: ).*?(\r?)$"
_TEMPLATE = """\
# Checks each pull request against the team file on its base branch. Make "gitteam" a required check.
# A pull request runs its own copy of this file, so have a code owner review changes to it.
name: gitteam

on:
  pull_request:
    branches: [{target}]
    # "edited" covers a change of the base branch.
    types: [opened, synchronize, reopened, edited]
  merge_group:
    branches: [{target}]
    types: [checks_requested]

permissions:
  contents: read

jobs:
  gitteam:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Before the checkout, and with -I, so that no file of the pull request is ever run.
      - name: Install gitteam
        env:
          GITTEAM_SOURCE: {source}
        run: python -I -m pip install "$GITTEAM_SOURCE"
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - name: Check
        run: python -I -m gitteam check --format github
"""


def pinned_source(root: str, given: str | None) -> str:
    """The URL from which CI installs gitteam. Never the bare name, which on PyPI is another project."""
    source = given or _origin()
    earlier = re.search(r'GITTEAM_SOURCE: "?((?:git\+)?https://[^\s"]+)', read_text(f"{root}/{FILE}") or "")
    if earlier and not given and source.removeprefix("git+").startswith("file:"):
        say(f"the pin stays, as no hosted runner can reach this copy's source, {source}")
        return earlier[1]
    if not re.fullmatch(r"[a-z+]+://[^\s{}]+", source):
        raise _needs_source(f"{quoted(source)} is not a URL")
    if given and urlsplit(given).password:
        raise _needs_source("that URL holds a password, which would be committed")
    if source.removeprefix("git+").startswith("file:"):
        warn(f"no hosted runner can reach {source}; push gitteam somewhere and name that with --ci-source")
    elif not re.search(r"@[0-9a-f]{40}|#sha\d+=", source):
        warn(f"{source} names no commit or hash, so what CI runs can change")
    return source


def require_writable(root: str) -> None:
    existing = read_text(f"{root}/{FILE}")
    if existing is not None and not re.search(_PIN_LINE, existing):
        finding = Finding("file-in-the-way", f"{FILE} exists, and gitteam did not write it", "move it aside", path=FILE)
        raise BadInput(_ACTION, finding)


def write_workflow(root: str, target: str, source: str) -> Workflow:
    """Write the workflow. In one that exists, only the pin changes."""
    existing, pin = read_text(f"{root}/{FILE}"), json.dumps(source)
    if existing is None:
        text = _TEMPLATE.format(target=json.dumps(re.sub(r"[+!]", r"\\\g<0>", target), ensure_ascii=False), source=pin)
    else:
        text = re.sub(_PIN_LINE, lambda match: f"{match[1]}{pin}{match[2]}", existing)
    if text != existing:
        write_file(f"{root}/{FILE}", os.fsencode(text.rstrip("\n") + ("\r\n" if "\r\n" in text else "\n")))
    return Workflow(FILE, source, text != existing)


def annotations(level: str, findings: Sequence[Finding]) -> list[str]:
    """The workflow commands that show findings on the files of a pull request."""
    if len(findings) > MOST_ANNOTATIONS:
        rest = Finding("more", f"and {len(findings) - MOST_ANNOTATIONS + 1} more; see the summary of this job")
        findings = [*findings[: MOST_ANNOTATIONS - 1], rest]
    lines = []
    for finding in findings:
        given = {"file": finding.path, "line": finding.line, "title": f"gitteam: {finding.rule}"}
        properties = ",".join(f"{key}={_property(str(value))}" for key, value in given.items() if value)
        message = "\n".join(filter(None, [finding.message, finding.hint and f"hint: {finding.hint}"]))
        lines.append(f"::{level} {properties}::{_data(message)}")
    return lines


def summary(
    outcome: str,
    units: Sequence[str],
    findings: Sequence[Finding],
    warnings: Sequence[Finding],
    notices: Sequence[Finding],
) -> str:
    """The Markdown for the summary of the job's step."""

    def items(some: Sequence[Finding]) -> list[str]:
        hints = (f"\n  - {prose(one.hint)}" if one.hint else "" for one in some)
        return [f"{prose(one.message)} {code(one.rule)}{hint}" for one, hint in zip(some, hints, strict=True)]

    return document(
        f"## gitteam: {outcome}",
        section("Findings", items(findings), _SECTION_CHARACTERS),
        section("Warnings", items(warnings), _SECTION_CHARACTERS),
        section("Notices", items(notices), _SECTION_CHARACTERS),
        section("Changes", [prose(unit) for unit in units], _SECTION_CHARACTERS),
    )


def defused_copies(findings: Sequence[Finding]) -> list[Finding]:
    """Copies of the findings that are safe to print in a job's log."""
    copies = [copy.copy(finding) for finding in findings]
    for one in copies:
        one.message, one.hint, one.output = map(defused, (one.message, one.hint, one.output))
    return copies


def defused(text: str) -> str:
    """Break up ##[command], which the runner obeys anywhere in a line of the log."""
    return text.replace("##[", "## [")


def _origin() -> str:
    """Where this copy was installed from, according to its direct_url.json."""
    try:
        note = json.loads(metadata.distribution("gitteam").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        note = {}
    if "url" not in note:
        raise _needs_source("this copy of gitteam does not say where it came from")
    url, commit = without_credentials(note["url"]), note.get("vcs_info", {}).get("commit_id")
    if digest := note.get("archive_info", {}).get("hashes", {}).get("sha256"):
        return f"{url}#sha256={digest}"
    if url.startswith("file:") and (pinned := _origin_of_clone(url, commit)):
        return pinned
    return f"git+{_for_a_runner(url)}@{commit}" if commit else url


def _origin_of_clone(url: str, commit: str | None) -> str | None:
    folder = os.path.realpath(unquote(urlsplit(url).path))
    checkout = find_checkout(folder)
    if checkout is None or checkout.root != folder:
        return None
    clone = Repo(checkout)
    if not (commit := commit or clone.commit("HEAD")):
        return None
    remote = likely_remote(clone, None)
    public = without_credentials(clone.config[f"remote.{remote}.url"]) if remote else ""
    if web_address(public) is None:
        return f"git+{url}@{commit}"
    if not clone.refs(f"--contains={commit}", f"refs/remotes/{remote}"):
        warn(f"push commit {commit[:12]} of {folder} to {public}, or CI cannot install it")
    return f"git+{_for_a_runner(public)}@{commit}"


def _for_a_runner(url: str) -> str:
    """Turn an SSH URL into an HTTPS one, as a runner has no SSH key."""
    return url if url.startswith(("http", "file:", "git:")) else f"{web_address(url)}.git"


def _needs_source(message: str) -> BadInput:
    return BadInput(_ACTION, Finding("unknown-source", message, "add --ci-source git+https://HOST/PATH.git@COMMIT"))


def _data(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
