"""Many streams through one recogniser. It has no clock, socket or thread of its own."""

from collections.abc import Iterator, Sequence

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.tracking import changes
from spkd.tracking.cutter import LIVE, WHOLE, Piece
from spkd.tracking.ear import Ear, listen, weigh
from spkd.tracking.guests import Guests
from spkd.tracking.recogniser import Answer, Recogniser
from spkd.tracking.second_hearing import hear_again
from spkd.tracking.stream import Event, Stream
from spkd_client import limits
from spkd_client.errors import SpkdError

_STREAMS_AT_ONCE = 64  # More would spill from the processor's cache.
_GUEST_BLOCKS = 10_000  # of sound for all streams together: 32 MB


class Pipeline:
    """With `live=False` there are no decisions or turns, and `close` gives a better answer."""

    def __init__(self, recogniser: Recogniser, live: bool = True) -> None:
        self._recogniser = recogniser
        self._pace = LIVE if live else WHOLE
        self._streams: dict[Stream, None] = {}
        self._fed: set[Stream] = set()

    def open(self, name: str, run: int = 0, rate: int = RATE, offset: int = 0) -> Stream:
        """`offset` is where the first sample lies on the stream's clock."""
        if not limits.MIN_RATE <= rate <= limits.MAX_RATE:
            raise SpkdError(
                f"the rate must be {limits.MIN_RATE} to {limits.MAX_RATE} Hz, not {rate}"
            )
        ear = Ear(self._pace, rate, offset)
        stream = Stream(name, run, ear, changes.no_starts(self._recogniser), self._fed)
        stream.announce("started")
        self._streams[stream] = None
        self._fed.add(stream)
        return stream

    def step(self) -> list[Event]:
        """Hear all that has been fed. Each stream's events come in order."""
        streams = sorted(self._fed, key=lambda stream: stream.name)
        self._fed.clear()
        listen(self._recogniser.engine, (stream.ear for stream in streams))
        self._follow([stream for stream in streams if stream.ear.cutter.cues])
        return self._collect(streams)

    def close(self, stream: Stream) -> tuple[list[Event], Answer]:
        """The stream's last events, and who spoke in it, taken as a whole."""
        stream.ear.intake.finish()
        listen(self._recogniser.engine, [stream.ear])
        stream.ear.cutter.finish(stream.t)
        self._follow([stream])
        stream.announce("ended")
        del self._streams[stream]
        self._fed.discard(stream)
        return self._collect([stream]), self._recogniser.answer(stream.total)

    def swap(self, recogniser: Recogniser) -> None:
        """Go on with other voices. The next step says what that changes."""
        former, self._recogniser = self._recogniser, recogniser
        self._fed.update(self._streams)
        carry = recogniser.carrier(former)
        for stream in self._streams:
            if recogniser.space == former.space:
                stream.starts = changes.carried(former, recogniser, stream.starts, carry)
                for holder in filter(None, [stream.ledger.open, *stream.ledger.waiting]):
                    holder.evidence = carry(holder.evidence)
                stream.total = 0 if isinstance(stream.total, int) else carry(stream.total)
                stream.strangers.drop_enrolled(recogniser)
            else:
                stream.end_turn(former)
                stream.ear.cutter.forget()
                stream.starts, stream.total = changes.no_starts(recogniser), 0
                stream.strangers.all.clear()
            stream.reconsider(recogniser)

    def _follow(self, streams: Sequence[Stream]) -> None:
        for first in range(0, len(streams), _STREAMS_AT_ONCE):
            some = streams[first : first + _STREAMS_AT_ONCE]
            weigh(self._recogniser.gallery, [stream.ear for stream in some], self._pace)
            queues = {stream: self._pieces(stream) for stream in some}
            while due := [(s, *cue) for s, queue in queues.items() if (cue := next(queue, None))]:
                self._advance(*zip(*due, strict=True))
                queues = {stream: queues[stream] for stream, _, _ in due}

    def _pieces(self, stream: Stream) -> Iterator[tuple[float, Piece]]:
        """Those that need a decision. The signs between them are dealt with in passing."""
        cues, stream.ear.cutter.cues = stream.ear.cutter.cues, []
        for t, cue in cues:
            if isinstance(cue, Piece):
                if not cue.is_glimpse:
                    stream.total = stream.total + cue.evidence
                if self._pace.is_live:
                    yield t, cue
            elif self._pace.is_live:
                stream.notice(self._recogniser, t, cue)

    def _advance(
        self, streams: Sequence[Stream], times: Sequence[float], pieces: Sequence[Piece]
    ) -> None:
        recogniser = self._recogniser
        starts: Floats = np.array([stream.starts for stream in streams])
        changes.advance(recogniser, starts, pieces)
        if recogniser.gallery.needs_context:
            hear_again(recogniser, starts, pieces, [stream.recent for stream in streams])
        held = [stream.held for stream in streams]
        answers = changes.answers(recogniser, starts, held, [piece.is_glimpse for piece in pieces])
        for stream, t, piece, answer, own, cuts in zip(
            streams, times, pieces, answers, starts, changes.likeliest_cuts(starts), strict=True
        ):
            stream.decide(recogniser, t, answer, own)
            stream.is_settled = not piece.is_glimpse
            if stream.is_settled:
                stream.starts[:] = own
                stream.record(recogniser, piece, cuts)

    def _collect(self, streams: Sequence[Stream]) -> list[Event]:
        events = []
        for stream in streams:
            events += stream.events
            stream.events.clear()
        if self._recogniser.tells_guests and any(
            e["type"] == "turn" and e["guest"] for e in events
        ):
            Guests.ration([stream.strangers for stream in self._streams], _GUEST_BLOCKS)
        return events
