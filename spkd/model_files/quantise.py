"""A script that makes an 8-bit copy of a network: `quantise.py MODEL [REWRITE...]`.

Standard input is an .npy array of typical inputs, from which the range of each layer is found.
Standard output is the copy, or nothing if no layer is large enough to gain from it.
"""

import io
import math
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

_WORTHWHILE_WEIGHTS = 16_000  # In smaller layers, converting costs as much as it saves.


def quantise(path: Path, segments: NDArray[np.float32], rewrites: Sequence[str]) -> bytes:
    model = onnx.load(path)
    feeds = ({model.graph.input[0].name: segment[None]} for segment in segments)
    for name in rewrites:
        _REWRITES[name](model.graph)
    if not (nodes := _heavy_nodes(model.graph)):
        return b""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, rewritten := Path(folder, "rewritten.onnx"))
        quantize_static(
            rewritten,
            copy := Path(folder, "copy.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            QuantFormat.QOperator,
            per_channel=True,
            activation_type=QuantType.QUInt8,
            nodes_to_quantize=nodes,
        )
        return copy.read_bytes()


def _pool_once(graph: onnx.GraphProto) -> None:
    """CAM++ adds a mean over all frames to one over each 2 s. This uses the first for both.

    Up to 2 s they are equal. Up to 4 s, the embeddings keep a cosine of about 0.995.
    """
    makers = {output: node.op_type for node in graph.node for output in node.output}
    for node in graph.node:
        if node.op_type == "Add" and list(map(makers.get, node.input)) == ["ReduceMean", "Slice"]:
            node.input[1] = node.input[0]
    needed = {output.name for output in graph.output}
    for index, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[index]
        else:
            needed.update(node.input)


def _heavy_nodes(graph: onnx.GraphProto) -> list[str]:
    """The large convolutions, with what joins them. The first and the last need their precision."""
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    chosen, outputs = [], set()
    inner = [node for node in graph.node if node.op_type == "Conv"][1:-1]
    heavy = {node.output[0] for node in inner if _is_heavy(shapes.get(node.input[1], [0]))}
    for node in graph.node:
        joins = node.op_type in ("Relu", "Add") and node.input[0] in outputs
        if joins or node.output[0] in heavy:
            chosen.append(node.name)
            outputs.add(node.output[0])
    return chosen


def _is_heavy(shape: Sequence[int]) -> bool:
    """A kernel of two dimensions is applied at every frequency, however small it is."""
    return len(shape) == 4 or math.prod(shape) > _WORTHWHILE_WEIGHTS


_REWRITES = {"pool_once": _pool_once}

if __name__ == "__main__":
    typical = np.load(io.BytesIO(sys.stdin.buffer.read()))
    sys.stdout.buffer.write(quantise(Path(sys.argv[1]), typical, sys.argv[2:]))
