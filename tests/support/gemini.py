"""A scripted model on loopback that speaks enough of the Gemini API for the real Gemini CLI."""

import json
from http.server import BaseHTTPRequestHandler

from support.scripted_server import ScriptedServer

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    # With a model named, no request is spent on choosing one.
    "model": {"name": "gemini-2.5-pro"},
}


def call(name, /, **arguments):
    return {"functionCall": {"name": name, "args": arguments}}


class GeminiModel(ScriptedServer):
    """`answer` gets the conversation as text, and returns its steps. A step is a list of parts."""

    def __init__(self, answer):
        self.answer, self.requests = answer, []
        super().__init__(_Handler)
        address = f"http://127.0.0.1:{self.port}"
        self.env = {"GEMINI_API_KEY": "scripted-key-not-a-secret", "GOOGLE_GEMINI_BASE_URL": address}
        # It would start itself twice, to get a larger heap.
        self.env["GEMINI_CLI_NO_RELAUNCH"] = "true"

    def next_step(self, request):
        self.requests.append(request)
        steps = self.answer(json.dumps(request["contents"]))
        answers = sum(content["role"] == "model" for content in request["contents"])
        return steps[answers] if answers < len(steps) else [{"text": "That is all."}]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        parts = self.server.model.next_step(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        reply = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1100},
        }
        streams = "stream" in self.path
        body = (f"data: {json.dumps(reply)}\n\n" if streams else json.dumps(reply)).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streams else "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Requests are kept on the model, not printed."""
