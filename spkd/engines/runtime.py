"""Opens a network, and an 8-bit copy of it where that gives the same answers."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
from onnxruntime import InferenceSession, SessionOptions

from spkd.atomic import replacing
from spkd.dsp import Floats
from spkd.engines.prototypes import unit
from spkd_client.errors import SpkdError

_RECIPE = 1  # raise it with any change to the quantising, or to the sample speech
_TRIAL_PIECES = 6
_FAITHFUL = 0.96  # the mean cosine between the copy's embeddings and the original's, both centred


def open_session(model: Path | bytes, careful: bool = False) -> InferenceSession:
    """Processors without VNNI overflow in 8 bits, unless they are `careful`, which is slower."""
    options = SessionOptions()
    options.intra_op_num_threads = 1  # Whole batches side by side make better use of cores.
    options.log_severity_level = 4
    options.add_session_config_entry("session.x64quantprecision", str(int(careful)))
    return InferenceSession(model, options, ["CPUExecutionProvider"])


def run(session: InferenceSession, banks: Floats) -> Floats:
    return np.asarray(np.nan_to_num(session.run(None, {session.get_inputs()[0].name: banks})[0]))


def quickest(path: Path, original: InferenceSession, pieces: Floats) -> InferenceSession:
    """The copy if it agrees with the original on this processor. `pieces` are typical inputs."""
    trial = pieces[:: len(pieces) // _TRIAL_PIECES]
    exact = run(original, trial)
    centre = exact.mean(axis=0)
    with suppress(Exception):  # The quantiser does not know every graph.
        copy = _copy(path, pieces)
        for careful in (False, True):
            session = open_session(copy, careful)
            cosines = np.vecdot(unit(run(session, trial) - centre), unit(exact - centre))
            if cosines.mean() > _FAITHFUL:
                return session
    return original


def _copy(path: Path, pieces: Floats) -> bytes:
    """From the cache, where its own digest follows it, so that damage is noticed."""
    with path.open("rb") as file:
        name = f"{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}-{_RECIPE}"
    kept = platformdirs.user_cache_path("spkd") / name
    with suppress(OSError):
        stored = kept.read_bytes()
        if hashlib.sha256(copy := stored[:-32]).digest() == stored[-32:]:
            return copy

    from spkd.engines.quantise import quantise  # It is slow to load, and seldom needed.

    copy = quantise(path, pieces)
    with suppress(OSError, SpkdError):  # Without a cache, the next start only takes longer.
        kept.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(kept) as file:
            file.write(copy + hashlib.sha256(copy).digest())
    return copy
