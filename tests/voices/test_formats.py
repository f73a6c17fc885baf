"""Stores and archives of every format version open whole. The fixtures must never be made again.

They hold about 3 s each of two synthetic voices.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from spkd import Voices, demo
from spkd.voices.database import FORMAT_VERSION

FIXTURES = Path(__file__).with_name("fixtures")
VERSIONS = range(1, FORMAT_VERSION + 1)


def from_fixture(folder, version):
    folder.mkdir(exist_ok=True)
    shutil.copy(FIXTURES / f"version-{version}.db", folder / "voices.db")
    return Voices(folder)


def contents(voices):
    roster = voices.roster()
    return {s: [roster.addition(s.name, i) for i in range(s.additions)] for s in roster.speakers()}


def schema(voices):
    with closing(sqlite3.connect(voices.home.data / "voices.db")) as db:
        return db.execute(
            'SELECT s.name, c.name, c.type, c."notnull", user_version FROM pragma_user_version,'
            " sqlite_schema AS s LEFT JOIN pragma_table_info(s.name) AS c ORDER BY 1, 2"
        ).fetchall()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_store_opens(home, version):
    voices = from_fixture(home, version)
    assert [(s.name, s.additions) for s in voices.speakers()] == [("John", 1), ("Zoë", 2)]
    answers = voices.identify(demo.sentences("John")[0], demo.sentences("Linda")[0])
    assert [answer.candidates[0]["speaker"] for answer in answers] == ["John", "Zoë"]
    assert voices.undo("ZOË").additions == 1


@pytest.mark.parametrize("version", VERSIONS)
def test_an_archive_imports(home, version):
    (john,) = Voices().import_archive(FIXTURES / f"version-{version}.zip")
    assert (john.name, john.additions, john.updated) == ("John", 1, 1799063594)


def test_version_1_is_read_unchanged_and_upgraded_whole_by_the_first_write(home, tmp_path):
    voices = from_fixture(home, 1)
    before = contents(voices)
    assert (home / "voices.db").read_bytes() == (FIXTURES / "version-1.db").read_bytes()
    voices.recogniser()
    assert contents(voices) == before
    new = Voices(tmp_path)
    new.import_archive(FIXTURES / "version-1.zip")
    assert schema(voices) == schema(new)


def test_two_machines_that_each_upgraded_one_store_agree_on_who_is_who(tmp_path):
    here, there = (from_fixture(tmp_path / name, 1) for name in ("here", "there"))
    there.recogniser()
    here.rename("John", "Jack")
    here.export_archive(tmp_path / "voices.zip")
    there.import_archive(tmp_path / "voices.zip")
    assert contents(there) == contents(here)


@pytest.mark.parametrize("version", VERSIONS)
def test_an_old_archive_neither_doubles_a_renamed_speaker_nor_renames_them_back(home, version):
    voices = from_fixture(home, 1)
    voices.rename("John", "Jack")
    before = contents(voices)
    assert [s.name for s in voices.import_archive(FIXTURES / f"version-{version}.zip")] == ["Jack"]
    assert contents(voices) == before


def test_a_rename_that_a_version_1_archive_carries_is_followed(home):
    voices = from_fixture(home, 1)
    with closing(sqlite3.connect(home / "voices.db")) as db, db:
        db.execute("UPDATE speaker SET name = 'Jon', key = 'jon' WHERE name = 'John'")
    voices.import_archive(FIXTURES / "version-1.zip")
    assert [(s.name, s.additions) for s in voices.speakers()] == [("John", 1), ("Zoë", 2)]
