"""Speakers, their audio and their cached voiceprints, as rows."""

import secrets
import sqlite3
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.settings import suggestion
from spkd.voices.database import request_scrub, transaction
from spkd.voices.names import name_key
from spkd.voices.records import (
    ID_BYTES,
    Addition,
    Inventory,
    Profile,
    Recording,
    RecordingKey,
    Speaker,
)
from spkd_client.errors import SpkdError
from spkd_client.home import Home

# Beside max(), SQLite takes the plain columns from the row that has the maximum.
_SPEAKERS = """
    SELECT max(addition.id), name, total(speech_s), count(*), time, speaker.uid, addition.uid,
        ignored, revision
    FROM speaker JOIN addition ON addition.speaker = speaker.id
"""
_RECORDINGS = """
    recording JOIN addition ON recording.addition = addition.id
    JOIN speaker ON addition.speaker = speaker.id
"""


def store_path(home: Home) -> Path:
    return home.data / "voices.db"


@contextmanager
def open_store(home: Home, *, write: bool = False) -> Iterator[Store]:
    with transaction(store_path(home), write=write) as db:
        yield Store(db, store_path(home))


class Store:
    """One transaction on the store. Names match whatever their case or Unicode form."""

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db = db
        self._path = path

    def speakers(self) -> list[Speaker]:
        """Everyone, in order of name."""
        rows = self._db.execute(f"{_SPEAKERS} GROUP BY key ORDER BY key")
        return [_speaker(row) for row in rows]

    def find(self, name: str) -> Speaker | None:
        rows = self._db.execute(f"{_SPEAKERS} WHERE key = ? GROUP BY key", [name_key(name)])
        return next(map(_speaker, rows), None)

    def speaker(self, name: str) -> Speaker:
        if found := self.find(name):
            return found
        names = (speaker.name for speaker in self.speakers())
        remedy = suggestion(name, names) or "check the list of speakers"
        raise SpkdError(f'nobody is enrolled as "{name}"; {remedy}')

    def inventories(self) -> list[Inventory]:
        found = {speaker.id: Inventory(speaker.profile(), []) for speaker in self.speakers()}
        query = f"SELECT speaker.uid, time, digest FROM {_RECORDINGS} ORDER BY recording.id"
        for speaker_id, time, digest in self._db.execute(query):
            found[speaker_id].recordings.append(RecordingKey(time, digest))
        return list(found.values())

    def owners(self, digest: bytes) -> set[str]:
        """The names under which a recording is stored."""
        rows = self._db.execute(f"SELECT name FROM {_RECORDINGS} WHERE digest = ?", [digest])
        return {name for (name,) in rows}

    def stored_s(self, name: str) -> float:
        query = f"SELECT total(length(pcm)) FROM {_RECORDINGS} WHERE key = ?"
        return float(self._db.execute(query, [name_key(name)]).fetchone()[0]) / 2 / RATE

    def unseen(self, name: str, recordings: list[Recording]) -> list[Recording]:
        """The recordings that the speaker does not have yet, without duplicates."""
        rows = self._db.execute(f"SELECT digest FROM {_RECORDINGS} WHERE key = ?", [name_key(name)])
        seen = {digest for (digest,) in rows}
        return [
            r for digest, r in {r.digest(): r for r in recordings}.items() if digest not in seen
        ]

    def addition_ids(self, name: str) -> list[str]:
        """Oldest first."""
        rows = self._db.execute(
            "SELECT addition.uid FROM addition JOIN speaker ON addition.speaker = speaker.id"
            " WHERE key = ? ORDER BY addition.id",
            [name_key(name)],
        )
        return [addition_id for (addition_id,) in rows]

    def addition(self, addition_id: str) -> Addition:
        rows = self._db.execute(
            f"SELECT name, time, digest, source, pcm, peak FROM {_RECORDINGS}"
            " WHERE addition.uid = ? ORDER BY recording.id",
            [addition_id],
        )
        time, recordings = 0, []
        for name, time, digest, *fields in rows:  # noqa: B007 (every row has the same time)
            recordings.append(Recording(*fields))
            if recordings[-1].digest() != digest:
                raise SpkdError(
                    f"the audio of {name} in {self._path} is damaged; restore it from a backup, "
                    "or forget that speaker and enroll them again"
                )
        return Addition(time, recordings, addition_id)

    def audio(self, name: str) -> list[Floats]:
        additions = map(self.addition, self.addition_ids(name))
        return [recording.samples() for each in additions for recording in each.recordings]

    def add(self, profile: Profile, addition: Addition, speech_s: float) -> None:
        """Add audio to the speaker of that name, who is made from `profile` if there is none."""
        key, speaker_id = name_key(profile.name), self._unused_id("speaker", profile.id)
        self._db.execute(
            "INSERT OR IGNORE INTO speaker (name, key, uid, ignored, revision)"
            " VALUES (?, ?, ?, ?, ?)",
            [profile.name, key, speaker_id, profile.ignored, profile.revision],
        )
        row = self._db.execute(
            "INSERT INTO addition (speaker, time, speech_s, uid) SELECT id, ?, ?, ? FROM speaker"
            " WHERE key = ?",
            [addition.time, speech_s, self._unused_id("addition", addition.id), key],
        ).lastrowid
        self._db.executemany(
            "INSERT INTO recording (addition, source, peak, digest, pcm) VALUES (?, ?, ?, ?, ?)",
            [(row, r.source, r.peak, r.digest(), r.pcm) for r in addition.recordings],
        )

    def update_profiles(self, profiles: Collection[Profile]) -> None:
        """Speakers are found by id, and may swap names."""
        # No name has a control character, so these keys are free until the real ones are set.
        self._db.executemany(
            "UPDATE speaker SET key = char(1) || uid WHERE uid = ?", [[p.id] for p in profiles]
        )
        self._db.executemany(
            "UPDATE speaker SET name = ?, key = ?, ignored = ?, revision = ? WHERE uid = ?",
            [(p.name, name_key(p.name), p.ignored, p.revision, p.id) for p in profiles],
        )

    def remove_addition(self, addition_id: str) -> None:
        """Every voiceprint that was made from it goes too."""
        self._db.execute(
            "DELETE FROM voiceprint WHERE addition IN (SELECT later.id FROM addition"
            " JOIN addition AS later USING (speaker) WHERE addition.uid = ?"
            " AND later.id > addition.id)",
            [addition_id],
        )
        self._db.execute("DELETE FROM addition WHERE uid = ?", [addition_id])
        request_scrub(self._db)

    def remove_speaker(self, name: str) -> None:
        self._db.execute("DELETE FROM speaker WHERE key = ?", [name_key(name)])
        request_scrub(self._db)

    def voiceprints(self, engine: str) -> dict[str, Floats]:
        """The cached voiceprints that are up to date and undamaged, by speaker id."""
        rows = self._db.execute(
            "SELECT speaker.uid, checksum, vector FROM speaker JOIN voiceprint"
            " ON voiceprint.addition = (SELECT max(id) FROM addition WHERE speaker = speaker.id)"
            " WHERE engine = ?",
            [engine],
        )
        return {
            speaker_id: np.frombuffer(vector, "<f4")
            for speaker_id, checksum, vector in rows
            if zlib.crc32(vector) == checksum
        }

    def keep_voiceprint(self, speaker: Speaker, engine: str, voiceprint: Floats) -> None:
        """Cache it, unless the speaker was changed while it was being made."""
        if self.find(speaker.name) == speaker:
            vector = voiceprint.astype("<f4").tobytes()
            self._db.execute(
                "INSERT OR REPLACE INTO voiceprint SELECT id, ?, ?, ? FROM addition WHERE uid = ?",
                [engine, zlib.crc32(vector), vector, speaker.last_addition],
            )

    def _unused_id(self, table: str, wanted: str | None) -> str:
        is_taken = self._db.execute(f"SELECT 1 FROM {table} WHERE uid = ?", [wanted]).fetchall()
        return wanted if wanted and not is_taken else secrets.token_hex(ID_BYTES)


def _speaker(row: tuple[Any, ...]) -> Speaker:
    _, name, speech_s, additions, updated, speaker_id, last, ignored, revision = row
    return Speaker(name, speech_s, additions, updated, speaker_id, last, bool(ignored), revision)
