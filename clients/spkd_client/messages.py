"""One struct for each message of the audio and events sockets, as docs/protocol.md has them."""

from typing import Annotated, Any, Literal, TypeAlias, TypedDict

from msgspec import UNSET, Meta, Struct, UnsetType, to_builtins

from spkd_client import limits

# The public APIs yield open maps, so that an old client passes new fields along.
Fields: TypeAlias = dict[str, Any]

Format: TypeAlias = Literal["s16le", "f32le", "mulaw", "alaw"]
State: TypeAlias = Literal["silence", "listening", "unknown", "known"]
Rate = Annotated[int, Meta(ge=limits.MIN_RATE, le=limits.MAX_RATE)]  # Hz
Channels = Annotated[int, Meta(ge=1, le=limits.MAX_CHANNELS)]
Seconds = Annotated[float, Meta(description="Seconds")]
StreamTime = Annotated[float, Meta(description="Seconds on the stream's clock, offset / rate")]
UnixTime = Annotated[float, Meta(description="Unix seconds")]
Decibels = Annotated[float, Meta(description="dB relative to full scale")]
Probability = Annotated[float, Meta(description="A probability, from 0 to 1")]


def as_fields(message: Struct) -> Fields:
    """The map that a client reads when this message is sent."""
    fields: Fields = to_builtins(message, builtin_types=(bytes,))
    return fields


class Candidate(TypedDict):
    speaker: str
    score: float  # the natural log of the likelihood ratio of this speaker against a stranger


class Message(Struct, tag_field="type", kw_only=True, gc=False):
    """What a client sends."""

    v: Literal[1]


class Audio(Message, tag="audio"):
    stream: str
    run: int  # picked anew whenever the capture restarts
    offset: Annotated[int, Meta(ge=0, le=limits.MAX_OFFSET)]  # samples per channel
    rate: Rate
    channels: Channels
    format: Format
    pcm: bytes  # interleaved
    sent: Annotated[float, Meta(ge=0, le=1e12)] | None = None  # seconds on a steady clock


class End(Message, tag="end"):
    stream: str
    run: int
    frames: Annotated[int, Meta(ge=0, le=limits.MAX_OFFSET)] | None = None  # in the whole run


class Ping(Message, tag="ping"):
    pass


class Reply(Struct, tag_field="type", kw_only=True, gc=False):
    """What the daemon sends to one client."""

    v: Literal[1] = 1


class Pong(Reply, tag="pong"):
    pass


class Result(Reply, tag="result", kw_only=True):
    """Who spoke in a whole run. It answers End."""

    stream: str
    run: int
    state: State
    speaker: str | None
    confidence: Probability
    candidates: list[Candidate]
    voices: int = 0  # how many people were heard
    dropped_s: Seconds


class Error(Reply, tag="error"):
    code: str
    reason: str
    stream: str | None = None
    run: int | UnsetType = UNSET  # only in answer to End


class Event(Struct, tag_field="type", kw_only=True, gc=False):
    """What the daemon publishes. The core leaves these three fields to `spkd.stamper`."""

    v: Literal[1] | UnsetType = UNSET
    time: UnixTime | UnsetType = UNSET
    seq: int | UnsetType = UNSET  # counts from 1 in each topic


class Decision(Event, tag="decision"):
    stream: str
    run: int
    t: StreamTime  # of the last sample that the decision needed
    state: State
    speaker: str | None
    guest: str | None
    confidence: Probability
    candidates: list[Candidate]
    snapshot: bool | UnsetType = UNSET  # true when repeated for a new subscriber


class Turn(Event, tag="turn"):
    stream: str
    run: int
    start: StreamTime
    end: StreamTime
    state: Literal["listening", "unknown", "known"]
    speaker: str | None
    guest: str | None
    confidence: Probability
    level_db: Decibels  # of the speech


class StreamEvent(Event, tag="stream"):
    stream: str
    run: int
    state: Literal["started", "ended"]
    t: StreamTime
    dropped_s: Seconds
    epoch: UnixTime | UnsetType = UNSET  # of the stream's time 0; also left to the stamper


class LastReload(Struct):
    ok: bool
    time: UnixTime
    reason: str | None


class MicrophoneStatus(Struct):
    device: str
    state: Literal["opening", "open", "lost", "paused"]
    reason: str | None


class Status(Event, tag="status"):
    engine: str
    speakers: int
    generation: int  # rises with each reload that takes effect
    streams: list[str]
    paused: bool
    last_reload: LastReload | None
    microphone: MicrophoneStatus | None
    started: UnixTime
    precision: str | None = None  # of the neural engine's network: "int8" or "float32"
