"""Write a file so that it is there whole or not at all, however the process ends."""

import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from spkd_client.errors import SpkdError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield an owner-only file that takes the place of `path` if the block succeeds."""
    try:
        try:
            draft = _unnamed_draft(os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600), path)
        except AttributeError, OSError:  # macOS, FAT and NFS have no unnamed files.
            draft = _named_draft(path)
        with draft as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _sync(path.parent)
    except OSError as error:
        raise SpkdError(
            f"cannot write {path}: {error.strerror}; check the folder and its free space"
        ) from error


@contextmanager
def temporary_name(folder: Path) -> Iterator[Path]:
    """A name for a file or folder. A shell removes it when the block or this process ends."""
    name = folder / f".spkd-{secrets.token_hex(8)}"
    command = ["/bin/sh", "-c", 'read _; command -p rm -rf -- "$0"', str(name)]
    remover = subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        yield name
    finally:
        remover.communicate(b"\n")


@contextmanager
def _unnamed_draft(descriptor: int, path: Path) -> Iterator[IO[bytes]]:
    def link(name: Path) -> None:
        # Any dir_fd makes Python call linkat, which unlike link follows the link in /proc.
        os.link(f"/proc/self/fd/{descriptor}", name, src_dir_fd=descriptor)

    with open(descriptor, "wb") as file:
        yield file
        try:
            link(path)
        except FileExistsError:  # Only a rename can replace a file.
            with temporary_name(path.parent) as name:
                link(name)
                name.replace(path)


@contextmanager
def _named_draft(path: Path) -> Iterator[IO[bytes]]:
    with temporary_name(path.parent) as name:
        name.touch(0o600, exist_ok=False)
        with name.open("wb") as file:
            yield file
        name.replace(path)


def _sync(folder: Path) -> None:
    """Without this, a power cut could bring back the former file, such as a revoked key."""
    with suppress(OSError):  # Some file systems cannot, and the change is made by now.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
