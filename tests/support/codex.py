"""The real Codex CLI, and a scripted model on loopback that speaks enough of the Responses API for it.

As in `support.model`, a marker such as @@api@@ in a prompt names the script, and the answers since then the step.
"""

import json
import os
import re
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from support.scripted_server import ScriptedServer

API_KEY = "scripted-codex-key-not-a-secret"
TOKENS_PER_ANSWER = 1100
_USAGE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 200},
    "output_tokens": 100,
    "output_tokens_details": {"reasoning_tokens": 10},
    "total_tokens": TOKENS_PER_ANSWER,
}
_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
api_key_model_discovery = false
image_generation = false

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:{port}/v1"
env_key = "SCRIPTED_MODEL_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


@dataclass
class Failure:
    """An HTTP error, or with status 200 one within the stream."""

    status: int
    error: dict = field(default_factory=dict)


def call(name, /, **arguments):
    return {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}


def shell(command, **options):
    return call("exec_command", **{"cmd": command, "yield_time_ms": 30_000} | options)


def patch(*lines):
    text = "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])
    return {"type": "custom_tool_call", "name": "apply_patch", "input": text}


def _text_of(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content or ())


class CodexModel(ScriptedServer):
    """A step is a tool call, a string, a `Failure`, or a function from the request to one of those."""

    def __init__(self, codex_home):
        self.scripts, self.requests, self.home = {}, {}, Path(codex_home)
        super().__init__(_Handler)
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "config.toml").write_text(_CONFIG.format(port=self.port))
        self.env = {"CODEX_HOME": str(self.home), "SCRIPTED_MODEL_KEY": API_KEY}

    def script(self, name, *steps):
        """Returns the marker to put in a prompt."""
        self.scripts[name] = steps
        return f"@@{name}@@"

    def heard(self, name, request=-1):
        """All the text that a script's session had been given by some request."""
        items = (item for item in self.requests[name][request]["input"] if item.get("role") != "assistant")
        return "\n".join(_text_of(item.get("content") or item.get("output")) for item in items)

    def results(self, name):
        """What each tool call of a script's session returned, in order."""
        items = self.requests[name][-1]["input"]
        return [_text_of(item["output"]) for item in items if item.get("type", "").endswith("call_output")]

    def next_step(self, request):
        name, answers = None, 0
        for item in request["input"]:
            spoken = _text_of(item.get("content")) if item.get("role") == "user" else ""
            if markers := re.findall(r"@@([\w-]+)@@", spoken):
                name, answers = markers[-1], 0
            answers += item.get("role") == "assistant" or item.get("type", "").endswith("_call")
        # A judge's prompt quotes the task with its marker, so a role's description can name a script of its own.
        if own := re.findall(r"%%([\w-]+)%%", json.dumps(request["input"])):
            name = own[-1]
        self.requests.setdefault(name, []).append(request)
        steps = self.scripts.get(name, ())
        step = steps[answers] if answers < len(steps) else "That is all."
        return step(request) if callable(step) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        step = self.server.model.next_step(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        key = uuid.uuid4().hex[:12]
        events = [{"type": "response.created", "response": {"id": f"resp_{key}"}}]
        if isinstance(step, Failure):
            error = {"error": {"message": "scripted failure"} | step.error}
            if step.status != 200:
                self._reply(step.status, "application/json", json.dumps(error))
                return
            events.append({"type": "response.failed", "response": error})
        else:
            if isinstance(step, str):
                item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
            else:
                item = step | {"call_id": f"call_{key}"}
            events.append({"type": "response.output_item.done", "item": item})
            events.append({"type": "response.completed", "response": {"id": f"resp_{key}", "usage": _USAGE}})
        self._reply(200, "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))

    def _reply(self, status, content_type, body):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        """Requests are kept on the model, not printed."""


@pytest.fixture
def codex(loopback_only, home, tmp_path, monkeypatch):
    """Puts the real `codex` on PATH, and gives its scripted model. Pass `codex.env` to whatever starts it."""
    if not (program := os.environ.get("GITTEAM_TEST_CODEX")):
        pytest.skip("set GITTEAM_TEST_CODEX to the codex of the npm package @openai/codex, as .ci/run does")
    (folder := tmp_path / "codex-bin").mkdir()
    (folder / "codex").symlink_to(program)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    with CodexModel(home / ".codex") as model:
        yield model
