"""Open the one network that a process runs: the model's 8-bit copy or the original."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from spkd.engines.network import MELS, Network
from spkd.model_files.cache import ModelCache, cache_key
from spkd.model_files.manifest import describe, own_manifest
from spkd.model_files.runtime import cause_of, open_session, run
from spkd.model_files.selection import Selection, select
from spkd_client.errors import SpkdError
from spkd_client.home import Home


def open_network(model: Path, home: Home | None = None) -> tuple[Network, Selection]:
    """The first use of a model on a processor makes the selection, which takes some seconds."""
    cache, key = ModelCache(home), cache_key(model)
    try:
        selection = cache.read(key) or _select_once(model, cache, key)
        session = open_session(selection.copy or model, selection.avoid_overflow)
    except SpkdError:
        raise
    except Exception as error:  # The runtime's errors share no other base.
        raise SpkdError(
            f"{model} is not a speaker model that spkd can run ({cause_of(error)}); it takes ONNX "
            f"files for {MELS} filter banks at 16 kHz, as sherpa-onnx publishes them"
        ) from error
    return selection.description.network(partial(run, session)), selection


def _select_once(model: Path, cache: ModelCache, key: str) -> Selection:
    original = open_session(model)
    description = describe(original, own_manifest(model))
    with cache.scratch() as scratch:
        if not scratch:  # A copy that cannot be kept would cost every command several seconds.
            return Selection(description, failure=f"{cache.folders[0]} is read-only or full")
        if selection := cache.read(key):  # Another process made it while this one waited.
            return selection
        selection = select(model, original, description, scratch)
        with suppress(SpkdError):  # The disk has filled up meanwhile.
            cache.write(scratch, key, selection)
    return selection
