"""Makes an 8-bit copy of a network, for the short pieces of live speech."""

import logging
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import onnx
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from spkd.dsp import Floats

_WORTHWHILE_WEIGHTS = 16_000  # In smaller layers, converting costs as much as it saves.


def quantise(path: Path, pieces: Floats) -> bytes:
    """The range of each layer is found from the pieces."""
    model = onnx.load(path)
    feeds = ({model.graph.input[0].name: piece[None]} for piece in pieces)
    _pool_once(model.graph)
    with tempfile.TemporaryDirectory(prefix="spkd-") as folder, _quiet():
        onnx.save(model, pruned := Path(folder, "pruned.onnx"))
        quantize_static(
            pruned,
            copy := Path(folder, "copy.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            QuantFormat.QOperator,
            per_channel=True,
            activation_type=QuantType.QUInt8,
            nodes_to_quantize=_heavy_nodes(model.graph),
        )
        return copy.read_bytes()


def _pool_once(graph: onnx.GraphProto) -> None:
    """CAM++ adds a mean over all frames to one over each 2 s. Up to 2 s they are equal."""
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
    if not chosen:
        raise ValueError("it has no large convolutions")
    return chosen


def _is_heavy(shape: Sequence[int]) -> bool:
    """A kernel of two dimensions is applied at every frequency, however small it is."""
    return len(shape) == 4 or math.prod(shape) > _WORTHWHILE_WEIGHTS


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantiser gives advice to the root logger, which would then set itself up to print."""
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
