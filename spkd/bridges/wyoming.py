"""A Wyoming server in front of a speech-to-text server, which adds who spoke."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from ipaddress import IPv4Network, IPv6Network, ip_address
from urllib.parse import urlsplit

from wyoming.error import Error
from wyoming.event import async_write_event

from spkd.aio import binding
from spkd.bridges.identifier import UNKNOWN, Identifier, LiveUtterance
from spkd.bridges.relay import Connection, Relay
from spkd_client.errors import SpkdError
from spkd_client.labels import is_judged, speaker_label
from spkd_client.link import Notify
from spkd_client.messages import Fields

type IPNetwork = IPv4Network | IPv6Network
# Given a result and when its utterance began. The event says that the broker has it.
type Publish = Callable[[Fields, float], asyncio.Event]

MAX_CONNECTIONS = 64
_CONNECT_S = 5.0
_BROKER_S = 0.02  # of the wait, kept for the broker's acknowledgement
_MAX_LINE_BYTES = 2**20  # Older servers put all their languages and models in the header.


class TranscriptHandler:
    """Holds a transcript back until its speaker is known and published, but `wait_s` at most."""

    def __init__(
        self, wait_s: float, prefix: bool, publish: Publish | None, notify: Notify
    ) -> None:
        self._wait_s = wait_s
        self._prefix = prefix
        self._publish = publish
        self._notify = notify

    async def __call__(self, utterance: LiveUtterance | None) -> str:
        now = time.monotonic()
        result = UNKNOWN
        if utterance:
            timeout = self._wait_s - (_BROKER_S if self._publish else 0)
            if not (await asyncio.wait([utterance.result], timeout=timeout))[0]:
                self._notify("speaker not identified: no answer in time; see --wait")
            elif (answer := utterance.result.result()) and is_judged(answer):
                result = answer
        if self._publish:  # even with no name, or the sensor would keep the former speaker
            acknowledged = self._publish(result, utterance.began if utterance else 0.0)
            with suppress(TimeoutError):
                await asyncio.wait_for(acknowledged.wait(), now + self._wait_s - time.monotonic())
        return f"[{speaker_label(result)}] " if self._prefix else ""


def connector(uri: str) -> Callable[[], Awaitable[Connection]]:
    """How to reach the server at `tcp://HOST:PORT` or `unix://PATH`."""
    with suppress(ValueError):
        parts = urlsplit(uri if "://" in uri else f"tcp://{uri}")
        if parts.scheme == "unix" and parts.path and not parts.netloc:
            return lambda: asyncio.open_unix_connection(parts.path, limit=_MAX_LINE_BYTES)
        if parts.scheme == "tcp" and parts.port and (parts.hostname or "").encode("idna"):
            return lambda: asyncio.open_connection(
                parts.hostname, parts.port, limit=_MAX_LINE_BYTES
            )
    raise SpkdError(f"{uri!r} is not a server's address: write tcp://HOST:PORT or unix:///PATH")


class Proxy:
    """Admits the peers in `allowed`, or without any, those on this machine."""

    def __init__(
        self,
        stt: str,
        allowed: Sequence[IPNetwork],
        identifier: Identifier,
        on_transcript: TranscriptHandler,
        notify: Notify,
    ) -> None:
        self._stt = stt
        self._connect = connector(stt)
        self._allowed = allowed
        self._identifier = identifier
        self._on_transcript = on_transcript
        self._notify = notify
        self._clients: set[asyncio.Task[None]] = set()

    async def serve(self, host: str, port: int) -> None:
        with binding(host, port):
            server = await asyncio.start_server(self._accept, host, port, limit=_MAX_LINE_BYTES)
        with closing(server):
            port = server.sockets[0].getsockname()[1]
            self._notify(f"listening on {host}, port {port}, in front of {self._stt}")
            await asyncio.Future()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = (writer.get_extra_info("peername") or ["0.0.0.0"])[0]
        address = ip_address(peer)
        if not (
            any(address in net for net in self._allowed) if self._allowed else address.is_loopback
        ):
            self._notify(f"refused {peer}: to admit it, add --allow {peer}")
            writer.close()
        elif len(self._clients) >= MAX_CONNECTIONS:
            self._notify(f"refused {peer}: {MAX_CONNECTIONS} connections are open already")
            writer.close()
        else:
            # Otherwise a peer that loses power would hold its connection for ever.
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            self._clients.add(task := asyncio.create_task(self._relay((reader, writer), peer)))
            task.add_done_callback(self._clients.remove)

    async def _relay(self, client: Connection, peer: str) -> None:
        with closing(client[1]), suppress(OSError):
            try:
                server = await asyncio.wait_for(self._connect(), _CONNECT_S)
            except OSError:
                reason = (
                    f"no speech-to-text server answers at {self._stt}: start it, or check --stt"
                )
                self._notify(reason)
                await async_write_event(Error(reason, "unreachable").event(), client[1])
                return
            with closing(server[1]):
                try:
                    await Relay(self._identifier, self._on_transcript).run(client, server)
                except SpkdError as error:
                    self._notify(f"closed the connection of {peer}: {error}")
