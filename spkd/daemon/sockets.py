"""Open the audio and events sockets: the local ones, and on request those for the network."""

import socket
from collections.abc import Callable
from contextlib import ExitStack

import zmq

from spkd.daemon import gate, publisher, receiver
from spkd.daemon.address import NODE_PORT, Address
from spkd.daemon.door import Door, Options
from spkd.daemon.gate import Gate
from spkd.daemon.keys import Keyring, Keys
from spkd.daemon.listeners import local_listener, tcp_listener
from spkd.settings import Settings


class Sockets:
    """`cleanup` closes them, and `on_traffic` hears of messages on any."""

    def __init__(self, settings: Settings, cleanup: ExitStack, on_traffic: Callable[[], None]):
        home = self._home = settings.home
        self._cleanup = cleanup
        self._on_traffic = on_traffic
        self._context: zmq.Context[zmq.Socket[bytes]] = cleanup.enter_context(zmq.Context())
        audio = self._door(zmq.ROUTER, self._local(home.audio, settings.audio), receiver.OPTIONS)
        events = self._door(zmq.XPUB, self._local(home.events, settings.events), publisher.OPTIONS)
        self.audio: list[tuple[Door, Gate | None]] = [(audio, None)]
        self.events = [events]
        self.address = Address.parse(settings.listen, NODE_PORT) if settings.listen else None
        self._gate: Gate | None = None
        if self.address:
            self._open_network(self.address)

    def admit(self, keys: Keys) -> None:
        """From now on let in these keys only, on connections that are open too."""
        if self._gate is None:
            return
        former, self._gate.keys = self._gate.keys, keys
        is_new_daemon = keys.secret_key != former.secret_key
        if is_new_daemon:
            self.audio[-1][0].reopen(_audio_options(self._gate))
        # A publisher cannot tell its subscribers apart, so all of them must shake hands again.
        if is_new_daemon or _listeners(former) - _listeners(keys):
            self.events[-1].reopen(_events_options(self._gate))
        self._on_traffic()

    def _open_network(self, address: Address) -> None:
        audio = self._cleanup.enter_context(tcp_listener(address))
        events = self._cleanup.enter_context(tcp_listener(address.for_events))
        self._gate = guard = Gate(self._context, Keyring(self._home).keys())
        self._cleanup.callback(guard.close)
        self.audio.append((self._door(zmq.ROUTER, [audio], _audio_options(guard)), guard))
        self.events.append(self._door(zmq.XPUB, [events], _events_options(guard)))

    def _local(self, usual: str, extra: str | None) -> list[socket.socket]:
        return [
            self._cleanup.enter_context(local_listener(endpoint, self._home))
            for endpoint in dict.fromkeys([usual, extra or usual])
        ]

    def _door(self, kind: int, listeners: list[socket.socket], options: Options) -> Door:
        door = Door(self._context, kind, listeners, options, self._on_traffic)
        self._cleanup.callback(door.close)
        return door


def _audio_options(guard: Gate) -> Options:
    return {**receiver.OPTIONS, **guard.options(gate.AUDIO)}


def _events_options(guard: Gate) -> Options:
    return {**publisher.OPTIONS, **guard.options(gate.EVENTS)}


def _listeners(keys: Keys) -> set[str]:
    return {key for key, node in keys.nodes.items() if node.listen}
