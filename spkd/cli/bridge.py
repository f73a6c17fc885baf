"""`bridge`"""

import os
import re
from collections.abc import Callable, Coroutine
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spkd.cli.options import FILE
from spkd_client.cli.options import credentials_option, streams_option
from spkd_client.cli.program import examples, remark
from spkd_client.extras import needs_extra

if TYPE_CHECKING:
    from spkd.bridges.broker import BrokerOptions
    from spkd.bridges.discovery import Topics

Work = Callable[[], Coroutine[None, None, object]]


@click.group(epilog=examples("spkd bridge mqtt", "spkd bridge wyoming --broker mqtt://localhost"))
def bridge() -> None:
    """Tell Home Assistant who is speaking."""


@bridge.result_callback()
def _run(work: Work) -> None:
    """A bridge's command only prepares its work, so that `service` can check a unit with it."""
    from spkd.aio import run_until_stopped

    run_until_stopped(work())


def _topic(text: str) -> str:
    if not re.fullmatch(r"[\w-]{1,64}(/[\w-]{1,64}){0,7}", text):
        raise ValueError("use letters, digits, _ and -, with / between levels")
    return text


def _broker_options(default: str | None, purpose: str) -> Callable[[Any], Any]:
    options = [
        click.option(
            "--broker",
            default=default,
            metavar="URL",
            help=f"{purpose}: mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS. "
            "The password is read from SPKD_MQTT_PASSWORD.",
        ),
        click.option("--ca-file", type=FILE, help="Trust this CA, and not the system's."),
        click.option("--cert-file", type=FILE, help="A client certificate, with its key."),
        click.option(
            "--topic", type=_topic, default="spkd", metavar="PREFIX", help="Publish under this."
        ),
        click.option(
            "--discovery-prefix",
            type=_topic,
            default="homeassistant",
            metavar="PREFIX",
            help="Where Home Assistant looks for devices.",
        ),
    ]

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _read_broker_options(
    broker: str, ca_file: Path | None, cert_file: Path | None, topic: str, discovery_prefix: str
) -> tuple[BrokerOptions, Topics]:
    with needs_extra("mqtt"):
        from spkd.bridges.broker import PASSWORD_VARIABLE, BrokerOptions
        from spkd.bridges.discovery import Topics

    password = os.environ.get(PASSWORD_VARIABLE) or None
    return BrokerOptions.parse(broker, password, ca_file, cert_file), Topics(
        topic, discovery_prefix
    )


@bridge.command(
    context_settings={"show_default": True},
    epilog=examples(
        "SPKD_MQTT_PASSWORD=... spkd bridge mqtt --broker mqtt://spkd@homeassistant.local",
        "spkd bridge mqtt --broker mqtts://broker.lan --ca-file ca.pem --stream kitchen",
    ),
)
@_broker_options("mqtt://localhost", "The broker")
@streams_option
@credentials_option
def mqtt(streams: tuple[str, ...], credentials: Path | None, **broker: Any) -> Work:
    """Publish each stream's speaker and turns over MQTT."""
    broker_options, topics = _read_broker_options(**broker)

    from spkd.bridges.mqtt import bridge_mqtt

    return lambda: bridge_mqtt(broker_options, topics, streams, credentials, remark)


@bridge.command(
    context_settings={"show_default": True},
    epilog=examples(
        "spkd bridge wyoming --stt tcp://127.0.0.1:10300 --broker mqtt://localhost",
        "spkd bridge wyoming --prefix --host 192.168.1.10 --allow 192.168.1.20",
    ),
)
@click.option(
    "--stt", default="tcp://127.0.0.1:10300", metavar="URI", help="The speech-to-text server."
)
@click.option(
    "--host",
    type=lambda text: str(ip_address(text)),
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Listen on this IP address. Beyond loopback it needs --allow.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=10301, metavar="PORT", help="Listen here."
)
@click.option(
    "--allow",
    type=lambda text: ip_network(text, strict=False),
    multiple=True,
    metavar="ADDRESS",
    help="Admit only this peer or network; may be repeated.",
)
@click.option("--stream", default="assist", metavar="NAME", help="What the daemon calls the audio.")
@click.option("--prefix", is_flag=True, help="Put `[name] ` before each transcript.")
@click.option(
    "--wait",
    type=click.IntRange(30, 5000),
    default=90,
    metavar="MS",
    help="The longest that a transcript is held back.",
)
@_broker_options(None, "Publish each command's speaker here first")
@credentials_option
def wyoming(
    stt: str,
    host: str,
    port: int,
    allow: tuple[IPv4Network | IPv6Network, ...],
    stream: str,
    prefix: bool,
    wait: int,
    credentials: Path | None,
    **broker: Any,
) -> Work:
    """Say who gave each voice command.

    It stands between Home Assistant and a Wyoming speech-to-text server.
    """
    if not allow and not ip_address(host).is_loopback:
        raise click.UsageError("Wyoming has no authentication, so name the peers with --allow")

    from spkd.aio import race
    from spkd.bridges.identifier import Identifier
    from spkd_client.credentials import Credentials

    with needs_extra("wyoming"):
        from spkd.bridges.wyoming import Proxy, TranscriptHandler

    identifier = Identifier(stream, Credentials.load(credentials) if credentials else None, remark)
    sensor = None
    if broker["broker"]:
        broker_options, topics = _read_broker_options(**broker)
        from spkd.bridges.command_sensor import CommandSensor

        sensor = CommandSensor(broker_options, topics, stream, remark)
    on_transcript = TranscriptHandler(
        wait / 1000, prefix, sensor.publish if sensor else None, remark
    )
    proxy = Proxy(stt, allow, identifier, on_transcript, remark)
    return lambda: race(proxy.serve(host, port), *([sensor.broker.run()] if sensor else []))
