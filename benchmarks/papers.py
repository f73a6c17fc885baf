"""Runs both papers' protocols, and prints the tables of docs/published-methods.md as Markdown.

    python benchmarks/papers.py SPEECH [--model ONNX]

SPEECH has enroll/SPEAKER, with 30 s of one chapter, and test/SPEAKER, with other chapters.
"""

import itertools
import time
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import soxr
from scipy import stats

from spkd.cli.progress import progress_bar
from spkd.dsp import RATE, augment
from spkd.dsp.vad import analyse
from spkd.engines.enrolment import as_recorded, hiss
from spkd.engines.published.averaged import AveragedEngine
from spkd.engines.published.measures import MEASURES
from spkd.engines.published.projected import ENROLLED_ECHO_S, ENROLLED_SNR_DB, ProjectedEngine, echo
from spkd.lab.corpus import read_people
from spkd.lab.evaluation.material import clips
from spkd.model_files.loading import find_calibration, load_engine
from spkd.tracking import Pipeline, Recogniser, Voice
from spkd.tracking.frontend import segments_of
from spkd.tracking.reembedding import reembed
from spkd.tracking.statistics import Statistics, block_rows, embed

ENROLLED_S = 20  # The rest of the chapter is for tests.
SOURCES = ("same chapter", "other chapters")
ROSTERS = (10, 20)
KINDS, PROJECTIONS, MAIN = ("lpc", "lpcc"), ("pca-gmm", "ica-gmm"), ("gmm", "neural")
AVERAGED = [f"{kind}-{measure}" for kind in KINDS for measure in MEASURES]
COMPENSATED, ALL_FRAMES = "+compensated", ", all frames"
PUBLISHED, CORRECTED = ", published rule", ", corrected rule"


@dataclass(frozen=True)
class Protocol:
    name: str
    roster: int
    lengths_s: dict  # how many tests of each
    columns: list
    figures: dict  # the paper's, in percent


THESIS = Protocol(
    "thesis",
    10,
    {2.5: 4},
    ["clean", "30 dB", "20 dB", "10 dB", "0 dB", *(f"echo 0.{n}" for n in (25, 30, 35, 40))],
    {
        "pca-gmm": [90.5, 87, 76.7, 62.41, 40.33, 88, 80.33, 75.45, 72.43],
        "ica-gmm": [94.12, 89.6, 85.5, 70, 51, 90, 85, 78.33, 75],
    },
)
PAPER = Protocol(
    "SVD paper",
    20,
    {1: 2, 2: 2, 3: 2},
    ["clean", "20 dB", "15 dB", "10 dB", "5 dB", "0 dB"],
    {
        "lpc-euclidean": [88.25, 28.5, 18.25, 15.25, 13.75, 10],
        "lpc-weighted": [87.75, 29.25, 19, 11.5, 5.5, 5],
        "lpc-mahalanobis": [93, 87.5, 65.5, 35.75, 22, 5.5],
        "lpc-svd": [88.75, 71.25, 56.75, 36, 12, 5.25],
        "lpcc-euclidean": [91.75, 78.5, 55.25, 31, 21.25, 11.5],
        "lpcc-weighted": [92.5, 80.25, 52.75, 34.5, 25.25, 21],
        "lpcc-mahalanobis": [94.75, 81.75, 57.25, 32.25, 11.25, 5],
        "lpcc-svd": [94, 88.25, 80, 64.5, 45.25, 32],
        "lpc-euclidean+compensated": [np.nan, 29.75, 18, 16, 13.75, 12],
        "lpc-weighted+compensated": [np.nan, 30, 19.5, 13, 7.5, 5.5],
        "lpc-mahalanobis+compensated": [np.nan, 89.5, 73.75, 50.25, 33.75, 5.5],
        "lpc-svd+compensated": [np.nan, 72.25, 57.5, 37, 13.75, 5],
        "lpcc-euclidean+compensated": [np.nan, 80.25, 60.25, 36.25, 26.25, 17.25],
        "lpcc-weighted+compensated": [np.nan, 82.25, 57.25, 39.5, 30.75, 23.75],
        "lpcc-mahalanobis+compensated": [np.nan, 82.5, 60, 37.25, 20.25, 5],
        "lpcc-svd+compensated": [np.nan, 88.25, 80, 65.5, 49.5, 35.5],
    },
)
PROTOCOLS = (THESIS, PAPER)


def narrow(samples):
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def degraded(clip, column, echo_unit_s, rng):
    if column.endswith("dB"):
        noise = narrow(augment.white_noise(len(clip), rng))  # so that the SNR is that at 8 kHz
        return augment.add_noise(clip, noise, float(column.split()[0]))
    if column.startswith("echo"):
        return echo(float(column.split()[1]) * echo_unit_s)(clip, rng)
    return clip


class Experiment:
    """Every test is scored against every speaker once. Rosters are drawn from those scores."""

    def __init__(self, speech, speakers, model, echo_unit_s):
        self.rng, self.echo_unit_s = np.random.default_rng(0), echo_unit_s
        people = [person for person in read_people(speech) if person.enrolment]
        people = [people[i] for i in self.rng.permutation(len(people))[:speakers]]
        chapters = [narrow(np.concatenate(person.enrolment)) for person in people]
        self.enrolments = [chapter[: ENROLLED_S * RATE] for chapter in chapters]
        self.audio = {
            SOURCES[0]: [[chapter[ENROLLED_S * RATE :]] for chapter in chapters],
            SOURCES[1]: [list(map(narrow, person.tests)) for person in people],
        }
        self.beaten = {}  # each test's speaker and the rivals beaten, by cell and method

        self.live = {name: self.enrol(load_engine(name)) for name in ("gmm", *PROJECTIONS)}
        if model:
            self.live["neural"] = self.enrol(load_engine("neural", model))
        # A family is the recognisers that can share the statistics of a test.
        self.families = [({name: each}, False) for name, each in self.live.items()]
        for kind, variant in itertools.product(KINDS, ("", COMPENSATED, ALL_FRAMES)):
            every_frame, family, voices = variant == ALL_FRAMES, {}, None
            for measure in MEASURES:
                name = f"{kind}-{measure}{variant}"
                engine = AveragedEngine(name.removesuffix(ALL_FRAMES), every_frame)
                voices = voices or self.voices(engine)
                family[name] = Recogniser(engine, None, voices)
            self.families.append((family, every_frame))
        self.thesis = {
            "clean": self.as_in_thesis(as_recorded),
            "dB": self.as_in_thesis(hiss(ENROLLED_SNR_DB + 3)),  # Half of it lies above 4 kHz.
            "echo": self.as_in_thesis(echo(ENROLLED_ECHO_S * 1000 * echo_unit_s)),
        }

    def voices(self, engine, most=None):
        voiceprints = (engine.voiceprint([audio]) for audio in self.enrolments[:most])
        return [Voice(str(i), each, ENROLLED_S) for i, each in enumerate(voiceprints)]

    def enrol(self, engine, most=None):
        return Recogniser(engine, find_calibration(engine), self.voices(engine, most))

    def as_in_thesis(self, condition):
        families = []
        for name in PROJECTIONS:
            voices = self.voices(ProjectedEngine(name, [condition], every_frame=True))
            for rule in (PUBLISHED, CORRECTED):
                engine = ProjectedEngine(name, every_frame=True, corrected=rule == CORRECTED)
                families.append(({name + rule: Recogniser(engine, None, voices)}, True))
        return families

    def run(self, progress):
        cells = len(SOURCES) * sum(len(protocol.columns) for protocol in PROTOCOLS)
        done = itertools.count(1)
        for protocol, source in itertools.product(PROTOCOLS, SOURCES):
            tests = [
                (speaker, clip)
                for speaker, audio in enumerate(self.audio[source])
                for length_s, count in protocol.lengths_s.items()
                for clip in clips(audio, length_s, count, self.rng)
            ]
            speakers = np.array([speaker for speaker, _ in tests])
            for column in protocol.columns:
                heard = [degraded(clip, column, self.echo_unit_s, self.rng) for _, clip in tests]
                families = self.families + next(f for k, f in self.thesis.items() if k in column)
                for family, every_frame in families:
                    for label, beaten in rank(family, every_frame, heard, speakers):
                        self.beaten[protocol.name, source, column, label] = speakers, beaten
                progress(next(done), cells)

    def accuracy(self, protocol, source, label, columns=None, roster=None):
        """(columns, speakers) percent, as the exact mean over every draw of the other speakers."""
        rivals, found = len(self.enrolments) - 1, []
        for column in columns or protocol.columns:
            speakers, beaten = self.beaten[protocol.name, source, column, label]
            drawn = min((roster or protocol.roster) - 1, rivals)
            wins = stats.hypergeom.pmf(drawn, rivals, beaten, drawn)
            found.append([100 * wins[speakers == each].mean() for each in np.unique(speakers)])
        return np.array(found)

    def labels(self):
        return list(dict.fromkeys(key[-1] for key in self.beaten))


def rank(family, every_frame, tests, speakers):
    """For each of the family, how many rivals the speaker beats. None, if no speech is found."""
    first = next(iter(family.values()))
    engine, gallery = first.engine, first.scorer.gallery
    statistics = Statistics.zeros(gallery, len(tests))
    for row, clip in enumerate(tests):
        if every_frame:
            statistics[row] = embed(gallery, [list(block_rows(engine, analyse(clip)))])[0]
        elif segments := segments_of(engine, clip):
            statistics[row] = reembed(gallery, [segments])[0]
    for label, recogniser in family.items():
        scorer = recogniser.scorer
        if recogniser.calibration and engine.name in MAIN:  # with their score normalisation
            scores = scorer.profile(statistics).members[:, :-1]
        else:
            scores = scorer.raw_scores(statistics)
        own = scores[np.arange(len(tests)), speakers, None]
        yield label, (scores < own).sum(axis=1) * (statistics.blocks > 0)


def table(title, heading, rows):
    print(f"### {title}\n")
    for row in (heading, ["---"] * len(heading), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def cells(*rows):
    """Several rows of figures in one, with slashes between them."""
    columns = zip(*rows, strict=True)
    return [" / ".join("-" if np.isnan(x) else f"{x:.0f}" for x in each) for each in columns]


def print_accuracy(experiment, protocol, groups):
    """Each group of labels is a row."""
    printed = [
        [f"`{group[0]}`", *cells(*(protocol.figures[label] for label in group))]
        for group in groups
        if group[0] in protocol.figures
    ]
    heading = ["method", *protocol.columns]
    table(f"The {protocol.name}: its own figures", heading, printed)
    for source in SOURCES:
        rows = [
            [
                f"`{group[0]}`",
                *cells(*(experiment.accuracy(protocol, source, each).mean(1) for each in group)),
            ]
            for group in groups
            if group[0] in experiment.labels()
        ]
        table(f"The {protocol.name}'s protocol: {source}", heading, rows)


def print_rosters(experiment):
    cases = list(itertools.product(PROTOCOLS, SOURCES))
    rows = [
        [
            f"`{label}`",
            *cells(
                *(
                    [experiment.accuracy(*case, label, roster=n).mean() for case in cases]
                    for n in ROSTERS
                )
            ),
        ]
        for label in (*AVERAGED, *PROJECTIONS, *MAIN)
        if label in experiment.labels()
    ]
    heading = ["engine", *(f"{protocol.name}, {source}" for protocol, source in cases)]
    table("Mean over the conditions, with 10 / 20 speakers", heading, rows)


def print_claims(experiment):
    noisy, rules = PAPER.columns[1:], (PUBLISHED, CORRECTED)
    claims = [
        *(
            (f"ICA over PCA{rule}", THESIS, None, [(f"ica-gmm{rule}", f"pca-gmm{rule}")])
            for rule in rules
        ),
        (
            "The corrected rule over the published one",
            THESIS,
            None,
            [(name + CORRECTED, name + PUBLISHED) for name in PROJECTIONS],
        ),
        *(
            (f"In noise, `{kind}-svd` over `{name}`", PAPER, noisy, [(f"{kind}-svd", name)])
            for kind in KINDS
            for name in AVERAGED
            if name.startswith(f"{kind}-") and not name.endswith("svd")
        ),
        (
            "In noise, compensation over none",
            PAPER,
            noisy,
            [(n + COMPENSATED, n) for n in AVERAGED],
        ),
        *(
            (f"{when}, voiced frames over all", PAPER, own, [(n, n + ALL_FRAMES) for n in AVERAGED])
            for when, own in (("Clean", ["clean"]), ("In noise", noisy))
        ),
    ]

    def verdict(protocol, columns, pairs, source):
        gains = np.mean(
            [
                experiment.accuracy(protocol, source, one, columns)
                - experiment.accuracy(protocol, source, other, columns)
                for one, other in pairs
            ],
            axis=(0, 1),
        )
        low, high = stats.ttest_1samp(gains, 0).confidence_interval()
        word = "held" if low > 0 else "reversed" if high < 0 else "not shown"
        return f"**{word}**: {gains.mean():+.1f} ({low:+.1f} to {high:+.1f})"

    rows = [[claim, *(verdict(*how, source) for source in SOURCES)] for claim, *how in claims]
    table("Claims", ["claim", *SOURCES], rows)


def print_targets(experiment):
    published = [label for label in experiment.labels() if label not in MAIN]
    for protocol in PROTOCOLS:

        def percent(source, label, protocol=protocol):
            return experiment.accuracy(protocol, source, label).mean(axis=1)

        def marked(found, met):
            return [f"{x:.1f}" + " (missed)" * (not ok) for x, ok in zip(found, met, strict=True)]

        best = np.max([percent(SOURCES[1], label) for label in published], axis=0)
        gmm = percent(SOURCES[1], "gmm")
        rows = [
            ["Best published method, other chapters", *(f"{x:.1f}" for x in best)],
            ["`gmm`, other chapters", *marked(gmm, gmm > best)],
        ]
        if "neural" in experiment.live:
            goal = 50 + np.nanmax(list(protocol.figures.values()), axis=0) / 2
            rows.append(["Half the errors of the best printed figure", *(f"{x:.1f}" for x in goal)])
            for source in SOURCES:
                neural = percent(source, "neural")
                rows.append([f"`neural`, {source}", *marked(neural, neural >= goal)])
        table(f"The main engines on the {protocol.name}'s protocol", ["", *protocol.columns], rows)


def print_speeds(experiment):
    """Of the live pipeline, for one stream."""
    audio = np.concatenate(experiment.enrolments[:3])
    rows = []
    for name in (*PROJECTIONS, "lpc-euclidean", "lpcc-mahalanobis", f"lpcc-svd{COMPENSATED}"):
        recogniser = experiment.enrol(load_engine(name), 20)
        rows.append([f"`{name}`", *(f"{speed(recogniser, audio, s):.0f}" for s in (0.1, 10))])
    heading = ["engine", "live, 100 ms at a time", "from a file"]
    table("Times real time on one core, with 20 speakers", heading, rows)


def speed(recogniser, audio, step_s):
    pipeline = Pipeline(recogniser)
    stream, start = pipeline.open("room"), time.process_time()
    for part in np.array_split(audio, round(len(audio) / RATE / step_s)):
        stream.feed(part)
        pipeline.step()
    return len(audio) / RATE / (time.process_time() - start)


@click.command(help=__doc__)
@click.argument("speech", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", type=click.Path(exists=True, path_type=Path), help="Adds `neural`.")
@click.option("--speakers", type=click.IntRange(2), help="Use only this many, for a quick run.")
@click.option("--echo-unit", type=click.Choice(["ms", "s"]), default="ms", help="Of the delays.")
def main(speech, model, speakers, echo_unit):
    with progress_bar("Testing") as progress:
        progress(0, None)
        experiment = Experiment(speech, speakers, model, {"ms": 0.001, "s": 1}[echo_unit])
        experiment.run(progress)
    print_claims(experiment)
    rules = [[name + rule] for rule in (PUBLISHED, CORRECTED, "") for name in PROJECTIONS]
    print_accuracy(experiment, THESIS, [*rules, *([name] for name in MAIN)])
    pairs = [[name, name + COMPENSATED] for name in AVERAGED]
    print_accuracy(experiment, PAPER, [*pairs, *([name] for name in (*PROJECTIONS, *MAIN))])
    print_rosters(experiment)
    print_targets(experiment)
    print_speeds(experiment)


if __name__ == "__main__":
    main()
