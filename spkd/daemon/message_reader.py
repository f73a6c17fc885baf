"""Decode what senders send, trusting none of it."""

import msgspec

from spkd_client import limits
from spkd_client.messages import Audio, End, Ping
from spkd_client.wire import VERSION, Refusal, check_stream_name

# A typed decoder skips unknown fields without building them, so no message unpacks to more
# than its own size.
_decoder = msgspec.msgpack.Decoder(Audio | End | Ping)


class _Addressed(msgspec.Struct):
    stream: str


def read_message(data: bytes | memoryview) -> Audio | End | Ping:
    """Read a sender's message, or raise the Refusal that answers it."""
    if len(data) > limits.MAX_MESSAGE_BYTES:
        reason = f"a message is at most {limits.MAX_MESSAGE_BYTES} bytes: send smaller chunks"
        raise Refusal("too_large", reason, _stream_of(data))
    try:
        message: Audio | End | Ping = _decoder.decode(data)
    except (ValueError, RecursionError) as error:
        reason = f"not a version {VERSION} message: {str(error)[:200]}"
        raise Refusal("bad_message", reason, _stream_of(data)) from None
    return message


def _stream_of(data: bytes | memoryview) -> str | None:
    """The stream that a faulty message names, if that field is valid."""
    try:
        return check_stream_name(msgspec.msgpack.decode(data, type=_Addressed).stream)
    except ValueError, RecursionError, Refusal:
        return None
