import csv
import html
import io

import pytest
import webvtt
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyannote.database.util import load_rttm

from spkd_client.cli.lines import plain_lines
from spkd_client.turn_formats import TURN_FORMATS, write_turns
from tests.client.events import decision, turn

AWKWARD = "=Zoë <b>O'Neil"
MEETING = [
    turn(0.5, 3.25, AWKWARD),
    decision(3.5, "Ada"),
    turn(3.5, 64, "Ada", stream="living room"),
    turn(3599.9996, 3605, None, guest="guest-1"),
    turn(3606, 3607, None),
]


def written(format, events=MEETING):
    out = io.StringIO()
    write_turns(events, format, out)
    return out.getvalue()


def test_pyannote_reads_the_rttm():
    streams = load_rttm(io.StringIO(written("rttm")))
    assert [(span.start, span.end, name) for span, _, name in streams["mic"].itertracks(True)] == [
        (0.5, 3.25, "=Zoë_<b>O'Neil"),
        (3600, 3605, "guest-1"),
        (3606, 3607, "unknown"),
    ]
    assert streams["living_room"].labels() == ["Ada"]


def test_a_webvtt_parser_finds_each_voice_and_no_markup():
    cues = webvtt.from_string(written("vtt"))
    names = [AWKWARD, "Ada", "guest-1", "unknown"]
    assert [html.unescape(cue.voice) for cue in cues] == names
    assert [html.unescape(cue.text) for cue in cues] == names
    assert (cues[2].start, cues[2].end) == ("01:00:00.000", "01:00:05.000")


def test_the_csv_holds_no_formula():
    rows = list(csv.DictReader(io.StringIO(written("csv"))))
    assert [row["speaker"] for row in rows] == [f"'{AWKWARD}", "Ada", "", ""]
    assert (rows[2]["guest"], rows[2]["start"], rows[2]["end"]) == ("guest-1", "3600.0", "3605")


def test_no_format_takes_a_turn_that_was_not_judged_for_a_stranger():
    events = [turn(1, 2, None, state="listening")]
    assert not any("unknown" in written(format, events) for format in TURN_FORMATS)
    assert next(csv.DictReader(io.StringIO(written("csv", events))))["state"] == "listening"
    assert load_rttm(io.StringIO(written("rttm", events)))["mic"].labels() == ["listening"]


@settings(max_examples=50)
@given(st.text(min_size=1, max_size=20))
@example('"Al" --> a;@b\n\x1b[2J')
@example(" \uff1d1+1")
def test_no_name_changes_the_shape_of_any_format(name):
    events = [turn(1, 2, name, stream=name), turn(3, 4, "Ada")]
    assert [len(line.split()) for line in written("rttm", events).splitlines()] == [10, 10]
    assert "Ada" in load_rttm(io.StringIO(written("rttm", events)))["mic"].labels()
    assert [cue.start_in_seconds for cue in webvtt.from_string(written("vtt", events))] == [1, 3]
    _, row, _ = csv.reader(io.StringIO(written("csv", events)))
    assert len(row) == 7
    assert not any(cell.lstrip().startswith(tuple("=+-@\uff1d")) for cell in row)
    assert len(written("summary", events).splitlines()) == 3
    assert not any("\x1b" in written(format, events) for format in TURN_FORMATS)


def test_the_summary_adds_people_up_across_streams_but_not_guests():
    events = [
        turn(0, 30, "Ada"),
        turn(0, 45, "Ada", stream="hall"),
        turn(30, 45, None, guest="guest-1"),
        turn(50, 60, None, guest="guest-1", stream="hall"),
    ]
    assert written("summary", events).splitlines() == [
        "talk time  share  turns  speaker",
        "     1:15    75%      2  Ada",
        "     0:15    15%      1  guest-1 (mic)",
        "     0:10    10%      1  guest-1 (hall)",
    ]


@pytest.mark.parametrize("format", ["rttm", "vtt", "csv"])
def test_a_turn_is_in_the_file_before_the_next_is_awaited(format, tmp_path):
    def live():
        yield turn(1, 2, "Ada")
        assert "Ada" in (tmp_path / "turns").read_text()

    with (tmp_path / "turns").open("w") as out:
        write_turns(live(), format, out)


def test_plain_lines_tell_only_of_changes():
    events = [
        decision(0.2, state="listening"),
        decision(0.5, "Ada"),
        decision(0.7, "Ada", stream="hall"),
        decision(1.0, "Ada"),
        decision(1.5, state="unknown", guest="guest-1"),
    ]
    assert [line.split("\t") for line in plain_lines(events)] == [
        ["mic", "0.2", "90%", "listening"],
        ["mic", "0.5", "90%", "Ada"],
        ["hall", "0.7", "90%", "Ada"],
        ["mic", "1.5", "90%", "guest-1"],
    ]
