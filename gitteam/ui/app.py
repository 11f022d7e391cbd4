"""The page's routes. The browser gets an empty page, and with its key asks for each view as HTML."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from pathlib import Path
from urllib.parse import parse_qs

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gitteam.api import Document, Team
from gitteam.narration import to_stderr
from gitteam.ui.access import SIGN_IN, Guard, Keys
from gitteam.ui.actions import Actions
from gitteam.ui.forms import Form
from gitteam.ui.rendering import Renderer
from gitteam.ui.views import Views

_STATIC = Path(__file__).parent / "static"
_POLL_SECONDS = 0.5
# With no sign of a change, a view is still made again, after this many times as long as it took to make.
_REST_FACTOR, _LEAST_REST_SECONDS, _MOST_REST_SECONDS = 200, 10, 120


class Page:
    def __init__(self, viewer: Document, host: str) -> None:
        self.viewer, self.host, self.keys = viewer, host, Keys()
        self.is_closing = False
        team, renderer = Team(viewer["root"]), Renderer(viewer)
        self._pulse = team.pulse()
        self._views, self.actions = Views(team, viewer, renderer), Actions(viewer, renderer)
        routes = [
            Route(SIGN_IN, self._sign_in, methods=["POST"]),
            Route("/api/view{path:path}", self._view),
            Route("/api/frame", self._frame),
            Route("/api/wait", self._wait),
            Route("/api/do/{action}", self._do, methods=["POST"]),
            Mount("/static", StaticFiles(directory=_STATIC)),
            Route("/{path:path}", lambda _: FileResponse(_STATIC / "page.html")),
        ]
        self.app = Guard(Starlette(routes=routes), host, self.keys)

    def new_address(self) -> str:
        """Make an address with a new code. That follows the #, which a browser sends to nobody."""
        return f"http://{self.host}/#code={self.keys.new_code()}"

    async def _sign_in(self, request: Request) -> Response:
        code = (await request.body()).decode(errors="replace")
        if key := self.keys.trade(code):
            to_stderr(f"{time.strftime('%H:%M')} a browser has opened the page")
            return PlainTextResponse(key)
        if self.keys.was_used(code) and not self.keys.admits(request.headers):
            to_stderr("warning: that address had been used already; if that was not you, press Ctrl-C now")
        return PlainTextResponse("this address has been used, or has expired", 401)

    def _view(self, request: Request) -> Response:
        # Read first, so that a change during the view's making is noticed afterwards.
        pulse = self._pulse()
        query = Form(parse_qs(request.url.query, errors="surrogateescape"))
        view = self._views.render(request.path_params["path"], query, pulse)
        rest = min(_MOST_REST_SECONDS, max(_LEAST_REST_SECONDS, _REST_FACTOR * view.cost))
        watch = {name: pulse[name] for name in view.follows} | {"seconds": round(rest)}
        return JSONResponse({"html": view.html, "title": view.title, "watch": watch, "more": view.has_more})

    def _frame(self, _: Request) -> Response:
        return JSONResponse(self._views.frame(self._pulse()))

    async def _wait(self, request: Request) -> Response:
        """Answer once one of the given stamps is out of date, or after `seconds`."""
        known, seconds = request.query_params, request.query_params.get("seconds", "")
        end = time.monotonic() + min(_MOST_REST_SECONDS, int(seconds[:9]) if seconds.isdecimal() else 0)
        while time.monotonic() < end and not self.is_closing and not await request.is_disconnected():
            await asyncio.sleep(_POLL_SECONDS)
            if any(known.get(name, stamp) != stamp for name, stamp in self._pulse().items()):
                break
        return Response(status_code=204)

    async def _do(self, request: Request) -> Response:
        """Start an action, and stream its progress and then its outcome, as lines of JSON."""
        form, loop = Form.of_json(await request.body()), asyncio.get_running_loop()
        if form is None or self.is_closing:
            return PlainTextResponse("the page is closing" if form else "that is no form", 400)
        messages: asyncio.Queue[Document] = asyncio.Queue()

        def report(message: Document) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(messages.put_nowait, message)

        async def lines() -> AsyncIterator[str]:
            while True:
                message = await messages.get()
                yield json.dumps(message) + "\n"
                if "progress" not in message:
                    return

        self.actions.start(request.path_params["action"], form, report)
        return StreamingResponse(lines(), media_type="application/x-ndjson")
