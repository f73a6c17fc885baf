"""Each engine's speed beside the processor's peak floating-point rate."""

import time

import numpy as np

from spkd.dsp import RATE
from spkd.tracking import Pipeline

_STREAMS, _SECONDS = 64, 20


def _peak_flops():
    square, times = np.ones((1024, 1024), np.float32), []
    for _ in range(20):
        began = time.thread_time()
        square @ square
        times.append(time.thread_time() - began)
    return 2 * 1024**3 / min(times)


def arithmetic(workload, engine):
    """The pipeline alone, with no socket."""
    yield "float32 matrix product", f"{_peak_flops() / 1e9:.0f} GFLOP/s"
    pipeline = Pipeline(workload.recogniser(engine))
    talks = {pipeline.open(str(seed)): workload.talk(_SECONDS, seed) for seed in range(_STREAMS)}
    began = time.process_time()
    for first in range(0, _SECONDS * RATE, RATE // 10):
        for stream, talk in talks.items():
            stream.feed(talk[first : first + RATE // 10])
        pipeline.step()
    yield (
        "the pipeline alone",
        f"{_STREAMS * _SECONDS / (time.process_time() - began):.0f} times real time",
    )
