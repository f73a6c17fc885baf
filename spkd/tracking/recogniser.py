"""An engine, its calibration and a roster: all that a pipeline needs to name people."""

import pickle
from collections.abc import Iterator, Sequence

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.engines import Engine
from spkd.tracking.calibration import Calibration
from spkd.tracking.filter import Beam
from spkd.tracking.pipeline import Pipeline
from spkd.tracking.policy import WRONG_NAMES, Answer, Policy
from spkd.tracking.scorer import Scorer, Voice
from spkd.tracking.stream import Stream

_AT_ONCE = 32  # recordings
_STEP = 4 * RATE  # of each


class Recogniser:
    """Never changes, so threads may share it. Without a calibration it names nobody."""

    def __init__(
        self,
        engine: Engine,
        calibration: Calibration | None,
        voices: Sequence[Voice],
        wrong_names: float | None = None,
    ) -> None:
        self.engine = engine
        self.calibration = calibration
        self.tells_guests = bool(calibration and calibration.tells_guests)
        self.names = [voice.name for voice in voices]
        self.scorer = Scorer(engine, calibration or Calibration(), voices)
        self.policy = Policy(self.names, self.scorer.prior, calibration, wrong_names or WRONG_NAMES)
        self.empty_beam = Beam.empty(self.scorer)

    def answers_as(self, other: Recogniser) -> bool:
        """Whether it has the same engine, calibration, voices and limit on wrong names."""
        return (
            self.engine is other.engine
            and (self.names, self.policy.wrong_names) == (other.names, other.policy.wrong_names)
            and self.scorer.has_voices_of(other.scorer)
            and pickle.dumps(self.calibration) == pickle.dumps(other.calibration)
        )

    def identify(self, recordings: Sequence[Floats]) -> list[Answer]:
        """Who is in front in each whole recording, given as mono float32 at 16 kHz."""
        return [stream.tracker.result() for stream in self.track(recordings)]

    def track(self, recordings: Sequence[Floats]) -> Iterator[Stream]:
        """The closed stream of each."""
        pipeline = Pipeline(self, live=False)
        for first in range(0, len(recordings), _AT_ONCE):
            some = {pipeline.open(""): samples for samples in recordings[first : first + _AT_ONCE]}
            for start in range(0, max(map(len, some.values())), _STEP):
                for stream, samples in some.items():
                    stream.feed(samples[start : start + _STEP])
                pipeline.step()
            for stream in some:
                pipeline.close(stream)
                yield stream

    def decide(self, beam: Beam, held: Sequence[Answer]) -> list[Answer]:
        """Who speaks on each stream, wherever the turn began."""
        log_blocks = np.log(np.maximum(beam.statistics.blocks, 1))[..., None]
        blocks = np.exp(beam.expect(log_blocks)[:, 0])
        return self.policy.live(beam.expect(beam.profile.members), blocks, held)
