"""Which channels are heard apart, and that chunks lose nothing."""

import numpy as np
import pytest

from spkd.diarize.sources import read_sources, split_channels
from spkd.dsp import HOP, RATE, augment
from tests.clips import talk, write

LINDA, JOHN = (
    np.pad(talk("Linda", 2), (0, 9 * RATE))[: 12 * RATE],
    np.pad(talk("John", 3), (5 * RATE, 9 * RATE))[: 12 * RATE],
)
BOTH = LINDA + JOHN


def in_a_room(seed):
    return augment.random_room(BOTH, np.random.default_rng(seed))[: len(BOTH)]


@pytest.mark.parametrize(
    ("channels", "groups"),
    [
        pytest.param([LINDA, JOHN], [0b01, 0b10], id="a call"),
        pytest.param([LINDA, JOHN / 30], [0b01, 0b10], id="one side is quiet"),
        pytest.param([LINDA + JOHN / 300, JOHN + LINDA / 300], [0b01, 0b10], id="crosstalk"),
        pytest.param([LINDA, LINDA, JOHN, JOHN], [0b0011, 0b1100], id="two stereo tracks"),
        pytest.param([0 * BOTH, BOTH], [0b10], id="one is silent"),
        pytest.param([BOTH, -BOTH], [0b11], id="opposite polarity"),
        pytest.param([in_a_room(0), in_a_room(1)], [0b11], id="two microphones in a room"),
        pytest.param([LINDA + JOHN / 6, JOHN + LINDA / 6], [0b11], id="a microphone each"),
        pytest.param([LINDA, JOHN + np.roll(LINDA, 4100) / 5], [0b11], id="an echo"),
        pytest.param([BOTH, LINDA, JOHN], [0b111], id="a mix beside its parts"),
    ],
)
def test_channels_are_mixed_only_if_they_carry_the_same_sound(channels, groups):
    sources = list(split_channels(np.column_stack(channels).astype(np.float32)))
    assert [source.channels for source in sources] == groups
    assert min(source.samples.std() for source in sources) > JOHN.std() / 40


@pytest.mark.parametrize(("seconds", "chunks"), [(0.5, 1), (130, 1), (265, 3)])
def test_chunks_follow_each_other_without_a_gap(tmp_path, seconds, chunks):
    noise = np.random.default_rng(0).normal(0, 0.1, int(seconds * RATE)).astype(np.float32)
    sources = list(read_sources(write(tmp_path / "noise.wav", noise, subtype="FLOAT")))
    assert [source.start * HOP for source in sources] == [120 * RATE * i for i in range(chunks)]
    assert np.allclose(np.concatenate([source.samples for source in sources]), noise)
