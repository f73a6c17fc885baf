"""`spkd label`"""

from pathlib import Path

import click

from spkd.cli.options import engine_option, file_batch, files_argument
from spkd_client.cli.lines import plain_lines, print_turns
from spkd_client.cli.options import channel_option, check_one_format, format_option
from spkd_client.cli.program import echo_json, examples, json_option
from spkd_client.turn_formats import SUBTITLE_FORMATS


@click.command(
    epilog=examples(
        "spkd label meeting.m4a",
        "spkd label --format vtt meeting.m4a > meeting.vtt",
        "spkd label --format summary monday.flac tuesday.flac",
    )
)
@files_argument
@json_option
@format_option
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
    check_one_format(as_json, turn_format)
    if turn_format in SUBTITLE_FORMATS and len(files) > 1:
        raise click.UsageError("Subtitles describe one recording, so give one file")
    with file_batch(files, channel, engine) as (batch, recogniser):
        events = batch.label(recogniser)
        if turn_format:
            print_turns(events, turn_format)
        elif as_json:
            for event in events:
                echo_json(event)
        else:
            for line in plain_lines(events):
                click.echo(line)
