"""Read and upgrade a store of format version 1, whose speakers and additions had no ids."""

import hashlib
import sqlite3

from spkd.voices.records import ID_BYTES

# Derived from the rows, so that the ids are the same before and after the upgrade, and in every
# copy of one store.
_ADDITION_UID = """(
    SELECT derive_id('addition', addition.id, addition.time, min(digest))
    FROM main.recording WHERE recording.addition = addition.id
)"""
_SPEAKER_UID = """(
    SELECT derive_id('speaker', speaker.id, time, digest)
    FROM main.addition JOIN main.recording ON recording.addition = addition.id
    WHERE addition.speaker = speaker.id ORDER BY recording.id LIMIT 1
)"""

_VIEWS = (
    f"""CREATE TEMP VIEW speaker AS
        SELECT *, {_SPEAKER_UID} AS uid, 0 AS ignored, 0 AS revision FROM main.speaker""",
    f"CREATE TEMP VIEW addition AS SELECT *, {_ADDITION_UID} AS uid FROM main.addition",
)
_UPGRADE = (
    "ALTER TABLE speaker ADD COLUMN uid TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE speaker ADD COLUMN ignored INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE speaker ADD COLUMN revision INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE addition ADD COLUMN uid TEXT NOT NULL DEFAULT ''",
    f"UPDATE speaker SET uid = {_SPEAKER_UID}",
    f"UPDATE addition SET uid = {_ADDITION_UID}",
    "CREATE UNIQUE INDEX speaker_by_uid ON speaker (uid)",
    "CREATE UNIQUE INDEX addition_by_uid ON addition (uid)",
    "CREATE INDEX recording_by_digest ON recording (digest)",
    "DELETE FROM flag WHERE name != 'scrub'",
    "PRAGMA user_version = 2",
)


def migrate_version_1(db: sqlite3.Connection, *, write: bool) -> None:
    """A writer upgrades the file. A reader sees it through views, so a full disk stops no read."""
    db.create_function("derive_id", -1, _derive_id, deterministic=True)
    for statement in _UPGRADE if write else _VIEWS:
        db.execute(statement)


def _derive_id(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).digest()[:ID_BYTES].hex()
