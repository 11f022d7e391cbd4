"""`gitteam ui` on a terminal of its own, and Chromium to look at it with."""

import contextlib
import http.client
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading

from support.agents import until

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# It must ask nothing of any other machine: no name and no other address resolves.
_OFFLINE = (
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-breakpad"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        env = {"HOME": home, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        with playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE, env=env) as browser:
            yield browser


class Terminal:
    """Runs a command that serves the page, as a person would. Leaving the block ends it."""

    def __init__(self, folder, *words):
        self._keyboard, screen = os.openpty()
        argv = [sys.executable, "-I", "-m", "gitteam", *map(str, words), "--no-open", "--port", "0"]
        self.process = subprocess.Popen(argv, cwd=folder, stdin=screen, stdout=screen, stderr=screen)
        os.close(screen)
        self._printed = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        try:
            until(lambda: "Enter prints" in self.text or not self._reader.is_alive())
            assert self._addresses(), self.text
        except BaseException:
            self.close()
            raise
        self.address = self._addresses()[0]
        self.origin = self.address.partition("/#")[0]
        return self

    def __exit__(self, *_):
        self.close()
        os.close(self._keyboard)

    @property
    def text(self):
        return self._printed.decode(errors="replace").replace("\r\n", "\n")

    def new_address(self):
        count = len(self._addresses())
        os.write(self._keyboard, b"\n")
        return until(lambda: self._addresses()[count:])[0]

    def close(self):
        # Not SIGINT, which is ignored if the tests were started in a shell's background. Both mean the same to it.
        self.process.terminate()
        try:
            return self.process.wait(120)
        finally:
            self.process.kill()

    def request(self, path, body=None, **headers):
        """Ask as a program does. With a body it is a POST, from the page's origin unless another is given."""
        headers = ({} if body is None else {"Origin": self.origin}) | headers
        given = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
        with contextlib.closing(http.client.HTTPConnection(self.origin.removeprefix("http://"), timeout=120)) as link:
            link.request("GET" if body is None else "POST", path, body, given)
            response = link.getresponse()
            response.text = response.read().decode()
        return response

    def sign_in(self):
        """Return the value for the header Authorization."""
        response = self.request("/api/key", self.new_address().partition("#code=")[2])
        assert response.status == 200, response.text
        return f"Bearer {response.text}"

    def _addresses(self):
        return re.findall(r"(http://\S+#code=\S+)\n", self.text)

    def _read(self):
        # Linux reports the end of a terminal's last process as an error.
        with contextlib.suppress(OSError):
            while data := os.read(self._keyboard, 4096):
                self._printed += data


def click(scope, name, role="button"):
    scope.get_by_role(role, name=name, exact=True).click()


def submit(page, opener, button, **fields):
    """Open a dialog, fill in its fields by their names, and send it. True ticks a box."""
    page.get_by_role("button", name=opener).first.click()
    dialog = page.locator("dialog[open]")
    for name, value in fields.items():
        field = dialog.locator(f"[name={name}]")
        field.check() if value is True else field.fill(value)
    click(dialog, button)


def outcome(page):
    """Wait for the action's end, dismiss its note, and return what that said."""
    note = page.locator(".toast:not(.busy)").last
    return note.evaluate("note => { const text = note.innerText; note.remove(); return text; }")
