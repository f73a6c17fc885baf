"""Learns what an engine's scores mean, by logistic regression on simulated trials."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression

from spkd.dsp import Flags, Floats
from spkd.dsp.survey import survey
from spkd.engines import Engine, Population
from spkd.lab.corpus import Person, read_people, utterances
from spkd.lab.doubt import fit_doubt
from spkd.lab.trials import NOBODY, Trials, Utterance, simulate
from spkd.tracking.calibration import Calibration, Scale, scarcity
from spkd.tracking.evidence import lengths, qualities
from spkd.tracking.guests import SAME_ABOVE
from spkd_client.errors import SpkdError

FEWEST_SPEAKERS, _MOST_SPEAKERS = 12, 120
_FEWEST_S = 20
_RIVALS, _OTHERS = 8, 8  # of the wrong voices for each stretch: the closest, and some of the rest
# A fit is best near the odds that it is made for. Names are given at long odds.
_NAMING_PRIOR, _CONTINUITY_PRIOR, _REUNION_PRIOR = 0.02, 0.5, 0.1
_TOO_LITTLE = "there is too little speech to calibrate on; add recordings of each speaker"
_GUESTS_REUNITED = 0.7


def calibrate(
    engine: Engine, folder: Path, progress: Callable[[float, float], None] | None = None
) -> Calibration:
    people = [person for person in read_people(folder, _MOST_SPEAKERS) if _has_enough(person)]
    if (count := sum(bool(person.enrolment) for person in people)) < FEWEST_SPEAKERS:
        raise SpkdError(
            f"{folder} has enough speech of {count} speakers; calibration needs {FEWEST_SPEAKERS} "
            f"or more, each in a subfolder with {_FEWEST_S} s of speech or more"
        )
    # Whoever is in an engine's cohort scores low against themselves, so they take no trials.
    population = [[part] for person in people[::4] for part in utterances(person.tests, 4)[:12]]
    del people[::4]
    return calibrate_on(engine, people, population, [], progress)


def _has_enough(person: Person) -> bool:
    return sum(survey(x).speech_s for x in person.enrolment + person.tests) >= _FEWEST_S


def calibrate_on(
    engine: Engine,
    people: Sequence[Person],
    population: Population,
    noises: Sequence[Floats],
    progress: Callable[[float, float], None] | None = None,
) -> Calibration:
    tuning = engine.tune(population, noises)
    return fit(simulate(engine, tuning, people, noises, progress or (lambda done, total: None)))


def fit(trials: Trials) -> Calibration:
    rng = np.random.default_rng(0)
    naming, per_scarcity = _fit_naming(trials, rng)
    continuity, _ = _fit_pairs(trials, *_continuations(trials.utterances, rng), _CONTINUITY_PRIOR)
    reunion, reunited = _fit_pairs(trials, *_reunions(trials.utterances), _REUNION_PRIOR)
    recogniser = trials.recogniser
    tells_guests = bool((reunited > SAME_ABOVE).mean() > _GUESTS_REUNITED)
    identity, tuning = recogniser.engine.identity, recogniser.tuning
    calibration = Calibration(
        identity, tuning, naming, per_scarcity, naming, continuity, reunion, tells_guests
    )
    return replace(calibration, doubt=fit_doubt(calibration, trials, rng))


def _fit_naming(trials: Trials, rng: Generator) -> tuple[Scale, Floats]:
    heard = [(each, row) for each in trials.utterances for row in each.stretches(rng)]
    evidence = np.array([row for _, row in heard])
    person, home = np.array([(each.person, each.home) for each, _ in heard]).T[..., None]
    scores, is_own = trials.recogniser.scores(evidence), person == trials.person
    is_housemate = (home == trials.home) & (home != NOBODY)

    ranks = np.where(is_own, np.inf, -scores).argsort(axis=1).argsort(axis=1)
    chance = np.where(is_own | is_housemate | (ranks < _RIVALS), 1, _OTHERS / len(trials.person))
    weights = np.asarray(1 / np.minimum(chance, 1), np.float32)
    rows, voices = np.nonzero(rng.random(scores.shape) < chance)

    found = qualities(evidence, lengths(evidence[:, trials.recogniser.vector]))
    scale = _blank_scale(found)
    lack = scarcity(np.array([voice.speech_s for voice in trials.voices], np.float32))
    terms = np.column_stack([scale.terms(found)[rows], lack[voices]])
    picked = rows, voices
    fitted = _regress(terms, scores[picked], is_own[picked], weights[picked], _NAMING_PRIOR)
    return replace(scale, weights=fitted[:-1]), fitted[-1]


Pairs = tuple[Floats, Floats, Flags]  # two stretches of speech, and whether they are one person's


def _continuations(heard: Sequence[Utterance], rng: Generator) -> Pairs:
    """The speech so far, and then either what came next or as much of a housemate's."""
    pairs = []
    for together in _by_home(heard):
        for own in together:
            others = [other for other in together if other.person != own.person]
            pieces = [piece for other in others for piece in other.pieces[1:]]
            glimpses = [glimpse for other in others for _, glimpse in other.glimpses]
            for following, rivals in (enumerate(own.pieces), pieces), (own.glimpses, glimpses):
                for end, sequel in following:
                    if end and rivals:
                        so_far = own.pieces[rng.integers(end) * (rng.random() < 0.5) : end].sum(0)
                        rival = rivals[rng.integers(len(rivals))]
                        pairs += [(so_far, sequel, True), (so_far, rival, False)]
    return _columns(pairs)


def _reunions(heard: Sequence[Utterance]) -> Pairs:
    return _columns(
        [
            (
                one.pieces.sum(axis=0),
                other.pieces[: 2 + (i + j) % 8].sum(axis=0),
                one.person == other.person,
            )
            for together in _by_home(heard)
            for i, one in enumerate(together)
            for j, other in enumerate(together)
            if i != j
        ]
    )


def _by_home(heard: Sequence[Utterance]) -> list[list[Utterance]]:
    homes = defaultdict(list)
    for utterance in heard:
        homes[utterance.home].append(utterance)
    return [together for home, together in homes.items() if home != NOBODY]


def _columns(pairs: list[tuple[Floats, Floats, bool]]) -> Pairs:
    if not pairs:
        raise SpkdError(_TOO_LITTLE)
    first, second, same = zip(*pairs, strict=True)
    return np.array(first), np.array(second), np.array(same)


def _fit_pairs(
    trials: Trials, first: Floats, second: Floats, same: Flags, prior: float
) -> tuple[Scale, Floats]:
    """Also return the log-likelihood ratios of the pairs that are one person's."""
    cosines, found = trials.recogniser.pair(first, second)
    scale = _blank_scale(found)
    weights = _regress(scale.terms(found), cosines, same, np.ones_like(cosines), prior)
    scale = replace(scale, weights=weights)
    return scale, trials.recogniser.likeness(scale, first[same], second[same])


def _blank_scale(found: Floats) -> Scale:
    low, high = np.percentile(found, [0.5, 99.5], axis=0).astype(np.float32)
    return Scale(low, high + np.float32(1e-3), np.zeros(0, np.float32))


def _regress(terms: Floats, scores: Floats, same: Flags, weights: Floats, prior: float) -> Floats:
    """(terms, 2): what each adds to the slope and to the offset. The first term is one."""
    if same.all() or not same.any():
        raise SpkdError(_TOO_LITTLE)
    shares = np.where(same, prior / weights[same].sum(), (1 - prior) / weights[~same].sum())
    middle, spread = scores[same].mean() / 2 + scores[~same].mean() / 2, scores.std()
    columns = np.column_stack([terms * ((scores - middle) / spread)[:, None], terms[:, 1:]])
    model = LogisticRegression(solver="newton-cholesky")
    model.fit(columns.astype(float), same, sample_weight=weights * shares * same.sum() / prior / 4)
    slopes, offsets = np.split(model.coef_[0], [terms.shape[1]])
    offsets = np.r_[model.intercept_ - np.log(prior / (1 - prior)), offsets]
    return np.column_stack([slopes / spread, offsets - slopes * middle / spread]).astype(np.float32)
