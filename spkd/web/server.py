"""Run uvicorn on a socket that is bound already, inside an event loop that has other work."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
import uvicorn
from litestar.types import ASGIApp
from uvicorn.lifespan.off import LifespanOff
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame

from spkd.web.errors import Problem
from spkd.web.limits import REQUEST_WAIT_S
from spkd_client import limits

_BUSY = msgspec.json.encode(Problem("busy", f"{limits.MAX_CONNECTIONS} connections are open"))
_BUSY_RESPONSE = (
    b"HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nRetry-After: 1\r\n"
    b"Content-Length: %d\r\nConnection: close\r\n\r\n%s" % (len(_BUSY), _BUSY)
)


@asynccontextmanager
async def serving(
    app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http=_LimitedProtocol,
        ws=_StreamingProtocol,
        ws_max_size=limits.MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        lifespan="off",
        log_config=None,
        log_level="critical",  # Peers could fill the log, and a path may hold a speaker's name.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=socket.SOMAXCONN,
        timeout_keep_alive=REQUEST_WAIT_S,
        timeout_graceful_shutdown=1,
    )
    # Connections inherit this. Without it, Nagle's algorithm holds each body back for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config.load()
    config.ssl = tls
    # Not `Server.serve`, which takes over the signals and wakes ten times a second.
    server = uvicorn.Server(config)
    server.lifespan = LifespanOff(config)
    await server.startup([listener])
    try:
        yield
    finally:
        await server.shutdown()


class _StreamingProtocol(WebSocketsSansIOProtocol):
    """Offers binary messages to `Exchange.shortcut`, which saves a third of what each costs."""

    def handle_bytes(self, event: Frame) -> None:
        exchange = self.scope["state"].get("exchange")
        shortcut = exchange and event.fin and self.queue.empty() and exchange.shortcut
        if not (shortcut and shortcut(event.data)):
            super().handle_bytes(event)


class _LimitedProtocol(H11Protocol):
    """uvicorn alone would keep any number of connections that never finish a request."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > limits.MAX_CONNECTIONS:
            transport.write(_BUSY_RESPONSE)
            transport.close()
        self._await_request()

    def on_response_complete(self) -> None:
        self._await_request()
        super().on_response_complete()

    def _await_request(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(REQUEST_WAIT_S, self._close_if_idle)

    def _close_if_idle(self) -> None:
        # One that has become a WebSocket has left `connections`.
        if self in self.connections and (self.cycle is None or self.cycle.response_complete):
            self.transport.close()
