"""Keep the daemon's memory small."""

import asyncio
import ctypes
from collections.abc import Callable

_M_ARENA_MAX = -8  # from malloc.h
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def use_one_heap() -> None:
    """Call this before any thread starts."""
    if _IS_GLIBC:
        # Otherwise each thread gets a heap, and keeps the 30 MB of the largest job it has run.
        _libc.mallopt(_M_ARENA_MAX, 1)


async def large_job[T](job: Callable[[], T]) -> T:
    """Run it on a thread, and give the memory that it has freed back to the system."""

    def run() -> T:
        try:
            return job()
        finally:
            if _IS_GLIBC:
                _libc.malloc_trim(0)

    return await asyncio.to_thread(run)
