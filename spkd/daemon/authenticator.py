"""The ZAP handler, which ZeroMQ asks at each CURVE handshake whether a key may connect."""

import zmq
from zmq.utils import z85

from spkd.daemon.keys import Keys, Node
from spkd.daemon.logs import throttled
from spkd.daemon.watched_socket import Options, WatchedSocket
from spkd_client.wire import Refusal

AUDIO, EVENTS = b"audio", b"events"


class Authenticator:
    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], keys: Keys) -> None:
        self.keys = keys
        self._zap = WatchedSocket(context, zmq.REP, [], {}, self._answer)
        self._zap.socket.bind("inproc://zeromq.zap.01")
        self._answer()

    def close(self) -> None:
        self._zap.close(linger_ms=0)

    def options(self, domain: bytes) -> Options:
        """The options that make a socket require a key."""
        return {
            zmq.CURVE_SERVER: 1,
            zmq.CURVE_SECRETKEY: self.keys.secret_key.encode(),
            zmq.ZAP_DOMAIN: domain,
            zmq.ZAP_ENFORCE_DOMAIN: 1,  # or else any key gets in when nothing answers here
            zmq.HANDSHAKE_IVL: 5000,
            # Detect peers that vanish without closing their connection.
            zmq.TCP_KEEPALIVE: 1,
            zmq.TCP_KEEPALIVE_IDLE: 10,
            zmq.TCP_KEEPALIVE_INTVL: 5,
            zmq.TCP_KEEPALIVE_CNT: 3,
        }

    def node_of(self, frame: zmq.Frame) -> Node:
        """The sender. Checked for every message, since its key may have been revoked meanwhile."""
        node = self.find_node(frame)
        if node is None:
            raise Refusal("unauthorized", "this key is revoked: get another with `spkd node add`")
        return node

    def find_node(self, frame: zmq.Frame) -> Node | None:
        try:
            return self.keys.nodes.get(frame.get("User-Id"))  # type: ignore[arg-type]
        except zmq.ZMQError:  # ZeroMQ made this message itself.
            return None

    def _answer(self) -> None:
        socket = self._zap.socket
        while self._zap.has_message():
            version, request, domain, address, _, mechanism, *proof = socket.recv_multipart()
            key = z85.encode(proof[0]) if mechanism == b"CURVE" else b""
            node = self.keys.nodes.get(key.decode())
            if node and (node.streams if domain == AUDIO else node.listen):
                socket.send_multipart([version, request, b"200", b"OK", key, b""])
            else:
                throttled.warning(
                    "key refused",
                    side=domain.decode(),
                    address=address.decode(),
                    node=node and node.name,
                )
                socket.send_multipart([version, request, b"400", b"key refused", b"", b""])
        self._zap.watch()
