"""Claim a home, and the sockets on which the daemon listens.

They are bound here and not by ZeroMQ, which would silently replace a path that is in use, leave
its mode to the umask, and release a port asynchronously.
"""

import errno
import fcntl
import ipaddress
import os
import socket
import stat
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from spkd.daemon.address import Address
from spkd_client.errors import SpkdError
from spkd_client.home import Home, is_listening

_MAX_PATH_BYTES = 107
_WITHOUT_KEYS = (
    "tcp://{} would be open to the network without keys: use 127.0.0.1 there, and "
    "`spkd serve --listen HOST` for other machines"
)


class InUse(SpkdError):
    """Some process is listening there already."""


@contextmanager
def claim(home: Home) -> Iterator[None]:
    """Lock the home against a second daemon. The kernel frees the lock however the process ends."""
    home.data.mkdir(0o700, parents=True, exist_ok=True)
    home.lock.touch()
    with home.lock.open("r+b", buffering=0) as lock:
        if not _acquire(lock):
            raise SpkdError(
                f"a daemon is already running in {home.data}: see `spkd status`, or give this "
                "one another SPKD_HOME"
            )
        # Truncating first would free the block, and a full disk might then have none for the write.
        lock.write(os.fsencode(f"{os.getpid()}\n{home.runtime}"))
        lock.truncate()
        home.runtime.mkdir(0o700, parents=True, exist_ok=True)
        yield


def _acquire(lock: IO[bytes]) -> bool:
    """It tries several times, since a command that looks for the daemon briefly takes the lock."""
    for _ in range(10):
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.05)
    return False


def local_listener(endpoint: str, home: Home) -> AbstractContextManager[socket.socket]:
    """A socket that needs no key, and that therefore no other machine may reach."""
    scheme, _, place = endpoint.partition("://")
    if scheme == "ipc" and place and not place.startswith("@"):  # abstract sockets have no mode
        return unix_listener(Path(place), home)
    if scheme == "tcp":
        return tcp_listener(Address.parse(place, port=0), _WITHOUT_KEYS)
    raise SpkdError(f"{endpoint!r} is not a local endpoint: use ipc://PATH or tcp://127.0.0.1:PORT")


def check_path(path: Path) -> None:
    """Raise unless a socket can be bound there. One that a dead process left can be replaced."""
    if len(os.fsencode(path)) > _MAX_PATH_BYTES:
        raise SpkdError(
            f"{path} is too long for a socket (over {_MAX_PATH_BYTES} bytes): use a shorter path"
        )
    if path.exists() and not path.is_socket():
        raise SpkdError(f"{path} is in use by a file: choose another path")
    if is_listening(path):
        raise InUse(f"{path} is in use by another program: choose another path")


@contextmanager
def unix_listener(path: Path, home: Home) -> Iterator[socket.socket]:
    check_path(path)
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with _explaining(path):
            listener.bind(str(path))
        try:
            path.chmod(_socket_mode(home))
            listener.listen(socket.SOMAXCONN)
            yield listener
        finally:
            path.unlink(missing_ok=True)


def tcp_listener(address: Address, only_loopback: str | None = None) -> socket.socket:
    """`only_loopback` is the reason to refuse any other address, with {} in its place."""
    with _explaining(address):
        found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
        family, *_, place = min(found)  # IPv4 if the name has both, as ZeroMQ's clients prefer
        if only_loopback and not ipaddress.ip_address(place[0]).is_loopback:
            raise SpkdError(only_loopback.format(address))
        return socket.create_server(
            place, family=family, backlog=socket.SOMAXCONN, dualstack_ipv6=address.host == "::"
        )


def _socket_mode(home: Home) -> int:
    """Owner-only, unless a unit has opened its runtime folder to its group."""
    from_unit = os.environ.get("RUNTIME_DIRECTORY") == str(home.runtime)
    return 0o660 if from_unit and home.runtime.stat().st_mode & stat.S_IXGRP else 0o600


@contextmanager
def _explaining(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        kind = InUse if error.errno == errno.EADDRINUSE else SpkdError
        raise kind(f"cannot listen on {place} ({cause}): choose another address") from None
