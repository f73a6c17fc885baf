"""spkd's own commands as real processes, in a temporary home that leaves nothing behind."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from spkd_client.errors import SpkdError
from spkd_client.home import Home


class Sandbox:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.home = Home.at(folder)
        self._cleanup = cleanup
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        # None of the user's settings: they might open a microphone or a port.
        self._environment = {
            name: value for name, value in os.environ.items() if not name.startswith("SPKD_")
        } | {"SPKD_HOME": str(folder)}

    def start(
        self, command: str, *arguments: str | Path, shown: bool = False
    ) -> subprocess.Popen[bytes]:
        with self._log(command).open("wb") as log:
            process = self._processes[command] = subprocess.Popen(
                [sys.executable, "-P", "-m", "spkd", command, *arguments],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=None if shown else log,
                stderr=None if shown else log,
            )
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.terminate)
        return process

    def run(self, command: str, *arguments: str | Path) -> None:
        self.start(command, *arguments).wait()
        self.check()

    def check(self) -> None:
        """Raise the last line of the log of a command that has failed."""
        for command, process in self._processes.items():
            if status := process.poll():
                lines = self._log(command).read_text(errors="replace").splitlines()
                cause = lines[-1] if lines else f"exit status {status}"
                raise SpkdError(f"the demo's `spkd {command}` failed: {cause}")

    def _log(self, command: str) -> Path:
        return self.home.data / f"{command}.log"


@contextmanager
def temporary_sandbox() -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory(prefix="spkd-") as folder, ExitStack() as cleanup:
        yield Sandbox(Path(folder), cleanup)
