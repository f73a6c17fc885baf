"""Voices as one ZIP file: `voices.json`, and a WAV file for each recording.

The reader trusts nothing. No member reaches the disk, and none may be compressed, so an archive
never costs more memory or time than its size.
"""

import io
import itertools
import os
import wave
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from spkd.atomic import replacing
from spkd.dsp import RATE
from spkd.voices.names import archived_name
from spkd.voices.records import MAX_ADDITION_S, Addition, Id, Profile
from spkd_client.errors import SpkdError

ARCHIVE_VERSION = 2
_MANIFEST = "voices.json"
_MAX_MANIFEST_BYTES = 16 << 20  # over 100,000 recordings
_MAX_ADDITION_BYTES = (MAX_ADDITION_S + 10) * RATE * 2
_WAV_FORMAT = (1, 2, RATE)  # channels, bytes a sample, rate
# What zipfile, wave and msgspec raise between them on malformed input.
_MALFORMED = (
    zipfile.BadZipFile,
    wave.Error,
    msgspec.MsgspecError,
    EOFError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class _File(msgspec.Struct):
    member: str
    source: str
    peak: float


class _Entry(msgspec.Struct):
    speaker: str
    time: int
    files: Annotated[list[_File], msgspec.Meta(min_length=1)]
    id: Id | None = None


class _Header(msgspec.Struct):
    version: int


class _Manifest(_Header):
    """Version 1 has no `speakers`, and no ids."""

    additions: list[_Entry]
    speakers: list[Profile] = []


def write_archive(path: Path, additions: Iterable[tuple[Profile, Addition]]) -> None:
    members = (f"audio/{number}.wav" for number in itertools.count(1))
    entries, profiles = [], {}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for profile, addition in additions:
            files = [_File(next(members), r.source, r.peak) for r in addition.recordings]
            for each, recording in zip(files, addition.recordings, strict=True):
                archive.writestr(each.member, _to_wav(recording.pcm))
            entries.append(_Entry(profile.name, addition.time, files, addition.id))
            profiles[profile.name] = profile
        manifest = msgspec.json.encode(_Manifest(ARCHIVE_VERSION, entries, [*profiles.values()]))
        archive.writestr(_MANIFEST, msgspec.json.format(manifest))


def read_archive(path: Path) -> Iterator[tuple[Profile, Addition]]:
    """Each addition with its speaker, oldest first. A fault may show only at the end."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield from _additions(archive, os.fstat(file.fileno()).st_size)
        except (*_MALFORMED, SpkdError) as error:
            cause = str(error).partition(";")[0][:120] or "it is cut short"
            raise SpkdError(
                f"{path} cannot be imported ({cause}); use a file from `spkd speakers export`"
            ) from error


def _additions(archive: zipfile.ZipFile, archive_bytes: int) -> Iterator[tuple[Profile, Addition]]:
    _check_sizes(archive, [_MANIFEST], _MAX_MANIFEST_BYTES)
    text = archive.read(_MANIFEST)
    version = msgspec.json.decode(text, type=_Header).version
    if not 1 <= version <= ARCHIVE_VERSION:
        raise ValueError(f"it has version {version}, and this spkd reads up to {ARCHIVE_VERSION}")
    manifest = msgspec.json.decode(text, type=_Manifest)
    entries, profiles = manifest.additions, {p.name: p for p in manifest.speakers}
    _check_sizes(archive, [f.member for entry in entries for f in entry.files], archive_bytes)
    for entry in entries:
        _check_sizes(archive, [f.member for f in entry.files], _MAX_ADDITION_BYTES)
        recordings: list[dict[str, Any]] = [
            {"source": f.source, "peak": f.peak, "pcm": _from_wav(archive.read(f.member))}
            for f in entry.files
        ]
        fields = {"time": entry.time, "recordings": recordings, "id": entry.id}
        profile = profiles.get(entry.speaker, Profile(entry.speaker))
        yield replace(profile, name=archived_name(profile.name)), msgspec.convert(fields, Addition)


def _check_sizes(archive: zipfile.ZipFile, members: list[str], limit: int) -> None:
    infos = [archive.getinfo(member) for member in members]
    if any(info.compress_type != zipfile.ZIP_STORED for info in infos):
        raise ValueError("it has been compressed")
    if sum(max(info.file_size, info.compress_size) for info in infos) > limit:
        raise ValueError("it claims more data than it may hold")


def _to_wav(pcm: bytes) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as wav:
        wav.setparams((*_WAV_FORMAT, 0, "NONE", ""))
        wav.writeframes(pcm)
    return buffer.getvalue()


def _from_wav(data: bytes) -> bytes:
    with wave.open(io.BytesIO(data)) as wav:
        if wav.getparams()[:3] != _WAV_FORMAT:
            raise ValueError("its audio is not 16-bit mono at 16 kHz")
        return bytes(wav.readframes(len(data)))
