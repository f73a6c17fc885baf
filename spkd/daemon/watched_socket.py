"""A ZeroMQ socket on the daemon's listeners, watched by the event loop."""

import asyncio
import os
import socket
from collections.abc import Callable, Mapping, Sequence

import zmq

from spkd.daemon.connection_limit import ConnectionLimit

Options = Mapping[int, int | bytes]

_CLOSING_MS = 500  # for the last events and results to leave
_POLLIN = int(zmq.POLLIN)


class WatchedSocket:
    """After `watch`, `on_traffic` is called once, when there may be something to read.

    ZeroMQ's descriptor is edge-triggered, and any call on the socket may consume the edge. So a
    reader must read until nothing is left, and check again after sending.
    """

    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        kind: int,
        listeners: Sequence[socket.socket],
        options: Options,
        on_traffic: Callable[[], object],
    ) -> None:
        self._context = context
        self._kind = kind
        self._listeners = listeners
        self._on_traffic = on_traffic
        self._watched = False
        self._open(options)

    def watch(self) -> None:
        """Call this only once nothing is left to read: a wake-up costs as much as ten messages."""
        if not self._watched:
            self._watched = True
            asyncio.get_running_loop().add_reader(self.socket.fileno(), self._on_readable)

    def has_message(self) -> bool:
        return bool(int(self.socket.get(zmq.EVENTS)) & _POLLIN)

    def reopen(self, options: Options) -> None:
        """Drop every connection. The listeners stay bound, so peers can come straight back."""
        self.close(linger_ms=0)
        self._open(options)

    def close(self, linger_ms: int = _CLOSING_MS) -> None:
        self._unwatch()
        self._limit.close()
        self.socket.close(linger_ms)

    def _open(self, options: Options) -> None:
        self.options = options
        self.socket = self._context.socket(self._kind)
        for option, value in options.items():
            self.socket.set(option, value)
        self._limit = ConnectionLimit(self.socket)
        for listener in self._listeners:
            listener.setblocking(False)
            self.socket.set(zmq.USE_FD, os.dup(listener.fileno()))
            # With a descriptor given, the endpoint only selects the transport.
            is_unix = listener.family == socket.AF_UNIX
            self.socket.bind(f"ipc://{listener.getsockname()}" if is_unix else "tcp://*:*")
        self._watched = False

    def _unwatch(self) -> None:
        self._watched = False
        asyncio.get_running_loop().remove_reader(self.socket.fileno())

    def _on_readable(self) -> None:
        self._unwatch()
        self._on_traffic()
