"""Options and output that several commands share, so that they say the same thing the same way."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spkd.cli.progress import progress_bar
from spkd_client.cli.program import remark
from spkd_client.errors import SpkdError

if TYPE_CHECKING:
    from spkd.api import Voices
    from spkd.offline.batch import FileBatch
    from spkd.tracking import Recogniser
    from spkd.voices.records import Speaker

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FOLDER.name = "folder"  # in help and errors, which would say "directory"

NOBODY_ENROLLED = "Nobody is enrolled yet; see `spkd enroll --help`."
UNCALIBRATED = "This model names nobody until `spkd model calibrate FOLDER` has run."


def complete_engine(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from spkd.model_files.loading import ENGINE_NAMES

    return completions(ENGINE_NAMES, typed)


engine_option = click.option(
    "--engine",
    metavar="NAME",
    shell_complete=complete_engine,
    help="gmm, neural or a published method, in place of the configured engine.",
)
files_argument = click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
speakers_option = click.option(
    "--speakers",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many people talk in a recording. By default, spkd finds out.",
)


def open_voices(engine: str | None = None, mic: str | None = None) -> Voices:
    from spkd.api import Voices

    return Voices(engine=engine, mic=mic)


def enrolled_speakers() -> list[Speaker]:
    """As `Voices.speakers`, without the wait for scipy and FFmpeg to load."""
    import msgspec

    from spkd.voices.records import Speaker
    from spkd.voices.store import open_store
    from spkd_client.control import Control

    control = Control()
    if control.home.foreign:
        return msgspec.convert(control.speakers(), list[Speaker])
    with open_store(control.home) as store:
        return store.speakers()


def complete_name(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    try:
        return completions((speaker.name for speaker in enrolled_speakers()), typed)
    except SpkdError, OSError:
        return []


def completions(names: Iterable[str], typed: str) -> list[str]:
    """The names that start with what was typed, for the shell."""
    from spkd.voices.names import name_key

    # The shell inserts a completion unquoted, and a name may have come from someone's archive.
    plain = (name for name in names if re.fullmatch(r"[\w.-]+", name))
    return [name for name in plain if name_key(name).startswith(name_key(typed))]


def ready_recogniser(voices: Voices, only: str | None = None) -> Recogniser:
    with progress_bar("Building voiceprints") as progress:
        return voices.recogniser(progress, only)


@contextmanager
def reporting_batch(files: tuple[Path, ...], channel: int | None) -> Iterator[FileBatch]:
    """A batch that reports a bad file, goes on with the others, and fails at the end."""
    from spkd.offline.batch import FileBatch

    failures = []

    def report(error: SpkdError) -> None:
        failures.append(error)
        remark(f"spkd: {error}")

    with progress_bar("Listening") as progress:
        yield FileBatch(files, channel, progress, report)
    if failures:
        raise click.exceptions.Exit(1)


@contextmanager
def file_batch(
    files: tuple[Path, ...], channel: int | None, engine: str | None, only: str | None = None
) -> Iterator[tuple[FileBatch, Recogniser]]:
    """A reporting batch with its recogniser, and afterwards advice on why nobody was named."""
    recogniser = ready_recogniser(open_voices(engine), only)
    with reporting_batch(files, channel) as batch:
        yield batch, recogniser
    remark_on_engine(recogniser)
    if recogniser.calibration and not recogniser.names:
        remark(NOBODY_ENROLLED)


def remark_on_engine(recogniser: Recogniser) -> None:
    if recogniser.engine.warning:
        remark(recogniser.engine.warning)
    if not recogniser.calibration:
        remark(UNCALIBRATED)
