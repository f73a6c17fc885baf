"""Notices to systemd, as sd_notify(3) describes them."""

import os
import socket
import time
from contextlib import suppress


def notify(*states: str) -> None:
    """Send lines such as `READY=1`. Outside a unit, and if systemd is not reading, do nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        if address.startswith("@"):
            address = "\0" + address[1:]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.sendto("\n".join(states).encode(), socket.MSG_DONTWAIT, address)


class Watchdog:
    """Feeding it is cheap enough to do on every turn of a loop."""

    def __init__(self) -> None:
        self._period_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 / 4
        self._due = 0.0

    def feed(self) -> None:
        if self._period_s and (now := time.monotonic()) >= self._due:
            self._due = now + self._period_s
            notify("WATCHDOG=1")
