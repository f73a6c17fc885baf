"""Keep the daemon's memory small, and the audio in it off the disk."""

import asyncio
import ctypes
from collections.abc import Callable
from typing import TypeVar

from spkd_client.coredump import disable_core_dumps

_T = TypeVar("_T")

_M_ARENA_MAX = -8  # from malloc.h
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def set_up() -> None:
    """Call this before any thread starts."""
    disable_core_dumps()
    if _IS_GLIBC:
        # Else each thread gets a heap, and keeps the 30 MB of the largest job that it ever ran.
        _libc.mallopt(_M_ARENA_MAX, 1)


async def large_job(job: Callable[[], _T]) -> _T:
    """Run it on a thread, and give the memory that it has freed back to the system."""

    def run() -> _T:
        try:
            return job()
        finally:
            if _IS_GLIBC:
                _libc.malloc_trim(0)

    return await asyncio.to_thread(run)
