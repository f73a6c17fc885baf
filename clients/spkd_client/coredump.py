"""Keep audio and keys out of core dumps."""

import resource
from contextlib import suppress
from pathlib import Path


def disable_core_dumps() -> None:
    """For this process and its children."""
    # Linux ignores a limit of 0 when it pipes dumps to a program, as on Ubuntu, but obeys 1.
    limit = 1 if resource.getrlimit(resource.RLIMIT_CORE)[1] else 0
    resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))
    # A hard limit of 0 cannot be raised, so also leave all memory out of any dump.
    with suppress(OSError):  # Only Linux has this file.
        Path("/proc/self/coredump_filter").write_text("0")
