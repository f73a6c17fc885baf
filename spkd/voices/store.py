"""Speakers, their audio and their cached voiceprints, as rows."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.settings import suggestion
from spkd.voices.database import request_scrub, transaction
from spkd.voices.names import name_key
from spkd.voices.records import Addition, Recording, Speaker
from spkd_client.errors import SpkdError
from spkd_client.home import Home

_SPEAKERS = """
    SELECT max(addition.id), name, total(speech_s), count(*), time
    FROM speaker JOIN addition ON addition.speaker = speaker.id
"""
_RECORDINGS = """
    recording JOIN addition ON recording.addition = addition.id
    JOIN speaker ON addition.speaker = speaker.id
"""


def store_path(home: Home) -> Path:
    return home.data / "voices.db"


@contextmanager
def open_store(home: Home, *, write: bool = False) -> Iterator["Store"]:
    with transaction(store_path(home), write=write) as db:
        yield Store(db, store_path(home))


class Store:
    """One transaction on the store. Names match whatever their case or Unicode form."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db = db
        self._path = path

    def speakers(self) -> dict[int, Speaker]:
        """Everyone in order of name, by the id of their last addition."""
        rows = self._db.execute(f"{_SPEAKERS} GROUP BY key ORDER BY key")
        return {last: Speaker(*fields) for last, *fields in rows}

    def find(self, name: str) -> Speaker | None:
        rows = self._db.execute(f"{_SPEAKERS} WHERE key = ? GROUP BY key", [name_key(name)])
        return next((Speaker(*fields) for _, *fields in rows), None)

    def speaker(self, name: str) -> Speaker:
        if found := self.find(name):
            return found
        names = (speaker.name for speaker in self.speakers().values())
        remedy = suggestion(name, names) or "see `spkd speakers list`"
        raise SpkdError(f'nobody is enrolled as "{name}"; {remedy}')

    def stored_s(self, name: str) -> float:
        query = f"SELECT total(length(pcm)) FROM {_RECORDINGS} WHERE key = ?"
        return float(self._db.execute(query, [name_key(name)]).fetchone()[0]) / 2 / RATE

    def unseen(self, name: str, recordings: list[Recording]) -> list[Recording]:
        """Those that the speaker does not have yet, each once."""
        rows = self._db.execute(f"SELECT digest FROM {_RECORDINGS} WHERE key = ?", [name_key(name)])
        seen = {digest for (digest,) in rows}
        return [
            r for digest, r in {_digest(r): r for r in recordings}.items() if digest not in seen
        ]

    def addition_ids(self, name: str) -> list[int]:
        """Oldest first."""
        rows = self._db.execute(
            "SELECT addition.id FROM addition JOIN speaker ON addition.speaker = speaker.id"
            " WHERE key = ? ORDER BY addition.id",
            [name_key(name)],
        )
        return [addition_id for (addition_id,) in rows]

    def addition(self, addition_id: int) -> Addition:
        rows = self._db.execute(
            f"SELECT name, time, digest, source, pcm, peak FROM {_RECORDINGS}"
            " WHERE addition.id = ? ORDER BY recording.id",
            [addition_id],
        )
        time, recordings = 0, []
        for name, time, digest, *fields in rows:  # noqa: B007 (every row has the same time)
            recordings.append(Recording(*fields))
            if _digest(recordings[-1]) != digest:
                raise SpkdError(
                    f"the audio of {name} in {self._path} is damaged; restore it from a backup, "
                    "or forget that speaker and enroll them again"
                )
        return Addition(time, recordings)

    def audio(self, name: str) -> list[Floats]:
        additions = map(self.addition, self.addition_ids(name))
        return [recording.samples() for each in additions for recording in each.recordings]

    def add(self, name: str, addition: Addition, speech_s: float) -> None:
        key = name_key(name)
        self._db.execute("INSERT OR IGNORE INTO speaker (name, key) VALUES (?, ?)", [name, key])
        addition_id = self._db.execute(
            "INSERT INTO addition (speaker, time, speech_s) SELECT id, ?, ? FROM speaker"
            " WHERE key = ?",
            [addition.time, speech_s, key],
        ).lastrowid
        self._db.executemany(
            "INSERT INTO recording (addition, source, peak, digest, pcm) VALUES (?, ?, ?, ?, ?)",
            [(addition_id, r.source, r.peak, _digest(r), r.pcm) for r in addition.recordings],
        )

    def rename(self, name: str, new_name: str) -> None:
        self._db.execute(
            "UPDATE speaker SET name = ?, key = ? WHERE key = ?",
            [new_name, name_key(new_name), name_key(name)],
        )

    def remove_addition(self, addition_id: int) -> None:
        self._db.execute("DELETE FROM addition WHERE id = ?", [addition_id])
        request_scrub(self._db)

    def remove_speaker(self, name: str) -> None:
        self._db.execute("DELETE FROM speaker WHERE key = ?", [name_key(name)])
        request_scrub(self._db)

    def voiceprints(self, engine: str) -> dict[int, Floats]:
        """By the id of the last addition that each covers. A damaged one is merely missing."""
        query = "SELECT addition, checksum, vector FROM voiceprint WHERE engine = ?"
        return {
            last: np.frombuffer(vector, "<f4")
            for last, checksum, vector in self._db.execute(query, [engine])
            if zlib.crc32(vector) == checksum
        }

    def keep_voiceprint(self, last: int, engine: str, voiceprint: Floats) -> None:
        """Cache it, unless its audio was removed while it was being made."""
        vector = voiceprint.astype("<f4").tobytes()
        self._db.execute(
            "INSERT OR REPLACE INTO voiceprint SELECT id, ?, ?, ? FROM addition WHERE id = ?",
            [engine, zlib.crc32(vector), vector, last],
        )

    def is_first_time(self, occasion: str) -> bool:
        return bool(self._db.execute("INSERT OR IGNORE INTO flag VALUES (?)", [occasion]).rowcount)


def _digest(recording: Recording) -> bytes:
    return hashlib.sha256(recording.pcm).digest()
