"""One Wyoming connection, relayed byte for byte while the daemon gets a copy of its audio."""

import asyncio
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import cast

from wyoming.event import Event, async_read_event, async_write_event

from spkd.aio import race
from spkd.bridges.identifier import Identifier, LiveUtterance
from spkd_client.errors import SpkdError

type Connection = tuple[StreamReader, StreamWriter]
# Called before a transcript is released. It returns what to put before the text.
type OnTranscript = Callable[[LiveUtterance | None], Awaitable[str]]

MAX_PART_BYTES = 16 * 2**20  # an event's data or payload: eight minutes of speech in one chunk
_LAST_ANSWER_S = 60.0  # for a client that has closed its side, and may or may not be reading


class _RecordingReader:
    """A reader that keeps what was read, and does not trust declared lengths as `wyoming` does."""

    def __init__(self, reader: StreamReader) -> None:
        self._reader = reader
        self.seen = b""

    async def readline(self) -> bytes:
        self.seen = await self._reader.readline()
        return self.seen

    async def readexactly(self, count: int) -> bytes:
        if count > MAX_PART_BYTES:
            raise ValueError
        self.seen += (part := await self._reader.readexactly(count))
        return part


async def _events(reader: StreamReader) -> AsyncIterator[tuple[Event, bytes]]:
    """Each event, and the bytes that it came as."""
    recorder = _RecordingReader(reader)
    while True:
        try:
            event = await async_read_event(cast(StreamReader, recorder))
        except AttributeError, EOFError, KeyError, RecursionError, TypeError:
            event = None
        if event is None:
            if recorder.seen or not reader.at_eof():
                raise SpkdError(f"not a Wyoming event, or one over {MAX_PART_BYTES} bytes")
            return
        if not isinstance(event.data, dict):
            event.data = {}
        yield event, recorder.seen


class Relay:
    def __init__(self, identifier: Identifier, on_transcript: OnTranscript) -> None:
        self._identifier = identifier
        self._on_transcript = on_transcript
        self._in_utterance = False
        self._utterance: LiveUtterance | None = None  # the latest
        self._unanswered = 0
        self._is_ambiguous = False

    async def run(self, client: Connection, server: Connection) -> None:
        try:
            await race(self._to_server(client[0], server[1]), self._to_client(server[0], client[1]))
        finally:
            self._end_utterance()

    async def _to_server(self, client: StreamReader, server: StreamWriter) -> None:
        async for event, raw in _events(client):
            self._copy_audio(event)
            # A server may answer early and hang up. Its transcript must still be delivered.
            if not server.is_closing():
                with suppress(OSError):
                    server.write(raw)
                    await server.drain()
        self._end_utterance()
        with suppress(OSError):
            server.write_eof()
        await asyncio.sleep(_LAST_ANSWER_S)

    async def _to_client(self, server: StreamReader, client: StreamWriter) -> None:
        async for event, raw in _events(server):
            if event.type in ("transcript", "error"):
                self._unanswered = max(0, self._unanswered - 1)
            prefix = await self._answer() if event.type == "transcript" else ""
            text = event.data.get("text")
            if prefix and isinstance(text, str) and text.strip():
                event.data["text"] = prefix + text.lstrip()
                await async_write_event(event, client)
            else:
                client.write(raw)
                await client.drain()

    def _copy_audio(self, event: Event) -> None:
        # Some clients leave out audio-start, and every chunk states the format too.
        if event.type == "audio-start" or (event.type == "audio-chunk" and not self._in_utterance):
            self._end_utterance()
            self._in_utterance, self._utterance = True, self._identifier.begin(event.data)
            # Nothing ties a transcript to its audio, so with two unanswered it may be either's.
            self._is_ambiguous = self._unanswered > 0
            self._unanswered += 1
        if event.type == "audio-chunk" and self._utterance:
            self._utterance.add(event.payload or b"")
        elif event.type == "audio-stop":
            self._in_utterance = False
            self._end_utterance()

    async def _answer(self) -> str:
        self._end_utterance()  # A server may find the end of the speech before the client does.
        return await self._on_transcript(None if self._is_ambiguous else self._utterance)

    def _end_utterance(self) -> None:
        if self._utterance:
            self._utterance.end()
