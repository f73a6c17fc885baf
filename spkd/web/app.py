"""The API's routes and parts put together."""

import asyncio
from functools import cache
from importlib.metadata import version
from typing import Any

from litestar import Litestar, get
from litestar.datastructures import State
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme
from litestar.types import ControllerRouterHandler

from spkd.web import limits
from spkd.web.backend import Backend
from spkd.web.dashboard.state import SharedState
from spkd.web.errors import respond_to
from spkd.web.guard import Guard
from spkd.web.jobs import JobQueue
from spkd.web.routes import dashboard, files, live, service, speakers
from spkd.web.routes.shared import Places

_ROUTES: list[Any] = [*files.ROUTES, *speakers.ROUTES, *live.ROUTES, *service.ROUTES]
_ABOUT = """Who is speaking. It is no lock: a recording of a voice passes as that voice.

OpenAPI cannot describe the WebSocket `/v1/streams/{stream}?rate=16000`. It takes binary messages of
s16le audio, and sends that stream's events as JSON, shaped as in `/v1/events`. The text `end` gets
a `result`."""


class Api:
    """`guard` is the ASGI application. The dashboard is at /`page_folder`/."""

    def __init__(self, backend: Backend, page_folder: str = "dashboard") -> None:
        self.dashboard = SharedState(backend)
        self._queues = {
            "clips": JobQueue(backend, limits.CLIPS),
            "recordings": JobQueue(backend, limits.RECORDINGS),
        }
        self._refreshes: set[asyncio.Task[None]] = set()
        parts = {
            "backend": backend,
            "dashboard": self.dashboard,
            "listeners": Places(limits.MAX_LISTENERS, "event streams"),
            "pages": Places(limits.MAX_PAGES, "tabs with the dashboard"),
        }
        routes: list[ControllerRouterHandler] = [*_ROUTES, *dashboard.ROUTES, _openapi]
        app = Litestar(
            [*routes, dashboard.page_route(page_folder)],
            state=State(parts | self._queues, deep_copy=False),
            exception_handlers={Exception: respond_to},
            request_max_body_size=None,  # Each queue has its own.
            logging_config=None,
            openapi_config=None,
            debug=False,
        )
        self.guard = Guard(
            app, lambda path: path == "/healthz" or f"{path}/".startswith(f"/{page_folder}/")
        )

    def refresh(self) -> None:
        """Call this when the voices or the settings have changed."""
        for queue in self._queues.values():
            self._refreshes.add(task := asyncio.create_task(queue.refresh()))
            task.add_done_callback(self._refreshes.discard)

    def close(self) -> None:
        self.guard.close()
        self.dashboard.stop()
        for task in self._refreshes:
            task.cancel()
        for queue in self._queues.values():
            queue.stop()


@get("/openapi.json")
async def _openapi() -> dict[str, Any]:
    return await asyncio.to_thread(_description)


@cache
def _description() -> dict[str, Any]:
    """From an application of its own, whose viewers of the description are then not served."""
    config = OpenAPIConfig(
        title="spkd",
        version=version("spkd"),
        description=_ABOUT,
        use_handler_docstrings=True,
        operation_id_creator=lambda handler, *_: handler.handler_name,
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
        security=[{"token": []}],
    )
    return Litestar(_ROUTES, openapi_config=config, logging_config=None).openapi_schema.to_schema()
