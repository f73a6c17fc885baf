import io
import os
import re
import struct
import threading
import tracemalloc
import warnings

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from spkd.demo import sentences
from spkd.waveform import read_audio
from spkd_client.audiofile import NotAudioError, read_chunks
from spkd_client.errors import LostAudioWarning, SpkdError, UnusedTrackWarning
from tests import recordings

pytestmark = pytest.mark.filterwarnings("error::spkd_client.errors.LostAudioWarning")

RATE = 16000
SPEECH = read_audio(sentences("John")[0], RATE)


def correlation(samples):
    size = len(samples) + len(SPEECH)
    product = np.fft.rfft(samples - samples.mean(), size) * np.fft.rfft(SPEECH, size).conj()
    return np.fft.irfft(product, size)


def likeness(samples):
    """Correlation with SPEECH at the best alignment, since lossy codecs add a delay."""
    scale = np.sqrt(len(samples)) * samples.std() * np.linalg.norm(SPEECH)
    return correlation(samples).max() / scale


def at(rate):
    return soxr.resample(SPEECH, RATE, rate)


def wav(samples, rate=RATE, subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format="WAV")
    return file.getvalue()


def encoded(container, codec, rate=48000):
    return recordings.encode(container, codec, [(0, SPEECH)], rate=rate)


def streamed_wav(size):
    """As arecord, sox and ffmpeg write to a pipe, where they cannot go back to fill in sizes."""
    data = bytearray(wav(SPEECH))
    data[4:8] = data[40:44] = struct.pack("<I", size)
    return bytes(data)


def streamed_avi():
    """As ffmpeg writes it to a pipe, with the largest size and number of frames."""
    data = bytearray(encoded("avi", "mp3"))
    data[4:8] = b"\xff" * 4
    struct.pack_into("<I", data, data.index(b"strh") + 40, 2**30)
    return data


def tagged_wav(title):
    data = wav(SPEECH)
    tags = b"INFOINAM" + struct.pack("<I", len(title)) + title
    return data[:36] + b"LIST" + struct.pack("<I", len(tags)) + tags + data[36:]


def on_channel(index, count):
    frames = np.zeros((len(SPEECH), count), np.float32)
    frames[:, index] = SPEECH
    return frames


FILES = {
    "float": lambda: wav(SPEECH, subtype="FLOAT"),
    "double": lambda: wav(SPEECH, subtype="DOUBLE"),
    "float above full scale": lambda: wav(SPEECH * 32768, subtype="FLOAT"),
    "24-bit, 96 kHz": lambda: wav(at(96000), 96000, "PCM_24"),
    "24-bit, very quiet": lambda: wav(SPEECH / 10000, subtype="PCM_24"),
    "8-bit": lambda: wav(SPEECH, subtype="PCM_U8"),
    "mu-law, 8 kHz": lambda: wav(at(8000), 8000, "ULAW"),
    "right channel only": lambda: wav(on_channel(1, 2)),
    "one of twelve channels": lambda: wav(on_channel(9, 12)),
    "opposite polarity": lambda: wav(np.stack([SPEECH, -0.8 * SPEECH], 1)),
    "a picture after the samples": lambda: recordings.wav_with_trailing_chunk(SPEECH),
    "mp3 with a tag at its end": lambda: FILES["mp3"]() + b"APETAGEX" + bytes(50_000),
    "stale header": lambda: recordings.stale(SPEECH, claimed_s=1),
    "mp3 after a large tag": lambda: recordings.id3_tag(1_100_000) + FILES["mp3"](),
    "flac after a large tag": lambda: recordings.id3_tag(1_100_000) + FILES["flac"](),
    "aac after two tags": lambda: recordings.id3_tag(600_000) * 2 + FILES["aac"](),
    "tags in Latin-1": lambda: tagged_wav(b"Zo\xeb\0"),
    "piped, size 0": lambda: streamed_wav(0),
    "piped, size 2**31": lambda: streamed_wav(0x7FFFFFFF),
    "piped, size 2**32": lambda: streamed_wav(0xFFFFFFFF),
    "flac": lambda: encoded("flac", "flac", 44100),
    "mp3": lambda: encoded("mp3", "mp3", 44100),
    "ogg": lambda: encoded("ogg", "libopus"),
    "voice memo": lambda: encoded("ipod", "aac"),
    "lossless voice memo": lambda: encoded("ipod", "alac"),
    "aac": lambda: encoded("adts", "aac"),
    "webm": lambda: encoded("webm", "libopus"),
    "aiff": lambda: encoded("aiff", "pcm_s16be"),
    "caf": lambda: encoded("caf", "pcm_s16le"),
    "w64": lambda: encoded("w64", "pcm_s16le"),
    "avi": lambda: encoded("avi", "pcm_s16le"),
    "piped avi": streamed_avi,
    "asf": lambda: encoded("asf", "pcm_s16le"),
    "rf64, stale header": lambda: recordings.stale(SPEECH, 1, "RF64"),
    "au, stale header": lambda: recordings.stale(SPEECH, 1, "AU"),
    "voice memo with trailing metadata": lambda: FILES["voice memo"]() + b"SEFH" * 5000,
}


@pytest.fixture
def saved(tmp_path):
    def save(data, name="Recording.MP3"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_gives_the_same_sound_whatever_its_extension(kind, saved):
    samples = read_audio(saved(FILES[kind]()), RATE)
    assert samples.dtype == np.float32
    assert np.abs(samples).max() <= 1
    assert len(samples) == pytest.approx(len(SPEECH), abs=0.1 * RATE)
    assert likeness(samples) > 0.97


def test_pcm_is_read_exactly(saved):
    pcm = (SPEECH * 32768).astype(np.int16)
    assert np.array_equal(read_audio(saved(wav(pcm)), RATE) * 32768, pcm)


@pytest.mark.parametrize(
    "kind",
    [
        "piped, size 0",
        "piped, size 2**32",
        "stale header",
        "a picture after the samples",
        "flac",
        "ogg",
        "mp3",
        "webm",
        "flac after a large tag",
    ],
)
def test_a_pipe_is_read_like_a_file(kind, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[FILES[kind]()], daemon=True).start()
    samples = read_audio(pipe, RATE)
    assert len(samples) == pytest.approx(len(SPEECH), abs=0.1 * RATE)
    assert likeness(samples) > 0.97


def test_a_channel_can_be_picked(saved):
    path = saved(wav(on_channel(2, 4)))
    assert likeness(read_audio(path, RATE, channel=3)) > 0.99
    assert not read_audio(path, RATE, channel=1).any()
    with pytest.raises(SpkdError, match="choose 1 to 4"):
        read_audio(path, RATE, channel=5)


JOINED = {
    "mp3 at two rates": lambda: FILES["mp3"]() + encoded("mp3", "mp3", 22050),
    "mp3 with pictures": lambda: (recordings.id3_tag(100_000) + FILES["mp3"]()) * 2,
    "ogg at two rates": lambda: encoded("ogg", "flac", 44100) + encoded("ogg", "flac", 22050),
    "ogg in one format": lambda: FILES["ogg"]() * 2,
    "ogg, mono then stereo": lambda: (
        FILES["ogg"]() + recordings.encode("ogg", "libopus", [(0, np.stack([SPEECH, SPEECH], 1))])
    ),
    "wav at two rates": lambda: wav(at(44100), 44100) + wav(SPEECH),
    "webm": lambda: FILES["webm"]() * 2,
}


@pytest.mark.parametrize("kind", JOINED)
def test_joined_files_are_read_to_the_end_at_one_rate(kind, saved):
    path = saved(JOINED[kind]())
    assert len({rate for rate, _ in read_chunks(path)}) == 1
    samples = read_audio(path, RATE)
    assert len(samples) == pytest.approx(2 * len(SPEECH), abs=0.3 * RATE)
    assert all(likeness(half) > 0.95 for half in np.array_split(samples, 2))


def assert_speech_at(samples, *starts_s):
    for start_s in starts_s:
        assert onset_s(samples[max(0, start_s - 1) * RATE :][: len(SPEECH) + RATE]) == (
            pytest.approx(min(start_s, 1), abs=0.03)
        )
    assert len(samples) == pytest.approx(starts_s[-1] * RATE + len(SPEECH), abs=0.1 * RATE)


def onset_s(samples):
    return (correlation(samples).argmax() + RATE) % (len(samples) + len(SPEECH)) / RATE - 1


@pytest.mark.parametrize(("container", "codec"), [("webm", "libopus"), ("matroska", "flac")])
def test_a_pause_in_the_packets_is_silence(container, codec, saved):
    path = saved(recordings.encode(container, codec, [(0, SPEECH), (20, SPEECH)]))
    samples = read_audio(path, RATE)
    assert_speech_at(samples, 0, 20)
    assert not samples[10 * RATE : 19 * RATE].any()


@pytest.mark.parametrize("container", ["matroska", "mp4"])
def test_sound_that_starts_after_the_picture_keeps_its_time(container, saved):
    path = saved(recordings.encode(container, "aac", [(5, SPEECH)], video_s=20))
    assert_speech_at(read_audio(path, RATE), 5)


def test_a_recording_whose_clock_starts_late_starts_at_once(saved):
    assert_speech_at(
        read_audio(saved(recordings.encode("webm", "libopus", [(900, SPEECH)])), RATE), 0
    )


@pytest.mark.parametrize("container", ["matroska", "mp4"])
def test_every_track_is_read_at_its_own_time_and_can_be_picked(container, saved):
    path = saved(recordings.encode(container, "aac", [(0, SPEECH)], [(40, SPEECH)]))
    assert_speech_at(read_audio(path, RATE), 0, 40)
    second = read_audio(path, RATE, channel=2)
    assert_speech_at(second, 40)
    assert not second[: 39 * RATE].any()


def test_a_long_pause_takes_no_memory(saved):
    path = saved(recordings.encode("webm", "libopus", *[[(0, SPEECH), (600, SPEECH)]] * 2))
    tracemalloc.start()
    seconds = sum(len(samples) / rate for rate, samples in read_chunks(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seconds == pytest.approx(600 + len(SPEECH) / RATE, abs=0.1)
    assert peak < 10_000_000


def read_with_loss(path, **options):
    """The seconds that were read, and those that were reported lost."""
    with pytest.warns(LostAudioWarning, match=re.escape(str(path))) as reports:
        samples = read_audio(path, RATE, **options)
    (report,) = reports
    return len(samples) / RATE, float(re.search(r"([\d.]+) s could", str(report.message))[1])


@pytest.mark.parametrize(
    ("container", "codec", "keeps_time"),
    [
        ("ogg", "libopus", True),
        ("webm", "libopus", True),
        ("flac", "flac", True),
        ("ipod", "aac", True),
        ("mp3", "mp3", False),
        ("adts", "aac", False),
    ],
)
def test_damage_is_measured_and_what_follows_it_is_read(container, codec, keeps_time, saved):
    data = recordings.encode(container, codec, [(0, np.resize(SPEECH, 20 * RATE))], rate=RATE)
    read_s, lost_s = read_with_loss(saved(recordings.zeroed(data, 0.4, 0.6)))
    assert 3 < lost_s < 10  # A fifth, and up to the next page or cluster.
    assert read_s == pytest.approx(20 if keeps_time else 20 - lost_s, abs=0.7)


def test_damage_is_reported_to_a_reader_that_stops_early(saved):
    data = recordings.encode("flac", "flac", [(0, np.resize(SPEECH, 20 * RATE))], rate=RATE)
    read_s, lost_s = read_with_loss(saved(recordings.zeroed(data, 0.1, 0.2)), limit_s=10)
    assert (read_s, lost_s) == (10, pytest.approx(2, abs=0.7))


@pytest.mark.parametrize("stretch", [(0.02, 0.3), (0.5, 1)])
def test_damage_at_either_end_of_an_ogg_file_is_reported(stretch, saved):
    data = recordings.encode("ogg", "libopus", [(0, np.resize(SPEECH, 20 * RATE))], rate=RATE)
    assert sum(read_with_loss(saved(recordings.zeroed(data, *stretch)))) == pytest.approx(20, abs=2)


@pytest.mark.parametrize("format", ["AIFF", "CAF"])
def test_what_a_stale_header_hides_is_reported(format, saved):
    read_s, lost_s = read_with_loss(saved(recordings.stale(SPEECH, 1, format)))
    assert (read_s, lost_s) == pytest.approx((1, len(SPEECH) / RATE - 1), abs=0.1)


@pytest.mark.parametrize("kind", ["voice memo", "w64", "asf"])
def test_a_joined_file_that_cannot_be_read_is_reported(kind, saved):
    read_s, lost_s = read_with_loss(saved(FILES[kind]() * 2))
    assert lost_s == pytest.approx(read_s, rel=0.2)


def test_a_track_of_unknown_codec_is_a_loss_only_if_a_player_would_play_it(saved):
    data = recordings.encode("mp4", "alac", [(0, SPEECH)], [(0, SPEECH)])
    with pytest.warns(UnusedTrackWarning, match="track 2"):
        samples = read_audio(saved(b"zzzz".join(data.rsplit(b"alac", 2))), RATE)
    assert likeness(samples) > 0.97
    read_s, lost_s = read_with_loss(saved(data.replace(b"alac", b"zzzz", 2)))
    assert lost_s == pytest.approx(read_s, abs=0.1)


def test_non_finite_samples_and_clicks_leave_the_rest_as_it_was(saved):
    damaged = SPEECH.copy()
    damaged[[100, 200, 300]] = np.nan, np.inf, 1e30
    samples = read_audio(saved(wav(damaged, subtype="FLOAT")), RATE)
    assert np.isfinite(samples).all()
    assert np.array_equal(samples[301:], SPEECH[301:])


@pytest.mark.parametrize("kind", ["float", "flac", "mp3", "webm", "caf", "w64", "avi", "asf"])
def test_a_recording_that_was_cut_off_gives_what_it_has_and_says_what_it_lacks(kind, saved):
    data = FILES[kind]()
    read_s, lost_s = read_with_loss(saved(data[: len(data) * 2 // 3 + 1]))
    assert read_s > lost_s
    assert read_s + lost_s == pytest.approx(len(SPEECH) / RATE, abs=0.2)


@pytest.mark.parametrize(
    "data", [b"", b"Bring the good microphone.\n" * 50, b"\0\0\0\1Bud1" + bytes(6000)]
)
def test_stray_files_are_told_apart_from_audio(data, saved):
    with pytest.raises(NotAudioError, match=r"notes\.mp3"):
        read_audio(saved(data, "notes.mp3"), RATE)


def test_a_playlist_is_not_followed(saved, monkeypatch):
    monkeypatch.chdir(saved(wav(SPEECH), "other.wav").parent)
    with pytest.raises(NotAudioError):
        read_audio(saved(b"ffconcat version 1.0\nfile other.wav\n", "list.wav"), RATE)


def test_each_refusal_names_the_file_and_the_cause(saved, tmp_path):
    for path, cause in [
        (tmp_path / "missing.wav", "No such file"),
        (tmp_path, "Is a directory"),
        (saved(wav(SPEECH[:0]), "empty.wav"), "no audio"),
        (saved(wav(SPEECH, 4000), "slow.wav"), "4000 Hz"),
    ]:
        with pytest.raises(SpkdError, match=cause) as refusal:
            read_audio(path, RATE)
        assert str(path) in str(refusal.value)


@pytest.mark.parametrize("limit_s", [0, 0.5, 2])
def test_a_limit_keeps_the_start(limit_s):
    start = read_audio(sentences("John")[0], RATE, limit_s=limit_s)
    assert np.array_equal(start, SPEECH[: int(limit_s * RATE)])


def test_a_long_file_is_read_in_constant_memory(saved):
    path = saved(wav(np.tile(SPEECH, 60)))
    tracemalloc.start()
    seconds = sum(len(samples) / rate for rate, samples in read_chunks(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seconds == pytest.approx(60 * len(SPEECH) / RATE)
    assert peak < path.stat().st_size / 10


@pytest.fixture(scope="module")
def intact():
    return [FILES[kind]() for kind in ("float", "flac", "mp3", "ogg", "voice memo", "webm")]


@settings(max_examples=60)
@given(which=st.integers(0, 5), edits=st.dictionaries(st.integers(0, 700), st.integers(0, 255)))
def test_a_damaged_file_gives_usable_samples_or_a_refusal(intact, tmp_path_factory, which, edits):
    data = bytearray(intact[which])
    for position, value in edits.items():
        data[position] = value
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data)
    try:
        with warnings.catch_warnings(action="ignore", category=LostAudioWarning):
            assert all(np.abs(samples).max() <= 1 for _, samples in read_chunks(path))
    except SpkdError as refusal:
        assert str(path) in str(refusal)
