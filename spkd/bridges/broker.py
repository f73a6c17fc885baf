"""A connection to an MQTT broker that reconnects by itself, and restores what was retained."""

import asyncio
import errno
import json
import logging
import socket
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

import aiomqtt
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from spkd.aio import race
from spkd_client.errors import SpkdError
from spkd_client.link import Notify
from spkd_client.messages import Fields

PASSWORD_VARIABLE = "SPKD_MQTT_PASSWORD"
EXPIRY_S = 120

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_S = 15  # The broker publishes the will after half as long again.
_TIMEOUT_S = 5.0
_RETRY_S = (0.25, 0.5, 1, 2, 5)
_MAX_WAITING = 4096

# aiomqtt logs a traceback for an answer that nobody awaits any more, as after a stop or a timeout.
# Every failure that matters is raised as well.
logging.getLogger("mqtt").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class BrokerOptions:
    """The broker's address and the login for it."""

    host: str
    port: int
    username: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def parse(
        cls, url: str, password: str | None, ca: Path | None, certificate: Path | None
    ) -> Self:
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            usual_port, host = _PORTS[parts.scheme], parts.hostname or ""
            port = parts.port or usual_port
            if not host.encode("idna") or parts.path.strip("/") or parts.query or parts.fragment:
                raise ValueError
        except KeyError, ValueError:
            # The address is not repeated, since there may be a password in it.
            raise SpkdError(
                "--broker is not an address: write mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS"
            ) from None
        if parts.password is not None:
            raise SpkdError(
                f"others can read a command line: put the password in {PASSWORD_VARIABLE}"
            )
        if password and not parts.username:
            raise SpkdError(f"{PASSWORD_VARIABLE} needs a user: write --broker mqtt://USER@HOST")
        if parts.scheme == "mqtt" and (ca or certificate):
            raise SpkdError("certificates are for TLS: write --broker mqtts://HOST")
        tls = _tls_context(ca, certificate) if parts.scheme == "mqtts" else None
        return cls(host, port, parts.username and unquote(parts.username), password, tls)

    def __str__(self) -> str:
        return f"the broker at {self.host}, port {self.port}"


def _tls_context(ca: Path | None, certificate: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError:
        raise SpkdError(f"cannot use {ca}: give a CA's certificate in PEM form") from None
    try:
        if certificate:
            context.load_cert_chain(certificate, password="")  # so that it never prompts
    except OSError:
        raise SpkdError(
            f"cannot use {certificate}: give a PEM file with a certificate and its unencrypted key"
        ) from None
    return context


class _Publication(NamedTuple):
    topic: str
    payload: str
    retain: bool
    expires: bool
    acknowledged: asyncio.Event


class Broker:
    """Publishes in order. `availability` is a topic that says `offline` once this is gone.

    `on_message` maps topic filters to what is called with the topic and payload of each message.
    """

    def __init__(self, options: BrokerOptions, availability: str, notify: Notify) -> None:
        self.availability = availability
        self.on_message: dict[str, Callable[[str, bytes], object]] = {}
        self._options = options
        self._notify = notify
        self._retained: dict[str, str] = {}
        self._on_exit: dict[str, str] = {}  # by topic, what replaces a value that must not stay
        self._waiting: asyncio.Queue[_Publication] | None = None  # None without a connection

    @property
    def retained(self) -> Mapping[str, str]:
        return self._retained

    def retain(self, topic: str, value: str | Fields, on_exit: Fields | None = None) -> None:
        """Keep a value retained, through restarts of the broker too.

        A value with `on_exit` lasts only while this runs. A clean stop replaces it by `on_exit`,
        and after any other end it expires on the broker within EXPIRY_S.
        """
        if on_exit:
            self._on_exit[topic] = _encode(on_exit)
        payload = _encode(value)
        if self._retained.get(topic) != payload:
            self._retained[topic] = payload
            self._queue(topic, payload, retain=True)

    def publish(self, topic: str, value: Fields) -> asyncio.Event:
        """Publish now or never, since a late message would trigger automations at the wrong time.

        The event is set when the broker has the message, or at once if there is no broker.
        """
        return self._queue(topic, _encode(value), retain=False)

    def republish(self) -> None:
        """Publish all retained values again. Availability is last, so that nothing stale shows."""
        for topic in sorted(self._retained, key=self.availability.__eq__):
            self._queue(topic, self._retained[topic], retain=True)

    async def run(self) -> None:
        """Stay connected. Only a refusal at the first try is an error: the options are wrong."""
        asyncio.get_running_loop().set_exception_handler(_unless_closed)
        failures, is_first, told = 0, True, ""
        while True:
            try:
                async with self._client() as client:
                    failures, is_first, told = 0, False, ""
                    self._notify(f"connected to {self._options}")
                    await self._serve(client)
            except aiomqtt.MqttError as error:
                if (remedy := _remedy(error)) and is_first:
                    raise SpkdError(f"cannot use {self._options} ({error}): {remedy}") from None
                if told != (told := str(error)):
                    self._notify(f"waiting for {self._options} ({error})")
            _raise_if_cancelled()
            await asyncio.sleep(_RETRY_S[min(failures, len(_RETRY_S) - 1)])
            failures, is_first = failures + 1, False

    def _client(self) -> aiomqtt.Client:
        options = self._options
        return aiomqtt.Client(
            options.host,
            options.port,
            username=options.username,
            password=options.password,
            protocol=aiomqtt.ProtocolVersion.V5,  # for the expiry of messages
            tls_context=options.tls,
            # A fixed id ends a dead connection first, so its will cannot follow our `online`.
            identifier=self.availability.removesuffix("/availability").replace("/", "-"),
            will=aiomqtt.Will(self.availability, "offline", qos=1, retain=True),
            keepalive=_KEEPALIVE_S,
            timeout=_TIMEOUT_S,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        )

    async def _serve(self, client: aiomqtt.Client) -> None:
        waiting = self._waiting = asyncio.Queue(_MAX_WAITING)

        async def send() -> None:
            for topic in self.on_message:
                await client.subscribe(topic)
            while True:
                _raise_if_cancelled()
                message = await waiting.get()
                properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
                if message.expires:
                    properties.MessageExpiryInterval = EXPIRY_S
                await client.publish(message.topic, message.payload, 1, message.retain, properties)
                message.acknowledged.set()
                if waiting.qsize() >= _MAX_WAITING - 1:  # so some may have been dropped
                    raise aiomqtt.MqttError("it does not keep up")  # Reconnecting restores all.

        async def receive() -> None:
            async for message in client.messages:
                for topic, handle in self.on_message.items():
                    if message.topic.matches(topic):
                        handle(message.topic.value, message.payload)

        async def renew() -> None:
            while True:
                await asyncio.sleep(EXPIRY_S / 2)
                for topic in filter(self._expires, self._on_exit):
                    self._queue(topic, self._retained[topic], retain=True)

        try:
            _raise_if_cancelled()
            self.republish()
            await race(send(), receive(), renew())
        except asyncio.CancelledError:
            with suppress(aiomqtt.MqttError):
                for topic, payload in self._on_exit.copy().items():
                    await client.publish(topic, payload, retain=True, timeout=1)
                # A clean disconnect discards the will.
                await client.publish(self.availability, "offline", 1, retain=True, timeout=1)
            raise
        finally:
            self._waiting = None

    def _expires(self, topic: str) -> bool:
        return topic in self._on_exit and self._retained[topic] != self._on_exit[topic]

    def _queue(self, topic: str, payload: str, retain: bool) -> asyncio.Event:
        acknowledged = asyncio.Event()
        if self._waiting is None or self._waiting.full():
            acknowledged.set()
        else:
            message = _Publication(topic, payload, retain, self._expires(topic), acknowledged)
            self._waiting.put_nowait(message)
        return acknowledged


def _unless_closed(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """aiomqtt may ask to watch a socket that the broker's death has closed meanwhile."""
    if getattr(context.get("exception"), "errno", None) != errno.EBADF:
        loop.default_exception_handler(context)


def _raise_if_cancelled() -> None:
    """aiomqtt loses a cancellation that coincides with an answer or with a failed disconnect."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


def _encode(value: str | Fields) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _remedy(error: aiomqtt.MqttError) -> str | None:
    """What to do about a failure that will not pass by itself."""
    if isinstance(error, MqttConnectError) and error.rc in (134, 135):  # bad login, not authorised
        return f"check the user in --broker, and {PASSWORD_VARIABLE}"
    if isinstance(error, MqttConnectError) and error.rc == 132:  # unsupported protocol version
        return "use a broker that speaks MQTT 5, such as Mosquitto"
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "give its CA with --ca-file, and use the host name that its certificate has"
    return None
