"""Try what `serve` does with the settings at its start, through the same functions."""

import errno
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path

from spkd.daemon.address import METRICS_PORT, NODE_PORT, Address
from spkd.daemon.keys import Keyring
from spkd.daemon.listeners import local_listener, tcp_listener
from spkd.settings import Settings
from spkd_client.errors import SpkdError
from spkd_client.home import is_listening


def check_startup(settings: Settings, is_served: bool) -> None:
    """Raise what would stop `serve`. If a daemon `is_served`, its addresses may be in use."""
    home = settings.home
    for folder in (home.data, home.runtime):
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise SpkdError(
                f"the daemon cannot write in {nearest}; check what it is and who owns it"
            )
    if settings.listen:
        Keyring(home).nodes()  # reads the key file, without making one
    with ExitStack() as bound:  # all at once, so that two settings cannot share an address
        for listen in _listeners(settings, is_served):
            try:
                bound.enter_context(listen())
            except SpkdError as error:
                if not (is_served and getattr(error.__context__, "errno", 0) == errno.EADDRINUSE):
                    raise


def _listeners(
    settings: Settings, is_served: bool
) -> list[Callable[[], AbstractContextManager[object]]]:
    home, addresses = settings.home, []
    if settings.listen:
        addresses += [nodes := Address.parse(settings.listen, NODE_PORT), nodes.for_events]
    if settings.metrics:
        addresses.append(Address.parse(settings.metrics, METRICS_PORT))
    endpoints = [
        endpoint
        for endpoint, usual in ((settings.audio, home.audio), (settings.events, home.events))
        if endpoint and endpoint != usual
        if not (is_served and is_listening(Path(endpoint.removeprefix("ipc://"))))
    ]
    return [
        *(partial(local_listener, endpoint, home) for endpoint in endpoints),
        *(partial(tcp_listener, address) for address in addresses),
    ]
