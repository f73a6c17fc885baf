"""The messages of the audio and events sockets, as docs/protocol.md describes them."""

import re
from typing import Annotated, Any, Literal, TypeAlias

import msgpack
import msgspec

from spkd_client import limits
from spkd_client.errors import SpkdError

VERSION = 1

Format: TypeAlias = Literal["s16le", "f32le", "mulaw", "alaw"]
SAMPLE_BYTES: dict[Format, int] = {"s16le": 2, "f32le": 4, "mulaw": 1, "alaw": 1}

# What the daemon sends is an open map, so that an old client passes new fields along.
Fields: TypeAlias = dict[str, Any]

# Controls, line separators, lone surrogates, and what has a meaning in a topic.
_NOT_IN_NAMES = re.compile("[/+#\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Refusal(SpkdError):
    """The daemon's no: a `code` for programs, and a reason for people."""

    def __init__(self, code: str, reason: str, stream: str | None = None) -> None:
        super().__init__(reason)
        self.code = code
        self.stream = stream

    def encode(self) -> bytes:
        return pack("error", code=self.code, reason=str(self), stream=self.stream)


class Message(msgspec.Struct, tag_field="type", kw_only=True, gc=False):
    v: Literal[1]


class Audio(Message, tag="audio"):
    stream: str
    run: int  # picked anew whenever the capture restarts
    offset: Annotated[int, msgspec.Meta(ge=0, le=limits.MAX_OFFSET)]  # samples per channel
    rate: Annotated[int, msgspec.Meta(ge=limits.MIN_RATE, le=limits.MAX_RATE)]  # Hz
    channels: Annotated[int, msgspec.Meta(ge=1, le=limits.MAX_CHANNELS)]
    format: Format
    pcm: bytes  # interleaved
    sent: Annotated[float, msgspec.Meta(ge=0, le=1e12)] | None = None  # s, on a steady clock


class End(Message, tag="end"):
    stream: str
    run: int


class Ping(Message, tag="ping"):
    pass


encode = msgspec.msgpack.encode

# A typed decoder skips unknown fields without building them, so no message unpacks to more
# than its own size.
_decoder = msgspec.msgpack.Decoder(Audio | End | Ping)


class _Addressed(msgspec.Struct):
    stream: str


def decode(data: bytes | memoryview) -> Audio | End | Ping:
    """Read a sender's message, or raise the Refusal that answers it."""
    if len(data) > limits.MAX_MESSAGE_BYTES:
        reason = f"a message is at most {limits.MAX_MESSAGE_BYTES} bytes: send smaller pieces"
        raise Refusal("too_large", reason, _stream_of(data))
    try:
        message: Audio | End | Ping = _decoder.decode(data)
    except (ValueError, RecursionError) as error:
        reason = f"not a version {VERSION} message: {str(error)[:200]}"
        raise Refusal("bad_message", reason, _stream_of(data)) from None
    return message


def _stream_of(data: bytes | memoryview) -> str | None:
    """Whom a faulty message came from, if that much of it is sound."""
    try:
        return check_stream_name(msgspec.msgpack.decode(data, type=_Addressed).stream)
    except (ValueError, RecursionError, Refusal):
        return None


def check_stream_name(name: str) -> str:
    if not 1 <= len(name) <= limits.MAX_STREAM_NAME or _NOT_IN_NAMES.search(name):
        raise Refusal(
            "bad_name",
            f"{name[: limits.MAX_STREAM_NAME + 1]!r} cannot name a stream: use 1 to "
            f"{limits.MAX_STREAM_NAME} characters without /, +, # or controls",
        )
    return name


def make_stream_name(text: str) -> str:
    """The valid stream name that is nearest to `text`."""
    return _NOT_IN_NAMES.sub("_", text)[: limits.MAX_STREAM_NAME] or "_"


def pack(kind: str, /, **fields: object) -> bytes:
    return encode({"v": VERSION, "type": kind, **fields})


def unpack(data: bytes) -> Fields:
    """Read what the daemon sent."""
    fields: Fields = msgpack.unpackb(data, max_ext_len=0)
    return fields


def topic(kind: str, stream: str | None = None) -> bytes:
    """`TYPE/STREAM/`, or the prefix `TYPE/`. The last slash keeps `hall` from matching `hall2`."""
    return (f"{kind}/" if stream is None else f"{kind}/{stream}/").encode()
