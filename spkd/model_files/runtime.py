"""Open and run an ONNX model."""

from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession, SessionOptions

from spkd.dsp import Floats


def open_session(model: Path | bytes, avoid_overflow: bool = False) -> InferenceSession:
    """On x86 without VNNI, 8-bit products overflow unless that is avoided, which is slower."""
    options = SessionOptions()
    options.intra_op_num_threads = 1  # Whole batches side by side make better use of cores.
    options.log_severity_level = 4
    options.add_session_config_entry("session.x64quantprecision", str(int(avoid_overflow)))
    return InferenceSession(model, options, ["CPUExecutionProvider"])


def run(session: InferenceSession, banks: Floats) -> Floats:
    return np.asarray(np.nan_to_num(session.run(None, {session.get_inputs()[0].name: banks})[0]))


def cause_of(error: Exception) -> str:
    """The part of a runtime's message that means something to a user."""
    return str(error).strip().partition("\n")[0].rpartition(" : ")[2] or type(error).__name__
