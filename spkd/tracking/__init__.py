"""From samples to decisions and turns, for any engine. docs/tracker.md has the model."""

from spkd.tracking.calibration import Calibration
from spkd.tracking.pipeline import Pipeline
from spkd.tracking.policy import Answer
from spkd.tracking.recogniser import Recogniser
from spkd.tracking.scorer import Voice
from spkd.tracking.stream import Stream
from spkd.tracking.two_voices import has_two_voices

__all__ = ["Answer", "Calibration", "Pipeline", "Recogniser", "Stream", "Voice", "has_two_voices"]
