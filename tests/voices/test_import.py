"""An import knows who is who, whatever was renamed, forgotten or misfiled on either machine."""

import pytest

from spkd import SpkdError, Voices, demo
from spkd.voices.archive import read_archive, write_archive
from spkd.voices.records import Profile
from tests.command import run


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "voices.zip"


@pytest.fixture
def here(enrolled):
    return Voices()


@pytest.fixture
def there(here, archive, tmp_path):
    """Another machine, which has imported John and Linda."""
    here.export_archive(archive)
    voices = Voices(tmp_path / "there")
    voices.import_archive(archive)
    return voices


def additions(voices):
    return {speaker.name: speaker.additions for speaker in voices.speakers()}


def test_renames_are_followed_and_the_forgotten_go_only_on_request(here, there, archive):
    there.rename("John", "Jack")
    there.forget("Linda")
    there.export_archive(archive)
    assert "Imported Jack" in run("speakers", "import", archive).out
    assert "--yes" in run("speakers", "import", archive, "--mirror").refusal
    assert additions(here) == {"Jack": 1, "Linda": 1}
    assert run("speakers", "import", archive, "--mirror", "--yes").status == 0
    assert here.speakers() == there.speakers()


def test_two_speakers_may_have_swapped_names(here, there, archive):
    for name, new_name in (("John", "X"), ("Linda", "John"), ("X", "Linda")):
        there.rename(name, new_name)
    there.export_archive(archive)
    here.import_archive(archive)
    assert here.speakers() == there.speakers()


def test_a_rename_onto_someone_elses_name_merges_nobody(here, there, archive):
    there.forget("Linda")
    there.rename("John", "Linda")
    there.export_archive(archive)
    before = here.speakers()
    with pytest.raises(SpkdError, match="one person in the archive and another here"):
        here.import_archive(archive)
    assert here.speakers() == before
    assert here.import_archive(archive, mirror=True) == here.speakers() == there.speakers()


def test_someone_enrolled_on_both_machines_is_one_person_from_then_on(here, archive, tmp_path):
    there = Voices(tmp_path / "there")
    there.enroll("john", demo.sentences("John")[0])
    there.export_archive(archive)
    assert here.import_archive(archive)[0].name == "John"
    there.rename("john", "Jack")
    there.export_archive(archive)
    here.import_archive(archive)
    assert additions(here) == {"Jack": 2, "Linda": 1}


def test_a_misfiled_recording_is_reported_and_moves_only_with_a_mirror(here, there, archive):
    here.enroll("John", demo.sentences("Cori")[0])
    there.enroll("Cori", demo.sentences("Cori")[0])
    there.export_archive(archive)
    assert "audio of Cori was left out" in run("speakers", "import", archive).err
    assert additions(here) == {"John": 2, "Linda": 1}
    here.import_archive(archive, mirror=True)
    assert here.speakers() == there.speakers()


def test_an_archive_that_holds_someone_twice_stores_them_once(here, archive, tmp_path):
    here.export_archive(archive, "John")
    ((john, addition),) = read_archive(archive)
    write_archive(archive, [(john, addition), (Profile("Jack"), addition)])
    with pytest.warns(match="stored for John"):
        assert Voices(tmp_path / "there").import_archive(archive) == [here.speaker("John")]


def test_an_ignored_voice_stays_so_through_import_and_export(here, archive, tmp_path):
    here.export_archive(archive, "John")
    ((_, addition),) = read_archive(archive)
    write_archive(archive, [(Profile("Radio", ignored=True), addition)])
    there = Voices(tmp_path / "there")
    there.import_archive(archive)
    there.export_archive(archive)
    assert [profile.ignored for profile, _ in read_archive(archive)] == [True]


def test_the_system_daemon_imports_alike_through_its_socket(there, archive, daemon):
    there.rename("John", "Jack")
    there.forget("Linda")
    there.enroll("Cori", demo.sentences("Cori")[0])
    there.export_archive(archive)
    member = Voices()
    member.is_remote = True
    assert member.import_archive(archive, mirror=True) == member.speakers() == there.speakers()
    with pytest.raises(SpkdError, match="no longer the same"):
        member.forget("Jack", there.speaker("Cori").id)
