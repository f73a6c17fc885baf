"""One run of one stream, from its first message to its result."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from spkd_client.messages import Fields, Format, Result


# These two are made for every message, and a Struct takes a fifth of a NamedTuple's time.
class Source(msgspec.Struct, frozen=True, gc=False):
    """Who sends. A routing id tells connections apart; only a key identifies a node."""

    connection: bytes
    node: str | None = None
    on_event: Callable[[Fields], object] | None = None  # for a sender inside this process


class Chunk(msgspec.Struct, frozen=True, gc=False):
    offset: int  # frames since the run began
    frames: int
    pcm: bytes
    arrived: float  # on the monotonic clock, as is the deadline
    deadline: float


@dataclass(slots=True, eq=False)
class Run:
    name: str
    number: int
    source: Source
    rate: int
    channels: int
    format: Format
    epoch: float  # the Unix time of offset 0
    first_offset: int
    next_offset: int
    received_at: float
    ended: bool = False
    dropped_s: float = 0.0  # lost on the way, or shed here

    # Kept by the backlog
    chunks: deque[Chunk] = field(default_factory=deque)
    queued_bytes: int = 0
    due: float = 0.0  # when its newest audio would have come in real time

    # Kept by the worker
    t: float = 0.0
    level_db: float | None = None
    speech_s: float = 0.0
    guests: list[str] = field(default_factory=list)
    lag_s: float = 0.0
    result: Result | None = None
    on_result: Callable[[Result], None] | None = None
