"""The re-embedding of a doubtful turn."""

import numpy as np

from spkd.dsp import RATE
from spkd.dsp.augment import add_noise, white_noise
from spkd.tracking import reembedding
from tests.core.driving import events, held


def test_even_doubtful_speech_passes_the_network_less_than_twice(neural, people, monkeypatch):
    members, rng, heard = people[:6], np.random.default_rng(0), []
    recogniser = neural.knowing(*(neural.voice(p.name, p.enrolment) for p in members))
    samples = np.concatenate([p.tests[i][: 4 * RATE] for i in range(2) for p in members])
    embed = recogniser.scorer.gallery.embed
    monkeypatch.setattr(recogniser.scorer.gallery, "embed", lambda b: heard.extend(b) or embed(b))
    events(recogniser, add_noise(samples, white_noise(len(samples), rng), 5))
    assert sum(batch.audible.size for batch in heard) < 2 * len(samples) / 160


def test_reembedding_names_more_people_in_noise(neural, people, monkeypatch):
    members, rng = people[:6], np.random.default_rng(0)
    recogniser = neural.knowing(*(neural.voice(p.name, p.enrolment) for p in members))
    turns = [(p.name, test[: 3 * RATE]) for p in members for test in p.tests[:5]]
    turns = [(name, add_noise(x, white_noise(len(x), rng), 5)) for name, x in turns]

    def named():
        heard = [(name, events(recogniser, samples)) for name, samples in turns]
        return sum(held(found, t)["speaker"] == n for n, found in heard for t in (1.9, 2.4, 2.9))

    twice = named()
    monkeypatch.setattr(reembedding, "_AT_BLOCKS", ())
    assert twice > named()
