"""Standard error, written from a thread, so that a reader that stops cannot stall the daemon."""

import io
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress

from spkd.daemon.logs import log

_MAX_WAITING = 1000  # writes; a few hundred kilobytes
_LAST_LINES_S = 1.0


class _QueuedOutput(io.TextIOBase):
    """A line that meets a full queue, a closed terminal or a full disk is dropped."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._waiting: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._lost = 0
        self._thread = threading.Thread(target=self._write_waiting, name="log", daemon=True)
        self._thread.start()

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, text: str) -> int:
        if self._waiting.qsize() < _MAX_WAITING:
            self._waiting.put(text)
        else:
            self._lost += 1
        return len(text)

    def finish(self) -> None:
        self._waiting.put(None)
        self._thread.join(_LAST_LINES_S)

    def _write_waiting(self) -> None:
        for text in iter(self._waiting.get, None):
            with suppress(OSError):
                os.write(self._descriptor, text.encode(errors="backslashreplace"))
            if self._lost and self._waiting.empty():
                lost, self._lost = self._lost, 0
                log.warning("lines left out", of="a blocked log", count=lost)


@contextmanager
def nonblocking_stderr() -> Iterator[None]:
    """Within the block, no write to `sys.stderr` waits, whether it is ours or a library's."""
    # Descriptor 2 itself is silenced whenever PortAudio starts or stops.
    output = _QueuedOutput(os.dup(sys.stderr.fileno()))
    try:
        with redirect_stderr(output):
            yield
    finally:
        output.finish()
