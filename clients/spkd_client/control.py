"""Ask the local daemon to do things."""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import msgpack

from spkd_client import limits, wire
from spkd_client.errors import SpkdError
from spkd_client.home import Home, is_listening
from spkd_client.messages import Fields

OnProgress: TypeAlias = Callable[[Fields], object]

# For requests that involve no numeric work. The others may build voiceprints, and have no timeout.
_QUICK_TIMEOUT_S = 10.0


class Control:
    """The control socket of the daemon in `home`, by default the one that commands find.

    Each call is a connection of its own, so a Control may be shared between threads, outlives
    restarts of the daemon, and needs no closing. A call that changes a voice returns once the
    change is live.
    """

    def __init__(self, home: Home | None = None) -> None:
        self._home = home

    @property
    def home(self) -> Home:
        return self._home or Home.find()

    def is_running(self) -> bool:
        return self.home.is_served()

    def status(self) -> Fields:
        """The daemon's health, and each stream's level, lag, drops and present decision."""
        return dict(self.call("status", timeout=_QUICK_TIMEOUT_S))

    def reload(self, progress: OnProgress | None = None) -> Fields:
        """Reload voices and settings. A failure is raised, and leaves the old ones serving."""
        return dict(self.call("reload", progress=progress))

    def pause(self) -> None:
        self.call("pause", timeout=_QUICK_TIMEOUT_S)

    def resume(self) -> None:
        self.call("resume", timeout=_QUICK_TIMEOUT_S)

    def speakers(self) -> list[Fields]:
        return list(self.call("speakers"))

    def rename(self, name: str, new_name: str) -> Fields:
        return dict(self.call("rename", name=name, new_name=new_name))

    def forget(self, name: str) -> None:
        self.call("forget", name=name)

    def undo(self, name: str) -> Fields:
        """Take back the last audio added to a voice."""
        return dict(self.call("undo", name=name))

    def enroll_stream(self, name: str, stream: str, progress: OnProgress | None = None) -> Fields:
        """Enroll whoever speaks next on a stream. To cancel, raise from `progress`."""
        return dict(self.call("enroll_stream", name=name, stream=stream, progress=progress))

    def name_guest(self, stream: str, guest: str, name: str) -> Fields:
        """Enroll a live stream's guest, such as `guest-1`, from what they have said."""
        return dict(self.call("name_guest", stream=stream, guest=guest, name=name))

    def call(
        self,
        method: str,
        /,
        *,
        timeout: float | None = None,
        progress: OnProgress | None = None,
        **params: object,
    ) -> Any:
        """Make any request of docs/protocol.md and return its result's value."""
        request = wire.pack(method, **params)
        if len(request) > limits.MAX_REQUEST_BYTES:
            raise SpkdError(
                f"a request is at most {limits.MAX_REQUEST_BYTES} bytes: send less audio at once"
            )
        home = self.home
        if not is_listening(home.control) and not home.is_served():
            raise SpkdError(f"no daemon is running in {home.data}: start `spkd serve`")
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            try:
                connection.connect(str(home.control))
                with suppress(BrokenPipeError):  # a refusal may come before the request is read
                    connection.sendall(request)
                with connection.makefile("rb", buffering=0) as replies:
                    for reply in msgpack.Unpacker(replies, max_ext_len=0):
                        if reply["type"] == "result":
                            return reply["value"]
                        if reply["type"] == "error":
                            raise wire.Refusal(reply["code"], reply["reason"])
                        if progress:
                            progress(reply)
            except TimeoutError:
                raise SpkdError(
                    f"the daemon gave no answer in {timeout:g} s: see its log"
                ) from None
            except BlockingIOError:  # its queue of connections is full
                raise SpkdError("the daemon is too busy to take a request: try again") from None
            except ConnectionError:
                pass
        raise SpkdError("the daemon stopped before it answered: see its log, and try again")
