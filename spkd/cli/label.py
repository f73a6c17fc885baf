"""`spkd label`"""

import sys
from pathlib import Path

import click

from spkd.cli.options import engine_option, files_argument, hearing
from spkd_client.cli.lines import plain_lines
from spkd_client.cli.options import channel_option
from spkd_client.cli.program import echo_json, examples, json_option
from spkd_client.turns import TURN_FORMATS, write_turns


@click.command(
    epilog=examples(
        "spkd label meeting.m4a",
        "spkd label --format vtt meeting.m4a > meeting.vtt",
        "spkd label --format summary monday.flac tuesday.flac",
    )
)
@files_argument
@json_option
@click.option("--format", "turn_format", type=click.Choice(TURN_FORMATS), help="Print turns.")
@channel_option
@engine_option
def label(
    files: tuple[Path, ...],
    as_json: bool,
    turn_format: str | None,
    channel: int | None,
    engine: str | None,
) -> None:
    """Say who speaks when in each file.

    The files pass through the live pipeline at full speed, each as a stream named after it.
    """
    if as_json and turn_format:
        raise click.UsageError("Give --json or --format, not both")
    if turn_format == "vtt" and len(files) > 1:
        raise click.UsageError("WebVTT describes one recording, so give one file")
    with hearing(files, channel, engine) as (batch, recogniser):
        events = batch.label(recogniser)
        if turn_format:
            write_turns(events, turn_format, sys.stdout)
        elif as_json:
            for event in events:
                echo_json(event)
        else:
            for line in plain_lines(events):
                click.echo(line)
