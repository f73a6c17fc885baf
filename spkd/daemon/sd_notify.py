"""What the daemon tells systemd, if it is there."""

import os
import time

from spkd_client.systemd import notify
from spkd_client.terminal import printable


def is_supervised() -> bool:
    return bool(os.environ.get("NOTIFY_SOCKET"))


def ready(status: str) -> None:
    """Send this at the start and after every reload, even one that failed."""
    notify("READY=1", f"STATUS={printable(status)}")


def reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


def still_working(status: str) -> None:
    notify("EXTEND_TIMEOUT_USEC=60000000", f"STATUS={status}")


def stopping() -> None:
    notify("STOPPING=1")
