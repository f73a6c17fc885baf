"""The control socket: one request on each connection, then progress, then a result or an error."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import msgpack
import msgspec

from spkd.daemon.logs import log
from spkd.daemon.requests import Request
from spkd_client import limits, wire
from spkd_client.errors import SpkdError
from spkd_client.messages import Error
from spkd_client.wire import Refusal

MAX_CALLS = 512  # at once; a command or a page makes one or two
_REQUEST_WAIT_S = 30.0
_READ_BYTES = 2**18
_decoder = msgspec.msgpack.Decoder(Request)


class Caller:
    """Whoever waits for the answer."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @property
    def has_left(self) -> bool:
        return self._reader.at_eof() or self._writer.is_closing()

    def report(self, **progress: object) -> None:
        if not self.has_left:
            self._writer.write(wire.pack("progress", **progress))


Handler = Callable[[Request, Caller], Awaitable[object]]


@asynccontextmanager
async def serving_control(listener: socket.socket, handle: Handler) -> AsyncIterator[None]:
    calls: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(calls) >= MAX_CALLS:
            reason = f"the daemon is serving its limit of {MAX_CALLS} requests: try again"
            writer.write(wire.encode(Error("busy", reason)))
            writer.close()
            return
        calls.add(call := asyncio.create_task(_serve_request(reader, writer, handle)))
        call.add_done_callback(calls.discard)

    server = await asyncio.start_unix_server(accept, sock=listener, backlog=socket.SOMAXCONN)
    try:
        yield
    finally:
        server.close()
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)


async def _serve_request(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, handle: Handler
) -> None:
    try:
        request = await _read_request(reader)
        writer.write(wire.pack("result", value=await handle(request, Caller(reader, writer))))
    except EOFError, ConnectionError, TimeoutError:
        pass  # Commands connect and leave, just to see whether the daemon runs.
    except Refusal as refusal:
        writer.write(wire.encode(Error(refusal.code, str(refusal), refusal.stream)))
    except (SpkdError, OSError) as error:
        writer.write(wire.encode(Error("refused", str(error))))
    except Exception:
        log.exception("request failed")
        writer.write(wire.encode(Error("internal", "the daemon failed at this: see its log")))
    finally:
        writer.close()
    with suppress(ConnectionError):
        await writer.wait_closed()


async def _read_request(reader: asyncio.StreamReader) -> Request:
    data = bytearray()
    # The unpacker only finds the end, and builds nothing; the typed decoder builds only what fits.
    unpacker = msgpack.Unpacker(max_buffer_size=limits.MAX_REQUEST_BYTES)
    async with asyncio.timeout(_REQUEST_WAIT_S):
        while chunk := await reader.read(_READ_BYTES):
            data += chunk
            if len(data) > limits.MAX_REQUEST_BYTES:
                raise Refusal("too_large", f"a request is at most {limits.MAX_REQUEST_BYTES} bytes")
            unpacker.feed(chunk)
            try:
                unpacker.skip()
                request: Request = _decoder.decode(memoryview(data)[: unpacker.tell()])
                return request
            except msgpack.OutOfData:
                continue
            except (ValueError, RecursionError) as error:
                reason = f"not a version {wire.VERSION} request: {str(error)[:200]}"
                raise Refusal("bad_message", reason) from None
    raise EOFError
