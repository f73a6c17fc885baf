"""Open the segmentation model."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from spkd.diarize.segmentation import MODEL_FRAMES, POWERSET, WINDOW, SegmentationModel
from spkd.dsp import Floats
from spkd.model_files.runtime import cause_of, open_session, run
from spkd_client.errors import SpkdError

_LARGEST_WEIGHT = 63  # With more, 8-bit products overflow on x86 without VNNI.


def open_segmentation(path: Path) -> SegmentationModel:
    remedy = "`spkd model pull segmentation` gets one"
    if not path.is_file():
        raise SpkdError(f"the segmentation model {path} does not exist; {remedy}")
    try:
        session = open_session(_with_8_bit_lstms(onnx.load_from_string(path.read_bytes())))
        shape = run(session, np.zeros((1, 1, WINDOW), np.float32)).shape
        if shape != (1, MODEL_FRAMES, len(POWERSET)):
            raise ValueError(f"its output has the shape {shape}")
    except Exception as error:  # The runtime's errors share no other base.
        raise SpkdError(
            f"{path} is not a segmentation model like pyannote's ({cause_of(error)}); {remedy}"
        ) from error

    def log_probabilities(windows: Floats) -> Floats:
        return run(session, windows[:, None])

    return log_probabilities


def _with_8_bit_lstms(model: onnx.ModelProto) -> bytes:
    """The LSTMs are most of the work. The runtime's own quantiser takes a second to do this."""
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in (node for node in graph.node if node.op_type == "LSTM"):
        node.op_type, node.domain = "DynamicQuantizeLSTM", "com.microsoft"
        node.input.extend([""] * (8 - len(node.input)))  # The scales follow the optional inputs.
        for name in node.input[1:3]:
            weights = numpy_helper.to_array(stored[name]).transpose(0, 2, 1)
            scale = np.maximum(abs(weights).max(axis=1), 1e-9) / _LARGEST_WEIGHT
            rounded = np.rint(weights / scale[:, None]).astype(np.int8)
            stored[name].CopyFrom(numpy_helper.from_array(rounded, name))
            for suffix, array in (("scale", scale), ("zero", np.zeros_like(scale, np.int8))):
                graph.initializer.append(numpy_helper.from_array(array, f"{name}.{suffix}"))
                node.input.append(f"{name}.{suffix}")
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return bytes(model.SerializeToString())
