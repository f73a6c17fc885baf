"""What is stored stays whole, and what is forgotten is gone."""

import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from spkd import SpkdError, Voices, demo
from spkd.model_files.loading import engine_for
from spkd.voices.database import FORMAT_VERSION
from spkd.voices.records import Addition, Profile, Recording
from spkd.voices.store import open_store
from tests import clips
from tests.command import finish, run, start


def execute(home, statement):
    with closing(sqlite3.connect(home / "voices.db")) as db, db:
        return db.execute(statement).fetchall()


def every_byte(home):
    return b"".join(path.read_bytes() for path in sorted(home.rglob("*")) if path.is_file())


def rebuilt(voices):
    steps = []
    voices.recogniser(lambda *step: steps.append(step))
    return len(steps)


def test_the_store_is_its_owners_alone(tmp_path):
    Voices(tmp_path / "new").enroll("John", demo.sentences("John")[0])
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700
    assert (tmp_path / "new" / "voices.db").stat().st_mode & 0o777 == 0o600


def test_reading_and_refusals_create_nothing(home):
    assert run("speakers", "list").status == 0
    assert run("identify", demo.sentences("John")[0]).status == 0
    assert "nobody is enrolled" in run("speakers", "forget", "John", "--yes").refusal
    assert not list(home.iterdir())


def newer(home):
    execute(home, f"PRAGMA user_version = {FORMAT_VERSION + 1}")


def of_another_program(home):
    execute(home, "PRAGMA application_id = 0")


def not_a_database(home):
    (home / "voices.db").write_bytes(b"shopping list\n" * 99)


def cut_short(home):
    (home / "voices.db").write_bytes((home / "voices.db").read_bytes()[:200_000])


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (newer, f"version {FORMAT_VERSION + 1}"),
        (of_another_program, "not a store"),
        (not_a_database, "damaged"),
        (cut_short, "damaged"),
    ],
)
def test_a_newer_or_damaged_store_is_refused_by_name_and_untouched(enrolled, spoil, says):
    spoil(enrolled)
    before, clip = every_byte(enrolled), demo.enrolment("Cori")
    for words in (
        ["speakers", "list"],
        ["enroll", "Cori", clip],
        ["identify", clip],
        ["speakers", "forget", "John", "--yes"],
    ):
        refusal = run(*words).refusal
        assert says in refusal and str(enrolled / "voices.db") in refusal
    assert every_byte(enrolled) == before


def test_damage_that_a_change_would_not_meet_still_stops_it(enrolled):
    with (enrolled / "voices.db").open("r+b") as file:
        file.seek(50 * 4096)
        file.write(bytes(4096))
    before = every_byte(enrolled)
    assert "damaged" in run("speakers", "rename", "John", "Jack").refusal
    assert every_byte(enrolled) == before


def test_a_flipped_bit_in_the_audio_is_noticed_and_the_others_are_kept(enrolled, tmp_path):
    data = bytearray((enrolled / "voices.db").read_bytes())
    data[data.index(Voices().roster().addition("John", 0).recordings[0].pcm[99_000:99_032])] ^= 1
    (enrolled / "voices.db").write_bytes(data)
    assert "audio of John" in run("speakers", "export", tmp_path / "all.zip").refusal
    Voices().forget("John")
    assert [s.name for s in Voices().export_archive(tmp_path / "all.zip")] == ["Linda"]


def test_only_changed_voices_get_a_new_voiceprint(enrolled):
    voices = Voices()
    assert rebuilt(voices) == 0
    voices.rename("Linda", "Lin")
    voices.enroll("John", demo.sentences("John")[0])
    assert (rebuilt(voices), rebuilt(voices)) == (1, 0)


@pytest.mark.parametrize("change", ["engine = 'another'", "vector = zeroblob(length(vector))"])
def test_a_foreign_or_damaged_voiceprint_is_rebuilt_not_used(enrolled, change):
    before = Voices().identify(demo.sentences("John")[0])
    execute(enrolled, f"UPDATE voiceprint SET {change}")
    assert rebuilt(Voices()) == 2
    assert Voices().identify(demo.sentences("John")[0]) == before


def test_removing_an_earlier_addition_erases_the_voiceprints_made_from_it(enrolled):
    voices = Voices()
    first = voices.speaker("John").last_addition
    voices.enroll("John", demo.sentences("John")[0])
    voices.recogniser()
    with open_store(voices.home, write=True) as store:
        store.remove_addition(first)
    assert execute(enrolled, "SELECT count(*) FROM voiceprint") == [(1,)]
    assert rebuilt(voices) == 1


def test_a_change_is_refused_if_the_name_stands_for_someone_else_by_now(enrolled):
    voices = Voices()
    john = voices.speaker("John")
    assert voices.rename("John", "Jack", john.id).id == john.id
    voices.rename("Linda", "John")
    before, audio = voices.speakers(), [Recording.of(clips.talk("John", 1), "memo")]
    for change in (
        lambda: voices.forget("John", john.id),
        lambda: voices.rename("John", "Jo", john.id),
        lambda: voices.undo("John", john.last_addition),
        lambda: voices.roster().enroll("John", audio, john.id),
        lambda: voices.roster().enroll("John", audio, ""),
    ):
        with pytest.raises(SpkdError, match=r"no longer|enrolled already"):
            change()
    assert voices.speakers() == before


def test_an_undo_that_is_repeated_erases_nothing_more(enrolled):
    voices = Voices()
    before = voices.speaker("John")
    added = voices.enroll("John", demo.sentences("John")[0])
    assert voices.undo("John", added.addition) == before
    with pytest.raises(SpkdError, match="nothing was undone"):
        voices.undo("John", added.addition)
    assert voices.speaker("John") == before


def test_someone_forgotten_during_a_rebuild_does_not_come_back(enrolled):
    execute(enrolled, "DELETE FROM voiceprint")
    pending = ["Linda"]
    recogniser = Voices().recogniser(lambda *_: pending and Voices().forget(pending.pop()))
    assert list(recogniser.names) == ["John"]
    assert execute(enrolled, "SELECT count(*) FROM voiceprint") == [(1,)]


def test_forgetting_leaves_no_trace_in_any_file(enrolled, tmp_path):
    voices = Voices()
    voices.enroll("Cordelia", clips.write(tmp_path / "her-memo.wav", clips.enrolment("Cori")))
    voices.rename("Cordelia", "Wilhelmina")
    voices.recogniser()
    with open_store(voices.home) as store:
        speaker = store.speaker("Wilhelmina")
        pcm = store.addition(speaker.last_addition).recordings[0].pcm
        voiceprint = store.voiceprints(engine_for(voices.settings).identity)[speaker.id].tobytes()
    pieces = [b[i : i + 32] for b in (pcm, voiceprint) for i in range(0, len(b) - 32, 3001)]
    pieces = [piece for piece in pieces if len(set(piece)) > 16]  # Silence is everyone's.
    before = every_byte(enrolled)
    assert b"Wilhelmina" in before and np.mean([piece in before for piece in pieces]) > 0.9

    voices.forget("wilhelmina")

    after = every_byte(enrolled)
    assert not [piece for piece in pieces if piece in after]
    assert not [word for word in (b"wilhelmina", b"cordelia", b"her-memo") if word in after.lower()]


def test_forgotten_audio_is_zeroed_even_if_the_file_cannot_be_rewritten(enrolled, monkeypatch):
    monkeypatch.setattr("spkd.voices.store.request_scrub", lambda db: None)
    audio = Voices().roster().addition("John", 0).recordings[0].pcm[99_000:99_032]
    assert audio in every_byte(enrolled)
    Voices().forget("John")
    assert audio not in every_byte(enrolled)


def test_no_name_survives_where_rows_have_moved_between_pages(home):
    voices, names = Voices(), [f"person-{n:04}-{'x' * (n % 40)}" for n in range(600)]
    random.Random(0).shuffle(names)
    with open_store(voices.home, write=True) as store:
        for name in names:
            store.add(Profile(name), Addition(0, [Recording("memo", b"\0\0")]), 1.0)
    with open_store(voices.home, write=True) as store:
        for name in names[::2]:
            store.remove_speaker(name)
    left = every_byte(home)
    assert [name for name in names if name.encode() in left] == names[1::2]


def test_commands_at_once_lose_nothing(home):
    sentences = demo.sentences("John")
    jobs = [("John", sentences[0]), ("JOHN", sentences[1]), ("john", sentences[1])]
    processes = [start("enroll", *job) for job in [*jobs, ("Cori", demo.sentences("Cori")[0])]]
    assert [finish(process).status for process in processes] == [0] * 4
    assert [(s.name.title(), s.additions) for s in Voices().speakers()] == [
        ("Cori", 1),
        ("John", 2),
    ]


def test_a_voice_has_a_limit(enrolled, monkeypatch):
    monkeypatch.setattr("spkd.voices.roster.MAX_VOICE_S", 10)
    with pytest.raises(SpkdError, match="the most that is kept"):
        Voices().enroll("John", demo.sentences("John")[0])
    assert Voices().speaker("John").additions == 1
