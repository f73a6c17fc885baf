"""Serve the page on loopback, to those who have its token."""

import re
import secrets
from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath

from aiohttp import WSCloseCode, web
from aiohttp.typedefs import Handler

from spkd.aio import binding
from spkd.web.session import PageSession
from spkd.web.state import DashboardState

MAX_PAGES = 64  # open at once
_HOST = "127.0.0.1"
# Other names are refused against DNS rebinding. Any port is allowed, for SSH tunnels.
_HOST_HEADER = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_MAX_REQUEST_BYTES = 2**14
_REFUSAL_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>spkd</title>
<h1>Wrong address</h1>
<p>{}</p>
"""


async def serve(port: int, on_ready: Callable[[str], object]) -> None:
    # The token is the path's first part. A cookie would go to every other port of this host too.
    token = secrets.token_urlsafe(18)
    state = DashboardState()
    runner = web.AppRunner(_application(state, token), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        with binding(_HOST, port):
            await web.TCPSite(runner, _HOST, port).start()
        on_ready(f"http://{_HOST}:{runner.addresses[0][1]}/{token}/")
        await state.run()
    finally:
        await runner.cleanup()


def _application(state: DashboardState, token: str) -> web.Application:
    page = {file.name: file.read_bytes() for file in (files(__package__) / "page").iterdir()}

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not _HOST_HEADER.fullmatch(host):
            raise _forbidden("The dashboard answers only as 127.0.0.1 or localhost.")
        if request.headers.get("Origin") not in (None, f"http://{host}"):
            raise _forbidden("The dashboard does not answer other sites.")
        given = request.raw_path.lstrip("/").partition("/")[0]
        if not (given.isascii() and secrets.compare_digest(given, token)):
            raise _forbidden(
                "Open the whole address that <code>spkd dashboard</code> printed. "
                "It is new at each start."
            )
        return await handler(request)

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    async def add_slash(request: web.Request) -> web.Response:
        raise web.HTTPFound(f"/{token}/")

    async def file(request: web.Request) -> web.Response:
        name = request.match_info["name"] or "index.html"
        if name not in page:
            raise web.HTTPNotFound
        kind = _TYPES.get(PurePath(name).suffix)
        return web.Response(body=page[name], content_type=kind, charset="utf-8")

    async def live(request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(heartbeat=5, compress=False, max_msg_size=_MAX_REQUEST_BYTES)
        await socket.prepare(request)
        if state.pages < MAX_PAGES:
            await PageSession(state, socket).run()
        else:
            reason = f"the dashboard is open in {MAX_PAGES} other tabs: close one of them"
            await socket.close(code=WSCloseCode.TRY_AGAIN_LATER, message=reason.encode())
        return socket

    application = web.Application(middlewares=[guard])
    application.on_response_prepare.append(add_headers)
    application.router.add_get("/{token}", add_slash)
    application.router.add_get("/{token}/live", live)
    application.router.add_get("/{token}/{name:.*}", file)
    return application


def _forbidden(markup: str) -> web.HTTPForbidden:
    return web.HTTPForbidden(text=_REFUSAL_PAGE.format(markup), content_type="text/html")
