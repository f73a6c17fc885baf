"""Control requests for an event loop. Unlike `Control`, it can cancel one and read the outcome."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import msgpack

from spkd.aio import race
from spkd_client import wire
from spkd_client.control import Control
from spkd_client.errors import SpkdError
from spkd_client.home import Home
from spkd_client.messages import Fields

_STALLED_S = 3.0


async def call_promptly(method: str, params: Fields | None = None) -> Any:
    """For a request that involves no numeric work, so that a slow answer means a stalled daemon."""
    try:
        async with asyncio.timeout(_STALLED_S):
            return await call(method, params)
    except TimeoutError:
        raise wire.Refusal("unavailable", "the daemon is not answering") from None


async def call(
    method: str,
    params: Fields | None = None,
    on_progress: Callable[[Fields], object] = lambda progress: None,
    cancel: asyncio.Event | None = None,
) -> Any:
    """Return the result's value. After `cancel`, that or a Refusal says whether it was in time."""
    reader, writer = await _connect()

    async def read_answer() -> Any:
        replies = msgpack.Unpacker(max_ext_len=0)
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                replies.feed(data)
                for reply in replies:
                    if reply["type"] == "result":
                        return reply["value"]
                    if reply["type"] == "error":
                        raise wire.Refusal(reply["code"], reply["reason"])
                    on_progress(reply)
        raise wire.Refusal("unavailable", "the daemon stopped before it answered")

    async def pass_on_cancel() -> None:
        await (cancel or asyncio.Event()).wait()
        with suppress(OSError):  # The answer may have come and closed the connection.
            writer.write_eof()
        await asyncio.Future()

    with closing(writer):
        writer.write(wire.pack(method, **params or {}))
        return await race(read_answer(), pass_on_cancel())


async def _connect() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    try:
        try:
            return await asyncio.open_unix_connection(Home.find().control)
        except OSError:
            await asyncio.to_thread(Control().status)  # Its failure gives the cause and the remedy.
            raise
    except (SpkdError, OSError) as error:
        raise wire.Refusal("unavailable", str(error)) from None
