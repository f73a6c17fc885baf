"""The neural models that are installed in a home, and which of them is the default."""

import shutil
from pathlib import Path

from spkd.atomic import replacing
from spkd.model_files import manifest_path
from spkd.model_files.cache import ModelCache, cache_key, sha256_of
from spkd.model_files.hub import SEGMENTATION, Pin, download
from spkd.model_files.networks import open_network
from spkd.model_files.segmentation import open_segmentation
from spkd.settings import chosen_model, chosen_model_links, installed_segmentation, suggestion
from spkd_client.errors import SpkdError
from spkd_client.home import Home


class InstalledModels:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._cache = ModelCache(home)
        self._folder = (home.data / "models").resolve()
        self.segmentation = installed_segmentation(home)  # The others are speaker models.

    def paths(self) -> list[Path]:
        return sorted(self._folder.glob("*.onnx"))

    def find(self, name: str) -> Path:
        paths = {path.stem: path for path in self.paths()}
        if name not in paths:
            remedy = suggestion(name, paths) or "see `spkd model list`"
            raise SpkdError(f'no model "{name}" is installed; {remedy}')
        return paths[name]

    def pull(self, pin: Pin) -> Path:
        """Download and install the file, unless it is here already."""
        path = self._folder / f"{pin.name}.onnx"
        if not path.exists() or sha256_of(path) != pin.sha256:
            with self._cache.scratch() as scratch:
                if not scratch:
                    raise SpkdError(f"{self._home.data} is read-only or full; make room there")
                self._copy_in(download(pin, scratch), path)
        return path

    def install(self, file: Path) -> Path:
        """Copy in a model that spkd can run, with the manifest beside it, if any."""
        path = self._folder / f"{file.stem}.onnx"
        if path == self.segmentation or sha256_of(file) == SEGMENTATION.sha256:
            open_segmentation(file)
            path = self.segmentation
        else:
            open_network(file, self._home)
        self._copy_in(file, path)
        return path

    def choose(self, path: Path) -> None:
        """Make a speaker model the default. An 8-bit copy that failed before is tried again."""
        if (selection := self._cache.read(cache_key(path))) and selection.failure:
            self._cache.remove(path)
        open_network(path, self._home)
        link, former_link = chosen_model_links(self._home)
        draft = link.with_suffix(".new")
        draft.unlink(missing_ok=True)
        draft.symlink_to(Path("models", path.name))  # relative, so that a home can be moved
        draft.replace(link)
        former_link.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        """The default model can be removed even if its file is gone."""
        chosen = chosen_model(self._home)
        is_chosen = chosen and chosen.stem == name
        path = self._folder / f"{name}.onnx" if is_chosen else self.find(name)
        if path.exists():
            self._cache.remove(path)
        links = chosen_model_links(self._home) if is_chosen else ()
        for file in (*links, path, manifest_path(path)):
            file.unlink(missing_ok=True)

    def _copy_in(self, file: Path, path: Path) -> None:
        for folder in (self._home.data, self._folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        if path.exists() and sha256_of(path) != sha256_of(file):
            self._cache.remove(path)
        _copy(file, path)
        if manifest_path(file).exists():
            _copy(manifest_path(file), manifest_path(path))
        else:
            manifest_path(path).unlink(missing_ok=True)


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, replacing(target) as copy:
        shutil.copyfileobj(original, copy)
