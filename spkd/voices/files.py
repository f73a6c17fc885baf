"""Gather the recordings for an enrollment from files and folders."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from spkd.dsp import RATE
from spkd.voices.records import MAX_ADDITION_S, MAX_RECORDINGS, Recording
from spkd.waveform import read_audio
from spkd_client.errors import SpkdError


class NoAudioError(SpkdError):
    """A folder holds no audio that can be read."""


def gather(paths: Sequence[Path], channel: int | None = None) -> tuple[list[Recording], list[str]]:
    """Return as much audio as one addition may hold, and notes on what was left out.

    A file that is named must be audio. In a folder, one that is not is merely noted.
    """
    recordings: list[Recording] = []
    notes = []
    room_s = float(MAX_ADDITION_S)
    for file in (file for path in paths for file in _files_in(path)):
        try:
            samples = read_audio(file, RATE, channel, limit_s=room_s)
        except SpkdError as error:
            if file in paths:
                raise
            notes.append(f"left out: {error}")
            continue
        recordings.append(Recording.of(samples, file.name))
        room_s -= recordings[-1].duration_s
        if room_s < 1 or len(recordings) == MAX_RECORDINGS:
            notes.append(
                f"only the first {(MAX_ADDITION_S - room_s) / 60:.0f} minutes were used, "
                "which is plenty"
            )
            break
    if not recordings:
        where = ", ".join(map(str, paths))
        raise NoAudioError(f"{where}: no audio that can be read; put recordings there")
    return recordings, notes


def speaker_folders(folder: Path) -> list[Path]:
    """The subfolders, each of which is named after a speaker."""
    folders = [path for path in _visible(folder) if path.is_dir()]
    if not folders:
        raise SpkdError(
            f"{folder} has no subfolders; make one for each speaker, or enroll one speaker by name"
        )
    return folders


def _files_in(path: Path, inside: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if not path.is_dir():
        if path.is_file() or not inside:  # Reading a stray pipe would never end.
            yield path
    elif path.resolve() not in inside:  # Links can form a loop.
        for child in _visible(path):
            yield from _files_in(child, inside | {path.resolve()})


def _visible(folder: Path) -> list[Path]:
    """The folder's entries, without those that macOS, Synology and version control add."""
    return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX", "@eaDir")))
