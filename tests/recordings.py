"""Files as recorders and editors leave them, as bytes."""

import io
import struct

import av
import numpy as np
import soundfile
import soxr

from spkd.dsp import RATE


def encode(container, codec, *tracks, rate=48000, video_s=0):
    """Each track is a list of `(start_s, samples)`, with no packets between them."""
    file, packets = io.BytesIO(), []
    with av.open(file, "w", container) as output:
        if video_s:
            video = output.add_stream("mpeg4", 1, width=16, height=16)
            for second in range(video_s):
                frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
                frame.pts = second
                packets += video.encode(frame)
            packets += video.encode(None)
        layouts = ["stereo" if track[0][1].ndim == 2 else "mono" for track in tracks]
        streams = [output.add_stream(codec, rate, layout=layout) for layout in layouts]
        for stream, layout, track in zip(streams, layouts, tracks, strict=True):
            for start_s, samples in track:
                resampled = soxr.resample(samples, RATE, rate).reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(resampled, "flt", layout)
                frame.sample_rate, frame.pts = rate, round(start_s * rate)
                packets += stream.encode(frame)
            packets += stream.encode(None)
        output.mux(sorted(packets, key=lambda packet: (packet.pts or 0) * packet.time_base))
    return file.getvalue()


def _pcm_file(samples, format="WAV"):
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, "PCM_16", format=format)
    return bytearray(file.getvalue())


def stale(samples, claimed_s, format="WAV"):
    """As a recorder leaves it that dies between two updates of the header."""
    earlier = _pcm_file(samples[: claimed_s * RATE], format)
    return earlier + _pcm_file(samples, format)[len(earlier) :]


def wav_with_trailing_chunk(samples):
    data = _pcm_file(samples) + b"DISP" + struct.pack("<I", 50_000) + _picture(50_000)
    data[4:8] = struct.pack("<I", len(data) - 8)
    return data


def id3_tag(picture_bytes):
    body = b"\0image/jpeg\0\3\0" + _picture(picture_bytes)
    frame = b"APIC" + struct.pack(">IH", len(body), 0) + body
    return b"ID3\3\0\0" + bytes(len(frame) >> bits & 127 for bits in (21, 14, 7, 0)) + frame


def _picture(size):
    return np.random.default_rng(0).bytes(size)


def zeroed(data, start, end):
    """With zeros between two shares of its length."""
    start, end = int(start * len(data)), int(end * len(data))
    return data[:start] + bytes(end - start) + data[end:]


# From 8 s of each speaker: the file, and when a player reaches each of them.
TWO_SPEAKERS = {
    "joined at two rates": lambda a, b: (
        encode("ogg", "flac", [(0, a)], rate=44100) + encode("ogg", "flac", [(0, b)], rate=22050),
        0,
        8,
    ),
    "stale header": lambda a, b: (stale(np.concatenate([a, b]), claimed_s=3), 0, 8),
    "two tracks": lambda a, b: (encode("matroska", "flac", [(0, a)], [(9, b)]), 0, 9),
    "gap": lambda a, b: (encode("webm", "libopus", [(0, a), (28, b)]), 0, 28),
    "late sound": lambda a, b: (encode("matroska", "flac", [(5, a), (14, b)], video_s=25), 5, 14),
}
