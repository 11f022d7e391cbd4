"""Reach a forge through its own program, `gh` or `glab`, which holds the user's sign-in."""

import re
import shutil
import subprocess
from collections.abc import Mapping

from gitteam.forges.client import TRY_LATER, ForgeDown, ForgeFailed, NotSignedIn
from gitteam.forges.rest import Reply
from gitteam.forges.site import Site
from gitteam.git.remote import Remote, without_credentials
from gitteam.git.runner import outside_git_environment
from gitteam.rules.environment import without_tokens
from gitteam.text import one_line

_TIMEOUT_SECONDS = 60
_UNATTENDED = {
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GLAB_NO_PROMPT": "1",
    "GLAB_CHECK_UPDATE": "false",
    "NO_COLOR": "1",
    "CLICOLOR_FORCE": "0",
}
# These change what the programs print, and the debugging ones print whole requests.
_NOISY = ("GH_FORCE_TTY", "GH_DEBUG", "DEBUG", "GLAB_DEBUG", "GLAB_DEBUG_HTTP")
_HOST_VARIABLES = {"gh": "GH_HOST", "glab": "GITLAB_HOST"}
# A current gh asks for this before it prints a job's log. An older one has no such flag.
_RAW_OUTPUT = "--allow-escape-sequences"


class Program:
    """Runs `gh` or `glab`. Without a `site`, the program itself works out the repository."""

    def __init__(self, program: str, forge: str, remote: Remote, site: Site | None) -> None:
        self._program, self._directory = program, remote.repo.git.directory
        self._host = {_HOST_VARIABLES[program]: site.host} if site else {}
        self.name = site.host if site else forge
        self.sign_in = f"run {program} auth login" + (f" --hostname {site.host}" if site else "")

    def send(self, method: str, path: str, body: str | None) -> Reply:
        arguments = ["api", "--include", f"--method={method}", path]
        if body is not None:
            arguments += ["--header=Content-Type: application/json", "--input=-"]
        done = self.run(*arguments, stdin=body or "")
        if done.returncode and _RAW_OUTPUT in done.stderr:
            done = self.run(*arguments, _RAW_OUTPUT, stdin=body or "")
        head, _, text = done.stdout.replace("\r\n", "\n").partition("\n\n")
        status = re.match(r"HTTP/[\d.]+ (\d{3})", head)
        # GraphQL reports an error inside a whole reply, and gh then fails too.
        if status is None or (done.returncode and status[1].startswith("2") and path != "graphql"):
            raise self._failure(done)
        headers = {name.lower(): value.strip() for name, value in re.findall(r"(?m)^([\w-]+):(.*)$", head)}
        return Reply(int(status[1]), headers, text)

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        if not shutil.which(self._program):
            message = f"{self._program} is not installed, and gitteam reaches {self.name} through it"
            raise NotSignedIn(message, f"install {self._program}, then {self.sign_in}")
        env = self._environment()
        try:
            done = subprocess.run(
                [self._program, *arguments],
                cwd=self._directory,
                env=env,
                input=stdin.encode(errors="replace"),
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            message = f"{self._program} got no answer from {self.name} within {_TIMEOUT_SECONDS} seconds"
            raise ForgeDown(message, TRY_LATER) from None
        out, err = (without_tokens(data.decode(errors="replace"), env) for data in (done.stdout, done.stderr))
        return subprocess.CompletedProcess(done.args, done.returncode, out, without_credentials(err).strip())

    def _failure(self, done: subprocess.CompletedProcess[str]) -> ForgeFailed:
        """The error for a run that brought no reply from the forge."""
        said = one_line(done.stderr, 500)
        if "auth login" in said or "GH_TOKEN" in said:
            return NotSignedIn(f"{self._program} is not signed in to {self.name}", self.sign_in, said)
        return ForgeDown(f"{self._program} got no answer from {self.name}", TRY_LATER, said)

    def _environment(self) -> Mapping[str, str]:
        inherited = {name: value for name, value in outside_git_environment().items() if name not in _NOISY}
        return inherited | _UNATTENDED | self._host
