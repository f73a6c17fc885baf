"""The daemon itself, and the caller's own token."""

import msgspec
from litestar import get, post
from litestar.datastructures import State

from spkd.web.async_control import call_promptly
from spkd.web.errors import refusals
from spkd.web.routes.shared import Request, exchange_of, require
from spkd.web.tokens import Token


class Health(msgspec.Struct):
    ready: bool


@get("/healthz", security=[{}], responses={503: refusals()[503]})
async def health(state: State) -> Health:
    """Answer once the daemon is ready. This needs no token."""
    await state.backend.generation()
    return Health(ready=True)


@get("/v1/token", responses=refusals())
async def own_token(request: Request) -> Token:
    """Say what the caller's token may do."""
    return exchange_of(request).token


@post("/v1/pause", status_code=204, responses=refusals())
async def pause(request: Request) -> None:
    """End every stream, and hear none until it is resumed."""
    require(request, "manage")
    await call_promptly("pause")


@post("/v1/resume", status_code=204, responses=refusals())
async def resume(request: Request) -> None:
    """Listen again after a pause."""
    require(request, "manage")
    await call_promptly("resume")


ROUTES = [health, own_token, pause, resume]
