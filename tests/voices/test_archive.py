"""Export and import round-trip, and import trusts nothing."""

import io
import json
import zipfile

import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from spkd import SpkdError, Voices, demo
from spkd.voices.archive import read_archive, write_archive
from spkd.voices.names import clean_name
from spkd.voices.records import Addition, Profile, Recording
from tests import clips
from tests.command import run

PROFILES = [Profile("Zoë", "0123456789ab", True, 2), Profile("李明"), Profile("../x")]
recordings = st.builds(Recording, st.text(), st.binary().map(lambda b: b * 2), st.floats(0, 1))
additions = st.builds(Addition, st.integers(0, 2**36), st.lists(recordings, min_size=1, max_size=3))
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("archives") / "voices.zip"


def wav(samples, rate=16000):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, format="WAV")
    return buffer.getvalue()


def manifest(*entries):
    ada = {"name": "Ada", "id": "0123456789ab", "ignored": False, "revision": 0}
    return {"version": 2, "additions": list(entries), "speakers": [ada]}


def entry(speaker="Ada", member="a.wav", copies=1, time=0, peak=1.0):
    files = [{"member": member, "source": "memo", "peak": peak}] * copies
    return {"speaker": speaker, "time": time, "files": files, "id": None}


def pack(path, contents, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in {"voices.json": json.dumps(contents), **members}.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return path


def is_read_soundly_or_refused(path):
    try:
        read = list(read_archive(path))
    except SpkdError as error:
        return str(path) in str(error)
    return all(
        clean_name(profile.name) == profile.name
        and all(0 <= r.peak <= 1 for r in addition.recordings)
        for profile, addition in read
    )


def test_voices_move_to_another_home_unchanged(enrolled, tmp_path):
    here, there = Voices(), Voices(tmp_path / "there")
    here.enroll("John", demo.sentences("John")[0])
    assert run("speakers", "export", tmp_path / "all.zip").status == 0
    assert (tmp_path / "all.zip").stat().st_mode & 0o777 == 0o600
    for _ in range(2):  # The second time adds nothing.
        there.import_archive(tmp_path / "all.zip")
        assert there.speakers() == here.speakers()
    clip = demo.sentences("Linda")[0]
    assert there.identify(clip) == here.identify(clip)


def test_export_takes_names_and_replaces_no_file_unasked(enrolled, tmp_path):
    path = tmp_path / "john.zip"
    assert "Exported John" in run("speakers", "export", path, "john", "JOHN").out
    assert "exists" in run("speakers", "export", path).refusal
    assert "Lynda" in run("speakers", "export", path, "Lynda", "--yes").refusal
    assert [profile.name for profile, _ in read_archive(path)] == ["John"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("second", "says"),
    [
        (entry("a\x1b[2J"), "control characters"),
        (entry("x" * 9999), "too long"),
        (entry(member="/etc/hostname"), "no item named"),
        (entry(member="voices.json"), "RIFF"),
        (entry(member="phone.wav"), "16 kHz"),
        (entry(member="zeros.wav"), "too little speech"),
        (entry(copies=50), "claims more data"),
        (entry(time=2**62), "time"),
        (entry(peak=9.0), "peak"),
    ],
)
def test_one_bad_entry_stores_none(enrolled, tmp_path, second, says):
    speech = clips.talk("Cori", 1)
    members = {"c.wav": wav(speech), "a.wav": wav(speech[::-1]), "zeros.wav": wav(0 * speech)}
    members["phone.wav"] = wav(speech, 8000)
    path = pack(tmp_path / "x.zip", manifest(entry("Cori", "c.wav"), second), members)
    before = (enrolled / "voices.db").read_bytes()
    assert says in run("speakers", "import", path).refusal
    assert (enrolled / "voices.db").read_bytes() == before


def test_member_names_never_reach_the_disk(home, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    members = {"../out.wav": wav(clips.talk("Cori", 1))}
    path = pack(tmp_path / "x.zip", manifest(entry("../Cori", "../out.wav")), members)
    assert run("speakers", "import", path).status == 0
    assert {p.name for p in [*tmp_path.rglob("*"), *home.rglob("*")]} == {
        "work",
        "x.zip",
        "voices.db",
    }


def test_an_invisible_name_from_an_old_store_gets_a_readable_one(home, tmp_path):
    members = {"a.wav": wav(clips.talk("Cori", 1))}
    (speaker,) = Voices().import_archive(pack(tmp_path / "x", manifest(entry("\u3164")), members))
    assert speaker.name.startswith("unnamed-")


def test_a_compressed_archive_is_never_inflated(home, tmp_path):
    path = pack(tmp_path / "x.zip", manifest(entry()), {"a.wav": bytes(9999)}, zipfile.ZIP_DEFLATED)
    assert "has been compressed" in run("speakers", "import", path).refusal


def test_a_newer_archive_is_refused_by_its_version(home, tmp_path):
    path = pack(tmp_path / "x.zip", {"version": 3, "shape": "new"}, {})
    assert "version 3" in run("speakers", "import", path).refusal


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(PROFILES), additions), max_size=3))
def test_whatever_is_written_is_read_back(scratch, written):
    write_archive(scratch, written)
    assert list(read_archive(scratch)) == written


@settings(max_examples=400)
@given(
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 3), st.binary(max_size=4)), max_size=4)
)
def test_any_damage_to_the_bytes_is_harmless_or_refused(scratch, edits):
    data = bytearray(pack(scratch, manifest(entry()), {"a.wav": wav([0.5] * 4)}).read_bytes())
    for position, removed, inserted in edits:
        start = position % len(data)
        data[start : start + (removed or len(inserted))] = inserted
    scratch.write_bytes(data)
    assert is_read_soundly_or_refused(scratch)


@given(st.integers(0, 44), st.binary(min_size=1, max_size=4))
def test_any_wav_header_is_harmless_or_refused(scratch, position, inserted):
    data = bytearray(wav([0.5] * 4))
    data[position : position + len(inserted)] = inserted
    assert is_read_soundly_or_refused(pack(scratch, manifest(entry()), {"a.wav": data}))


@settings(max_examples=200)
@given(st.data(), json_values)
def test_any_value_in_the_manifest_is_harmless_or_refused(scratch, data, value):
    contents = manifest(first := entry())
    level = data.draw(
        st.sampled_from([contents, contents["speakers"][0], first, first["files"][0]])
    )
    level[data.draw(st.sampled_from(sorted(level)))] = value
    assert is_read_soundly_or_refused(pack(scratch, contents, {"a.wav": wav([0.5] * 4)}))
