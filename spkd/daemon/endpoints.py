"""The endpoints that the settings ask for. `serve` opens them, and `doctor` tries them."""

import os
import socket
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from typing import Literal

from spkd.daemon.address import METRICS_PORT, NODE_PORT, Address
from spkd.daemon.listeners import InUse, local_listener, tcp_listener
from spkd.daemon.tls import http_listener
from spkd.settings import Settings
from spkd_client.errors import SpkdError

type Role = Literal["audio", "events", "network audio", "network events", "metrics", "http"]
type Listeners = dict[Role, list[socket.socket]]
type _Opener = Callable[[], AbstractContextManager[socket.socket]]


def open_endpoints(settings: Settings, cleanup: ExitStack) -> Listeners:
    """All but the control socket, which is opened earlier."""
    home = settings.home
    listeners: Listeners = defaultdict(list)
    listeners["audio"].append(cleanup.enter_context(local_listener(home.audio, home)))
    listeners["events"].append(cleanup.enter_context(local_listener(home.events, home)))
    for role, open_listener in _configured(settings):
        listeners[role].append(cleanup.enter_context(open_listener()))
    return listeners


def try_endpoints(settings: Settings) -> None:
    """Raise what would stop `serve`. What a running daemon may be holding is not a fault."""
    home = settings.home
    tolerated = [InUse] if home.is_served() else []
    for folder in (home.data, home.runtime):
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise SpkdError(
                f"the daemon cannot write in {nearest}: check what it is and who owns it"
            )
    with ExitStack() as cleanup:  # all at once, since two may name the same port
        for _, open_listener in _configured(settings):
            with suppress(*tolerated):
                cleanup.enter_context(open_listener())


def _configured(settings: Settings) -> Iterator[tuple[Role, _Opener]]:
    home = settings.home
    if settings.audio and settings.audio != home.audio:
        yield "audio", partial(local_listener, settings.audio, home)
    if settings.events and settings.events != home.events:
        yield "events", partial(local_listener, settings.events, home)
    if settings.listen:
        address = Address.parse(settings.listen, NODE_PORT)
        yield "network audio", partial(tcp_listener, address)
        yield "network events", partial(tcp_listener, address.for_events)
    if settings.metrics:
        yield "metrics", partial(tcp_listener, Address.parse(settings.metrics, METRICS_PORT))
    if settings.http:
        yield "http", partial(http_listener, settings.http, settings)
