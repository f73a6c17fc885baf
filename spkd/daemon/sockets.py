"""Open the audio and events sockets: the local ones, and on request those for the network."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import zmq

from spkd.daemon import publisher, receiver
from spkd.daemon.address import NODE_PORT, Address
from spkd.daemon.audience import Audience
from spkd.daemon.authenticator import AUDIO, EVENTS, Authenticator
from spkd.daemon.endpoints import Listeners
from spkd.daemon.keys import Keyring, Keys
from spkd.daemon.watched_socket import Options, WatchedSocket
from spkd.settings import Settings

_TERMINATE_S = 1.0  # longer than any socket lingers


@contextmanager
def zmq_context() -> Iterator[zmq.Context[zmq.Socket[bytes]]]:
    """Terminated with a timeout, since libzmq can hang if a peer leaves as a socket closes."""
    context = zmq.Context()
    try:
        yield context
    finally:
        ending = threading.Thread(target=context.term, name="zmq_term", daemon=True)
        ending.start()
        ending.join(_TERMINATE_S)


class Sockets:
    """`cleanup` closes them, and `on_traffic` is called when any may have a message."""

    def __init__(
        self,
        settings: Settings,
        listeners: Listeners,
        cleanup: ExitStack,
        on_traffic: Callable[[], None],
    ) -> None:
        self._cleanup = cleanup
        self._on_traffic = on_traffic
        self._context = cleanup.enter_context(zmq_context())
        audio = self._open(zmq.ROUTER, listeners["audio"], receiver.OPTIONS)
        self.audio: list[tuple[WatchedSocket, Authenticator | None]] = [(audio, None)]
        events = self._open(zmq.XPUB, listeners["events"], publisher.OPTIONS)
        self.events: list[tuple[WatchedSocket, Audience | None]] = [(events, None)]
        self.address = Address.parse(settings.listen, NODE_PORT) if settings.listen else None
        self._authenticator: Authenticator | None = None
        if self.address:
            self._open_network(listeners, Keyring(settings.home).keys())

    def admit(self, keys: Keys) -> None:
        """Accept only these keys from now on, also on connections that are already open."""
        if self._authenticator is None:
            return
        former, self._authenticator.keys = self._authenticator.keys, keys
        if keys.secret_key != former.secret_key:
            self.audio[-1][0].reopen(_audio_options(self._authenticator))
        # A publisher cannot tell its subscribers apart, so all of them must shake hands again.
        events, options = self.events[-1][0], _events_options(self._authenticator)
        if options != events.options or _subscribers(former) - _subscribers(keys):
            events.reopen(options)
        self._on_traffic()

    def _open_network(self, listeners: Listeners, keys: Keys) -> None:
        self._authenticator = authenticator = Authenticator(self._context, keys)
        self._cleanup.callback(authenticator.close)
        audio = self._open(zmq.ROUTER, listeners["network audio"], _audio_options(authenticator))
        events = self._open(zmq.XPUB, listeners["network events"], _events_options(authenticator))
        self.audio.append((audio, authenticator))
        self.events.append((events, Audience(events, authenticator)))

    def _open(self, kind: int, listeners: list[socket.socket], options: Options) -> WatchedSocket:
        watched = WatchedSocket(self._context, kind, listeners, options, self._on_traffic)
        self._cleanup.callback(watched.close)
        return watched


def _audio_options(authenticator: Authenticator) -> Options:
    return {**receiver.OPTIONS, **authenticator.options(AUDIO)}


def _events_options(authenticator: Authenticator) -> Options:
    is_manual = bool(authenticator.keys.limited_listeners())
    return {**publisher.OPTIONS, **authenticator.options(EVENTS), zmq.XPUB_MANUAL: is_manual}


def _subscribers(keys: Keys) -> set[tuple[str, ...]]:
    return {(key, *node.listen_to) for key, node in keys.nodes.items() if node.listen}
