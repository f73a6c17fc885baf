"""`push`"""

import io
import re
import socket
import sys
from functools import partial
from pathlib import Path
from typing import cast

import click
from click.core import ParameterSource

from spkd_client import limits
from spkd_client.cli.options import channel_option, credentials_option, mic_option
from spkd_client.cli.program import examples, remark, say, until_stopped
from spkd_client.labels import speaker_label
from spkd_client.messages import Format
from spkd_client.wire import SAMPLE_BYTES, check_stream_name, make_stream_name

# How audio files begin. Sent as raw PCM, any of them would be taken for noise.
_FILE_SIGNATURE = re.compile(
    rb"RIFF|RF64|riff|FORM|caff|\.snd|NIST|fLaC|wvpk|OggS|ID3|#!AMR|\x1a\x45\xdf\xa3|....ftyp",
    re.DOTALL,
)


@click.command(
    epilog=examples(
        "spkd push --stream desk --mic",
        "spkd push --mic respeaker --channel 1 --credentials kitchen.key",
        "spkd push --stream replay meeting.m4a",
        "arecord -t raw -f S16_LE -r 48000 -c 2 | spkd push --rate 48000 --channels 2 -",
    )
)
@click.argument("file", required=False, type=click.Path(path_type=Path, allow_dash=True))
@click.option(
    "--stream",
    metavar="NAME",
    help="The stream's name.  [default: that of the credentials, the file or this machine]",
)
@mic_option
@channel_option
@credentials_option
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
    file: Path | None,
    stream: str | None,
    mic: str | None,
    channel: int | None,
    credentials: Path | None,
    rate: int,
    channels: int,
    format: Format,
) -> None:
    """Send a microphone, a file or a pipe to the daemon.

    FILE goes at its real pace; - is raw PCM on standard input. While the daemon is away, audio is
    dropped and never replayed.
    """
    if (file is None) == (mic is None):
        raise click.UsageError("Give exactly one of --mic, FILE and -")
    source_of = click.get_current_context().get_parameter_source
    for option in ("rate", "channels", "format"):
        if file != Path("-") and source_of(option) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{option} describes raw PCM, which only - takes")

    from spkd_client.capture import send_file, send_microphone, send_raw
    from spkd_client.microphone import Microphone
    from spkd_client.sender import Sender

    stream = _default_stream(file, credentials) if stream is None else check_stream_name(stream)
    connect = partial(Sender, stream, credentials=credentials, notify=remark)
    stdin = cast(io.BufferedReader, sys.stdin.buffer) if file == Path("-") else None
    with until_stopped():
        if file is None:
            send_microphone(connect, Microphone(mic, channel, _report_microphone))
            return
        if stdin and not _FILE_SIGNATURE.match(stdin.peek()):
            result = send_raw(connect, stdin, rate, channels, format, channel)
        else:
            result = send_file(connect, file, channel)
        say(f"{stream}: {speaker_label(result)} ({result['confidence']:.0%})")


def _default_stream(file: Path | None, credentials: Path | None) -> str:
    from spkd_client.credentials import Credentials

    if credentials:
        keys = Credentials.load(credentials)
        return keys.streams[0] if keys.streams else keys.name
    return make_stream_name(file.stem if file and file.is_file() else socket.gethostname())


def _report_microphone(reason: str | None) -> None:
    remark(f"{reason}; reopening it" if reason else "the microphone is back")
