"""A scripted model on loopback that speaks enough of the Messages API for the real Claude Code CLI.

A prompt names its script with a marker such as @@api@@. The step is the number of assistant turns
since the last marker, so one server drives any number of sessions and keeps no state about them.
"""

import itertools
import json
import os
import re
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from support.scripted_server import ScriptedServer

API_KEY = "scripted-model-key-not-a-secret"


@dataclass
class ApiError:
    status: int
    kind: str = "api_error"
    headers: tuple[tuple[str, str], ...] = ()


def tool(name, /, **tool_input):
    return {"type": "tool_use", "name": name, "input": tool_input}


def bash(command, **options):
    return tool("Bash", command=command, **options)


def write(path, content):
    return tool("Write", file_path=str(path), content=content)


def text_of(content, with_tool_results=True):
    if isinstance(content, str):
        return content
    parts = [block.get("text", "") for block in content]
    if with_tool_results:
        parts += [text_of(block.get("content", "")) for block in content if block["type"] == "tool_result"]
    return "\n".join(parts)


class ScriptedModel(ScriptedServer):
    """A step is a tool call, a string, an `ApiError`, or a function from the request to one of those.

    With the usage sent here, each answer costs $0.006 on the CLI's default model.
    """

    def __init__(self):
        self.scripts = {}
        self.requests = {}
        self.usage = {"input_tokens": 1000, "output_tokens": 100}
        self._ids = itertools.count()
        super().__init__(_Handler)

    def script(self, name, *steps):
        """Returns the marker to put in a prompt."""
        self.scripts[name] = steps
        return f"@@{name}@@"

    @property
    def env(self):
        """What the CLI needs, on top of the test's own empty environment."""
        return {
            "ANTHROPIC_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.port}",
            "CLAUDE_CONFIG_DIR": f"{os.environ['HOME']}/.claude",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def heard(self, name, request=-1):
        """All the text that a script's session had been given by some request."""
        messages = self.requests[name][request]["messages"]
        return "\n".join(text_of(message["content"]) for message in messages if message["role"] != "assistant")

    def results(self, name):
        """What each tool call of a script's session returned, in order."""
        contents = (message["content"] for message in self.requests[name][-1]["messages"])
        blocks = (block for content in contents if not isinstance(content, str) for block in content)
        return [text_of(block.get("content", "")) for block in blocks if block["type"] == "tool_result"]

    def next_step(self, request):
        name, turns = None, 0
        for message in request["messages"]:
            spoken = text_of(message["content"], with_tool_results=False) if message["role"] == "user" else ""
            if markers := re.findall(r"@@([\w-]+)@@", spoken):
                name, turns = markers[-1], 0
            turns += message["role"] == "assistant"
        # A judge's prompt quotes the task with its marker, so an agent definition can name a script of its own.
        if own := re.findall(r"%%([\w-]+)%%", text_of(request.get("system", ""))):
            name, turns = own[-1], sum(message["role"] == "assistant" for message in request["messages"])
        if not request.get("tools"):
            return "Noted."
        self.requests.setdefault(name, []).append(request)
        steps = self.scripts.get(name, ())
        step = steps[turns] if turns < len(steps) else "That is all."
        return step(request) if callable(step) else step

    def events(self, request, step):
        number = next(self._ids)
        if isinstance(step, str):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
        else:
            block = step | {"id": f"toolu_{number}", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request["model"]}
        ending = {"stop_reason": "end_turn" if isinstance(step, str) else "tool_use"}
        return {
            "message_start": {"message": message | {"content": [], "stop_reason": None, "usage": self.usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": ending, "usage": {"output_tokens": self.usage["output_tokens"]}},
            "message_stop": {},
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        step = model.next_step(request)
        if isinstance(step, ApiError):
            error = {"type": "error", "error": {"type": step.kind, "message": "scripted failure"}}
            self._reply(step.status, "application/json", json.dumps(error), step.headers)
            return
        events = model.events(request, step).items()
        stream = "".join(f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n" for kind, data in events)
        self._reply(200, "text/event-stream", stream)

    def _reply(self, status, content_type, body, headers=()):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        """Requests are kept on the model, not printed."""


def run_claude(place, model, prompt, *options, env=None, allowed="Edit(./**),Bash"):
    """Start the real CLI by hand in a folder, as a person would, and return its JSON result."""
    permissions = ["--permission-mode", "dontAsk", "--allowedTools", allowed]
    result = place.run(
        "claude", "-p", prompt, "--output-format", "json", *permissions, *options, env=model.env | (env or {})
    )
    return result.passes().json
