import io
import os
import struct
import threading
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from spkd.demo import sentences
from spkd_client.audiofile import NotAudioError, duration_s, read_audio, read_chunks
from spkd_client.errors import SpkdError

RATE = 16000
SPEECH = read_audio(sentences("John")[0], RATE)


def likeness(samples):
    """Correlation with SPEECH at the best alignment, since lossy codecs add a delay."""
    size = len(samples) + len(SPEECH)
    product = np.fft.rfft(samples - samples.mean(), size) * np.fft.rfft(SPEECH, size).conj()
    return (
        np.fft.irfft(product).max() / np.sqrt(len(samples)) / samples.std() / np.linalg.norm(SPEECH)
    )


def at(rate):
    return soxr.resample(SPEECH, RATE, rate)


def wav(samples, rate=RATE, subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format="WAV")
    return file.getvalue()


def encoded(container, codec, rate=48000):
    file = io.BytesIO()
    frame = av.AudioFrame.from_ndarray(at(rate)[None], "flt", "mono")
    frame.sample_rate = rate
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def streamed_wav(size):
    """As arecord, sox and ffmpeg write to a pipe, where they cannot go back to fill in sizes."""
    data = bytearray(wav(SPEECH))
    data[4:8] = data[40:44] = struct.pack("<I", size)
    return bytes(data)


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


@pytest.mark.parametrize("kind", ["piped, size 0", "piped, size 2**32", "flac", "ogg", "mp3"])
def test_a_pipe_is_read_like_a_file(kind, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[FILES[kind]()], daemon=True).start()
    assert duration_s(pipe) is None
    assert likeness(read_audio(pipe, RATE)) > 0.97


def test_a_channel_can_be_picked(saved):
    path = saved(wav(on_channel(2, 4)))
    assert likeness(read_audio(path, RATE, channel=3)) > 0.99
    assert not read_audio(path, RATE, channel=1).any()
    with pytest.raises(SpkdError, match="choose 1 to 4"):
        read_audio(path, RATE, channel=5)


def test_joined_files_of_different_rates_come_out_at_one_rate(saved):
    path = saved(encoded("mp3", "mp3", 44100) + encoded("mp3", "mp3", 22050))
    rates, chunks = zip(*read_chunks(path), strict=True)
    assert set(rates) == {44100}
    assert sum(map(len, chunks)) / 44100 == pytest.approx(2 * len(SPEECH) / RATE, abs=0.3)


def test_non_finite_samples_and_clicks_leave_the_rest_as_it_was(saved):
    damaged = SPEECH.copy()
    damaged[[100, 200, 300]] = np.nan, np.inf, 1e30
    samples = read_audio(saved(wav(damaged, subtype="FLOAT")), RATE)
    assert np.isfinite(samples).all()
    assert np.array_equal(samples[301:], SPEECH[301:])


@pytest.mark.parametrize("kind", ["float", "flac", "mp3", "webm"])
def test_a_recording_that_was_cut_off_gives_what_it_has(kind, saved):
    data = FILES[kind]()
    assert len(read_audio(saved(data[: len(data) * 3 // 4 + 1]), RATE)) > len(SPEECH) / 2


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
    assert seconds == pytest.approx(duration_s(path))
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
        assert all(np.abs(samples).max() <= 1 for _, samples in read_chunks(path))
    except SpkdError as refusal:
        assert str(path) in str(refusal)
