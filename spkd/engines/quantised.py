"""Makes an 8-bit copy of a network, for the short pieces of live speech, and keeps it on disk."""

import hashlib
import logging
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

import platformdirs

from spkd.atomic import replacing
from spkd.dsp import Floats
from spkd_client.errors import SpkdError

if TYPE_CHECKING:
    from onnx import GraphProto

_RECIPE = 1  # raise it with any change below
_WORTHWHILE_WEIGHTS = 16_000  # In smaller layers, converting costs as much as it saves.


def quantised(path: Path, feeds: list[dict[str, Floats]]) -> bytes:
    """`feeds` are typical inputs, from which the range of each layer is found."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    kept = platformdirs.user_cache_path("spkd") / f"{digest}-{_RECIPE}.onnx"
    with suppress(OSError):
        return kept.read_bytes()
    copy = _quantise(path, feeds)
    with suppress(OSError, SpkdError):  # Without a cache, the next start only takes longer.
        kept.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(kept) as file:
            file.write(copy)
    return copy


def _quantise(path: Path, feeds: list[dict[str, Floats]]) -> bytes:
    import onnx
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    model, remaining = onnx.load(path), iter(feeds)
    _pool_once(model.graph)
    with tempfile.TemporaryDirectory(prefix="spkd-") as folder, _quiet():
        quantize_static(
            model,
            copy := Path(folder, "copy.onnx"),
            SimpleNamespace(get_next=lambda: next(remaining, None)),
            QuantFormat.QOperator,
            per_channel=True,
            activation_type=QuantType.QUInt8,
            nodes_to_quantize=_heavy_nodes(model.graph),
        )
        return copy.read_bytes()


def _pool_once(graph: "GraphProto") -> None:
    """CAM++ adds a mean over all frames to one over each 2 s. In a short piece they are equal."""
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


def _heavy_nodes(graph: "GraphProto") -> list[str]:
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


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantiser gives advice through the root logger."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
