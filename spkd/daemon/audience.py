"""Send a key that listens to only some streams no other stream's events.

A publisher cannot address one subscriber, but in manual mode it chooses the topics to which each is
subscribed. That mode is on only while there is such a key.
"""

from collections.abc import Iterator

import zmq

from spkd.daemon.authenticator import Authenticator
from spkd.daemon.keys import Node
from spkd.daemon.logs import throttled
from spkd.daemon.watched_socket import WatchedSocket
from spkd.patterns import Patterns
from spkd_client import wire
from spkd_client.messages import Fields

_OF_A_STREAM = ("decision", "turn", "stream")
_WHOLE_STATUS = wire.topic("status", "+")  # No node has this name.


class Audience:
    """The subscribers on the network."""

    def __init__(self, events: WatchedSocket, authenticator: Authenticator) -> None:
        self._events = events
        self._authenticator = authenticator

    def grant(self, request: zmq.Frame) -> None:
        """Subscribe the peer whose message was read last to as much of its topic as it may have."""
        if not self._events.options.get(zmq.XPUB_MANUAL):
            return
        kind, wanted = request.bytes[:1], request.bytes[1:]
        if kind == b"\1":
            for allowed in _topics(self._authenticator.find_node(request)):
                if allowed.startswith(wanted) or wanted.startswith(allowed):
                    self._events.socket.set(zmq.SUBSCRIBE, max(allowed, wanted, key=len))
        elif kind != b"\0":  # A subscriber that cancels drops the topic at its own end.
            # After any other message, ZeroMQ may credit subscriptions to the wrong peers.
            throttled.warning("a subscriber sent something other than a subscription")
            self._events.reopen(self._events.options)

    def statuses(self, status: Fields) -> Iterator[tuple[bytes, Fields | None]]:
        """The status lists streams, so each limited key gets its own, under a topic of its own."""
        limited = self._authenticator.keys.limited_listeners()
        yield _WHOLE_STATUS if limited else wire.topic("status"), status
        for node in limited:
            yield wire.topic("status", node.name), Patterns.of(node.listen_to).view(status)


def _topics(node: Node | None) -> list[bytes]:
    if node is None:
        return []
    if not node.listen_to:
        return [_WHOLE_STATUS, *map(wire.topic, _OF_A_STREAM)]
    patterns = Patterns.of(node.listen_to)
    return [
        wire.topic("status", node.name),
        *(wire.topic(kind, name) for kind in _OF_A_STREAM for name in patterns.names),
        *(wire.topic(kind) + each.encode() for kind in _OF_A_STREAM for each in patterns.prefixes),
    ]
