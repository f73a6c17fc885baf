"""Scores the live labelling of a recording against a reference in RTTM."""

import codecs
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spkd.offline.batch import FileBatch
from spkd.tracking import Recogniser
from spkd.voices.names import name_key
from spkd_client.errors import SpkdError
from spkd_client.extras import needs_extra
from spkd_client.labels import is_judged, speaker_label
from spkd_client.turn_formats import rttm_field

with needs_extra("report"):
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.identification import IdentificationErrorRate

Span = tuple[float, float, str]  # start, end, who

_COLLAR_S = 0.5  # half of it to either side of each boundary
_STRANGER = "unknown"


@dataclass(frozen=True)
class Labelling:
    """Shares of the reference's speech."""

    engine: str
    labels: str  # "live" decisions as they were held, or "turns" as corrected in hindsight
    error: float  # the sum of the next three
    confused: float
    missed: float
    false_alarm: float
    speech_s: float


@dataclass(frozen=True)
class Meeting:
    recording: Path
    reference: list[Span]

    def strangers(self, enrolled: Sequence[str]) -> list[str]:
        known = set(map(_key, enrolled))
        return sorted({name for _, _, name in self.reference if _key(name) not in known})

    def score(self, recogniser: Recogniser) -> list[Labelling]:
        events = list(FileBatch([self.recording]).label(recogniser))
        decisions = [event for event in events if event["type"] == "decision"]
        held = [
            (now["t"], then["t"], speaker_label(now))
            for now, then in itertools.pairwise(decisions)
            if is_judged(now)
        ]
        turns = [(e["start"], e["end"], speaker_label(e)) for e in events if e["type"] == "turn"]
        whole = Timeline([Segment(0, max((e.get("t", 0) for e in events), default=0))])
        truth, found = _annotation(self.reference, recogniser.names), []
        for labels, spans in (("live", held), ("turns", turns)):
            parts = IdentificationErrorRate(collar=_COLLAR_S).compute_components(
                truth, _annotation(spans, recogniser.names), uem=whole
            )
            if not (total := parts["total"]):
                raise SpkdError(f"the reference has no speech to score in {self.recording}")
            shares = [
                parts[key] / total for key in ("confusion", "missed detection", "false alarm")
            ]
            confused, missed, false_alarm = shares
            name = recogniser.engine.name
            found.append(Labelling(name, labels, sum(shares), confused, missed, false_alarm, total))
        return found


def read_meeting(recording: Path, rttm: Path) -> Meeting:
    """If the reference describes several recordings, the one named as this file is."""
    spans: dict[str, list[Span]] = {}
    for number, line in enumerate(_read_text(rttm).splitlines(), 1):
        if (fields := line.split())[:1] != ["SPEAKER"]:
            continue
        try:
            start, length = float(fields[3]), float(fields[4])
            name = " ".join(
                [fields[7], *itertools.takewhile("<NA>".__ne__, fields[8:-2])]
            )  # One typed by hand may have spaces.
            if not (math.isfinite(start + length) and length >= 0):
                raise ValueError
        except (IndexError, ValueError) as error:
            raise SpkdError(
                f"line {number} of {rttm} is not RTTM; "
                "write SPEAKER FILE 1 START DURATION <NA> <NA> NAME <NA> <NA>"
            ) from error
        spans.setdefault(_key(fields[1]), []).append((start, start + length, name))
    stem = next(iter(spans)) if len(spans) == 1 else _key(recording.stem)
    if stem not in spans:
        raise SpkdError(f'{rttm} has no SPEAKER lines for "{recording.stem}"; check the file')
    return Meeting(recording, spans[stem])


def _read_text(path: Path) -> str:
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell writes
    return data.decode("utf-16" if is_wide else "utf-8-sig", "replace")


def _key(name: str) -> str:
    return rttm_field(name_key(name))


def _annotation(spans: Iterable[Span], enrolled: Sequence[str]) -> Annotation:
    """All who are not enrolled share one label."""
    known, annotation = set(map(_key, enrolled)), Annotation()
    for track, (start, end, name) in enumerate(spans):
        annotation[Segment(start, end), track] = _key(name) if _key(name) in known else _STRANGER
    return annotation.support()
