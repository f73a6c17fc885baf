"""Notices to systemd, as sd_notify(3) describes them."""

import os
import socket
from contextlib import suppress


def notify(*states: str) -> None:
    """Send lines such as `READY=1`. Outside a unit, and if systemd is not reading, do nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        if address.startswith("@"):
            address = "\0" + address[1:]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.sendto("\n".join(states).encode(), socket.MSG_DONTWAIT, address)
