"""An evaluation as one HTML page. It is built as a tree, so that any name stays text."""

import base64
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

from spkd.lab.evaluation import charts, tables
from spkd.lab.evaluation.conditions import CLEAN
from spkd.lab.evaluation.figures import Trials, confusions
from spkd.lab.evaluation.trial import Evaluation, Outcome
from spkd_client.terminal import printable

_TITLE = "spkd evaluation"
_MOST_CONFUSIONS = 10  # for each engine
_STYLE = (
    "body { font: 15px/1.5 system-ui, sans-serif; max-width: 78rem; margin: 2rem auto;"
    " padding: 0 1rem; color: #222; background: #fff } p { max-width: 48rem }"
    " img { max-width: 100% } div { overflow-x: auto }"
    " table { border-collapse: collapse; font-variant-numeric: tabular-nums }"
    " th, td { padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: left;"
    " white-space: nowrap }"
)
_ABOUT = {
    "Results": "Accuracy is how often an enrolled speaker is the best candidate. Named and "
    "misnamed are how often spkd is sure enough to give the right name, or gives a wrong one. "
    "Strangers named is how often it gives a name when the speaker's own voice is not enrolled.",
    "Live labelling": "Percent of the reference's speech. Live labels are those that a "
    "subscriber held at each moment; turns are corrected in hindsight.",
    "Accuracy against SNR": "Bars are 95% intervals.",
    "Detection errors": "Every test against every voice, at every threshold. Lower left is "
    "better; the dot is the equal error rate (EER).",
    "Calibration": "How often the best candidate is right, by the probability that it was given. "
    "Below the diagonal, spkd is too sure. It allows for strangers, so it is above on a set "
    "that has few.",
    "Who gets confused": "The most frequent wrong best candidates, over all tests.",
}


def render(evaluation: Evaluation) -> str:
    page = Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _text(head, "title", _TITLE)
    _text(head, "style", _STYLE)
    _text(body, "h1", _TITLE)
    for line in (tables.summary(evaluation), *evaluation.notes):
        _text(body, "p", line)

    results = evaluation.results
    trials = _by_engine(results)
    _table(_section(body, "Results"), tables.results_table(evaluation))
    if evaluation.labellings:
        _table(_section(body, "Live labelling"), tables.labelling_table(evaluation))
    if series := _noise_series(results):
        section = _section(body, "Accuracy against SNR")
        for each in series:
            _image(section, charts.accuracy_chart(each, list(trials)), "Accuracy against SNR")
    section = _section(body, "Detection errors")
    clean = _by_engine([result for result in results if result.condition is CLEAN])
    _image(section, charts.det_chart(clean, "clean tests"), "DET curves of the clean tests")
    _image(section, charts.det_chart(trials, "all tests"), "DET curves of all tests")
    if calibrated := _by_engine([result for result in results if result.figures.named]):
        chart = charts.calibration_chart(calibrated, list(trials))
        _image(_section(body, "Calibration"), chart, "Calibration curves")
    rows = [
        [engine, each.speaker, each.taken_for, f"{each.count} of {each.tests}"]
        for engine, own in trials.items()
        for each in confusions(own, evaluation.enrolled)[:_MOST_CONFUSIONS]
    ]
    heading = ["engine", "speaker", "taken for", "tests"]
    _table(_section(body, "Who gets confused"), [heading, *(rows or [["", "nobody", "", ""]])])
    return f"<!doctype html>\n{tostring(page, 'unicode', method='html')}\n"


def _by_engine(results: list[Outcome]) -> dict[str, Trials]:
    engines = dict.fromkeys(result.engine for result in results)
    return {e: Trials.pooled([r.trials for r in results if r.engine == e]) for e in engines}


def _noise_series(results: Iterable[Outcome]) -> list[list[Outcome]]:
    series: dict[tuple[str, float], list[Outcome]] = {}
    for result in results:
        if result.condition.noise:
            series.setdefault((result.condition.noise, result.length_s), []).append(result)
    return list(series.values())


def _text(parent: Element, tag: str, text: str) -> None:
    SubElement(parent, tag).text = printable(text)


def _section(body: Element, title: str) -> Element:
    section = SubElement(body, "section")
    _text(section, "h2", title)
    _text(section, "p", _ABOUT[title])
    return section


def _table(parent: Element, rows: tables.Table) -> None:
    table = SubElement(SubElement(parent, "div"), "table")
    for index, cells in enumerate(rows):
        row = SubElement(table, "tr")
        for cell in cells:
            _text(row, "td" if index else "th", cell)


def _image(parent: Element, svg: bytes, description: str) -> None:
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    SubElement(parent, "img", src=source, alt=description)
