"""From samples to decisions and turns, for any engine, live or from files."""

from spkd.tracking.calibration import Calibration, find_calibration
from spkd.tracking.pipeline import Pipeline
from spkd.tracking.recogniser import Answer, Recogniser, Voice
from spkd.tracking.stream import Stream
from spkd.tracking.two_voices import has_two_voices

__all__ = [
    "Answer",
    "Calibration",
    "Pipeline",
    "Recogniser",
    "Stream",
    "Voice",
    "find_calibration",
    "has_two_voices",
]
