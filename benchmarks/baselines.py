"""The usual way to name speakers live: score the last second four times a second, if it is loud."""

import time

import numpy as np
import python_speech_features
import sherpa_onnx
from sklearn.mixture import GaussianMixture

from spkd.dsp import RATE

HOP_S = 0.25
_GATE = 0.005  # root mean square; the conversations' speech has 0.05


def sherpa(workload):
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(workload.model), num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
    manager = sherpa_onnx.SpeakerEmbeddingManager(extractor.dim)

    def embed(samples):
        stream = extractor.create_stream()
        stream.accept_waveform(RATE, samples)
        stream.input_finished()
        return extractor.compute(stream)

    for person in workload.members:
        manager.add(person.name, embed(np.concatenate(person.enrolment)))
    return lambda window: manager.search(embed(window), 0.4)


def scikit_learn(workload):
    def mfcc(samples):
        return python_speech_features.mfcc(samples, RATE, numcep=20)

    models = {
        person.name: GaussianMixture(
            32, covariance_type="diag", max_iter=20, tol=1, random_state=0
        ).fit(mfcc(np.concatenate(person.enrolment)))
        for person in workload.members
    }

    def name(window):
        frames = mfcc(window)
        return max(models, key=lambda each: models[each].score(frames))

    return name


PEERS = {"gmm": ("scikit-learn", scikit_learn), "neural": ("sherpa-onnx", sherpa)}


def costs_s(name, samples):
    """What each hop of a stream takes."""
    found = []
    for end in range(RATE, len(samples), int(HOP_S * RATE)):
        began, window = time.thread_time(), samples[end - RATE : end]
        if window[-int(HOP_S * RATE) :].std() > _GATE:
            name(window)
        found.append(time.thread_time() - began)
    return np.array(found)


def p99_lag_s(costs, streams):
    """Simulated for one queue with those costs. The peers are charged no daemon's overhead."""
    rng, free_at, lags = np.random.default_rng(0), 0.0, []
    for due in np.arange(0, 30, HOP_S / streams):
        free_at = max(free_at, due) + rng.choice(costs)
        lags.append(free_at - due)
    return np.percentile(lags, 99)
