"""Many streams through one recogniser, in batches. It has no clock, socket or thread."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spkd.dsp import RATE
from spkd.tracking import frontend, reembedding
from spkd.tracking.filter import Beam, advance, revise
from spkd.tracking.guests import Guests, limit_memory
from spkd.tracking.policy import Answer
from spkd.tracking.segmenter import Output, Segment
from spkd.tracking.statistics import Statistics, embed
from spkd.tracking.stream import Stream
from spkd.tracking.tracker import Tracker
from spkd_client import limits
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields

if TYPE_CHECKING:
    from spkd.tracking.recogniser import Recogniser

_STREAMS_AT_ONCE = 64  # More would spill from the processor's cache.
_REMEMBERED_RUNS = 4 * limits.MAX_STREAMS


class _Due(NamedTuple):
    tracker: Tracker
    t: float
    segment: Segment
    row: int  # in the batch's statistics


class Pipeline:
    """With `live=False` it skips the provisional decisions. Turns and answers are the same."""

    def __init__(self, recogniser: Recogniser, live: bool = True) -> None:
        self._recogniser = recogniser
        self._live = live
        self._streams: dict[Stream, None] = {}
        self._fed: set[Stream] = set()
        self._guest_counts: dict[tuple[str, int], int] = {}  # of closed runs, which may resume

    def open(self, name: str, run: int = 0, rate: int = RATE, offset: int = 0) -> Stream:
        """`offset` is where the first sample lies on the stream's clock."""
        if not limits.MIN_RATE <= rate <= limits.MAX_RATE:
            raise SpkdError(
                f"the rate must be {limits.MIN_RATE} to {limits.MAX_RATE} Hz, not {rate}"
            )
        tracker = Tracker(self._recogniser, Guests(self._guest_counts.pop((name, run), 0)))
        stream = Stream(name, run, frontend.FrontEnd(rate, offset, self._live), tracker, self._fed)
        self._streams[stream] = None
        self._fed.add(stream)
        return stream

    def step(self) -> list[Fields]:
        """Analyse all that has been fed. Each stream's events come in order."""
        streams = sorted(self._fed, key=lambda stream: stream.name)
        self._fed.clear()
        frontend.segment(self._recogniser.engine, (stream.front_end for stream in streams))
        due = [stream for stream in streams if stream.front_end.segmenter.output]
        for first in range(0, len(due), _STREAMS_AT_ONCE):
            self._track(due[first : first + _STREAMS_AT_ONCE])
        return self._events(streams)

    def close(self, stream: Stream) -> tuple[list[Fields], Answer]:
        """The stream's last events, and who was in front in it."""
        stream.front_end.resampler.finish()
        frontend.segment(self._recogniser.engine, [stream.front_end])
        stream.front_end.segmenter.finish(stream.t)
        self._track([stream])
        del self._streams[stream]
        self._fed.discard(stream)
        if count := stream.tracker.guests.count:
            self._guest_counts[stream.name, stream.run] = count
            if len(self._guest_counts) > _REMEMBERED_RUNS:
                del self._guest_counts[next(iter(self._guest_counts))]
        return [*self._events([stream]), stream.announcement("ended")], stream.tracker.result()

    def swap(self, recogniser: Recogniser) -> None:
        """Go on with other voices. The next step says what that changes."""
        if recogniser.answers_as(self._recogniser):
            return  # Judging a turn again in mid-course could move its boundaries.
        former, self._recogniser = self._recogniser.scorer, recogniser
        self._fed.update(self._streams)
        convert = recogniser.scorer.converter(former)
        for stream in self._streams:
            if recogniser.scorer.space == former.space:
                stream.tracker.swap(recogniser, convert)
            else:
                stream.front_end.segmenter.discard()
                stream.tracker.restart(recogniser)

    def _track(self, streams: Sequence[Stream]) -> None:
        """Embed all new segments at once, and then take one from each stream at a time."""
        queues, rows = [], list[list[np.ndarray]]()
        for stream in streams:
            segmenter = stream.front_end.segmenter
            output, segmenter.output = segmenter.output, []
            queues.append(self._in_order(stream.tracker, output, len(rows)))
            rows += (what.rows for _, what in output if isinstance(what, Segment))
        statistics = embed(self._recogniser.scorer.gallery, rows) if rows else None
        while due := [each for queue in queues if (each := next(queue, None))]:
            assert statistics
            self._advance(due, statistics[[each.row for each in due]])

    @staticmethod
    def _in_order(tracker: Tracker, output: Output, row: int) -> Iterator[_Due]:
        """The segments. The signals between them are dealt with in passing."""
        for t, what in output:
            if isinstance(what, Segment):
                yield _Due(tracker, t, what, row)
                row += 1
            else:
                tracker.signal(t, what)

    def _advance(self, due: Sequence[_Due], statistics: Statistics) -> None:
        recogniser, trackers = self._recogniser, [each.tracker for each in due]
        pauses = np.array([each.segment.pause for each in due], np.float32)
        beam, runs = Beam.join([t.beam for t in trackers]), [t.speakers for t in trackers]
        beam = advance(recogniser.scorer, beam, statistics, pauses, runs)
        for stream, (tracker, _, segment, _) in enumerate(due):
            if not segment.is_provisional:
                tracker.extend(segment, beam.of_stream(stream))
        self._reembed(due, beam)
        answers = recogniser.decide(beam, [tracker.held.answer for tracker in trackers])
        speakers = beam.expect(beam.speakers)
        for (tracker, t, segment, _), answer, own in zip(due, answers, speakers, strict=True):
            tracker.decide(t, answer, own, segment.is_provisional)

    def _reembed(self, due: Sequence[_Due], beam: Beam) -> None:
        """Replace the statistics of the likeliest turns that need it, in `beam` too."""
        scorer, best, turns = self._recogniser.scorer, beam.best, {}
        likeliest = np.arange(len(due)), best
        in_doubt = reembedding.in_doubt(beam.profile.members[likeliest], beam.speakers[likeliest])
        blocks = beam.statistics.blocks[likeliest].tolist()
        for stream in np.flatnonzero(in_doubt).tolist():
            tracker, _, segment, _ = due[stream]
            span = tracker.smoother.paths[best[stream]].open
            if span and not segment.is_provisional and reembedding.is_due(blocks[stream], segment):
                turns[stream] = span.segments
        if not turns:
            return
        streams = list(turns)
        some = Beam.join([due[stream].tracker.beam for stream in streams])
        some.statistics[np.arange(len(streams)), best[streams]] = reembedding.reembed(
            scorer.gallery, list(turns.values())
        )
        some = revise(scorer, some, some.statistics, [due[s].tracker.speakers for s in streams])
        beam.profile.members[streams], beam.speakers[streams] = some.profile.members, some.speakers
        for row, stream in enumerate(streams):
            due[stream].tracker.beam = some.of_stream(row)

    def _events(self, streams: Sequence[Stream]) -> list[Fields]:
        events = [event for stream in streams for event in stream.take_events()]
        if self._recogniser.tells_guests and any(
            event["type"] == "turn" and event["guest"] for event in events
        ):
            limit_memory([stream.tracker.guests for stream in self._streams])
        return events
