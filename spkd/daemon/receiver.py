"""Read senders' messages from one audio socket, and answer them."""

import time
from collections import Counter

import msgspec
import zmq

from spkd.daemon.door import Door, Options
from spkd.daemon.gate import Gate
from spkd.daemon.logs import throttled
from spkd.daemon.run import Source
from spkd.daemon.streams import Streams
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
# However much is waiting, the core and the other sockets get their turn after this long.
_DRAIN_S = 0.04
_CLOCK_DRIFT = 1e-3  # ten times that of a poor crystal
_NOBLOCK = int(zmq.NOBLOCK)  # arithmetic on the enum costs as much as a receive
_PONG = wire.encode(Pong())


class Receiver:
    """With a `gate`, every message must come from a key that may send it."""

    def __init__(self, door: Door, streams: Streams, gate: Gate | None = None) -> None:
        self._door = door
        self._streams = streams
        self._gate = gate
        self._in_refused_message = False
        self._quickest: dict[bytes, tuple[float, float]] = {}  # transit time, and when it held
        self.refused: Counter[str] = Counter()

    def watch(self) -> None:
        self._door.watch()

    def drain(self) -> bool:
        """Read for a bounded time, and say whether more may be waiting."""
        socket = self._door.socket
        until = time.monotonic() + _DRAIN_S
        count = 0
        while (now := time.monotonic()) < until:
            try:
                first = socket.recv(_NOBLOCK)
            except zmq.Again:
                self._in_refused_message = False
                # Behind a queue that was full there is more, which ZeroMQ needs a moment to fetch.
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
            node = self._gate.node_of(frame) if self._gate else None
            message = wire.decode(frame.buffer)
            if isinstance(message, Ping):
                self._reply(connection, _PONG)
                return
            if node and message.stream not in node.streams:
                allowed = ", ".join(f'"{name}"' for name in node.streams)
                reason = f"this key sends only as {allowed}: use that name, or another key"
                raise Refusal("forbidden", reason, message.stream)
            source = Source(connection, node.name if node else None)
            if isinstance(message, Audio):
                self._check_fresh(message, connection, now)
                self._streams.hear(message, source, now)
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
        """The clocks differ by an unknown amount, so compare with the quickest message so far."""
        if audio.sent is None:
            return
        transit = now - audio.sent
        quickest, then = self._quickest.get(connection) or (transit, now)
        quickest = min(transit, quickest + (now - then) * _CLOCK_DRIFT)
        self._quickest[connection] = quickest, now
        if len(self._quickest) > 2 * limits.MAX_STREAMS:
            del self._quickest[next(iter(self._quickest))]
        if transit - quickest > limits.MAX_DELAY_S:
            reason = "audio came too late to be live, and was dropped: check the network"
            raise Refusal("stale", reason, audio.stream)

    def _reply(self, connection: bytes, reply: bytes) -> None:
        # A ROUTER drops what a peer does not read, and never waits.
        self._door.socket.send_multipart((connection, reply))
