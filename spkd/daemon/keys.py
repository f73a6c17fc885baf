"""The daemon's own key, and which nodes' keys may do what."""

import fcntl
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec
import zmq

from spkd.atomic import replacing
from spkd.daemon.address import NODE_PORT, Address
from spkd_client.credentials import Credentials, Key
from spkd_client.errors import SpkdError
from spkd_client.home import Home
from spkd_client.wire import check_stream_name


class Node(msgspec.Struct, frozen=True):
    name: str
    streams: list[str]  # the names under which it may send
    listen: bool
    added: int  # Unix seconds


class Keys(msgspec.Struct):
    version: Literal[1]
    public_key: Key
    secret_key: Key
    nodes: dict[Key, Node]  # by public key; their secret keys are never kept

    def __post_init__(self) -> None:
        with suppress(zmq.ZMQError):
            if zmq.curve_public(self.secret_key.encode()) == self.public_key.encode():
                return
        raise ValueError("the keys are not a pair")


class Keyring:
    """The keys file of one home. Changes are atomic, and serialised by a lock."""

    def __init__(self, home: Home) -> None:
        self._path = home.data / "keys.json"

    def keys(self) -> Keys:
        """The keys, of which the daemon's own is made on first use."""
        if not self._path.exists():
            with self._editing():
                pass
        return self._read()

    def nodes(self) -> list[Node]:
        return list(self._read().nodes.values()) if self._path.exists() else []

    def add(self, name: str, streams: list[str], listen: bool, address: Address) -> Credentials:
        for each in (name, *streams):
            check_stream_name(each)
        if not streams and not listen:
            raise SpkdError("a key that neither sends nor listens is of no use: allow one of them")
        public_key, secret_key = _new_pair()
        with self._editing() as keys:
            for node in keys.nodes.values():
                if node.name == name:
                    raise SpkdError(f'the node "{name}" exists: revoke it, or choose another name')
                if shared := set(node.streams) & set(streams):
                    raise SpkdError(
                        f'the stream "{min(shared)}" belongs to the node "{node.name}": '
                        "choose another name"
                    )
            keys.nodes[public_key] = Node(name, streams, listen, int(time.time()))
        return Credentials(
            name=name,
            audio=f"tcp://{address}",
            events=f"tcp://{address.for_events}",
            server_key=keys.public_key,
            public_key=public_key,
            secret_key=secret_key,
            streams=streams,
            listen=listen,
        )

    def revoke(self, name: str) -> None:
        if name not in [node.name for node in self.nodes()]:
            raise SpkdError(f'there is no node "{name}": see `spkd node list`')
        with self._editing() as keys:
            keys.nodes = {key: node for key, node in keys.nodes.items() if node.name != name}

    def _read(self) -> Keys:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Keys)
        except ValueError as error:
            raise SpkdError(
                f"{self._path} is damaged, or from a newer spkd ({error}): restore it, or delete "
                "it and add the nodes again"
            ) from None

    @contextmanager
    def _editing(self) -> Iterator[Keys]:
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        lock_path = self._path.with_suffix(".lock")
        lock_path.touch(0o600)
        with lock_path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            keys = self._read() if self._path.exists() else Keys(1, *_new_pair(), nodes={})
            yield keys
            with replacing(self._path) as file:
                file.write(msgspec.json.format(msgspec.json.encode(keys)))


def address_for_nodes(given: str | None, listen: str | None) -> Address:
    """Where a node will find the daemon: as given, else where it listens, else by host name."""
    address = Address.parse(listen or "0.0.0.0", NODE_PORT)
    if given:
        address = Address.parse(given, address.port)
    return address._replace(host=socket.gethostname()) if address.is_wildcard else address


def _new_pair() -> tuple[str, str]:
    public_key, secret_key = zmq.curve_keypair()
    return public_key.decode(), secret_key.decode()
