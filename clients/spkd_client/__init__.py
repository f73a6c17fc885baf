"""Clients of the spkd daemon: send it audio, hear who is speaking, and control it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spkd_client.control import Control
    from spkd_client.errors import SpkdError
    from spkd_client.home import Home
    from spkd_client.sender import Sender
    from spkd_client.subscriber import Subscriber
    from spkd_client.wire import Refusal

__all__ = ["Control", "Home", "Refusal", "Sender", "SpkdError", "Subscriber"]

# Loaded on first use, so that a command pays only for the part it needs.
_MODULES = {
    "Control": "control",
    "Home": "home",
    "Refusal": "wire",
    "Sender": "sender",
    "SpkdError": "errors",
    "Subscriber": "subscriber",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
