"""What is kept of a chunk of audio: its segmentation, and the statistics of its segments."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import linear_sum_assignment

from spkd.diarize.scoring import Scoring, Statistics
from spkd.diarize.segmentation import (
    Segmentation,
    SegmentationModel,
    by_model,
    by_vad,
    overlap_mean,
)
from spkd.diarize.sources import Source
from spkd.dsp import BLOCK, BLOCK_FRAMES, Floats, Indices


@dataclass(frozen=True)
class Chunk:
    start: int  # These two are the source's.
    channels: int
    segmentation: Segmentation
    segments: Indices  # (segments, 2) in frames
    statistics: Statistics  # (segments,) weighted by the chance that one person talks alone
    shares: Floats  # (windows, local speakers, segments) how much of the segment they talk

    @classmethod
    def of(cls, source: Source, scoring: Scoring, model: SegmentationModel | None) -> Self | None:
        """None if it holds no speech."""
        if len(source.samples) < BLOCK:
            return None
        features, is_speech, power = scoring.front_end(source.samples)
        vad = is_speech.repeat(BLOCK_FRAMES).astype(np.float32)
        if model:
            segmentation = by_model(model, source.samples, len(power))
        else:
            near, around = (uniform_filter1d(np.sqrt(power), size) for size in (15, 150))
            quietness = (1 - near / (around + 1e-9)).clip(0, 1)
            segmentation = by_vad(vad, quietness)
        if not len(blocks := segmentation.segments()):
            return None
        segments, statistics = blocks * BLOCK_FRAMES, scoring.embed(features, blocks)
        # The model counts the pauses within a turn as speech, but they tell nothing of a voice.
        alone = (segmentation.speech - segmentation.overlap) * vad
        statistics.rows *= _means(alone, segments).clip(0.01)[:, None]
        shares = [
            _means(local, segments - frames.start) for frames, local in segmentation.windows()
        ]
        return cls(
            source.start, source.channels, segmentation, segments, statistics, np.array(shares)
        )

    def by_segment(self, frames: Floats, start: int = 0) -> Floats:
        """From (..., frames) to (..., segments) means. The frames begin at `start`."""
        return _means(frames, self.segments - start)

    def by_frame(self, segments: Floats) -> Floats:
        """From (..., segments) to (..., frames), with zeros between the segments."""
        edges = np.r_[0, self.segments.ravel(), len(self.segmentation.speech)]
        with_gaps = np.insert(segments, np.arange(len(self.segments) + 1), 0, axis=-1)
        return with_gaps.repeat(np.diff(edges), axis=-1)

    def activity(self, posterior: Floats) -> Floats:
        """Each speaker's (speakers, frames), given the (segments, speakers) probabilities.

        Half of a local speaker's activity goes to their one-to-one match, which finds the second
        voice in overlap. Half follows their segments, since the model may take two people for one.
        """
        local = self.segmentation.local
        agreement = self.shares * self.statistics.blocks @ posterior
        mapping = agreement / (agreement.sum(axis=2, keepdims=True) + 1e-9)
        for window, own in zip(mapping, agreement, strict=True):
            window[linear_sum_assignment(own, maximize=True)] += 1
        matched = mapping.mT @ local / 2
        return overlap_mean(self.segmentation.starts, matched)


def _means(values: Floats, spans: Indices) -> Floats:
    """Along the last axis, over each (start, end). Whatever lies outside it counts as zero."""
    sums = np.insert(values.cumsum(axis=-1, dtype=float), 0, 0, axis=-1)
    starts, ends = spans.clip(0, values.shape[-1]).T
    return np.asarray((sums[..., ends] - sums[..., starts]) / np.diff(spans)[:, 0], np.float32)
