"""The ways of telling voices apart. Each is imported only when it is used."""

import importlib
from pathlib import Path

from spkd.engines.base import MODELS, Engine, Gallery, Pieces, Population, Tuning
from spkd_client.errors import SpkdError

__all__ = [
    "ENGINE_NAMES",
    "MODELS",
    "Engine",
    "Gallery",
    "Pieces",
    "Population",
    "Tuning",
    "load_engine",
]

# Each module has `load(name, model)`.
_MODULES = {"gmm": "gmm", "neural": "neural"}
ENGINE_NAMES = tuple(_MODULES)


def load_engine(name: str, model: Path | None = None) -> Engine:
    """`model` is an ONNX file for `neural`, or a trained background model for `gmm`."""
    if name not in _MODULES:
        raise SpkdError(f'there is no engine "{name}"; choose from {", ".join(ENGINE_NAMES)}')
    engine: Engine = importlib.import_module(f"{__name__}.{_MODULES[name]}").load(name, model)
    return engine
