"""Encode and decode messages, and check the names in them."""

import re

import msgpack
import msgspec

from spkd_client import limits
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields, Format

VERSION = 1

SAMPLE_BYTES: dict[Format, int] = {"s16le": 2, "f32le": 4, "mulaw": 1, "alaw": 1}

# Controls, line separators, lone surrogates, and what has a meaning in a topic.
_NOT_IN_NAMES = re.compile("[/+#\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Refusal(SpkdError):
    """The daemon refused a message. `code` is for programs, and the text is for people."""

    def __init__(self, code: str, reason: str, stream: str | None = None) -> None:
        super().__init__(reason)
        self.code = code
        self.stream = stream


encode = msgspec.msgpack.encode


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
