"""`spkd verify`"""

from dataclasses import asdict
from pathlib import Path

import click

from spkd.cli.options import complete_name, engine_option, file_batch, files_argument
from spkd_client.cli.options import channel_option
from spkd_client.cli.program import echo_json, examples, json_option
from spkd_client.terminal import printable

_VERDICTS = {
    "known": "match",
    "unknown": "no match",
    "listening": "no match: cannot tell",
    "silence": "no match: no speech",
}


@click.command(epilog=examples("spkd verify Ada memo.m4a", "spkd verify Ada --json calls/*.wav"))
@click.argument("name", shell_complete=complete_name)
@files_argument
@json_option
@channel_option
@engine_option
def verify(
    name: str, files: tuple[Path, ...], as_json: bool, channel: int | None, engine: str | None
) -> None:
    """Say whether each file is this person.

    It is no lock: a recording of a voice passes as that voice, and a synthetic copy may too. The
    exit status does not depend on the answers.
    """
    with file_batch(files, channel, engine, only=name) as (batch, recogniser):
        for path, result in batch.verify(recogniser):
            if as_json:
                echo_json({"file": str(path), **asdict(result)})
            else:
                verdict = _VERDICTS[result.state]
                click.echo(f"{printable(str(path))}\t{result.confidence:.0%}\t{verdict}")
