"""The daemon's own key, and which nodes' keys may do what."""

import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal

import msgspec
import zmq

from spkd.daemon.address import NODE_PORT, Address
from spkd.json_file import JsonFile
from spkd.patterns import Patterns, check_pattern
from spkd_client.credentials import Credentials, Key
from spkd_client.errors import SpkdError
from spkd_client.home import Home
from spkd_client.wire import check_stream_name


class Node(msgspec.Struct, frozen=True, dict=True):
    name: str
    streams: list[str]  # the names and patterns under which it may send
    listen: bool
    added: int  # Unix seconds
    listen_to: list[str] = []  # the names and patterns that it hears; without any, all
    has_patterns: bool = False  # In the keys that 0.1.0 made, a `*` is part of a name.

    @cached_property
    def sends_as(self) -> Patterns:
        return Patterns.of(self.streams) if self.has_patterns else Patterns(frozenset(self.streams))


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

    def limited_listeners(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.listen_to]


class Keyring:
    """The keys file of one home."""

    def __init__(self, home: Home) -> None:
        self._file = JsonFile(
            home.data / "keys.json", Keys, lambda: Keys(1, *_new_pair(), {}), "nodes"
        )

    def keys(self) -> Keys:
        """The keys, of which the daemon's own is made on first use."""
        if not self._file.path.exists():
            with self._file.editing():
                pass
        return self._file.read()

    def nodes(self) -> list[Node]:
        return list(self._file.read().nodes.values())

    def add(
        self,
        name: str,
        streams: list[str],
        listen: bool,
        address: Address,
        listen_to: Sequence[str] = (),
    ) -> Credentials:
        check_stream_name(name)
        for each in (*streams, *listen_to):
            check_pattern(each)
        if not streams and not listen:
            raise SpkdError("a key that neither sends nor listens is of no use: allow one of them")
        public_key, secret_key = _new_pair()
        new = Node(name, streams, listen, int(time.time()), list(listen_to), has_patterns=True)
        with self._file.editing() as keys:
            for node in keys.nodes.values():
                if node.name == name:
                    raise SpkdError(f'the node "{name}" exists: revoke it, or choose another name')
                if shared := set(node.sends_as.shared_with(new.sends_as)):
                    raise SpkdError(
                        f'the stream "{min(shared)}" belongs to the node "{node.name}": '
                        "choose another name"
                    )
            keys.nodes[public_key] = new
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
        with self._file.editing() as keys:
            keys.nodes = {key: node for key, node in keys.nodes.items() if node.name != name}


def address_for_nodes(given: str | None, listen: str | None) -> Address:
    """Where a node will find the daemon: as given, else where it listens, else by host name."""
    address = Address.parse(listen or "0.0.0.0", NODE_PORT)
    if given:
        address = Address.parse(given, address.port)
    return address._replace(host=socket.gethostname()) if address.is_wildcard else address


def _new_pair() -> tuple[str, str]:
    public_key, secret_key = zmq.curve_keypair()
    return public_key.decode(), secret_key.decode()
