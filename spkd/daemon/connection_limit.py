"""Bound the connections of a ZeroMQ socket, which has no option for that."""

import asyncio
import os
import socket
from contextlib import suppress

import zmq
from zmq.utils.monitor import recv_monitor_message

from spkd.daemon.logs import throttled
from spkd_client.limits import MAX_CONNECTIONS


class ConnectionLimit:
    """Counts connections from the socket's monitor events. Make it before the socket binds."""

    def __init__(self, limited: zmq.Socket[bytes]) -> None:
        self._limited = limited
        self._admitted: set[int] = set()  # file descriptors
        self._excess: set[int] = set()
        endpoint = f"inproc://{os.urandom(8).hex()}"
        limited.monitor(endpoint, zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self._monitor: zmq.Socket[bytes] = limited.context.socket(zmq.PAIR)
        self._monitor.rcvhwm = 0  # a full queue would block ZeroMQ's I/O thread
        self._monitor.connect(endpoint)
        asyncio.get_running_loop().add_reader(self._monitor.fileno(), self._enforce)
        self._enforce()

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._monitor.fileno())
        self._limited.disable_monitor()
        self._monitor.close(0)

    def _enforce(self) -> None:
        self._read_events()
        while self._excess:
            _shut_down(self._excess.pop())
            throttled.warning("too many connections", limit=MAX_CONNECTIONS)
            self._read_events()  # a descriptor that was closed meanwhile may be reused

    def _read_events(self) -> None:
        while self._monitor.poll(0):
            event = recv_monitor_message(self._monitor)
            descriptor = int(event["value"])
            if event["event"] == zmq.EVENT_DISCONNECTED:
                self._admitted.discard(descriptor)
                self._excess.discard(descriptor)
            elif len(self._admitted) < MAX_CONNECTIONS:
                self._admitted.add(descriptor)
            else:
                self._excess.add(descriptor)


def _shut_down(descriptor: int) -> None:
    """ZeroMQ then reads the end of the stream, and closes the descriptor itself."""
    with suppress(OSError):  # the peer has just left
        connection = socket.socket(fileno=descriptor)
        try:
            connection.shutdown(socket.SHUT_RDWR)
        finally:
            connection.detach()
