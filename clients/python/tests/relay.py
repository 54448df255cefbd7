"""A TCP relay in front of the server, which can cut or stall a stream."""

import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx


@dataclass
class Relay:
    upstream: str
    url: str = ""
    # Each connection is closed as soon as it is accepted.
    down: bool = False
    # The next answer that has these bytes is cut off after them.
    cut_after: bytes | None = None
    requests: list[bytes] = field(default_factory=list)
    connections: set[socket.socket] = field(default_factory=set)
    stalled: set[socket.socket] = field(default_factory=set)

    def cut(self) -> None:
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def stall(self) -> None:
        """The present connections stay open, and get nothing more."""
        self.stalled = set(self.connections)

    def carry(self, client: socket.socket, server: socket.socket) -> None:
        while True:
            readable, _, _ = select.select([client, server], [], [])
            data = readable[0].recv(65536)
            if not data:
                return
            if readable[0] is client:
                self.requests.append(data)
                server.sendall(data)
            elif self.cut_after and self.cut_after in data:
                client.sendall(data[: data.index(self.cut_after) + len(self.cut_after)])
                self.cut_after = None
                return
            elif client not in self.stalled:
                client.sendall(data)


@contextmanager
def relaying(upstream: str) -> Iterator[Relay]:
    relay = Relay(upstream)

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            if relay.down:
                return
            url = httpx.URL(relay.upstream)
            relay.connections.add(self.request)
            with suppress(OSError), socket.create_connection((url.host, url.port)) as server:
                relay.carry(self.request, server)
            relay.connections.remove(self.request)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        relay.url = f"http://127.0.0.1:{listener.server_address[1]}"
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        try:
            yield relay
        finally:
            listener.shutdown()
            relay.cut()
