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
from spkd.lab.trials import NOBODY, Trials, Utterance, simulate
from spkd.tracking import Recogniser
from spkd.tracking.calibration import WRONG_NAMES, Calibration, Scale, scarcity
from spkd.tracking.evidence import lengths, qualities
from spkd.tracking.guests import SAME_ABOVE
from spkd_client.errors import SpkdError

FEWEST_SPEAKERS, _MOST_SPEAKERS = 12, 120
_FEWEST_S = 20
_RIVALS, _OTHERS = 8, 8  # of the wrong voices for each stretch: the closest, and some of the rest
_HOUSEMATE = 4  # how much more a wrong voice counts if it was enrolled in the same home
# A fit is best near the odds that it is made for. Names are given at long odds.
_NAMING_PRIOR, _CONTINUITY_PRIOR, _REUNION_PRIOR = 0.02, 0.5, 0.1
_TOO_LITTLE = "there is too little speech to calibrate on; add recordings of each speaker"
_GUESTS_REUNITED = 0.7
_ROSTERS, _ROSTER = 60, 10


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
    unset = np.zeros(len(WRONG_NAMES), np.float32)
    calibration = Calibration(
        identity, tuning, naming, per_scarcity, unset, unset, continuity, reunion, tells_guests
    )
    return _with_doubts(calibration, trials, rng)


def stretches(utterance: Utterance, rng: Generator) -> list[Floats]:
    """The evidence at a few moments of a turn, most of them early, when a name is in doubt."""
    found = list(utterance.others)
    for count in (1, 1, 2, 3, 5, 9):
        if count <= len(utterance.pieces):
            first = rng.integers(len(utterance.pieces) - count + 1) * (rng.random() < 0.6)
            found.append(utterance.pieces[first : first + count].sum(axis=0))
    return found


def _fit_naming(trials: Trials, rng: Generator) -> tuple[Scale, Floats]:
    heard = [(each, row) for each in trials.utterances for row in stretches(each, rng)]
    evidence = np.array([row for _, row in heard])
    person, home = np.array([(each.person, each.home) for each, _ in heard]).T[..., None]
    scores, is_own = trials.recogniser.scores(evidence), person == trials.person
    is_housemate = (home == trials.home) & (home != NOBODY)

    ranks = np.where(is_own, np.inf, -scores).argsort(axis=1).argsort(axis=1)
    chance = np.where(is_own | is_housemate | (ranks < _RIVALS), 1, _OTHERS / len(trials.person))
    weights = (np.where(is_housemate, _HOUSEMATE, 1) / np.minimum(chance, 1)).astype(np.float32)
    rows, voices = np.nonzero(rng.random(scores.shape) < chance)

    found = qualities(evidence, lengths(evidence[:, trials.recogniser.vector]))
    scale = _blank_scale(found)
    lack = scarcity(np.array([voice.speech_s for voice in trials.voices], np.float32))
    terms = np.column_stack([scale.terms(found)[rows], lack[voices]])
    picked = rows, voices
    fitted = _regress(terms, scores[picked], is_own[picked], weights[picked], _NAMING_PRIOR)
    return replace(scale, weights=fitted[:-1]), fitted[-1]


def _with_doubts(calibration: Calibration, trials: Trials, rng: Generator) -> Calibration:
    """Play everyone to rosters that lack them, and see how sure the wrong names get, and when."""
    heard = [(each.person, row) for each in trials.utterances for row in stretches(each, rng)]
    person, evidence = np.array([who for who, _ in heard]), np.array([row for _, row in heard])
    found = qualities(evidence, lengths(evidence[:, trials.recogniser.vector]))
    rows, chances = [], []
    for _ in range(_ROSTERS):
        chosen = rng.choice(len(trials.voices), _ROSTER, replace=False)
        few = Recogniser(trials.recogniser.engine, calibration, [trials.voices[i] for i in chosen])
        rows.append(np.flatnonzero(~np.isin(person, [NOBODY, *np.take(trials.person, chosen)])))
        posterior = few.posterior(few.carrier(trials.recogniser)(evidence[rows[-1]]))
        chances.append(posterior[:, :-1].max(axis=1).clip(1e-6, 1 - 1e-6))
    against = np.log(1 / np.concatenate(chances) - 1)
    terms = calibration.naming.terms(found)[np.concatenate(rows)]
    risk = LogisticRegression(C=0.1, solver="newton-cholesky")
    risk.fit(terms.astype(float), against <= (lenient := np.quantile(against, 0.03)))
    per_risk = (lenient - np.quantile(against, 0.003)) / np.log(10)
    latitude = (-per_risk * risk.coef_[0]).astype(np.float32)
    doubts = np.exp(np.quantile(against - terms @ latitude, WRONG_NAMES)).astype(np.float32)
    return replace(calibration, doubts=doubts, latitude=latitude)


Pairs = tuple[Floats, Floats, Flags]  # two stretches of speech, and whether they are one person's


def _continuations(heard: Sequence[Utterance], rng: Generator) -> Pairs:
    """The speech so far, and then either its next piece or a housemate's first."""
    pairs = []
    for together in _by_home(heard):
        for own in together:
            others = [other for other in together if other.person != own.person]
            for end in range(1, len(own.pieces)) if others else ():
                so_far = own.pieces[rng.integers(end) * (rng.random() < 0.5) : end].sum(axis=0)
                other = others[rng.integers(len(others))]
                openings = [other.pieces[0], *other.others[:-1]]
                interruption = [*openings, *other.pieces][
                    rng.integers(len(openings) + len(other.pieces))
                ]
                pairs += [(so_far, own.pieces[end], True), (so_far, interruption, False)]
            for glimpse in own.others[1:-1] if others else ():
                pairs.append((own.pieces[0], glimpse, True))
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
