"""Write a file so that it is there whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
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
    except OSError as error:
        raise SpkdError(
            f"cannot write {path}: {error.strerror}; check the folder and its free space"
        ) from error
