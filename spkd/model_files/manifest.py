"""A model's manifest: the front end that it needs, and the graph rewrites that suit it."""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from onnxruntime import InferenceSession

from spkd.dsp import RATE
from spkd.engines import MODELS
from spkd.engines.network import MELS, FilterBankOptions, Forward, Network
from spkd.model_files import MANIFEST_SUFFIX, manifest_path
from spkd.model_files.runtime import run
from spkd_client.errors import SpkdError


class Manifest(FilterBankOptions, frozen=True, forbid_unknown_fields=True):
    rewrites: tuple[Literal["pool_once"], ...] = ()  # applied to the 8-bit copy


class Description(msgspec.Struct, frozen=True):
    """What running the original network has shown about it."""

    manifest: Manifest
    dimensions: int
    fingerprint: str

    def network(self, forward: Forward) -> Network:
        return Network(forward, self.manifest, self.dimensions, self.fingerprint)


def own_manifest(model: Path) -> Manifest | None:
    """The manifest beside the model's file, if there is one."""
    return _read(path) if (path := manifest_path(model)).exists() else None


def shipped_manifests() -> dict[str, Manifest]:
    """By the fingerprint that each file is named after."""
    paths = sorted(MODELS.glob(f"*{MANIFEST_SUFFIX}"))
    return {path.name.removesuffix(MANIFEST_SUFFIX): _read(path) for path in paths}


def describe(session: InferenceSession, own: Manifest | None) -> Description:
    """By its own manifest, else one that spkd ships for this network, else its metadata."""
    if not own:
        for fingerprint, manifest in shipped_manifests().items():
            if (description := _probe(session, manifest)).fingerprint == fingerprint:
                return description
    return _probe(session, own or _from_metadata(session))


def _read(path: Path) -> Manifest:
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Manifest)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        keys = ", ".join(Manifest.__struct_fields__)
        raise SpkdError(f"{path} is not a manifest ({error}); its keys are {keys}") from error


def _from_metadata(session: InferenceSession) -> Manifest:
    """In sherpa-onnx's convention."""
    metadata = session.get_modelmeta().custom_metadata_map
    if metadata.get("framework") == "nemo" or int(metadata.get("sample_rate", RATE)) != RATE:
        raise ValueError("it needs another front end")
    if _is_wespeaker(session):  # It trains with these, whatever the metadata of its files says.
        return Manifest("hamming", 32768)
    return Manifest(
        scale=32768 if metadata.get("normalize_samples") == "0" else 1,
        remove_mean=metadata.get("feature_normalize_type", "global-mean") == "global-mean",
    )


def _is_wespeaker(session: InferenceSession) -> bool:
    framework = session.get_modelmeta().custom_metadata_map.get("framework")
    return bool(framework == "wespeaker" or session.get_inputs()[0].name == "feats")


def _probe(session: InferenceSession, manifest: Manifest) -> Description:
    """Fingerprint a network by its output on fixed noise, since its published files differ."""
    noise = np.random.RandomState(0).randn(1, 50, MELS).astype(np.float32)
    if manifest.remove_mean:
        noise -= noise.mean(axis=1, keepdims=True, dtype=float).astype(np.float32)
    [embedding] = run(session, noise)
    [dimensions] = embedding.shape
    mark = f"{np.argsort(-abs(embedding))[:8].tolist()} {manifest.scale} {manifest.remove_mean}"
    if (manifest.window == "hamming") != _is_wespeaker(session):
        mark += manifest.window  # Only if unusual, so that stored fingerprints stay valid.
    return Description(manifest, dimensions, hashlib.sha256(mark.encode()).hexdigest()[:12])
