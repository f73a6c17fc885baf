"""Fits the tracker's parameters to simulated conversations, one stage after another.

Each stage scores with the real scorer, under what the stages before it have fitted.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from spkd.dsp import Flags, Floats
from spkd.engines import Engine
from spkd.lab.cohort import Cohort
from spkd.lab.regression import logistic, quantile
from spkd.lab.simulation import Conversation, TrueTurn
from spkd.tracking.calibration import Calibration, ScoreMap
from spkd.tracking.filter import Beam, transition_terms
from spkd.tracking.policy import WRONG_NAMES, threshold_terms
from spkd.tracking.scorer import Scorer, agreement_terms, pair_qualities
from spkd.tracking.segmenter import ENDPOINT
from spkd.tracking.speakers import NEW, Speakers, identify
from spkd.tracking.statistics import Statistics
from spkd_client.errors import SpkdError

_ROSTERS = 1, 1, 2, 3, 4, 8, 60  # their sizes, for each conversation
# For this share of rosters the cohort lacks their whole corpus, as it will lack some users' kind.
_UNSEEN = 0.25
# Brevity, shortness and the cohort score. With noise and bandwidth too, the fit takes any poor
# audio for a channel that is shared with the enrolment, and names far fewer callers.
_TARGET_QUALITIES = 3
_STRICT, _LENIENT = 0.005, 0.03  # shares of strangers; the threshold is a line through both
# An engine that confuses speakers follows the room, so its wrong names gather in a few places. Its
# threshold must hold in this share of the scenes, and not only on average.
_SCENES_HELD = 0.95
_IMPOSTORS_ABOVE = 0.25  # A level farther out would be set by a few scenes.
_TARGET_PRIOR, _SAME_PRIOR = 0.1, 0.2  # A fit is best near the odds that it is made for.
# A missed change gives one person's name to another. A false one costs less, provided that the
# engine tells speakers apart well enough to join the two turns again.
_MISSED_CHANGE_COST = 2
_GUEST_ERRORS = 0.08  # Strangers get labels only if fewer pairs of long turns are misjudged.


@dataclass(frozen=True)
class _Case:
    """A conversation, under one roster."""

    conversation: Conversation
    scorer: Scorer
    names: list[str]
    convert: Callable[[Statistics], Statistics]

    def stretches(self, rng: Generator) -> tuple[Statistics, Any, Any]:
        """Moments in turns, whole turns, and people's turns pooled; their speakers and turns."""
        found, pooled = [], dict[str, Statistics]()
        for number, turn in enumerate(self.conversation.turns):
            if turn.is_pure:
                moments = rng.integers(len(turn.pauses), size=2)
                own = [turn.whole, *(turn.so_far[moment] for moment in moments)]
                found += [(each, turn.speaker, number) for each in own]
                if turn.speaker in pooled:
                    pooled[turn.speaker] += turn.whole
                    found.append((pooled[turn.speaker], turn.speaker, -number))
                pooled.setdefault(turn.speaker, turn.whole)
        statistics, speakers, turns = zip(*found, strict=True)
        return self.convert(Statistics.stack(statistics)), np.array(speakers), np.array(turns)


def fit(engine: Engine, cohort: Cohort, conversations: Sequence[Conversation]) -> Calibration:
    calibration = Calibration(cohort.tuning, cohort.directions, tells_guests=engine.may_tell_guests)
    usable = [each for each in conversations if any(turn.is_pure for turn in each.turns)]
    for stage in (_fit_target, _fit_same_speaker, _fit_threshold, _fit_transition):
        rng = np.random.default_rng(0)
        cases = _cases(engine, calibration, cohort, usable, rng)
        calibration = stage(calibration, cases, rng)
    return calibration


def _cases(
    engine: Engine,
    calibration: Calibration,
    cohort: Cohort,
    conversations: Sequence[Conversation],
    rng: Generator,
) -> Iterator[_Case]:
    for conversation in conversations:
        voices, people = conversation.voices, conversation.people
        everyone = Scorer(engine, calibration, voices)
        for size in _ROSTERS:
            present = [voice for voice in voices if voice.name in people]
            absent = [voice for voice in voices if voice.name not in people]
            own = min(size, len(present) * 2 // 3)
            roster = [present[i] for i in rng.permutation(len(present))[:own]]
            roster += [absent[i] for i in rng.permutation(len(absent))[: size - own]]
            names = [voice.name for voice in roster]
            unseen = conversation.group if rng.random() < _UNSEEN else None
            masked = replace(calibration, cohort=cohort.without(people + names, unseen))
            scorer = Scorer(engine, masked, roster)
            if roster:
                yield _Case(conversation, scorer, names, scorer.converter(everyone))


def _fit_target(calibration: Calibration, cases: Iterator[_Case], rng: Generator) -> Calibration:
    """The score that impostors reach, and then what a score above that level means."""
    rows = []
    for case in cases:
        statistics, speakers, _ = case.stretches(rng)
        scores, is_own = case.scorer.raw_scores(statistics), speakers[:, None] == case.names
        speech, voice = np.nonzero(is_own | (rng.random(is_own.shape) < 2 / len(case.names)))
        qualities = case.scorer.profile(statistics).qualities[speech]
        by_roster = case.scorer.voice_terms[voice], case.scorer.others(scores)[speech, voice]
        own, is_stranger = (speech, voice), ~is_own.any(axis=1)[speech]
        rows.append((qualities, np.column_stack(by_roster), scores[own], is_own[own], is_stranger))
    qualities, by_roster, scores, is_own, is_stranger = _joined(rows)
    score_map = _range_of(qualities[:, :_TARGET_QUALITIES])
    by_speech = score_map.terms(qualities)
    terms = np.hstack([by_speech, by_roster])
    weights = quantile(terms[is_stranger], scores[is_stranger], _IMPOSTORS_ABOVE)
    return replace(
        calibration,
        impostor_by_speech=weights[: by_speech.shape[1]],
        impostor_by_voice=weights[by_speech.shape[1] : -1],
        impostor_by_others=weights[-1:],
        target=_fitted(score_map, by_speech, scores - terms @ weights, is_own, _TARGET_PRIOR),
    )


def _fit_same_speaker(
    calibration: Calibration, cases: Iterator[_Case], rng: Generator
) -> Calibration:
    """From pairs that share no audio: a stretch, and another from before its turn."""
    rows = []
    for case in cases:
        statistics, speakers, turns = case.stretches(rng)
        profile, is_same = case.scorer.profile(statistics), speakers[:, None] == speakers
        is_drawn = rng.random(is_same.shape) < np.where(is_same, 0.2, 0.03)
        first, second = np.nonzero((turns[:, None] > abs(turns)) & is_drawn)
        one, other = profile[first], profile[second]
        agreement = np.vecdot(one.members, other.members / case.scorer.prior)
        qualities = pair_qualities(one.qualities, other.qualities)
        is_long = np.minimum(statistics.blocks[first], statistics.blocks[second]) >= 15
        cosines = np.vecdot(one.direction, other.direction)
        rows.append((qualities, cosines, agreement, is_same[first, second], is_long))
    qualities, cosines, agreement, same, is_long = _joined(rows)
    score_map = _range_of(qualities)
    score_map = _fitted(score_map, terms := score_map.terms(qualities), cosines, same, _SAME_PRIOR)
    ratios = score_map.apply(cosines, terms)
    with_one = np.column_stack([terms[:, 0], agreement_terms(agreement)])
    offset, *weights = logistic(with_one, same, _SAME_PRIOR, base=ratios)
    score_map.weights[0, 1] += offset
    is_wrong = is_long & ((ratios > 0) != same)
    errors = np.mean([is_wrong[kind].sum() / max(is_long[kind].sum(), 1) for kind in (same, ~same)])
    tells_guests = bool(calibration.tells_guests and errors < _GUEST_ERRORS and is_long.any())
    return replace(
        calibration, same_speaker=score_map, agreement=np.array(weights), tells_guests=tells_guests
    )


def _fit_threshold(calibration: Calibration, cases: Iterator[_Case], rng: Generator) -> Calibration:
    """How sure of a name the scorer gets for strangers: a line in the logarithm of their share."""
    rows, largest = [], 1
    for case in cases:
        largest = max(largest, len(case.names))
        statistics, speakers, _ = case.stretches(rng)
        if len((strangers := statistics[~np.isin(speakers, case.names)]).rows):
            chance = case.scorer.profile(strangers).members[:, :-1].max(axis=1).clip(1e-6, 1 - 1e-6)
            terms = threshold_terms(strangers.blocks, len(case.names))
            scene = np.full(len(terms), id(case.conversation))
            rows.append((terms, np.log(chance / (1 - chance)), scene))
    terms, log_odds, scenes = _joined(rows)
    strict, lenient = (quantile(terms, log_odds, share) for share in (_STRICT, _LENIENT))
    slope = (lenient - strict) / np.log(_LENIENT / _STRICT)
    threshold = np.column_stack([slope, strict - slope * np.log(_STRICT)])
    if not calibration.tells_guests:
        excess = log_odds - terms @ threshold @ [np.log(WRONG_NAMES), 1]
        margins = [np.quantile(excess[scenes == each], 1 - WRONG_NAMES) for each in set(scenes)]
        threshold[0, 1] += max(0, np.quantile(margins, _SCENES_HELD))
    return replace(calibration, threshold=threshold.astype(np.float32), largest_roster=largest)


def _fit_transition(
    calibration: Calibration, cases: Iterator[_Case], rng: Generator
) -> Calibration:
    """Whether a segment goes on with the turn, given the true turns and speakers before it."""
    rows: list[tuple[Floats, Flags]] = []
    for case in cases:
        if rng.random() < 0.25:
            rows += _transitions(case)
    terms, goes_on = _joined(rows)
    _check(goes_on)
    weights = logistic(terms, goes_on)
    if calibration.tells_guests:
        weights[0] -= np.log(_MISSED_CHANGE_COST)
    return replace(calibration, transition=weights)


def _transitions(case: _Case) -> Iterator[tuple[Floats, Flags]]:
    speakers, places = Speakers(case.scorer), dict[str, int]()
    last: TrueTurn | None = None
    for turn in case.conversation.turns:
        finals = np.flatnonzero(np.logical_not(turn.is_provisional))
        before = np.searchsorted(finals, np.arange(len(turn.pauses))) - 1  # the last final one
        if last:
            if turn.pauses[0] < ENDPOINT:
                first = before < 0
                terms = _terms(case, speakers, last.so_far[[-1] * first.sum()], turn, first)
                yield terms, np.zeros(len(terms), bool)
            place = places.get(last.speaker, NEW)
            cluster = speakers.add(case.scorer, place, case.convert(last.whole), 1)
            places[last.speaker] = speakers.clusters.index(cluster)
        if (later := before >= 0).any():
            terms = _terms(case, speakers, turn.so_far[finals[before[later]]], turn, later)
            yield terms, np.ones(len(terms), bool)
        last = turn


def _terms(
    case: _Case, speakers: Speakers, so_far: Statistics, turn: TrueTurn, which: Flags
) -> Floats:
    """Each of those segments is treated as a stream, whose beam has one hypothesis."""
    so_far, segments = case.convert(so_far)[:, None], case.convert(turn.segments[which])
    runs = [speakers] * len(so_far.rows)
    before, own = (identify(case.scorer, each, runs) for each in (so_far, segments[:, None]))
    beam = Beam(np.zeros_like(so_far.blocks), so_far, before.profile, before.speakers)
    return transition_terms(case.scorer, beam, segments, own[:, 0], turn.pauses[which])[:, 0]


def _joined(rows: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
    _check(np.array([bool(rows), False]))
    return map(np.concatenate, zip(*rows, strict=True))


def _range_of(qualities: Floats) -> ScoreMap:
    _check(np.array([len(qualities) > 0, False]))
    low, high = np.percentile(qualities, [0.5, 99.5], axis=0).astype(np.float32)
    return ScoreMap(low, high + np.float32(1e-3), np.zeros(0, np.float32))


def _fitted(
    score_map: ScoreMap, terms: Floats, scores: Floats, same: Flags, prior: float
) -> ScoreMap:
    _check(same)
    middle, spread = scores[same].mean() / 2 + scores[~same].mean() / 2, scores.std()
    columns = np.hstack([terms, terms * ((scores - middle) / spread)[:, None]])
    offsets, slopes = np.split(logistic(columns, same, prior), 2)
    weights = np.column_stack([slopes / spread, offsets - slopes * middle / spread])
    return replace(score_map, weights=weights)


def _check(truth: Flags) -> None:
    if truth.all() or not truth.any():
        raise SpkdError(
            "there is too little speech to calibrate on; add recordings of each speaker"
        )
