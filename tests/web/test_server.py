"""The limits on connections, made small, on a server with no daemon behind it."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

from spkd.web import server
from spkd_client import limits


def test_connections_are_limited_and_silent_ones_are_closed(monkeypatch):
    async def no_route(*_):
        raise AssertionError("no request is ever finished")

    async def responses():
        listener = socket.create_server(("127.0.0.1", 0))
        async with server.serving(no_route, listener):
            peers = [await asyncio.open_connection(*listener.getsockname()) for _ in range(3)]
            peers[0][1].write(b"GET / HT")
            return [await reader.read() for reader, _ in peers]

    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 2)
    monkeypatch.setattr(server, "REQUEST_WAIT_S", 1)
    with ThreadPoolExecutor() as thread:  # Playwright may have an event loop in this one.
        *closed, refused = thread.submit(asyncio.run, responses()).result()
    assert closed == [b"", b""]
    assert refused.startswith(b"HTTP/1.1 503") and b'"code":"busy"' in refused
