"""An evaluation as tables of text, and as JSON objects."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from spkd.lab.evaluation.figures import Rate
from spkd.lab.evaluation.trial import Evaluation
from spkd_client.terminal import printable

Table = list[list[str]]  # The first row is the heading.

_COLUMNS = {
    "accuracy": "accuracy",
    "named": "named",
    "misnamed": "misnamed",
    "strangers named": "strangers_named",
    "EER": "equal_error",
}


def summary(evaluation: Evaluation) -> str:
    return (
        f"Enrolled: {len(evaluation.enrolled)}. Strangers: {len(evaluation.strangers)}. "
        f"Seed: {evaluation.seed}. Figures are percent, with 95% intervals."
    )


def results_table(evaluation: Evaluation) -> Table:
    rows = [
        [result.engine, f"{result.length_s:g} s", result.condition.name]
        + [str(result.figures.accuracy.trials)]
        + [_percent(getattr(result.figures, key)) for key in _COLUMNS.values()]
        for result in evaluation.results
    ]
    return [["engine", "length", "condition", "tests", *_COLUMNS], *rows]


def labelling_table(evaluation: Evaluation) -> Table:
    rows = [
        [each.engine, each.labels, f"{each.speech_s:.0f} s"]
        + [f"{100 * x:.1f}" for x in (each.error, each.confused, each.missed, each.false_alarm)]
        for each in evaluation.labellings
    ]
    return [["engine", "labels", "speech", "error", "confused", "missed", "false alarm"], *rows]


def aligned(table: Table) -> Iterator[str]:
    cells = [list(map(printable, row)) for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)


def json_objects(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    setup = {key: getattr(evaluation, key) for key in ("seed", "enrolled", "strangers", "notes")}
    yield {"type": "setup", **setup}
    for result in evaluation.results:
        yield {
            "type": "result",
            "engine": result.engine,
            "length_s": result.length_s,
            "condition": result.condition.name,
            "noise": result.condition.noise,
            "snr_db": result.condition.snr_db,
            **asdict(result.figures),
        }
    yield from ({"type": "labelling", **asdict(each)} for each in evaluation.labellings)


def _percent(rate: Rate | None) -> str:
    return f"{100 * rate.value:5.1f} ({100 * rate.low:.0f}-{100 * rate.high:.0f})" if rate else "-"
