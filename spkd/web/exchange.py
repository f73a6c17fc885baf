"""One request or WebSocket, which can be refused or cut short at any stage."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Any, Literal, cast

import msgspec
from litestar.enums import ScopeType
from litestar.types import Scope, Send

from spkd.web.errors import problem_of
from spkd.web.tokens import Token
from spkd_client.errors import SpkdError
from spkd_client.messages import Error

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src blob:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    # A page of any site may call, since it gets nowhere without a token, and there are no cookies.
    "Access-Control-Allow-Origin": "*",
}
_CLOSE_CODES = {"busy": 1013, "unavailable": 1012, "internal": 1011}  # else 1008, for policy
_LAST_WORDS_S = 0.5  # A peer that does not read is not waited for.
_SUBPROTOCOL = "spkd"


class Exchange:
    token: Token  # on every route but the public ones
    # Takes a WebSocket's binary message without waking its task, or leaves it for `receive`.
    shortcut: Callable[[bytes], bool] | None = None

    def __init__(self, scope: Scope, send: Send) -> None:
        self.cleanup = AsyncExitStack()  # for what must last as long as a streamed response
        self.is_socket = scope["type"] == ScopeType.WEBSOCKET
        self.subprotocols = cast(list[str], scope.get("subprotocols", []))  # that the client offers
        self._send: Any = send
        self._stage: Literal["new", "open", "over"] = "new"

    async def send(self, message: Any) -> None:
        if self._stage == "over":
            return
        kind = message["type"]
        if kind == "websocket.accept" and _SUBPROTOCOL in self.subprotocols:
            message["subprotocol"] = _SUBPROTOCOL
        elif kind.endswith("response.start"):
            message["headers"] = [*message["headers"], *_encoded(_HEADERS)]
        await self._send(message)
        is_whole = kind.endswith("response.body") and not message.get("more_body")
        self._stage = "over" if is_whole or kind == "websocket.close" else "open"

    async def respond(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        """To a WebSocket, this is the refusal of its handshake."""
        kind = "websocket.http.response" if self.is_socket else "http.response"
        headers = headers | {"Content-Length": str(len(body))}
        await self.send({"type": f"{kind}.start", "status": status, "headers": _encoded(headers)})
        await self.send({"type": f"{kind}.body", "body": body})

    async def refuse(self, error: SpkdError) -> None:
        """End it, and give the reason in whatever way is still open."""
        problem = problem_of(error)
        event = msgspec.json.encode(Error(problem.code, problem.reason))
        with suppress(OSError):  # The peer has left, or does not read.
            async with asyncio.timeout(_LAST_WORDS_S):
                if self._stage == "new":
                    headers = problem.headers | {"Content-Type": "application/json"}
                    await self.respond(problem.status, msgspec.json.encode(problem), headers)
                elif not self.is_socket:
                    await self.send({"type": "http.response.body", "body": b"data: %s\n\n" % event})
                else:
                    code = _CLOSE_CODES.get(problem.code, 1008)
                    await self.send({"type": "websocket.send", "text": event.decode()})
                    await self.send({"type": "websocket.close", "code": code})


def _encoded(headers: dict[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode()) for name, value in headers.items()]
