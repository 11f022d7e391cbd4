"""Reach Gitea or Forgejo over HTTP, with the token in GITEA_TOKEN."""

import http.client
import os
import re
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import urljoin

from gitteam.forges.client import TRY_LATER, ForgeDown, NotSignedIn
from gitteam.forges.rest import Reply
from gitteam.rules.environment import without_tokens
from gitteam.text import one_line

_TIMEOUT_SECONDS = 30


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would take the token along to any host."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class GiteaHttp:
    def __init__(self, root: str) -> None:
        self._api = f"{root}/api/v1/"
        self.name = root.partition("://")[2]
        self.sign_in = (
            f"make a token at {root}/user/settings/applications that may write repositories and issues,"
            " and read users and organizations; export it as GITEA_TOKEN"
        )

    def send(self, method: str, path: str, body: str | None) -> Reply:
        reply = self._exchange(method, self._api + path, body)
        # A repository that was renamed.
        moved = urljoin(self._api, reply.headers.get("location", "/"))
        if reply.status in (301, 307, 308) and moved.startswith(self._api):
            return self._exchange(method, moved, body)
        return reply

    def _exchange(self, method: str, url: str, body: str | None) -> Reply:
        token = os.environ.get("GITEA_TOKEN", "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise NotSignedIn(f"GITEA_TOKEN is {'not a token' if token else 'not set'}", self.sign_in)
        headers = {"Authorization": f"token {token}", "Content-Type": "application/json", "User-Agent": "gitteam"}
        request = urllib.request.Request(url, body.encode() if body else None, headers, method=method)
        try:
            try:
                response = urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS)
            except urllib.error.HTTPError as refusal:
                response = refusal
            with response:
                text = without_tokens(response.read().decode(errors="replace"), os.environ)
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = one_line(without_tokens(str(getattr(error, "reason", error)), os.environ), 300)
            raise ForgeDown(f"{self.name} could not be reached", TRY_LATER, cause) from None
        return Reply(response.status, {name.lower(): value for name, value in response.headers.items()}, text)
