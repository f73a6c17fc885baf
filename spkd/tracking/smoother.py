"""Turns in hindsight: a fixed-lag backtrace of one stream's beam."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from spkd.tracking.filter import HYPOTHESES
from spkd.tracking.segmenter import Segment
from spkd.tracking.statistics import Statistics

LAG = 4  # segments that follow a boundary before it is final
LONGEST_BLOCKS = 600  # A monologue is reported as it goes on.
_KEPT_BLOCKS = 100


@dataclass(slots=True)
class Span:
    """A turn, as one hypothesis has it."""

    start: int  # in frames
    end: int = 0
    blocks: int = 0
    last: int = 0  # the number of its last segment
    segments: list[Segment] = field(default_factory=list)  # its first seconds


Finished = tuple[Span, Statistics]


@dataclass(slots=True)
class Path:
    finished: list[Finished] = field(default_factory=list)  # but not final yet
    open: Span | None = None

    def closed(self, statistics: Statistics) -> list[Finished]:
        """All of its turns, if the open one ends here with these statistics."""
        if not self.open:
            return self.finished.copy()
        span = replace(self.open, segments=self.open.segments.copy())
        return [*self.finished, (span, statistics.copy())]


class Smoother:
    """`paths` has the turns that lead to each of the beam's hypotheses."""

    def __init__(self) -> None:
        self.paths = [Path() for _ in range(HYPOTHESES)]
        self._segments = 0

    def add(self, segment: Segment, fresh: int, parent: int, statistics: Statistics) -> None:
        """The hypothesis `fresh` now starts here, after `parent`, which had those statistics."""
        self._segments += 1
        self.paths[fresh] = Path(self.paths[parent].closed(statistics))
        for path in self.paths:
            span = path.open = path.open or Span(segment.start)
            if span.blocks < _KEPT_BLOCKS:
                span.segments.append(segment)
            span.end, span.last = segment.end, self._segments
            span.blocks += len(segment.rows)

    def settle(self, best: int, statistics: Statistics) -> tuple[list[Finished], list[int]]:
        """The turns that are final now, and the hypotheses that contradict them."""
        path = self.paths[best]
        if path.open and path.open.blocks >= LONGEST_BLOCKS:
            return self.flush(best, statistics), [h for h in range(HYPOTHESES) if h != best]
        final = [turn for turn in path.finished if self._segments - turn[0].last >= LAG]
        if not final:
            return [], []
        boundary, contrary = final[-1][0].last, []
        for hypothesis, other in enumerate(self.paths):
            if any(span.last == boundary for span, _ in other.finished):
                other.finished = [turn for turn in other.finished if turn[0].last > boundary]
            else:
                self.paths[hypothesis] = Path()
                contrary.append(hypothesis)
        return final, contrary

    def flush(self, best: int, statistics: Statistics) -> list[Finished]:
        """No more hindsight will come."""
        turns = self.paths[best].closed(statistics)
        self.paths = [Path() for _ in range(HYPOTHESES)]
        return turns

    def spans(self, hypothesis: int) -> Iterator[Span]:
        path = self.paths[hypothesis]
        yield from (span for span, _ in path.finished)
        yield from filter(None, [path.open])
