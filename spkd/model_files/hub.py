"""Download a pinned model from the Hugging Face hub."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from spkd.model_files.cache import sha256_of
from spkd_client.errors import SpkdError

_LONGEST_WAIT_S = 24 * 3600


@dataclass(frozen=True)
class Pin:
    """One exact file on the hub."""

    name: str  # what it is installed as
    repository: str
    revision: str
    file: str
    sha256: str


RECOMMENDED = Pin(
    name="campplus-zh-en",
    repository="csukuangfj/speaker-embedding-models",
    revision="0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    file="3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    sha256="aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
)
SEGMENTATION = Pin(
    name="segmentation",
    repository="onnx-community/pyannote-segmentation-3.0",
    revision="733a93b6473d019a773298e08cefa686894b1854",
    file="onnx/model.onnx",
    sha256="057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
)


def download(pin: Pin, folder: Path) -> Path:
    # Xet writes under the home folder, whatever `cache_dir` is, and the system's user has none.
    os.environ["HF_HUB_DISABLE_XET"] = "1"
    import huggingface_hub
    from huggingface_hub import constants

    huggingface_hub.logging.set_verbosity(logging.ERROR)  # It logs a paragraph for every retry.
    # Some mirrors have this set to decades, which overflows the HTTP library's wait for a socket.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_S)
    try:
        # The file is public, so the user's token is not sent. The library draws the progress bar.
        path = huggingface_hub.hf_hub_download(
            pin.repository, pin.file, revision=pin.revision, cache_dir=folder, token=False
        )
    except Exception as error:  # Its HTTP library, and so what it raises, varies with its version.
        cause = str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
        raise SpkdError(
            f"cannot download the model {pin.name} ({cause}); try again, or fetch "
            f"{huggingface_hub.hf_hub_url(pin.repository, pin.file, revision=pin.revision)} "
            "another way and give it to `spkd model install`"
        ) from error
    if sha256_of(Path(path)) != pin.sha256:
        raise SpkdError(
            f"the download of {pin.file} has the wrong SHA-256, and was discarded; "
            "check any proxy or HF_ENDPOINT, and try again"
        )
    return Path(path)
