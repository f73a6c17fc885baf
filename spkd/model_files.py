"""The neural models that are installed in a home, and which of them is the default."""

import hashlib
import logging
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from spkd.atomic import replacing
from spkd.engines import load_engine
from spkd.settings import chosen_model_link, suggestion
from spkd_client.errors import SpkdError
from spkd_client.home import Home


@dataclass(frozen=True)
class Pin:
    """One exact file on the Hugging Face hub."""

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


class ModelFiles:
    def __init__(self, home: Home) -> None:
        self._data = home.data
        self._link = chosen_model_link(home)
        self._folder = self._link.parent

    def installed(self) -> list[Path]:
        return sorted(self._folder.resolve().glob("*.onnx"))

    def find(self, name: str) -> Path:
        paths = {path.stem: path for path in self.installed()}
        if name not in paths:
            remedy = suggestion(name, paths) or "see `spkd model list`"
            raise SpkdError(f'no model "{name}" is installed; {remedy}')
        return paths[name]

    def pull(self, pin: Pin) -> Path:
        """Download and install the file, unless it is here already."""
        path = self._folder / f"{pin.name}.onnx"
        if path.exists() and _sha256(path) == pin.sha256:
            return path
        with tempfile.TemporaryDirectory(prefix="spkd-model-") as cache:
            download = _download(pin, cache)
            if _sha256(download) != pin.sha256:
                raise SpkdError(
                    f"the download of {pin.file} has the wrong SHA-256, and was discarded; "
                    "check any proxy or HF_ENDPOINT, and try again"
                )
            return self.install(download, pin.name)

    def install(self, file: Path, name: str) -> Path:
        """Copy in a file that the neural engine can run."""
        load_engine("neural", file)
        for folder in (self._data, self._folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        path = self._folder / f"{name}.onnx"
        with file.open("rb") as original, replacing(path) as copy:
            shutil.copyfileobj(original, copy)
        return path

    def choose(self, path: Path) -> None:
        with tempfile.TemporaryDirectory(prefix=".spkd-", dir=self._folder) as folder:
            link = Path(folder, "link")
            link.symlink_to(path.name)  # relative, so that a home can be moved
            link.replace(self._link)

    def remove(self, path: Path) -> None:
        if self._link.resolve() == path:
            self._link.unlink()
        path.unlink()


def _download(pin: Pin, cache: str) -> Path:
    import huggingface_hub

    huggingface_hub.logging.set_verbosity(logging.ERROR)  # It logs a paragraph for every retry.
    try:
        # The file is public, so the user's token is not sent. The library draws the progress bar.
        path = huggingface_hub.hf_hub_download(
            pin.repository, pin.file, revision=pin.revision, cache_dir=cache, token=False
        )
    except Exception as error:  # Its HTTP library, and so what it raises, varies with its version.
        cause = str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
        raise SpkdError(
            f"cannot download the model ({cause}); try again, or fetch "
            f"{huggingface_hub.hf_hub_url(pin.repository, pin.file, revision=pin.revision)} "
            "another way and give it to `spkd model install`"
        ) from error
    return Path(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
