"""A relay on loopback in front of a test's server, which counts bytes and can go away."""

import itertools
import re
import socket
import threading
from contextlib import suppress

REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) /\S*")
ANSWER = re.compile(rb"HTTP/1\.[01] [2-5]")


def at_message(number, action=lambda: True, *, start=REQUEST):
    """For a `Relay`: at the request, or the answer, of this number, give what the action does."""
    seen = itertools.count()
    return lambda data, is_request: start.match(data) and next(seen) == number and action()


class Relay:
    """Passes connections on to a port. It goes away when `fails_at(data, is_request)` is true.

    If it `recovers`, it drops only that connection.
    """

    def __init__(self, server_port, fails_at=lambda data, is_request: False, *, recovers=False):
        self.downloaded = 0
        self.requests = []
        self._recovers = recovers
        self._server_port = server_port
        self._fails_at = fails_at
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *error):
        self._close(self._sockets)

    def _close(self, sockets):
        for connection in list(sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._server_port))
                self._sockets += [client, server]
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, destination, is_request):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if self._fails_at(data, is_request):
                    self._close([source, destination] if self._recovers else self._sockets)
                    return
                if is_request and (start := REQUEST.match(data)):
                    self.requests.append(start[0].decode())
                if not is_request:
                    self.downloaded += len(data)
                destination.sendall(data)
        with suppress(OSError):
            destination.shutdown(socket.SHUT_WR)
