"""A fresh virtual environment, made without the network."""

import os
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import Distribution, distribution
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


class Environment:
    """Holds what is installed into it, and of this environment only the declared dependencies."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))

    def install(self, source):
        self._borrow(["hatchling"])
        pip = [sys.executable, "-m", "pip", "--python", self.folder / "bin/python", "install"]
        options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
        subprocess.run([*pip, *options, source], check=True)
        (metadata,) = self.packages.glob("spkd*.dist-info")
        self._borrow(Distribution.at(metadata).requires)
        return self

    def start(self, program, *arguments, **env):
        return subprocess.Popen(
            [self.folder / "bin" / program, *arguments],
            cwd=self.folder,
            env=os.environ | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def _borrow(self, requirements, extras=()):
        for wanted in map(Requirement, requirements or []):
            if not wanted.marker or any(
                wanted.marker.evaluate({"extra": e}) for e in ("", *extras)
            ):
                found = distribution(wanted.name)
                for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                    if not (self.packages / top).exists():
                        (self.packages / top).symlink_to(found.locate_file(top))
                self._borrow(found.requires, wanted.extras)


def build_wheel(project, folder):
    """By way of the source archive, as `python -m build` does for a release."""
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, project]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    return wheel
