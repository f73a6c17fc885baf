import numpy as np
import pytest

from spkd.daemon.lull import Lull
from spkd.dsp import BLOCK, RATE
from spkd.dsp.augment import add_noise, white_noise
from spkd.dsp.voicing import analyse
from spkd_client.microphone import Block
from spkd_client.pcm import encode_pcm
from tests import clips


@pytest.mark.parametrize("snr_db", [90, 30, 10])
def test_quiet_is_gathered_and_speech_is_never_held(snr_db):
    samples = np.pad(clips.talk("John", 2), 5 * RATE)
    samples = add_noise(samples, white_noise(len(samples), np.random.default_rng(0)), snr_db)
    voiced, batches = analyse(samples).voiced.any(axis=1), []
    lull = Lull(batches.append)
    for index, is_voiced in enumerate(voiced):
        pcm = encode_pcm(samples[index * BLOCK :][:BLOCK])
        lull.add(Block(1, index, RATE, 1, pcm, None))
        assert not is_voiced or batches[-1][-1].offset == index
    heard = [block.offset for batch in batches for block in batch]
    assert heard == list(range(len(heard))) and len(heard) > len(voiced) - 5
    assert len(batches[-1]) == 5
