"""Teams whose role has a sandbox, and servers that note who reached them."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gitteam.sandbox import engine

from support.agents import AGENT

needs_engine = pytest.mark.skipif(engine.unavailable("any") is not None, reason="it needs a working bubblewrap")


def team_file(sandbox="true", more="", role=""):
    dev = f"{{name: dev, command: [./agent, '{{prompt}}'], sandbox: {sandbox}, {role}}}"
    return f"version: 2\nroles: [{dev}, {{name: other}}]\nrequire: []\n{more}"


def confined_team(make_project, sandbox="true", more="", files=None, role="", **options):
    return make_project(team_file(sandbox, more, role), {"agent": AGENT} | (files or {}), **options)


@contextlib.contextmanager
def web_server(host):
    """Yields its URL, and the list of the paths that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            """The list has them."""

    with ThreadingHTTPServer((host, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}", asked
        finally:
            server.shutdown()
