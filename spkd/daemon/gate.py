"""Who gets in from the network: ZeroMQ asks here at each CURVE handshake."""

import zmq
from zmq.utils import z85

from spkd.daemon.door import Door, Options
from spkd.daemon.keys import Keys, Node
from spkd.daemon.logs import throttled
from spkd_client.wire import Refusal

AUDIO, EVENTS = b"audio", b"events"


class Gate:
    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], keys: Keys) -> None:
        self.keys = keys
        self._door = Door(context, zmq.REP, [], {}, self._answer)
        self._door.socket.bind("inproc://zeromq.zap.01")
        self._answer()

    def close(self) -> None:
        self._door.close(linger_ms=0)

    def options(self, domain: bytes) -> Options:
        """What puts a socket behind this gate."""
        return {
            zmq.CURVE_SERVER: 1,
            zmq.CURVE_SECRETKEY: self.keys.secret_key.encode(),
            zmq.ZAP_DOMAIN: domain,
            zmq.ZAP_ENFORCE_DOMAIN: 1,  # or else any key gets in when nothing answers here
            zmq.HANDSHAKE_IVL: 5000,
            # A peer that vanishes says no goodbye.
            zmq.TCP_KEEPALIVE: 1,
            zmq.TCP_KEEPALIVE_IDLE: 10,
            zmq.TCP_KEEPALIVE_INTVL: 5,
            zmq.TCP_KEEPALIVE_CNT: 3,
        }

    def node_of(self, frame: zmq.Frame) -> Node:
        """Who sent this. Asked of every message, since a handshake may be months old."""
        node = self.keys.nodes.get(frame.get("User-Id"))  # type: ignore[arg-type]
        if node is None:
            raise Refusal("unauthorized", "this key is revoked: get another with `spkd node add`")
        return node

    def _answer(self) -> None:
        socket = self._door.socket
        while self._door.has_message():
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
        self._door.watch()
