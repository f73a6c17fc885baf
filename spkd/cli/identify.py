"""`spkd identify`"""

from dataclasses import asdict
from pathlib import Path

import click

from spkd.cli.options import engine_option, file_batch, files_argument
from spkd_client.cli.options import channel_option
from spkd_client.cli.program import echo_json, examples, json_option
from spkd_client.labels import speaker_label
from spkd_client.terminal import printable


@click.command(epilog=examples("spkd identify memo.m4a", "spkd identify --json calls/*.wav"))
@files_argument
@json_option
@channel_option
@engine_option
def identify(
    files: tuple[Path, ...], as_json: bool, channel: int | None, engine: str | None
) -> None:
    """Say who speaks in each file.

    Each file gets one answer, in order. For a conversation, use `spkd label`.
    """
    with file_batch(files, channel, engine) as (batch, recogniser):
        for path, answer in batch.identify(recogniser):
            if as_json:
                echo_json({"file": str(path), **asdict(answer)})
            else:
                label = speaker_label(asdict(answer))
                click.echo(f"{printable(str(path))}\t{answer.confidence:.0%}\t{label}")
