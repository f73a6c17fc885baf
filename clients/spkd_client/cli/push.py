"""`push`"""

import io
import re
import socket
import sys
from functools import partial
from pathlib import Path
from typing import TypeAlias, cast

import click
from click.core import ParameterSource

from spkd_client import limits, systemd
from spkd_client.cli.options import channel_option, credentials_option, mic_option
from spkd_client.cli.program import examples, remark, say, until_stopped
from spkd_client.labels import speaker_label
from spkd_client.messages import Format
from spkd_client.url import Url, is_url
from spkd_client.wire import SAMPLE_BYTES, check_stream_name, make_stream_name

Source: TypeAlias = Path | Url | None  # None is the microphone.

# How audio files begin. Sent as raw PCM, any of them would be taken for noise.
_FILE_SIGNATURE = re.compile(
    rb"RIFF|RF64|riff|FORM|caff|\.snd|NIST|fLaC|wvpk|OggS|ID3|#!AMR|\x1a\x45\xdf\xa3|....ftyp",
    re.DOTALL,
)


def _parse_source(context: click.Context, _: click.Parameter, text: str | None) -> Source:
    if text is None or not is_url(text):
        return None if text is None else Path(text)
    url = Url(text)
    if text in sys.orig_argv:  # Every user can read a command line, so replace it at once.
        from setproctitle import setproctitle

        words = [str(url) if word == text else word for word in sys.argv[1:]]
        setproctitle(" ".join([context.find_root().command_path, *words]))
    return url


@click.command(
    epilog=examples(
        "spkd push --stream desk --mic",
        "spkd push --mic respeaker --channel 1 --credentials kitchen.key",
        "spkd push --stream replay meeting.m4a",
        "spkd push --stream door rtsp://192.168.1.20/stream1",
        "arecord -t raw -f S16_LE -r 48000 -c 2 | spkd push --rate 48000 --channels 2 -",
    )
)
@click.argument(
    "source",
    metavar="[FILE|URL]",
    required=False,
    type=click.Path(allow_dash=True),
    callback=_parse_source,
)
@click.option(
    "--stream",
    metavar="NAME",
    help="The stream's name.  [default: that of the credentials, the source or this machine]",
)
@mic_option
@channel_option
@credentials_option
@click.option(
    "--url-file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Read the URL from a file, which keeps a password off the command line.",
)
@click.option(
    "--ca-file",
    type=click.Path(path_type=Path, exists=True, dir_okay=False),
    metavar="FILE",
    help="Trust these certificates for the URL, in place of the system's.",
)
@click.option("--insecure", is_flag=True, help="Accept any certificate for the URL.")
@click.option(
    "--rate",
    type=click.IntRange(limits.MIN_RATE, limits.MAX_RATE),
    metavar="HZ",
    default=16000,
    show_default=True,
    help="Of raw PCM.",
)
@click.option(
    "--channels",
    type=click.IntRange(1, limits.MAX_CHANNELS),
    metavar="N",
    default=1,
    show_default=True,
    help="Of raw PCM.",
)
@click.option(
    "--format",
    type=click.Choice(list(SAMPLE_BYTES)),
    default="s16le",
    show_default=True,
    help="Of raw PCM.",
)
def push(
    source: Source,
    stream: str | None,
    mic: str | None,
    channel: int | None,
    credentials: Path | None,
    url_file: Path | None,
    ca_file: Path | None,
    insecure: bool,
    rate: int,
    channels: int,
    format: Format,
) -> None:
    """Send a microphone, a camera, a file or a pipe to the daemon.

    URL is a live source, such as rtsp://HOST/PATH. FILE goes at its real pace; - is raw PCM on
    standard input. While the daemon is away, audio is dropped and never replayed.
    """
    source = chosen_source(click.get_current_context())

    from spkd_client.capture import send_file, send_live, send_raw
    from spkd_client.microphone import Microphone
    from spkd_client.sender import Sender

    stream = stream_name(stream, source, credentials)
    connect = partial(Sender, stream, credentials=credentials, notify=remark)
    heartbeat = systemd.Watchdog().feed
    stdin = cast(io.BufferedReader, sys.stdin.buffer) if source == Path("-") else None
    with until_stopped():
        if source is None:
            microphone = Microphone(mic, channel, _report_microphone)
            send_live(connect, microphone.blocks(heartbeat=heartbeat))
        elif isinstance(source, Url):
            from spkd_client.camera import Camera  # A microphone node need not load FFmpeg.

            camera = Camera(source, channel, partial(_report_camera, source), ca_file, not insecure)
            send_live(connect, camera.blocks(heartbeat))
        else:
            if stdin and not _FILE_SIGNATURE.match(stdin.peek()):
                result = send_raw(connect, stdin, rate, channels, format, channel)
            else:
                result = send_file(connect, source, channel)
            say(f"{stream}: {speaker_label(result)} ({result['confidence']:.0%})")


def chosen_source(context: click.Context) -> Source:
    """The one source that the options of `push` name, if the others suit it."""
    given = context.params
    if sum(given[name] is not None for name in ("source", "mic", "url_file")) != 1:
        raise click.UsageError("Give exactly one of --mic, FILE, -, URL and --url-file")
    source: Source = Url.load(given["url_file"]) if given["url_file"] else given["source"]
    for option in ("rate", "channels", "format"):
        is_given = context.get_parameter_source(option) is ParameterSource.COMMANDLINE
        if is_given and source != Path("-"):
            raise click.UsageError(f"--{option} describes raw PCM, which only - takes")
    if (given["ca_file"] or given["insecure"]) and not isinstance(source, Url):
        raise click.UsageError("--ca-file and --insecure are for a URL")
    if given["ca_file"] and given["insecure"]:
        raise click.UsageError("Give --ca-file or --insecure, not both")
    return source


def stream_name(chosen: str | None, source: Source, credentials: Path | None) -> str:
    from spkd_client.credentials import Credentials

    if chosen is not None:
        return check_stream_name(chosen)
    if credentials:
        keys = Credentials.load(credentials)
        return keys.streams[0] if keys.streams else keys.name
    if isinstance(source, Url):
        return make_stream_name(source.host)
    return make_stream_name(source.stem if source and source.is_file() else socket.gethostname())


def _report_microphone(reason: str | None) -> None:
    remark(f"{reason}; reopening it" if reason else "the microphone is back")


def _report_camera(url: Url, reason: str | None) -> None:
    remark(f"{url}: {reason}; reconnecting" if reason else f"{url} is back")
