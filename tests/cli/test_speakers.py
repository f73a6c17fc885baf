import os
import pty

from spkd import Voices, demo
from tests.command import finish, run, start


def names():
    return [speaker.name for speaker in Voices().speakers()]


def test_the_list_shows_everyone_with_their_speech(enrolled):
    john, linda = run("speakers", "list", "--json").objects
    assert (john["name"], linda["name"]) == ("John", "Linda")
    assert f"{john['speech_s']:.0f} s" in run("speakers", "list").out


def test_a_renamed_voice_answers_to_its_new_name(enrolled):
    assert run("speakers", "rename", "john", "=Zoë <b>O'Neil").status == 0
    assert Voices().identify(demo.enrolment("John"))[0].speaker == "=Zoë <b>O'Neil"


def test_renaming_may_change_case_but_never_merges_two_people(enrolled):
    assert run("speakers", "rename", "John", "JOHN").status == 0
    assert '"Linda" is enrolled already' in run("speakers", "rename", "John", "linda").refusal
    assert names() == ["JOHN", "Linda"]


def test_a_misspelt_name_gets_a_suggestion(enrolled):
    assert 'did you mean "Linda"' in run("speakers", "forget", "Lynda", "--yes").refusal


def test_a_name_cannot_drive_the_terminal(enrolled):
    assert "\x1b" not in run("speakers", "undo", "\x1b[2J\udcff").refusal


def test_forgetting_needs_a_yes(enrolled):
    assert "--yes" in run("speakers", "forget", "John").refusal
    keyboard, terminal = pty.openpty()
    for answer, left in ((b"\n", ["John", "Linda"]), (b"y\n", ["Linda"])):
        os.write(keyboard, answer)
        assert "Erase John" in finish(start("speakers", "forget", "john", stdin=terminal)).err
        assert names() == left
    os.close(keyboard)
    os.close(terminal)


def test_a_mistake_in_the_settings_blocks_only_what_needs_them(daemon, tmp_path):
    daemon.home.config.write_text("wrong_nmes = 0.1")
    for words in (
        ["export", tmp_path / "all.zip"],
        ["undo", "Linda"],
        ["import", tmp_path / "all.zip"],
        ["rename", "John", "Jack"],
        ["forget", "Jack", "--yes"],
    ):
        assert run("speakers", *words).status == 0
    assert names() == ["Linda"] and daemon.control.status()["speakers"] == 1
    assert "wrong_nmes" in run("enroll", "Cori", demo.enrolment("Cori")).refusal
