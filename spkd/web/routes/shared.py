"""What the routes have in common."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote

import litestar
from litestar.connection import ASGIConnection
from litestar.exceptions import WebSocketDisconnect
from litestar.openapi import spec
from litestar.params import QueryParameter

from spkd.web.async_control import call
from spkd.web.exchange import Exchange
from spkd.web.tokens import Scope, Token
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields
from spkd_client.wire import Refusal

Request = litestar.Request[Any, Any, Any]
WebSocket = litestar.WebSocket[Any, Any, Any]

SpeakerCount = Annotated[
    int | None,
    QueryParameter(ge=1, description="How many people talk, if that is known"),
]


@dataclass
class TakesAudio(spec.Operation):
    """Describes a route whose body is a file."""

    def __post_init__(self) -> None:
        file = spec.Schema(type=spec.OpenAPIType.STRING, format=spec.OpenAPIFormat.BINARY)
        self.request_body = spec.RequestBody(
            {"application/octet-stream": spec.OpenAPIMediaType(file)},
            "An audio file, in any format that the commands read",
            required=True,
        )


class Places:
    """A limit on how many of something are open at once."""

    def __init__(self, most: int, what: str) -> None:
        self.taken = 0
        self._most = most
        self._what = what

    @contextmanager
    def taking(self) -> Iterator[None]:
        if self.taken >= self._most:
            raise Refusal("busy", f"{self._most} other {self._what} are open: close one of them")
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


def exchange_of(connection: ASGIConnection[Any, Any, Any, Any]) -> Exchange:
    exchange: Exchange = connection.scope["state"]["exchange"]
    return exchange


def require(connection: ASGIConnection[Any, Any, Any, Any], scope: Scope) -> Token:
    (token := exchange_of(connection).token).require(scope)
    return token


def unquoted(part: str) -> str:
    try:
        return unquote(part, errors="strict")
    except UnicodeDecodeError:
        raise Refusal("bad_name", "a name in a path is percent-encoded UTF-8") from None


async def find_speaker(quoted_name: str) -> Fields:
    try:
        return dict(await call("speaker", {"name": unquoted(quoted_name)}))
    except Refusal as refusal:
        if str(refusal).startswith("nobody is enrolled"):  # The control socket has no code for it.
            raise Refusal("not_found", str(refusal)) from None
        raise


@asynccontextmanager
async def refusing(socket: WebSocket) -> AsyncIterator[None]:
    """End the socket with the reason of a refusal in the block."""
    try:
        yield
    except SpkdError as error:
        await exchange_of(socket).refuse(error)
    except WebSocketDisconnect, OSError:
        pass
    except Exception as error:
        socket.app.state.backend.log_failure(error)
        raise
