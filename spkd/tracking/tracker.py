"""One stream's beam, smoother and speakers, and the decisions and turns that they give."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from spkd.dsp import Floats
from spkd.tracking import reembedding
from spkd.tracking.filter import Beam, revise
from spkd.tracking.guests import Guests, samples_of
from spkd.tracking.policy import LISTENING, SILENCE, Answer
from spkd.tracking.segmenter import Segment, Signal
from spkd.tracking.smoother import LONGEST_BLOCKS, Finished, Smoother, Span
from spkd.tracking.speakers import Cluster, Speakers, identify
from spkd.tracking.statistics import Statistics
from spkd_client.errors import SpkdError

if TYPE_CHECKING:
    from spkd.tracking.recogniser import Recogniser


@dataclass(frozen=True, slots=True)
class LiveAnswer:
    t: float
    answer: Answer
    guest: str | None = None


@dataclass(frozen=True, slots=True)
class FinalTurn:
    start: int  # in frames
    end: int
    answer: Answer
    guest: str | None
    cluster: Cluster
    blocks: int
    energy: float

    def goes_on_in(self, answer: Answer, cluster: Cluster | None) -> bool:
        is_alike = (answer.state, answer.speaker) == (self.answer.state, self.answer.speaker)
        return is_alike and (answer.state == "known" or cluster is self.cluster)


class Tracker:
    """`output` gathers what is to be said, in order."""

    def __init__(self, recogniser: Recogniser, guests: Guests) -> None:
        self.recogniser = recogniser
        self.beam = recogniser.empty_beam
        self.smoother = Smoother()
        self.speakers = Speakers(recogniser.scorer)
        self.guests = guests
        self.held = LiveAnswer(0.0, SILENCE)
        self.output: list[LiveAnswer | FinalTurn] = []
        self._is_provisional = False  # `held` rests on a segment that the beam does not have
        self._unreported: FinalTurn | None = None  # since the same speaker seems to go on

    @property
    def best(self) -> int:
        return int(self.beam.best[0])

    def signal(self, t: float, signal: Signal) -> None:
        if signal is Signal.ENDPOINT:
            self._finish(self.smoother.flush(self.best, self.beam.statistics[0, self.best]))
            self._report()
            self.beam = self.recogniser.empty_beam
        elif signal is Signal.HEARTBEAT:
            self._say(replace(self.held, t=t))
        else:
            self._say(LiveAnswer(t, LISTENING if signal is Signal.SPEECH_START else SILENCE))

    def extend(self, segment: Segment, beam: Beam) -> None:
        """Take up a final segment, and the beam that it has led to."""
        keeps_samples = self.recogniser.tells_guests and (
            segment.pause or self.held.answer.state != "known"
        )
        segment.samples = [x.astype(np.float16) for x in segment.samples] if keeps_samples else []
        segment.rows = list(np.array(segment.rows))  # A view would keep its whole batch.
        former, best = self.beam, self.best
        self.smoother.add(segment, int(former.weakest[0]), best, former.statistics[0, best])
        self.beam = beam

    def decide(self, t: float, answer: Answer, speakers: Floats, is_provisional: bool) -> None:
        """`speakers` has the probability of each place in `self.speakers`."""
        place = int(speakers.argmax())
        guest, cluster = None, self.speakers.clusters[place] if place else None
        if answer.state == "unknown" and self.recogniser.tells_guests:
            span = None if is_provisional else self.smoother.paths[self.best].open
            guest = self.guests.label(cluster, span, float(speakers[place]))
        self._is_provisional = is_provisional
        self._say(LiveAnswer(t, answer, guest))
        if not is_provisional:
            self._settle()
            if self._unreported and not self._unreported.goes_on_in(
                answer, cluster or self._unreported.cluster
            ):
                self._report()

    def result(self) -> Answer:
        """For the whole run: who was in front, and how many were heard."""
        speakers, scorer = self.speakers, self.recogniser.scorer
        if not (own := speakers.in_front(scorer)).any():
            return SILENCE
        pooled, answers = speakers.statistics.weighted_sums(own[None]), self._answers_by_speaker()
        [answer] = self.recogniser.policy.final(scorer.profile(pooled).members, pooled.blocks)
        others = {answers[place].speaker or place for place in speakers.voices() if not own[place]}
        return replace(answer, voices=1 + len(others - {answer.speaker}))

    def swap(self, recogniser: Recogniser, convert: Callable[[Statistics], Statistics]) -> None:
        """Go on with another roster of the same space. A name may be gone, or new."""
        self.recogniser, scorer = recogniser, recogniser.scorer
        self.speakers.convert(scorer, convert)
        self.beam = revise(scorer, self.beam, convert(self.beam.statistics), [self.speakers])
        for path in self.smoother.paths:
            path.finished = [(span, convert(statistics)) for span, statistics in path.finished]
        answers = dict(zip(self.speakers.clusters, self._answers_by_speaker(), strict=True))
        if (turn := self._unreported) and turn.answer.speaker not in (None, *recogniser.names):
            self._unreported = replace(turn, answer=answers[turn.cluster])
        answer = LISTENING
        if self.beam.statistics.blocks.any() and not self._is_provisional:
            [answer] = recogniser.decide(self.beam, [self.held.answer])
        strangers = (cluster for cluster, own in answers.items() if not own.speaker)
        self.guests.keep_only(strangers, newcomers=not answer.speaker)
        self._reconsider(answer)

    def restart(self, recogniser: Recogniser) -> None:
        """Go on with another engine, to which the statistics so far mean nothing."""
        self.signal(self.held.t, Signal.ENDPOINT)
        for index, said in enumerate(self.output):
            if said.answer.speaker not in (None, *recogniser.names):
                self.output[index] = replace(said, answer=LISTENING)
        self.recogniser, self.beam = recogniser, recogniser.empty_beam
        self.speakers = Speakers(recogniser.scorer)
        self.guests.keep_only([])
        self._reconsider(LISTENING)

    def guest_samples(self, label: str) -> list[Floats]:
        guest = next((each for each in self.guests if each.label == label), None)
        if not guest:
            raise SpkdError(f'the stream has no guest "{label}"; `spkd status` lists its guests')
        is_speaking = self.held.guest == label and not self._is_provisional
        latest = self.smoother.paths[self.best].open if is_speaking else None
        spans = self.smoother.spans(self.best)
        own = [span for span in spans if span is latest or self.guests.within(span) is guest]
        return guest.samples + [block for span in own for block in samples_of(span)]

    def _answers_by_speaker(self) -> list[Answer]:
        members, blocks = self.speakers.profile.members, self.speakers.statistics.blocks
        return self.recogniser.policy.final(members, blocks)

    def _reconsider(self, answer: Answer) -> None:
        was = self.held.answer
        if not was.candidates and was.state != "unknown":
            return
        if (answer.state, answer.speaker) == (was.state, was.speaker):
            self.held = replace(self.held, answer=answer)
        else:
            self._say(LiveAnswer(self.held.t, answer))

    def _settle(self) -> None:
        """Finish the turns that no later speech can change."""
        best = self.best
        turns, contrary = self.smoother.settle(best, self.beam.statistics[0, best])
        if contrary:
            self.beam = self.beam.without(contrary)
        self._finish(turns)

    def _finish(self, turns: Iterable[Finished]) -> None:
        for span, statistics in turns:
            turn, last = self._judge(span, statistics), self._unreported
            if last and last.blocks + turn.blocks > LONGEST_BLOCKS:
                last = None
            if last and last.goes_on_in(turn.answer, turn.cluster):
                weaker = min(last.answer, turn.answer, key=lambda answer: answer.confidence)
                blocks, energy = last.blocks + turn.blocks, last.energy + turn.energy
                turn = replace(turn, start=last.start, answer=weaker, blocks=blocks, energy=energy)
            else:
                self._report()
            self._unreported = turn
            if turn.blocks >= LONGEST_BLOCKS:
                self._report()

    def _judge(self, span: Span, statistics: Statistics) -> FinalTurn:
        """Name a finished turn, and add it to its speaker."""
        scorer, statistics = self.recogniser.scorer, statistics[None, None]
        found = identify(scorer, statistics, [self.speakers])
        if reembedding.is_due_at_end(statistics[0, 0]) and reembedding.in_doubt(
            found.profile.members, found.speakers
        ):
            statistics = reembedding.reembed(scorer.gallery, [span.segments])[None]
            found = identify(scorer, statistics, [self.speakers])
        [answer] = self.recogniser.policy.final(found.profile.members[0], statistics.blocks[0])
        place = int(found.speakers.argmax())
        cluster = self.speakers.add(scorer, place, statistics[0, 0], span.blocks)
        guest = None
        if self.recogniser.tells_guests:
            guest = self.guests.settle(cluster, span, answer.state, float(found.speakers.max()))
            self.guests.keep_only(self.speakers.clusters)
        energy = float(statistics.energy[0, 0] / statistics.blocks[0, 0]) * span.blocks
        return FinalTurn(span.start, span.end, answer, guest, cluster, span.blocks, energy)

    def _report(self) -> None:
        if self._unreported:
            self.output.append(self._unreported)
        self._unreported = None

    def _say(self, held: LiveAnswer) -> None:
        self.held = held
        self.output.append(held)
