"""Serve the page on loopback for as long as the person's terminal is there."""

import os
import select
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from gitteam.api import BadInput, Finding, Refusal, Team
from gitteam.narration import to_stderr
from gitteam.text import printable
from gitteam.ui.access import CODE_SECONDS
from gitteam.ui.app import Page

# The same port each time keeps bookmarks working.
USUAL_PORT = 7417
_FAREWELL = "Ctrl-C closes the page, and the team works on"
_LOOPBACK = "127.0.0.1"
_WAKE_SECONDS = 0.5
# Without one of these, Python would start a text browser in this very terminal.
_SIGNS_OF_A_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME", "BROWSER")


def require_terminal() -> None:
    """Refuse without a terminal. The address must reach a person's eyes, and no pipe or file."""
    if not all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        message = "a click on the page is a person's decision, and there is no terminal to show its address on"
        raise Refusal("open the page", Finding("human-only", message, "run it in a terminal, with no redirect"))


def serve(
    path: str, *, port: int | None, opens_browser: bool, sign_key: str | None = None, farewell: str = _FAREWELL
) -> None:
    """Run until Ctrl-C, or until the terminal closes."""
    require_terminal()
    with serving(path, port, sign_key) as page:
        print(printable(f"{page.viewer['repository']}: you decide as {page.viewer['person']}"))
        address = _show_address(page)
        print(f"Enter prints a new address; {farewell}", flush=True)
        if opens_browser and (sys.platform == "darwin" or any(map(os.environ.get, _SIGNS_OF_A_DESKTOP))):
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        try:
            while _wait_for_enter(page):
                _show_address(page)
        except KeyboardInterrupt:
            return


@contextmanager
def serving(path: str, port: int | None, sign_key: str | None = None) -> Iterator[Page]:
    viewer = Team(path, on_message=to_stderr).viewer(sign_key=sign_key)
    with _listen(port) as listener:
        page = Page(viewer, f"{_LOOPBACK}:{listener.getsockname()[1]}")
        config = uvicorn.Config(
            page.app,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield page
        finally:
            page.is_closing = server.should_exit = True
            page.actions.finish()
            thread.join(5)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return socket.create_server((_LOOPBACK, 0))
        cause = os.strerror(error.errno).lower() if isinstance(error, OSError) and error.errno else "no such port"
        finding = Finding("bad-usage", f"port {port}: {cause}", "give another, or leave --port out")
        raise BadInput("open the page", finding) from None


def _show_address(page: Page) -> str:
    address = page.new_address()
    print(f"\n  {address}\n\nThat address works once, within {CODE_SECONDS // 60} minutes.", flush=True)
    return address


def _wait_for_enter(page: Page) -> bool:
    """Wait for a line, and return False once the terminal has closed.

    Nothing is read while a decision is signed, as the line may be a passphrase for ssh-keygen.
    """
    while True:
        # The signal of Ctrl-C may reach another thread, and then this one must wake by itself to act on it.
        if not select.select([sys.stdin], [], [], _WAKE_SECONDS)[0]:
            continue
        if not page.actions.wait_for_signing() and select.select([sys.stdin], [], [], 0)[0]:
            try:
                return bool(os.read(sys.stdin.fileno(), 4096))
            except OSError:
                return False
