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
_MODULES = {
    "gmm": "gmm",
    "neural": "neural",
    "pca-gmm": "published.projected",
    "ica-gmm": "published.projected",
    **{
        f"{kind}-{measure}{option}": "published.averaged"
        for kind in ("lpc", "lpcc")
        for measure in ("euclidean", "weighted", "mahalanobis", "svd")
        for option in ("", "+compensated")
    },
}
ENGINE_NAMES = tuple(name for name in _MODULES if "+" not in name)


def load_engine(name: str, model: Path | None = None) -> Engine:
    """`model` is an ONNX file for `neural`, or a trained background model for `gmm`."""
    if name not in _MODULES:
        raise SpkdError(f'there is no engine "{name}"; choose from {", ".join(ENGINE_NAMES)}')
    engine: Engine = importlib.import_module(f"{__name__}.{_MODULES[name]}").load(name, model)
    return engine
