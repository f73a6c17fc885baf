"""What the API needs of the daemon besides its control socket.

`spkd.daemon.http` provides it inside the daemon, and `spkd.web.dashboard.remote` from outside.
"""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

import msgspec

from spkd.settings import Settings
from spkd_client.messages import Channels, Fields, Format, Rate

type OnEvent = Callable[[Fields], object]


class AudioFormat(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    rate: Rate = 16000
    channels: Channels = 1
    format: Format = "s16le"


class Generation(NamedTuple):
    """It differs whenever the voices or the settings do."""

    started: float
    number: int
    settings: Settings | None  # the daemon's, where they are known; else those of the commands


class Feed(Protocol):
    """One sender's stream. `send` and `end` may raise a Refusal."""

    def offer(self, pcm: bytes) -> bool:
        """Say whether it was taken at once. If not, it must be given to `send`."""

    async def send(self, pcm: bytes) -> None: ...

    async def end(self) -> Fields:
        """The run's result, after its last event. More audio begins a new run."""


class Backend(Protocol):
    async def generation(self) -> Generation: ...

    def feeding(
        self, stream: str, audio: AudioFormat, on_event: OnEvent
    ) -> AbstractAsyncContextManager[Feed]:
        """`on_event` gets the events of this sender's runs only."""

    def listening(self, on_event: OnEvent) -> AbstractAsyncContextManager[None]:
        """`on_event` gets a snapshot, and then every event."""

    def log_failure(self, error: Exception) -> None: ...
