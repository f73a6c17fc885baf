"""The store's file: its format, its transactions, and what its failures mean to a user."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from spkd.voices.migration import migrate_version_1
from spkd_client.errors import SpkdError

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"spkd")
_BUSY_TIMEOUT_S = 60  # the wait for another writer, of which a large import is the slowest

_SCHEMA = (
    """CREATE TABLE speaker (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        key TEXT NOT NULL UNIQUE,  -- the name without case or Unicode form
        uid TEXT NOT NULL,  -- the public id
        ignored INTEGER NOT NULL,
        revision INTEGER NOT NULL  -- counts changes to name and ignored
    ) STRICT""",
    "CREATE UNIQUE INDEX speaker_by_uid ON speaker (uid)",
    """CREATE TABLE addition (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        speaker INTEGER NOT NULL REFERENCES speaker ON DELETE CASCADE,
        time INTEGER NOT NULL,  -- Unix seconds
        speech_s REAL NOT NULL,
        uid TEXT NOT NULL  -- the public id
    ) STRICT""",
    "CREATE UNIQUE INDEX addition_by_uid ON addition (uid)",
    "CREATE INDEX addition_by_speaker ON addition (speaker)",
    """CREATE TABLE recording (
        id INTEGER PRIMARY KEY,
        addition INTEGER NOT NULL REFERENCES addition ON DELETE CASCADE,
        source TEXT NOT NULL,  -- the name of a file or a stream
        peak REAL NOT NULL,  -- of the original, which pcm scales to fill 16 bits
        digest BLOB NOT NULL,  -- SHA-256 of pcm
        pcm BLOB NOT NULL  -- 16 kHz mono s16le
    ) STRICT""",
    "CREATE INDEX recording_by_addition ON recording (addition)",
    "CREATE INDEX recording_by_digest ON recording (digest)",
    """CREATE TABLE voiceprint (  -- a cache
        addition INTEGER NOT NULL REFERENCES addition ON DELETE CASCADE,  -- the last that it covers
        engine TEXT NOT NULL,  -- the engine's identity
        checksum INTEGER NOT NULL,  -- CRC-32 of vector
        vector BLOB NOT NULL,  -- f32le
        UNIQUE (addition, engine)
    ) STRICT""",
    "CREATE TABLE flag (name TEXT PRIMARY KEY) STRICT",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class StoreError(SpkdError):
    """The fault lies with the store, and not with what was asked of it."""


class UnwritableError(StoreError):
    """The store is whole, but cannot take a change just now."""


@contextmanager
def transaction(path: Path, *, write: bool) -> Iterator[sqlite3.Connection]:
    """Store all of the block's changes or none. Reading a missing store does not create it."""
    with _connection(path, create=write) as db:
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        if version := _format_version(db, path):
            if version == 1:
                migrate_version_1(db, write=write)
            yield db
        elif write:
            yield _with_tables(db)
        else:
            with closing(sqlite3.connect(":memory:")) as empty:
                yield _with_tables(empty)
        db.execute("COMMIT")
        if write:
            _scrub_if_due(db)


def request_scrub(db: sqlite3.Connection) -> None:
    """Rewrite the file after this transaction, or after a later one if that is cut short.

    secure_delete zeroes what is deleted, but not copies left where SQLite once moved a row.
    """
    db.execute("INSERT OR IGNORE INTO flag VALUES ('scrub')")


def verify(path: Path) -> None:
    """Refuse a file whose structure is damaged anywhere. This reads all of it."""
    with transaction(path, write=False) as db:
        (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise _damaged(path)


@contextmanager
def _connection(path: Path, *, create: bool) -> Iterator[sqlite3.Connection]:
    try:
        if create:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Never open a file that exists: closing it would drop other threads' locks on it.
            with suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)  # SQLite gives its journal the same mode.
        target = path if path.exists() else ":memory:"
        with closing(sqlite3.connect(target, timeout=_BUSY_TIMEOUT_S, isolation_level=None)) as db:
            # The journal stays the default one, deleted at each commit: a write-ahead log would
            # keep forgotten voices. EXTRA makes that deletion outlast a power cut.
            for pragma in ("foreign_keys = ON", "secure_delete = ON", "synchronous = EXTRA"):
                db.execute(f"PRAGMA {pragma}")
            yield db
    except sqlite3.Error as error:
        raise _explained(error, path) from error


def _format_version(db: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file."""
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or version or tables):
        return 0
    if application != _APPLICATION_ID or version < 1:
        raise _damaged(path)
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format version {version}, newer than the {FORMAT_VERSION} that this "
            "spkd reads; upgrade spkd"
        )
    return int(version)


def _with_tables(db: sqlite3.Connection) -> sqlite3.Connection:
    for statement in _SCHEMA:
        db.execute(statement)
    return db


def _scrub_if_due(db: sqlite3.Connection) -> None:
    with suppress(sqlite3.OperationalError):  # On a full disk the request stays for next time.
        if db.execute("SELECT 1 FROM flag WHERE name = 'scrub'").fetchall():
            # Hold the lock throughout, or another process's request could be lost.
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            db.execute("VACUUM")
            db.execute("DELETE FROM flag WHERE name = 'scrub'")


def _explained(error: sqlite3.Error, path: Path) -> StoreError:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_BUSY:
            remedy = "wait for the other command to finish"
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            remedy = "check that the disk has free space"
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
            remedy = "check who owns it and its folder"
        case _:
            return _damaged(path)
    return UnwritableError(f"{path}: {error}, so nothing was changed; {remedy}")


def _damaged(path: Path) -> StoreError:
    return StoreError(
        f"{path} is damaged or is not a store of voices; restore it from a backup, "
        "or move it away and enroll again"
    )
