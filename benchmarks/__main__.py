"""Speed, beside the peers, in one run: python -m benchmarks DATA

DATA holds speech/dev and models/campplus-zh-en.onnx. The tables come out as Markdown. It needs two
idle cores, `taskset`, the `bench`, `test` and `mic` extras, and PulseAudio.
"""

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import click
import numpy as np

from benchmarks import api, baselines, operations, roofline, verification
from benchmarks.load import MOST_LAG_S, load, most_held
from benchmarks.workload import ENGINES, OTHER_CORE, Workload

CURVES = {}


def streams(workload, engine):
    peer, build = baselines.PEERS[engine]
    costs = baselines.costs_s(build(workload), workload.talk(120))
    multiple = baselines.HOP_S / costs.mean()
    yield "the peer's multiple of real time", f"{multiple:.1f} ({peer})"
    outcomes = most_held(workload, engine, lambda outcome: print(outcome, file=sys.stderr))
    one, most = outcomes[0], [outcome for outcome in outcomes if outcome.is_held][-1]
    yield "streams held", f"{most.streams} ({most.streams / multiple:.1f} times the peer)"
    yield "p99 lag there", f"{most.p99_lag_s * 1000:.0f} ms"
    yield "p99 lag of one stream", f"{one.p99_lag_s * 1000:.1f} ms"
    yield "memory for each stream", f"{(most.memory_mb - one.memory_mb) / most.streams:.2f} MB"
    CURVES[f"spkd {engine}"] = [(outcome.streams, outcome.p99_lag_s) for outcome in outcomes]
    counts = np.unique(np.geomspace(1, multiple + 2, 16).round())
    CURVES[peer] = [(count, baselines.p99_lag_s(costs, count)) for count in counts]


def variations(workload, engine):
    count = {"gmm": 300, "neural": 20}[engine]
    cases = {
        "10 enrolled": {"speakers": 10},
        "1,000 enrolled": {"speakers": 1000},
        "48 kHz": {"rate": 48000},
        "20 ms messages": {"message_s": 0.02},
    }
    for case, options in cases.items():
        outcome = load(workload, engine, count, seconds=15, **options)
        yield f"CPU for each stream, {case}", f"{100 * outcome.cpu / count:.3f}% (of {count})"


PARTS = {
    part.__name__: part
    for part in (
        streams,
        variations,
        roofline.arithmetic,
        operations.daemon,
        operations.silent_microphone,
        operations.reload,
        operations.enrolment,
        operations.files,
        api.answers,
        api.websockets,
        api.long_work,
        verification.claims,
    )
}


def draw(path):
    from matplotlib.figure import Figure

    axes = Figure((7, 3.5), layout="constrained").subplots()
    for label, points in CURVES.items():
        counts, lags_s = np.array(points).T
        style = "o-" if label.startswith("spkd") else "--"
        axes.loglog(counts, lags_s * 1000, style, label=label, markersize=4)
    axes.axhline(MOST_LAG_S * 1000, color="grey", linewidth=0.7)
    axes.set(xlabel="streams on one core", ylabel="p99 lag (ms)", ylim=(1, 2000))
    axes.legend(frameon=False, loc="lower right")
    axes.figure.savefig(path, dpi=130)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--only", multiple=True, default=list(PARTS), type=click.Choice(list(PARTS)))
@click.option("--engine", "engines", multiple=True, default=ENGINES, type=click.Choice(ENGINES))
@click.option("--work", type=click.Path(path_type=Path), help="Keep enrolled homes here.")
@click.option("--plot", type=click.Path(path_type=Path), help="Draw lag against streams here.")
def main(data, only, engines, work, plot):
    with tempfile.TemporaryDirectory() as folder:
        workload, table = Workload(data, work or Path(folder)), defaultdict(dict)
        for engine in engines:
            workload.home(engine, 59)
        os.sched_setaffinity(0, [OTHER_CORE])
        for part in only:
            for engine in engines:
                for what, figure in PARTS[part](workload, engine):
                    print(f"{engine}: {what}: {figure}", file=sys.stderr)
                    table[what][engine] = figure
    print("| |", *(f"`{engine}` |" for engine in engines))
    print("|---" * (len(engines) + 1) + "|")
    for what, figures in table.items():
        print(f"| {what} |", *(f"{figures[engine]} |" for engine in engines))
    if plot:
        draw(plot)


main()
