"""Live audio in, and events out."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Literal

import msgspec
from litestar import get, websocket
from litestar.datastructures import State
from litestar.openapi.datastructures import ResponseSpec
from litestar.params import FromPath, QueryParameter
from litestar.response import Stream

from spkd.aio import race
from spkd.web.backend import AudioFormat, Feed
from spkd.web.errors import refusals
from spkd.web.limits import MAX_UNSENT_EVENTS
from spkd.web.routes.shared import Request, WebSocket, exchange_of, refusing, require, unquoted
from spkd_client.messages import Decision, Error, Fields, Status, StreamEvent, Turn
from spkd_client.wire import Refusal

_EVENT_STREAM = "text/event-stream"
# The socket stays open after these, since their cause passes or concerns one run only.
_PASSING = {"paused", "busy", "no_result"}
_encode = msgspec.json.Encoder().encode


class _Outbox(asyncio.Queue[bytes]):
    def __init__(self) -> None:
        super().__init__(MAX_UNSENT_EVENTS)

    def offer(self, message: bytes) -> None:
        with suppress(asyncio.QueueFull):  # The reader sees a jump in `seq`.
            self.put_nowait(message)


@get(
    "/v1/events",
    media_type=_EVENT_STREAM,
    responses=refusals()
    | {
        200: ResponseSpec(
            Decision | Turn | StreamEvent | Status,
            generate_examples=False,
            description="Server-sent events. The `data` of each is one of these, as JSON.",
            media_type=_EVENT_STREAM,
        )
    },
)
async def events(
    request: Request,
    state: State,
    types: Annotated[
        list[Literal["decision", "turn", "stream", "status"]] | None,
        QueryParameter(name="type", description="Only events of these types"),
    ] = None,
    streams: Annotated[
        list[str] | None, QueryParameter(name="stream", description="Only these streams' events")
    ] = None,
) -> Stream:
    """Follow who speaks, starting with the status and each stream's present decision."""
    token, outbox, cleanup = require(request, "listen"), _Outbox(), exchange_of(request).cleanup
    for name in streams or ():
        token.require_stream(name)

    def on_event(event: Fields) -> None:
        kind = event["type"]
        is_wanted = kind == "status" or not streams or event["stream"] in streams
        if is_wanted and (not types or kind in types):
            if view := token.patterns.view(event):
                outbox.offer(b"data: %s\n\n" % _encode(view))
        elif kind == "status":
            outbox.offer(b":\n\n")  # a comment, so that no proxy takes the connection for dead

    async def chunks() -> AsyncIterator[bytes]:
        while True:
            first = await outbox.get()
            yield b"".join([first, *(outbox.get_nowait() for _ in range(outbox.qsize()))])

    cleanup.enter_context(state.listeners.taking())
    await cleanup.enter_async_context(state.backend.listening(on_event))
    return Stream(chunks(), media_type=_EVENT_STREAM, headers={"X-Accel-Buffering": "no"})


@websocket("/v1/streams/{stream:str}")
async def send_stream(socket: WebSocket, state: State, stream: FromPath[str]) -> None:
    async with refusing(socket):
        require(socket, "send").require_stream(name := unquoted(stream))
        try:
            audio = msgspec.convert(dict(socket.query_params), AudioFormat, strict=False)
        except msgspec.ValidationError as error:
            raise Refusal("bad_message", f"the query is wrong: {str(error)[:200]}") from None
        outbox = _Outbox()
        async with state.backend.feeding(name, audio, lambda e: outbox.offer(_encode(e))) as feed:
            await socket.accept()
            try:
                await race(_receive_audio(socket, feed, outbox), _send_events(socket, outbox))
            finally:
                exchange_of(socket).shortcut = None


async def _receive_audio(socket: WebSocket, feed: Feed, outbox: _Outbox) -> None:
    exchange = exchange_of(socket)
    told = None  # the refusal that holds for now
    while (message := await socket.receive())["type"] == "websocket.receive":
        exchange.shortcut = None
        try:
            if (pcm := message.get("bytes")) is not None:
                await feed.send(pcm)
                exchange.shortcut = feed.offer
            elif (message.get("text") or "").strip() == "end":
                told = None  # `end` always gets an answer.
                await outbox.put(_encode(await feed.end()))
            else:
                raise Refusal("bad_message", "send audio in binary messages, or the text `end`")
            told = None
        except Refusal as refusal:
            if refusal.code not in _PASSING:
                raise
            if told != refusal.code:
                await outbox.put(_encode(Error(refusal.code, str(refusal), refusal.stream)))
            told = refusal.code


async def _send_events(socket: WebSocket, outbox: _Outbox) -> None:
    while True:
        await socket.send_text(await outbox.get())


ROUTES = [events, send_stream]
