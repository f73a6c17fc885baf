"""A ZeroMQ connection to the daemon that tracks its state, and explains a refusal."""

import os
import time
from collections.abc import Callable
from typing import Literal, TypeAlias

import zmq
from zmq.utils.monitor import recv_monitor_message

from spkd_client.credentials import Credentials
from spkd_client.errors import SpkdError
from spkd_client.home import Home, is_listening
from spkd_client.wire import Refusal

CredentialsLike: TypeAlias = Credentials | str | os.PathLike[str]
Notify: TypeAlias = Callable[[str], object]

# TCP itself gives up on a cut link after this long. ZeroMQ's own heartbeats are left off: with
# a full queue they abort the process.
_DEAD_LINK_MS = 4000
# A daemon that stops in mid-handshake also fails it, so only repeated failures mean a wrong key.
_HANDSHAKE_TRIES = 4
_PROBE_MS = 300
_WATCHED = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_DISCONNECTED
)


class Link:
    """Connects to one side of the daemon, and again whenever the connection is lost."""

    def __init__(
        self,
        side: Literal["audio", "events"],
        *,
        endpoint: str | None,
        credentials: CredentialsLike | None,
        home: Home | None,
        notify: Notify | None,
        topics: tuple[bytes, ...] = (),
    ) -> None:
        if credentials is not None and not isinstance(credentials, Credentials):
            credentials = Credentials.load(credentials)
        self._side = side
        self._given_endpoint = endpoint
        self._credentials = credentials
        self._home = home
        self._notify = notify
        self._topics = topics
        self._notice = ""
        self._failed_handshakes = 0
        self._open()

    def _find_endpoint(self) -> str:
        if self._given_endpoint:
            return self._given_endpoint
        if place := self._credentials or self._home:
            return place.audio if self._side == "audio" else place.events
        if endpoint := os.environ.get(f"SPKD_{self._side.upper()}"):
            return endpoint
        home = Home.find()
        is_listening(home.control)  # raises for a forbidden socket, which ZeroMQ would retry
        return home.audio if self._side == "audio" else home.events

    def _open(self) -> None:
        self.endpoint = self._find_endpoint()
        self.connected = False
        self.opened_at = time.monotonic()
        kind = zmq.DEALER if self._side == "audio" else zmq.SUB
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        self.socket = socket
        socket.linger = 0
        socket.immediate = kind == zmq.DEALER  # no audio is queued for an absent daemon
        socket.ipv6 = "[" in self.endpoint
        socket.tcp_maxrt = socket.connect_timeout = _DEAD_LINK_MS
        socket.reconnect_ivl_max = 1000
        self._monitor = socket.get_monitor_socket(_WATCHED, f"inproc://{os.urandom(8).hex()}")
        self._poller = zmq.Poller()
        self._poller.register(socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        try:
            for topic in self._topics:
                socket.subscribe(topic)
            if keys := self._credentials:
                socket.curve_serverkey = keys.server_key.encode()
                socket.curve_publickey = keys.public_key.encode()
                socket.curve_secretkey = keys.secret_key.encode()
            socket.connect(self.endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise SpkdError(
                f"cannot connect to {self.endpoint} ({os.strerror(error.errno or 0)}): use "
                "tcp://HOST:PORT, or ipc://PATH with a path of at most 107 bytes"
            ) from None

    def reopen(self) -> None:
        """Start afresh, which discards whatever was queued."""
        self.close()
        self._open()

    def close(self, linger_ms: int = 0) -> None:
        if not self.socket.closed:
            self.socket.disable_monitor()
            self._monitor.close(0)
            self.socket.close(linger_ms)

    def report(self, notice: str) -> None:
        """Call `notify`, unless the notice is the same as the last one."""
        if notice != self._notice and self._notify:
            self._notify(notice)
        self._notice = notice

    def poll(self, timeout: float) -> bool:
        """Wait for a message or a change of state; say whether a message is there."""
        ready = dict(self._poller.poll(int(max(timeout, 0) * 1000 + 0.999)))
        events = []
        while self._monitor in ready and self._monitor.poll(0):
            events.append(event := recv_monitor_message(self._monitor)["event"])
            self._note(event)
        if zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL in events and not self.connected:
            self._failed_handshakes += self._peer_awaits_handshake()
            if self._failed_handshakes >= _HANDSHAKE_TRIES:
                raise self._mismatch()
        return self.socket in ready

    def _note(self, event: int) -> None:
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self.connected, self._failed_handshakes = True, 0
            self.report(f"connected to {self.endpoint}")
        elif event == zmq.EVENT_DISCONNECTED:
            if self.connected:
                self.report(f"lost the daemon at {self.endpoint}; reconnecting")
            self.connected = False
        elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            use = "sending" if self._side == "audio" else "listening"
            raise Refusal(
                "unauthorized",
                f"the daemon at {self.endpoint} refuses this key: it is unknown, revoked or not "
                f"for {use}; make a new one there with `spkd node add`",
            )
        elif event == zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL:
            raise self._mismatch()

    def _peer_awaits_handshake(self) -> bool:
        """Whether the peer keeps a new connection open, as a daemon with another key does.

        A daemon at its connection limit, or a proxy to a stopped daemon, closes it at once.
        """
        with self.socket.context.socket(zmq.STREAM) as probe:
            probe.linger, probe.reconnect_ivl, probe.ipv6 = 0, -1, self.socket.ipv6
            probe.connect(self.endpoint)
            received: list[bytes] = []  # an empty frame marks a connection's start and end
            while len(received) < 3 and probe.poll(_PROBE_MS):
                received.append(probe.recv_multipart()[1])
        return bool(received and received[-1])

    def _mismatch(self) -> Refusal:
        problem = (
            "is not the one that made these credentials" if self._credentials else "needs a key"
        )
        return Refusal(
            "unauthorized",
            f"the daemon at {self.endpoint} {problem}: run `spkd node add` there and use its file",
        )

    def unreachable(self) -> SpkdError:
        return SpkdError(f"no daemon answers at {self.endpoint}: start one with `spkd serve`")
