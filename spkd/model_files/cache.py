"""Keeps each model's Selection, so that it is made once for each processor."""

import fcntl
import hashlib
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
import onnxruntime
import platformdirs

from spkd.atomic import replacing, temporary_name
from spkd.model_files.manifest import own_manifest, shipped_manifests
from spkd.model_files.selection import RECIPE, Selection
from spkd_client.home import Home

_SYSTEM_CACHE = Path("/var/cache/spkd")  # the system unit's CacheDirectory
_DIGEST_BYTES = 32
_MIN_FREE_BYTES = 100 << 20  # for a download, or a copy and the quantiser's temporary files


class ModelCache:
    """The user's cache folder, or for a user without one, a folder among the home's data."""

    def __init__(self, home: Home | None = None) -> None:
        usual = _SYSTEM_CACHE if home and home.foreign else platformdirs.user_cache_path("spkd")
        self.folders = [usual, home.data / "cache"] if home else [usual]

    def read(self, key: str) -> Selection | None:
        for folder in self.folders:
            with suppress(OSError):
                stored = memoryview((folder / key).read_bytes())
                if hashlib.sha256(stored[:-_DIGEST_BYTES]).digest() == stored[-_DIGEST_BYTES:]:
                    return msgspec.msgpack.decode(stored[:-_DIGEST_BYTES], type=Selection)
        return None

    @staticmethod
    def write(scratch: Path, key: str, selection: Selection) -> None:
        """Write it in the folder that `scratch` came from, with a checksum against damage."""
        encoded = msgspec.msgpack.encode(selection)
        with replacing(scratch.with_name(key)) as file:
            file.write(encoded + hashlib.sha256(encoded).digest())

    def remove(self, model: Path) -> None:
        for folder in self.folders:
            for entry in folder.glob(f"{sha256_of(model)[:16]}-*"):
                entry.unlink(missing_ok=True)

    @contextmanager
    def scratch(self) -> Iterator[Path | None]:
        """An empty folder in the cache, for one process at a time. None if there is no room."""
        for folder in self.folders:
            with ExitStack() as cleanup:
                try:
                    for each in (folder.parent, folder):
                        each.mkdir(0o700, parents=True, exist_ok=True)
                    fcntl.flock(cleanup.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX)
                    scratch = cleanup.enter_context(temporary_name(folder))
                    scratch.mkdir(0o700)
                except OSError:
                    continue
                if shutil.disk_usage(folder).free > _MIN_FREE_BYTES:
                    yield scratch
                    return
        yield None


def cache_key(model: Path) -> str:
    """It changes with anything that a Selection depends on."""
    inputs = RECIPE, onnxruntime.__version__, _processor(), own_manifest(model), shipped_manifests()
    return f"{sha256_of(model)[:16]}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _processor() -> list[str]:
    """Its kind and instruction sets. A home folder may be shared between machines."""
    details = []
    with suppress(OSError):
        text = Path("/proc/cpuinfo").read_text()
        details = re.findall(r"(?m)^(?:model name|flags|CPU part|Features)\s*:.*", text)
    return [platform.machine(), *sorted(set(details))]
