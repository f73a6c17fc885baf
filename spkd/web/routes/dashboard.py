"""The dashboard's files, and the WebSocket that keeps an open page up to date."""

from importlib.resources import files
from pathlib import PurePath

from litestar import Response, get, websocket
from litestar.datastructures import State
from litestar.handlers import HTTPRouteHandler
from litestar.params import FromPath
from litestar.response import Redirect

from spkd.web.dashboard.session import PageSession
from spkd.web.routes.shared import Request, WebSocket, refusing, require
from spkd_client.wire import Refusal

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def page_route(folder: str) -> HTTPRouteHandler:
    """The files are the same for everyone, and hold nothing of the daemon's."""
    page = {f.name: f.read_bytes() for f in (files("spkd.web.dashboard") / "page").iterdir()}

    @get([f"/{folder}", f"/{folder}/{{name:str}}"], include_in_schema=False)
    async def file(request: Request, name: FromPath[str] = "index.html") -> Response[bytes]:
        if request.scope["raw_path"] == f"/{folder}".encode():
            return Redirect(f"{folder}/")
        if name not in page:
            raise Refusal("not_found", "the dashboard has no such file")
        return Response(page[name], media_type=_TYPES.get(PurePath(name).suffix))

    return file


@websocket("/v1/dashboard")
async def follow(socket: WebSocket, state: State) -> None:
    async with refusing(socket):
        await socket.accept()  # first, since a browser hides why a handshake was refused
        require(socket, "manage")
        with state.pages.taking(), state.dashboard.viewing() as viewed:
            await PageSession(viewed, socket).run()


ROUTES = [follow]
