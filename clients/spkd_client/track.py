"""One audio track's decoded frames, as floats on the recording's timeline."""

import math
from collections import deque

import av
import numpy as np

from spkd_client.channels import Samples

_JITTER_S = 0.1  # A timestamp that is less late than this marks no gap.
_RESYNC_S = 1.5  # The timestamps may take an Ogg page to show what damage has cost.
_MAX_GAP_S = 6 * 3600  # A longer jump in the timestamps is a clock that was set, not a pause.


class Track:
    """Frames of any format go in. Samples at one rate come out, with silence in the gaps.

    FFmpeg's `aresample=async` would fill the gaps too, but holds each one in memory.
    """

    def __init__(self, channels: int, claimed_s: float, may_pause: bool) -> None:
        self.end_s = self.decoded_s = self.lost_s = 0.0
        self.converted = 0  # the position, in samples, up to which `take` needs no flush
        self._channels, self._may_pause = channels, may_pause
        self._latest_s = claimed_s or math.inf  # A timestamp beyond the end is corrupt.
        self._damaged_at_s = -math.inf
        self._blocks: deque[tuple[int, Samples]] = deque()  # each with its position
        self._format: tuple[int, str, str] | None = None

    def mark_damage(self) -> None:
        """A gap that comes now is a loss, and not a pause in the recording."""
        self._damaged_at_s = self.end_s

    def add(self, frame: av.AudioFrame, time_s: float, rate: int) -> None:
        if _JITTER_S < (gap_s := time_s - self.end_s) < _MAX_GAP_S and time_s < self._latest_s:
            self.flush()
            if self.end_s - self._damaged_at_s < _RESYNC_S or not self._may_pause:
                self.lost_s += gap_s
            self.end_s, self._damaged_at_s = time_s, -math.inf
        own_rate = frame.sample_rate
        if (format := (own_rate, frame.format.name, frame.layout.name)) != self._format:
            self.flush()
            self._format, self._rate = format, rate
            # Converting a second at a time is faster than converting each frame.
            self._fifo = av.AudioFifo()
            self._resampler = av.AudioResampler("flt", rate=rate, threads=1)
            self.converted = round(self.end_s * rate)
        frame.pts = None  # The FIFO would refuse any jitter.
        self._fifo.write(frame)
        self.end_s += (duration_s := frame.samples / own_rate)
        self.decoded_s += duration_s
        while self._fifo.samples >= own_rate:
            self._convert(self._fifo.read(own_rate))

    def flush(self) -> None:
        if self._format:
            if rest := self._fifo.read():
                self._convert(rest)
            self._convert(None)
            self._format = None

    def take(self, start: int, end: int) -> Samples:
        """The samples between two positions, shaped (frames, channels)."""
        if self.converted < end:
            self.flush()
        parts = []
        while self._blocks and self._blocks[0][0] < end:
            position, block = self._blocks.popleft()
            if position + len(block) > end:
                self._blocks.appendleft((end, block[end - position :]))
            late = max(0, start - position)  # Its time was passed while waiting for this track.
            self.lost_s += min(late, len(block)) / self._rate
            parts.append((position + late - start, block[late : end - position]))
        self._channels = max((part.shape[1] for _, part in parts), default=self._channels)
        if len(parts) == 1 and len(parts[0][1]) == end - start:
            return parts[0][1]
        samples = np.zeros((end - start, self._channels), np.float32)
        for offset, part in parts:
            if part.shape[1] != self._channels:  # where two joined recordings meet
                part = part[:, np.arange(self._channels) % part.shape[1]]
            samples[offset : offset + len(part)] = part
        return samples

    def _convert(self, frame: av.AudioFrame | None) -> None:
        for converted in self._resampler.resample(frame):
            block = np.asarray(converted.to_ndarray(), np.float32).reshape(converted.samples, -1)
            self._blocks.append((self.converted, block))
            self.converted += len(block)
