"""Loads an engine with its model and calibration. An engine is imported only when it is used."""

import functools
import importlib
from pathlib import Path
from zipfile import BadZipFile

from spkd.atomic import replacing
from spkd.engines import MODELS, Engine
from spkd.model_files import manifest_path
from spkd.settings import Settings, chosen_model
from spkd.tracking.calibration import Calibration
from spkd_client.errors import SpkdError
from spkd_client.home import Home

# Each module has `load(name)`.
_MODULES = {
    "pca-gmm": "spkd.engines.published.projected",
    "ica-gmm": "spkd.engines.published.projected",
    **{
        f"{kind}-{measure}{option}": "spkd.engines.published.averaged"
        for kind in ("lpc", "lpcc")
        for measure in ("euclidean", "weighted", "mahalanobis", "svd")
        for option in ("", "+compensated")
    },
}
_UNREADABLE = OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile
ENGINE_NAMES = ("neural", "gmm", *(name for name in _MODULES if "+" not in name))


def load_engine(name: str, model: Path | None = None, home: Home | None = None) -> Engine:
    """`model` is an ONNX file for `neural`, or a trained background model for `gmm`."""
    if name == "neural":
        return _load_neural(model, home)
    if name == "gmm":
        return _load_gmm(model)
    if name not in _MODULES:
        raise SpkdError(f'there is no engine "{name}"; choose from {", ".join(ENGINE_NAMES)}')
    engine: Engine = importlib.import_module(_MODULES[name]).load(name)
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


def find_calibration(engine: Engine, folder: Path | None = None) -> Calibration | None:
    """The user's own in that folder, or else the one that spkd ships."""
    for place in filter(None, [folder, MODELS]):
        if (path := _calibration_path(place, engine.identity)).exists():
            try:
                return Calibration.from_bytes(path.read_bytes())
            except _UNREADABLE as error:
                raise SpkdError(f"cannot read {path} ({error}); delete it, or calibrate") from error
    return None


def save_calibration(calibration: Calibration, engine: Engine, folder: Path) -> Path:
    with replacing(path := _calibration_path(folder, engine.identity)) as file:
        file.write(calibration.to_bytes())
    return path


def _calibration_path(folder: Path, identity: str) -> Path:
    return folder / f"{identity}.calibration.npz"


def _load_gmm(model: Path | None) -> Engine:
    from spkd.engines import gmm

    # The setting may name a neural model while this engine is the one in use.
    path = model if model and model.suffix == ".npz" else MODELS / "background.npz"
    try:
        return gmm.load(path.read_bytes())
    except _UNREADABLE as error:
        raise SpkdError(f"cannot read {path} ({error}); `spkd train` makes such a model") from error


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
