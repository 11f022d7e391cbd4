"""What the scripted models share: a server on loopback, which runs inside a `with` block."""

import threading
from http.server import ThreadingHTTPServer


class ScriptedServer:
    """A handler finds this object as `self.server.model`."""

    def __init__(self, handler):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self._server.model, self.port = self, self._server.server_port

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
