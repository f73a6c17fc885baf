"""The report's charts, as SVG. An engine has the same colour in each."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.special import ndtri

from spkd.lab.evaluation.figures import Rate, Trials, det_curve, equal_error, reliability
from spkd.lab.evaluation.trial import Outcome
from spkd_client.extras import needs_extra
from spkd_client.terminal import printable

with needs_extra("report"):
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser has the fonts for any script.
    "svg.hashsalt": "spkd",  # The same figures give the same file.
    "text.parse_math": False,  # A file's name may hold dollar signs.
    "text.usetex": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
}
_DET_PERCENT = np.array([0.1, 0.5, 2, 5, 10, 20, 40, 60])


def accuracy_chart(results: Sequence[Outcome], engines: Sequence[str]) -> bytes:
    """For one noise and one length."""
    title = f"{results[0].condition.noise}, {results[0].length_s:g} s"
    with _chart(svg := io.BytesIO(), title, "SNR (dB)", "accuracy (%)") as axes:
        for engine in engines:
            own = [result for result in results if result.engine == engine]
            snrs = [result.condition.snr_db or 0 for result in own]
            _plot(axes, snrs, [result.figures.accuracy for result in own], engine, engines)
    return svg.getvalue()


def det_chart(trials: Mapping[str, Trials], title: str) -> bytes:
    ticks = ndtri(_DET_PERCENT / 100)
    with _chart(svg := io.BytesIO(), title, "false accepts (%)", "misses (%)") as axes:
        for engine, own in trials.items():
            points = ndtri(np.clip(det_curve(own)[:2], 1e-4, 1 - 1e-4))
            _, distinct = np.unique((points[0] - points[1]).round(2), return_index=True)
            error, style = equal_error(own).value, _style(engine, list(trials))
            axes.plot(*points[:, distinct], label=f"{engine}: EER {error:.1%}", **style)
            axes.plot(*[ndtri(max(error, 1e-3))] * 2, "o", color=style["color"], clip_on=False)
        labels = [f"{percent:g}" for percent in _DET_PERCENT]
        axes.set(xticks=ticks, yticks=ticks, xticklabels=labels, yticklabels=labels)
        axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]])
    return svg.getvalue()


def calibration_chart(trials: Mapping[str, Trials], engines: Sequence[str]) -> bytes:
    with _chart(svg := io.BytesIO(), "all tests", "probability given (%)", "right (%)") as axes:
        axes.plot([0, 100], [0, 100], color="grey", linewidth=0.8)
        for engine, own in trials.items():
            bins = reliability(own)
            _plot(axes, [100 * b.claimed for b in bins], [b.right for b in bins], engine, engines)
    return svg.getvalue()


@contextmanager
def _chart(svg: io.BytesIO, title: str, across: str, up: str) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((6.4, 3.8), layout="constrained")
        yield figure.add_subplot(title=printable(title), xlabel=across, ylabel=up)
        figure.legend(loc="outside right upper", fontsize="small", frameon=False)
        figure.savefig(svg, format="svg", metadata={"Date": None})


def _style(engine: str, engines: Sequence[str]) -> dict[str, Any]:
    index = engines.index(engine)
    return {"color": f"C{index % 10}", "linestyle": ("-", "--", ":")[index // 10 % 3]}


def _plot(
    axes: Axes, across: Sequence[float], rates: Sequence[Rate], engine: str, engines: Sequence[str]
) -> None:
    value, low, high = 100 * np.array([(rate.value, rate.low, rate.high) for rate in rates]).T
    bars = value - low, high - value
    axes.errorbar(
        across, value, bars, marker="o", capsize=3, label=engine, **_style(engine, engines)
    )
    axes.set_ylim(-2, 102)
