"""Speakers on transcripts, given the turns."""

import csv
import io
import itertools
import json

import pytest
import srt
import webvtt
from hypothesis import given
from hypothesis import strategies as st

from spkd import SpkdError
from spkd.diarize.transcripts import read_transcript
from spkd.diarize.transcripts.whisper import WhisperJson
from tests.client.events import turn

TURNS = [turn(0, 2, "Ada"), turn(2.2, 5, None, "guest-2")]
SRT = """7
00:00:00,100 --> 00:00:01,900 X1:10 X2:90
<font face="Arial"><i>Café</i></font> & 1 < 2
C:\\new

8
00:00:01,800 --> 00:00:04,000
42

9
00:01:00,000 --> 00:01:02,000
[Music]

"""
VTT = """WEBVTT Monday
Kind: captions

NOTE checked

intro
00:00:00.100 --> 00:00:01.900 align:start
<b>Café</b> &amp; tea

00:00:02.500 --> 00:00:04.000
<v.loud Speaker 1>Yes</v>
"""
WORDS = [
    (" Shall", 0.1, 0.6),
    (" we", 0.6, 1),
    (" start?", 1, 1.9),
    (" Yes,", 1.9, 2.9),
    (" do.", 3, 4),
]


@pytest.fixture
def labelled(tmp_path):
    def labelled(content, format=None, turns=TURNS):
        path = tmp_path / "transcript.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_transcript(path).with_speakers(turns, format)

    return labelled


def segment(words, **fields):
    return {
        "start": 0.0,
        "end": words[-1][2] + 0.5,
        "text": "".join(text for text, _, _ in words),
        "words": [{"word": w, "start": a, "end": b, "probability": 0.9} for w, a, b in words],
        **fields,
    }


def test_srt_gains_names_and_nothing_else(labelled):
    assert labelled(SRT) == SRT.replace("<font", "Ada: <font").replace("42", "guest-2: 42")


def test_webvtt_gains_voices_and_nothing_else(labelled):
    expected = VTT.replace("<b>", "<v Ada><b>").replace("Speaker 1", "guest-2")
    assert labelled(VTT).strip() == expected.strip()


@pytest.mark.parametrize("text", [SRT, VTT, json.dumps([segment(WORDS)], indent=1)])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_as_windows_or_an_old_mac_saves_it_gives_the_same(labelled, text, encoding, newline):
    assert labelled(f"\n{text}\n \n".replace("\n", newline).encode(encoding)) == labelled(text)


def test_a_segment_is_split_where_the_speaker_changes(labelled):
    original = {"language": "en", "segments": [segment(WORDS, id=3, mine={"a": [1]})]}
    found = json.loads(labelled(json.dumps(original)))
    first, second = found["segments"]
    assert found["language"] == "en"
    assert first == segment(WORDS[:3], id=3, mine={"a": [1]}, end=1.9, speaker="Ada")
    assert second == segment(WORDS[3:], id=3, mine={"a": [1]}, start=1.9, speaker="guest-2")


def test_without_word_times_a_segment_goes_to_whoever_talks_most(labelled):
    [found] = json.loads(labelled(json.dumps([segment(WORDS) | {"words": None}])))
    assert found == segment(WORDS) | {"words": None, "speaker": "guest-2"}


def test_an_interjection_does_not_take_words_from_the_sentence_that_it_overlaps(labelled):
    turns = [turn(0, 4, "Ada"), turn(0.5, 1.1, "Grace")]
    [found] = json.loads(labelled(json.dumps([segment(WORDS)]), turns=turns))
    assert found["speaker"] == "Ada"


def test_whisper_cpp_is_split_between_words_and_may_cut_characters(labelled):
    def timed(text, start, end):
        return {"text": text, "offsets": {"from": start, "to": end}}

    tokens = [timed("[_BEG_]", 0, 0), timed(" Read", 0, 1500), timed("y", 1500, 2600)]
    tokens += [timed("?", 2600, 2700), timed(" Oui", 2700, 3500), timed("HALF", 3500, 3600)]
    text = json.dumps({"transcription": [timed(" Ready? Oui", 0, 4000) | {"tokens": tokens}]})
    first, second = json.loads(labelled(text.encode().replace(b"HALF", b"\xe4")))["transcription"]
    assert (first["text"], first["speaker"], first["tokens"]) == (" Ready?", "Ada", tokens[:4])
    assert (second["text"], second["speaker"]) == (" Oui", "guest-2")
    assert second["timestamps"] == {"from": "00:00:02,700", "to": "00:00:04,000"}


@given(
    st.lists(
        st.tuples(st.sampled_from([" a", " b.", "c", "好", " ", ""]), st.floats(0, 2)), min_size=1
    ),
    st.lists(st.tuples(st.floats(0, 9), st.floats(0.1, 3), st.sampled_from(["Ada", "Bo", None]))),
)
def test_splitting_loses_no_text_word_or_time(spoken, heard):
    ends = list(itertools.accumulate(length for _, length in spoken))
    whole = segment([(w, end - length, end) for (w, length), end in zip(spoken, ends, strict=True)])
    turns = [turn(start, start + length, name) for start, length, name in heard]
    parts = json.loads(WhisperJson(json.dumps([whole])).with_speakers(turns))
    assert "".join(part["text"] for part in parts) == whole["text"]
    assert [word for part in parts for word in part["words"]] == whole["words"]
    assert (parts[0]["start"], parts[-1]["end"]) == (whole["start"], whole["end"])
    assert all(a["speaker"] != b["speaker"] for a, b in itertools.pairwise(parts))


def test_words_get_no_name_where_the_speaker_is_in_doubt(labelled):
    unsure = [turn(0, 5, None, state="listening")]
    assert labelled(SRT, turns=unsure) == SRT
    assert "listening" not in labelled(SRT, "vtt", unsure) + labelled(VTT, "srt", unsure)


def test_rttm_has_no_line_for_a_cue_in_which_nobody_talks(labelled):
    assert [line.split()[7] for line in labelled(SRT, "rttm").splitlines()] == ["Ada", "guest-2"]


def test_names_and_words_stay_text_in_every_format(labelled):
    name, text = "=<b>Zoë & {\\an8}", "=1+1 <i> --> &amp;\n\nmore"
    source, turns = json.dumps([{"start": 0, "end": 1, "text": text}]), [turn(0, 1, name)]
    [caption] = webvtt.from_string(labelled(source, "vtt", turns))
    assert (caption.voice, caption.text) == (name, text.replace("\n\n", "\n"))
    [subtitle] = srt.parse(labelled(source, "srt", turns))
    assert subtitle.content.replace("\u2060", "") == f"{name}: {caption.text}"
    assert not [markup for markup in ("<b>", "<i>", "{\\", "-->") if markup in subtitle.content]
    [row] = csv.DictReader(io.StringIO(labelled(source, "csv", turns)))
    assert (row["speaker"], row["text"]) == (f"'{name}", "'=1+1 <i> --> &amp; more")
    assert "<b>" not in labelled(SRT, turns=turns) + labelled(VTT, turns=turns).replace("<b>C", "")


def test_subtitles_become_segments_without_their_markup(labelled):
    first, _, last = json.loads(labelled(SRT, "json"))["segments"]
    assert first == {"start": 0.1, "end": 1.9, "text": "Café & 1 < 2\nC:\\new", "speaker": "Ada"}
    assert last["speaker"] is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SRT.encode("cp1252"), "UTF-8"),
        (VTT.replace("checked", "é").replace("Café", "").encode("cp1252"), "UTF-8"),
        ("\n", "empty"),
        ("Minutes of the meeting", "Minutes"),
        (SRT.replace("00:00:01,800", "0:1.8"), "0:1.8"),
        (VTT.replace("00:00:02.500 -->", "2.5 ->"), "line 10"),
        ('{"text": "no times"}', "segments"),
        ('{"segments": [{"start": NaN, "end": 1, "text": ""}]}', "segment 1"),
        ('{"segments": [{"start": 0, "end": 1, "text": ""}, {"text": ""}]}', "segment 2"),
        ('{"segments": [', "line 1"),
    ],
)
def test_a_file_that_would_be_misread_is_refused_with_the_cause(labelled, content, cause):
    with pytest.raises(SpkdError, match=cause):
        labelled(content)
