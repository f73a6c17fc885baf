"""`spkd dashboard`: the API on loopback, with a token that lasts as long as the command."""

import asyncio
import re
import secrets
import socket
import time
from collections.abc import Callable

from litestar.datastructures import Headers
from litestar.types import ASGIApp, Receive, Scope, Send

from spkd.aio import binding
from spkd.web.app import Api
from spkd.web.dashboard.remote import RemoteBackend
from spkd.web.exchange import Exchange
from spkd.web.server import serving
from spkd.web.tokens import Token, digest, new_secret

_HOST = "127.0.0.1"
# Other names are refused against DNS rebinding. Any port is allowed, for SSH tunnels.
_HOST_HEADER = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
_REFUSAL_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>spkd</title>
<h1>Wrong address</h1>
<p>{}</p>
"""


async def serve(port: int, on_ready: Callable[[str], object]) -> None:
    # The token is the page's folder. A cookie would go to every other port of this host too.
    secret = new_secret()
    api = Api(RemoteBackend(), page_folder=secret)
    token = Token("dashboard", ["send", "listen", "manage"], ["*"], int(time.time()))
    api.guard.admit({digest(secret): token})
    with binding(_HOST, port):
        listener = socket.create_server((_HOST, port))
    async with serving(_own_pages_only(api.guard, secret), listener):
        try:
            api.dashboard.keep()  # Talk time counts from now.
            on_ready(f"http://{_HOST}:{listener.getsockname()[1]}/{secret}/")
            await asyncio.Future()
        finally:
            api.close()


def _own_pages_only(app: ASGIApp, secret: str) -> ASGIApp:
    async def check(scope: Scope, receive: Receive, send: Send) -> None:
        if fault := _fault(scope, secret):
            page, kind = _REFUSAL_PAGE.format(fault).encode(), "text/html; charset=utf-8"
            await Exchange(scope, send).respond(403, page, {"Content-Type": kind})
        else:
            await app(scope, receive, send)

    return check


def _fault(scope: Scope, secret: str) -> str | None:
    headers = Headers.from_scope(scope)
    if not _HOST_HEADER.fullmatch(host := headers.get("Host", "")):
        return "The dashboard answers only as 127.0.0.1 or localhost."
    if headers.get("Origin") not in (None, f"http://{host}"):
        return "The dashboard does not answer other sites."
    folder = scope["raw_path"].lstrip(b"/").partition(b"/")[0]
    if folder != b"v1" and not secrets.compare_digest(folder, secret.encode()):
        return (
            "Open the whole address that <code>spkd dashboard</code> printed. "
            "It is new at each start."
        )
    return None
