"""Options that several commands share."""

from pathlib import Path

import click

from spkd_client.portaudio import DEFAULT_DEVICE
from spkd_client.turn_formats import TURN_FORMATS

mic_option = click.option(
    "--mic",
    is_flag=False,
    flag_value=DEFAULT_DEVICE,
    metavar="[DEVICE]",
    help="Use the microphone: the default, or the one whose name contains DEVICE.",
)
channel_option = click.option(
    "--channel",
    type=click.IntRange(min=1),
    metavar="N",
    help="Use one channel, counted from 1, not the mix.",
)
credentials_option = click.option(
    "--credentials",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Reach the daemon on another machine, with the file from its `spkd node add`.",
)
streams_option = click.option(
    "--stream", "streams", metavar="NAME", multiple=True, help="Only this stream; may be repeated."
)
format_option = click.option(
    "--format",
    "turn_format",
    type=click.Choice(TURN_FORMATS),
    help="Print turns in this format, or a summary of talk time.",
)


def check_one_format(as_json: bool, turn_format: str | None) -> None:
    if as_json and turn_format:
        raise click.UsageError("Give --json or --format, not both")
