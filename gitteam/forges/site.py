"""Where a remote's repository is on the web."""

import os
import re
import shlex
from typing import NamedTuple

from gitteam.errors import BadInput, Finding
from gitteam.git.remote import Remote, without_credentials
from gitteam.text import quoted

URL_KEY = "gitteam.forgeUrl"
# These take SSH on port 443, and have no web pages.
_SSH_ONLY = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_FORGE_BY_HOST = {
    "github": r"github\..+|.+\.ghe\.com",
    "gitlab": r"(?:.+\.)?gitlab\..+",
    "gitea": r"codeberg\.org|(?:.+\.)?(?:gitea|forgejo)\..+",
}


class Site(NamedTuple):
    """`host` has the port, and `path` is as in org/repo."""

    scheme: str
    host: str
    path: str

    @property
    def page(self) -> str:
        return f"{self.scheme}://{self.host}/{self.path}"

    @property
    def forge(self) -> str | None:
        return next((name for name, hosts in _FORGE_BY_HOST.items() if re.fullmatch(hosts, self.host)), None)


def site_of(remote: Remote) -> Site | None:
    """Find the remote's web site. None for a folder, or an SSH alias that leads to no known host."""
    repo = remote.repo
    if given := without_credentials(repo.config.get(URL_KEY.lower(), "")):
        if not re.fullmatch(r"https?://[^/]+/[^/]+/.+", given):
            hint = f"run git config {URL_KEY} https://HOST/OWNER/REPO"
            finding = Finding("bad-usage", f"{URL_KEY} is {quoted(given)}, which is no repository's page", hint)
            raise BadInput("use the forge", finding)
        return _parse(given)
    written = _parse(remote.url)
    if written and remote.url.startswith("http"):
        return written
    # A short form, such as gh:org/repo, stands for another URL through url.*.insteadOf.
    url = without_credentials(repo.git("ls-remote", "--get-url", "--", remote.name).text.strip())
    site = _parse(url) or written
    if site is None or url.startswith("http"):
        return site
    host = _behind_alias(site.host, os.environ.get("GIT_SSH_COMMAND") or repo.config.get("core.sshcommand", ""))
    return site._replace(host=_SSH_ONLY.get(host, host)) if "." in host else None


def web_address(remote_url: str) -> str | None:
    """The repository's page, if its URL names a host."""
    if match := re.fullmatch(r"(https?://[^/]+)/(.+)", remote_url):
        site, path = match.groups()
    elif match := re.fullmatch(r"(?:ssh|git)://([^/:]+)(?::\d+)?/(.+)|(?:[^@/]+@)?([^/:]+):(?!//)/?(.+)", remote_url):
        site, path = f"https://{match[1] or match[3]}", match[2] or match[4]
    else:
        return None
    return f"{site}/{path.rstrip('/').removesuffix('.git')}"


def _parse(url: str) -> Site | None:
    match = re.fullmatch(r"(https?)://([^/]+)/(.+)", web_address(url) or "")
    return Site(match[1], match[2].lower(), match[3]) if match else None


def _behind_alias(host: str, ssh_command: str) -> str:
    """The host that ssh would connect to. `ssh -G` only reads its settings."""
    import subprocess

    own = os.path.expanduser("~/.ssh/config")
    try:
        words = shlex.split(ssh_command)
        settings = os.path.expanduser(words[words.index("-F") + 1]) if "-F" in words[:-1] else own
        argv = ["ssh", "-G", *(["-F", settings] if os.path.exists(settings) else []), "--", host]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10, check=False)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return host
    # A bare address leads to the machine, but a web site answers to its name.
    found = re.search(r"(?m)^hostname ([\w.-]*[a-z][\w.-]*)$", done.stdout)
    return found[1] if found else host
