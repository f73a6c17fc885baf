"""Load an engine with its model. Each engine is imported only when it is used."""

import functools
import importlib
from pathlib import Path

from spkd.engines import Engine
from spkd.model_files import manifest_path
from spkd.settings import Settings, chosen_model
from spkd_client.errors import SpkdError
from spkd_client.home import Home

# Each module has `load(name, model)`.
_MODULES = {
    "gmm": "spkd.engines.gmm",
    "pca-gmm": "spkd.engines.published.projected",
    "ica-gmm": "spkd.engines.published.projected",
    **{
        f"{kind}-{measure}{option}": "spkd.engines.published.averaged"
        for kind in ("lpc", "lpcc")
        for measure in ("euclidean", "weighted", "mahalanobis", "svd")
        for option in ("", "+compensated")
    },
}
ENGINE_NAMES = ("neural", *(name for name in _MODULES if "+" not in name))


def load_engine(name: str, model: Path | None = None, home: Home | None = None) -> Engine:
    """`model` is an ONNX file for `neural`, or a trained background model for `gmm`."""
    if name == "neural":
        return _load_neural(model, home)
    if name not in _MODULES:
        raise SpkdError(f'there is no engine "{name}"; choose from {", ".join(ENGINE_NAMES)}')
    engine: Engine = importlib.import_module(_MODULES[name]).load(name, model)
    return engine


def engine_for(settings: Settings) -> Engine:
    """The engine of these settings: the same object until they or the model's files change."""
    files = [settings.model, manifest_path(settings.model)] if settings.model else []
    stats = (file.stat() for file in files if file.exists())
    versions = tuple((stat.st_ino, stat.st_size, stat.st_ctime_ns) for stat in stats)
    home = settings.home if settings.engine == "neural" else None
    return _latest_engine(settings.engine, settings.model, home, versions)


@functools.lru_cache(maxsize=1)
def _latest_engine(name: str, model: Path | None, home: Home | None, _versions: object) -> Engine:
    return load_engine(name, model, home)


def _load_neural(model: Path | None, home: Home | None) -> Engine:
    from spkd.engines.neural import NeuralEngine
    from spkd.model_files.networks import open_network

    if model is None:
        raise SpkdError("the neural engine needs a model; `spkd model pull` gets one")
    if not model.is_file():
        remedy = "`spkd model pull` gets one"
        if home and model == chosen_model(home):
            remedy += f", and `spkd model remove {model.stem}` goes back to the built-in engine"
        raise SpkdError(f"the model {model} does not exist; {remedy}")
    network, selection = open_network(model, home)
    engine = NeuralEngine(network)
    engine.precision = "int8" if selection.copy else "float32"
    if selection.failure:
        engine.warning = (
            f"{model.name} has no 8-bit copy ({selection.failure}), so it may run more slowly"
        )
    return engine
