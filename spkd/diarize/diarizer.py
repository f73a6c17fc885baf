"""Diarise recordings one after another."""

from collections.abc import Iterable, Sequence

from scipy.optimize import linear_sum_assignment

from spkd.diarize.chunk import Chunk
from spkd.diarize.clustering import MOST_SPEAKERS, Clustering
from spkd.diarize.naming import name_speakers, name_turns
from spkd.diarize.result import Diarization
from spkd.diarize.scoring import Scoring, Statistics
from spkd.diarize.segmentation import SegmentationModel
from spkd.diarize.selection import agreeing_spans, speech_in
from spkd.diarize.similarity import ONE_PERSON_ABOVE, Similarity
from spkd.diarize.sources import Source
from spkd.diarize.speakers import NOBODY
from spkd.diarize.turns import Span, Turn, find_turns, total_s
from spkd.dsp import FRAME_S, RATE, Floats
from spkd.tracking import Answer, Recogniser
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields


class Diarizer:
    """A guest keeps one label over all the recordings of one diarizer."""

    def __init__(self, recogniser: Recogniser, model: SegmentationModel | None) -> None:
        self.recogniser, self.model = recogniser, model
        self._scoring = Scoring(recogniser)
        self._similarity = Similarity.of(recogniser.engine)
        self._people: list[Statistics] = []  # all who have been heard so far, enrolled or not

    def diarize(
        self, sources: Iterable[Source], stream: str, speakers: int | None = None
    ) -> Diarization:
        """`speakers` is their number, if it is known."""
        return self.diarize_chunks(self.chunks(sources, speakers), stream, speakers)

    def spans_at(self, chunks: Sequence[Chunk], result: Diarization, time: float) -> list[Span]:
        """Where whoever talks at that time surely talks alone."""
        alone = result.alone[result.speaker_at(time)]
        return agreeing_spans(self._scoring, self._similarity, chunks, alone, time)

    def voice_at(
        self,
        chunks: Sequence[Chunk],
        result: Diarization,
        sources: Iterable[Source],
        time: float,
        most_s: int,
    ) -> tuple[Floats, list[str]]:
        """That speech, from a second reading of the recording, and advice on enrolling it."""
        sure, advice = self.spans_at(chunks, result, time), []
        alone_s = total_s(result.alone[result.speaker_at(time)])
        if (left_s := alone_s - total_s(sure)) > max(2, alone_s / 5):
            advice.append(
                f"{left_s:.0f} s under the same label may be someone else's, so it is left out; "
                "if people share a label, give the number of speakers"
            )
        if not self.recogniser.tells_guests:
            advice.append(
                f"{self.recogniser.engine.name} can take alike people for one, and then names "
                "both; if that happens, undo this and enroll again after `spkd model pull`"
            )
        return speech_in(sure, sources, most_s * RATE), advice

    def chunks(self, sources: Iterable[Source], speakers: int | None) -> list[Chunk]:
        if speakers is not None and not 1 <= speakers <= MOST_SPEAKERS:  # before the long part
            raise SpkdError(f"the number of speakers must be from 1 to {MOST_SPEAKERS}")
        return [c for source in sources if (c := Chunk.of(source, self._scoring, self.model))]

    def diarize_chunks(
        self, chunks: Sequence[Chunk], stream: str, speakers: int | None
    ) -> Diarization:
        if not chunks:
            return Diarization(stream, [], {})
        clustering = Clustering(chunks, self._similarity, speakers)
        # If the number of speakers is given, there is nobody else.
        turns = [t for t in find_turns(clustering) if not (speakers and t.speaker == NOBODY)]
        return self._named(stream, clustering, turns) if turns else Diarization(stream, [], {})

    def _named(self, stream: str, clustering: Clustering, turns: Sequence[Turn]) -> Diarization:
        answers = name_speakers(self._scoring, clustering.speakers, turns)
        guests = {
            speaker: f"guest-{place + 1}"
            for speaker, place in self._places(clustering, turns).items()
            if not answers[speaker].speaker
        }
        events, alone = [], dict[str, list[Span]]()
        own_answers = name_turns(self._scoring, clustering, turns, answers)
        for turn, answer in zip(turns, own_answers, strict=True):
            events.append(_event(stream, turn, answer, guest := guests.get(turn.speaker)))
            if label := answer.speaker or guest:
                alone.setdefault(label, []).extend(turn.alone)
        return Diarization(stream, events, alone)

    def _places(self, clustering: Clustering, turns: Sequence[Turn]) -> dict[int, int]:
        """Each speaker's among the people. Members have one too, so enrolling shifts no label."""
        order = list(dict.fromkeys(turn.speaker for turn in turns if turn.speaker != NOBODY))
        heard, places = clustering.speakers.statistics[order], {}
        if self._people:
            alike = clustering.similarity(heard[:, None], Statistics.stack(self._people))
            margins = (alike - ONE_PERSON_ABOVE).clip(0)
            pairs = zip(*linear_sum_assignment(margins, maximize=True), strict=True)
            places = {row: int(place) for row, place in pairs if margins[row, place]}
        for row in range(len(order)):
            if row in places:
                self._people[places[row]] += heard[row]
            else:
                places[row] = len(self._people)
                self._people.append(heard[row])
        return {order[row]: place for row, place in places.items()}


def _event(stream: str, turn: Turn, answer: Answer, guest: str | None) -> Fields:
    return {
        "type": "turn",
        "stream": stream,
        "start": round(turn.start * FRAME_S, 2),
        "end": round(turn.end * FRAME_S, 2),
        "state": answer.state,
        "speaker": answer.speaker,
        "guest": guest,
        "confidence": answer.confidence,
        "level_db": round(float(turn.statistics.level_db), 1),
    }
