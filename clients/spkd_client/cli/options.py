"""Options that several commands take, so that they say the same thing the same way."""

from pathlib import Path

import click

from spkd_client.portaudio import DEFAULT_DEVICE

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
