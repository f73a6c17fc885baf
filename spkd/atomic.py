"""Write a file so that it is there whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from spkd_client.errors import SpkdError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield an owner-only file that takes the place of `path` if the block succeeds."""
    try:
        with tempfile.TemporaryDirectory(prefix=".spkd-", dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        _sync(path.parent)
    except OSError as error:
        raise SpkdError(
            f"cannot write {path}: {error.strerror}; check the folder and its free space"
        ) from error


def _sync(folder: Path) -> None:
    """Or a power cut could bring the former file back, and with it a revoked key."""
    with suppress(OSError):  # Some file systems cannot, and the change is made by now.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
