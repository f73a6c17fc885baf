"""Options and output that several commands share, so that they say the same thing the same way."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spkd_client.errors import SpkdError
from spkd_client.terminal import printable, progress_bar

if TYPE_CHECKING:
    from spkd.api import Voices
    from spkd.batch import Batch
    from spkd.tracking import Recogniser

engine_option = click.option(
    "--engine", metavar="NAME", help="The engine to use, in place of the configured one."
)
channel_option = click.option(
    "--channel", type=click.IntRange(min=1), help="Use one channel, counted from 1, not the mix."
)
files_argument = click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))


def say(text: str) -> None:
    click.echo(printable(text))


def remark(text: str) -> None:
    """Beside the result, on standard error."""
    click.echo(printable(text), err=True)


def open_voices(engine: str | None = None) -> "Voices":
    from spkd.api import Voices

    return Voices(engine=engine)


def ready_recogniser(voices: "Voices") -> "Recogniser":
    with progress_bar("Building voiceprints") as progress:
        return voices.recogniser(progress)


@contextmanager
def hearing(
    files: tuple[Path, ...], channel: int | None, engine: str | None
) -> Iterator[tuple["Batch", "Recogniser"]]:
    """A batch that reports a bad file, goes on with the others, and fails at the end."""
    from spkd.batch import Batch

    failures = []

    def report(error: SpkdError) -> None:
        failures.append(error)
        remark(f"spkd: {error}")

    recogniser = ready_recogniser(open_voices(engine))
    with progress_bar("Listening") as progress:
        yield Batch(files, channel, progress, report), recogniser
    if failures:
        raise click.exceptions.Exit(1)
    if not recogniser.calibration:
        remark("This model names nobody until `spkd model calibrate DIR` has run.")
    elif not recogniser.names:
        remark("Nobody is enrolled yet; see `spkd enroll --help`.")
