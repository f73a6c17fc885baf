"""Read senders' messages from one audio socket, and answer them."""

import time
from collections import Counter

import msgspec
import zmq

from spkd.daemon.authenticator import Authenticator
from spkd.daemon.logs import throttled
from spkd.daemon.message_reader import read_message
from spkd.daemon.run import Source
from spkd.daemon.streams import Streams
from spkd.daemon.watched_socket import Options, WatchedSocket
from spkd_client import limits, wire
from spkd_client.messages import Audio, End, Error, Ping, Pong, Result
from spkd_client.wire import Refusal

# ZeroMQ counts a connection's queue in messages, so only a short one bounds its memory.
_QUEUE_MESSAGES = 64
OPTIONS: Options = {
    zmq.RCVHWM: _QUEUE_MESSAGES,
    # Up to here a message that is too large gets an answer. Beyond, ZeroMQ hangs up unread.
    zmq.MAXMSGSIZE: 2 * limits.MAX_MESSAGE_BYTES,
}
# However much is waiting, the core and the other sockets are served after this long.
_DRAIN_S = 0.04
_CLOCK_DRIFT = 1e-3  # ten times that of a poor crystal
_NOBLOCK = int(zmq.NOBLOCK)  # arithmetic on the enum costs as much as a receive
_PONG = wire.encode(Pong())


class Receiver:
    """With an `authenticator`, every message must come from a key that may send it."""

    def __init__(
        self, router: WatchedSocket, streams: Streams, authenticator: Authenticator | None = None
    ) -> None:
        self._router = router
        self._streams = streams
        self._authenticator = authenticator
        self._in_refused_message = False
        self._least_transit: dict[bytes, tuple[float, float]] = {}  # seconds, and when measured
        self.refused: Counter[str] = Counter()

    def watch(self) -> None:
        self._router.watch()

    def drain(self) -> bool:
        """Read for a bounded time, and say whether more may be waiting."""
        socket = self._router.socket
        until = time.monotonic() + _DRAIN_S
        count = 0
        while (now := time.monotonic()) < until:
            try:
                first = socket.recv(_NOBLOCK)
            except zmq.Again:
                self._in_refused_message = False
                # If the queue was full, ZeroMQ needs a moment to fetch what waits behind it.
                if count < _QUEUE_MESSAGES or not socket.poll(1):
                    return False
                count = 0
                continue
            count += 1
            if self._in_refused_message:  # frame by frame, since there may be millions
                self._in_refused_message = bool(socket.get(zmq.RCVMORE))
            else:
                self._receive(first, socket.recv(_NOBLOCK, copy=False), now)
        return True

    def _receive(self, connection: bytes, frame: zmq.Frame, now: float) -> None:
        node = message = None
        try:
            if frame.more:
                self._in_refused_message = True
                raise Refusal("bad_message", "a message is a single frame: send it from a DEALER")
            node = self._authenticator.node_of(frame) if self._authenticator else None
            message = read_message(frame.buffer)
            if isinstance(message, Ping):
                self._reply(connection, _PONG)
                return
            if node and message.stream not in node.sends_as:
                allowed = ", ".join(f'"{name}"' for name in node.streams)
                reason = f"this key sends only as {allowed}: use that name, or another key"
                raise Refusal("forbidden", reason, message.stream)
            source = Source(connection, node.name if node else None)
            if isinstance(message, Audio):
                self._check_fresh(message, connection, now)
                self._streams.accept(message, source, now)
            else:
                self._finish(message, source)
        except Refusal as refusal:
            stream = refusal.stream and wire.make_stream_name(refusal.stream)
            fields = {"code": refusal.code, "reason": str(refusal), "stream": stream}
            run = message.run if isinstance(message, End) else msgspec.UNSET
            self._reply(connection, wire.encode(Error(refusal.code, str(refusal), stream, run)))
            if refusal.code != "paused":
                self.refused[refusal.code] += 1
                throttled.warning("message refused", **fields, node=node and node.name)

    def _finish(self, end: End, source: Source) -> None:
        def answer(result: Result) -> None:
            self._reply(source.connection, wire.encode(result))

        self._streams.finish(end, source, answer)

    def _check_fresh(self, audio: Audio, connection: bytes, now: float) -> None:
        """The clocks differ by an unknown amount, so compare with the least transit time so far."""
        if audio.sent is None:
            return
        transit = now - audio.sent
        least, then = self._least_transit.get(connection) or (transit, now)
        least = min(transit, least + (now - then) * _CLOCK_DRIFT)
        self._least_transit[connection] = least, now
        if len(self._least_transit) > 2 * limits.MAX_STREAMS:
            del self._least_transit[next(iter(self._least_transit))]
        if transit - least > limits.MAX_DELAY_S:
            reason = "audio came too late to be live, and was dropped: check the network"
            raise Refusal("stale", reason, audio.stream)

    def _reply(self, connection: bytes, reply: bytes) -> None:
        # A ROUTER drops what a peer does not read, and never waits.
        self._router.socket.send_multipart((connection, reply))
