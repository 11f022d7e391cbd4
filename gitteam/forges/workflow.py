"""Write the CI job that runs `check`, pinned to the source of this copy of gitteam."""

import json
import os
import re
from dataclasses import dataclass
from importlib import metadata
from urllib.parse import unquote, urlsplit

from gitteam.errors import BadInput, Finding
from gitteam.forges.forge import JobFile
from gitteam.forges.site import web_address
from gitteam.git.layout import find_checkout, read_text, write_file
from gitteam.git.remote import likely_remote, without_credentials
from gitteam.git.repo import Repo
from gitteam.narration import say, warn
from gitteam.text import quoted

_ACTION = "write the workflow"
_PIN_LINE = r"(?m)^( *GITTEAM_SOURCE: ).*?(\r?)$"


@dataclass(frozen=True)
class Workflow:
    """The CI file that runs `check`, and the URL from which it installs gitteam."""

    file: str
    source: str
    changed: bool
    next_step: str = ""


def prepare(job: JobFile, root: str, source: str | None) -> str:
    """Check that the job can be written, and return the URL to pin. It changes nothing."""
    pinned = pinned_source(job, root, source)
    require_writable(job, root)
    return pinned


def pinned_source(job: JobFile, root: str, given: str | None) -> str:
    """The URL from which CI installs gitteam. Never the bare name, which on PyPI is another project."""
    source = given or _origin()
    earlier = re.search(r'GITTEAM_SOURCE: "?((?:git\+)?https://[^\s"]+)', read_text(f"{root}/{job.path}") or "")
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


def require_writable(job: JobFile, root: str) -> None:
    existing = read_text(f"{root}/{job.path}")
    if existing is not None and not re.search(_PIN_LINE, existing):
        finding = Finding(
            "file-in-the-way", f"{job.path} exists, and gitteam did not write it", "move it aside", path=job.path
        )
        raise BadInput(_ACTION, finding)


def write_workflow(job: JobFile, root: str, target: str, source: str) -> Workflow:
    """Write the workflow. In one that exists, only the pin changes."""
    existing, pin = read_text(f"{root}/{job.path}"), json.dumps(source)
    if existing is None:
        values = {
            "SOURCE": pin,
            # As a pattern of branches, and as a string in an expression.
            "TARGET": json.dumps(re.sub(r"[+!]", r"\\\g<0>", target), ensure_ascii=False),
            "TARGET_STRING": "'" + target.replace("'", "''") + "'",
        }
        text = re.sub(r"<([A-Z_]+)>", lambda match: values[match[1]], job.template)
    else:
        text = re.sub(_PIN_LINE, lambda match: f"{match[1]}{pin}{match[2]}", existing)
        if "pull_request_review" in job.template and "pull_request_review" not in existing:
            say(f"{job.path} does not run on a review; to count approvals on the forge, delete it and run this again")
    if text != existing:
        write_file(f"{root}/{job.path}", os.fsencode(text.rstrip("\n") + ("\r\n" if "\r\n" in text else "\n")))
    return Workflow(job.path, source, text != existing, job.next_step)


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
