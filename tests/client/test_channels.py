import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spkd.dsp import RATE
from spkd_client.channels import Downmixer
from tests import clips

JOHN, LINDA = (clips.enrolment(voice)[: 4 * RATE] for voice in ("John", "Linda"))


def share_kept(mono, speech):
    return np.vdot(mono, speech) / np.vdot(speech, speech)


@pytest.mark.parametrize("right", [JOHN, LINDA, 0 * JOHN], ids=["same", "other", "silent"])
def test_ordinary_stereo_gives_its_mean(right):
    mono = Downmixer(RATE)(np.stack([JOHN, right], 1))
    assert np.allclose(mono, (JOHN + right) / 2, atol=1e-3)


def test_opposed_channels_do_not_cancel_though_each_has_noise_of_its_own():
    noise = np.random.default_rng(0).normal(0, 1e-3, (len(JOHN), 2)).astype(np.float32)
    assert share_kept(Downmixer(RATE)(np.stack([JOHN, -JOHN], 1) + noise), JOHN) > 0.99


def test_the_polarity_may_change_within_a_stream():
    downmix = Downmixer(RATE)
    for sign in (1, -1, 1):
        mono = downmix(np.stack([JOHN, sign * JOHN], 1))
        assert share_kept(mono[RATE:], JOHN[RATE:]) > 0.99


@settings(max_examples=25)
@given(cuts=st.lists(st.integers(0, 8 * RATE), max_size=40))
def test_the_result_does_not_depend_on_the_cuts(cuts):
    frames = np.concatenate([np.stack([JOHN, -JOHN], 1), np.stack([JOHN, LINDA], 1)])
    downmix = Downmixer(RATE)
    parts = [downmix(part) for part in np.split(frames, sorted(cuts))]
    assert np.array_equal(np.concatenate(parts), Downmixer(RATE)(frames))
