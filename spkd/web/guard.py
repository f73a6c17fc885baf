"""Let in only those who have a token, and only for as long as they have it."""

import asyncio
from collections.abc import Callable

from litestar.datastructures import Headers
from litestar.types import ASGIApp, Receive, Scope, Send

from spkd.web.exchange import Exchange
from spkd.web.tokens import Token, digest
from spkd_client.wire import Refusal

_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, PATCH, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "7200",
}
_NO_TOKEN = "send `Authorization: Bearer TOKEN`, with a token from `spkd token add`"
_WRONG_TOKEN = "this token is unknown or revoked: make another with `spkd token add`"


class Guard:
    """ASGI middleware. It stands before the routing, so that no route can forget it."""

    def __init__(self, app: ASGIApp, is_public: Callable[[str], bool]) -> None:
        self._app = app
        self._is_public = is_public
        self._tokens: dict[str, Token] = {}
        self._open: dict[asyncio.Timeout, str] = {}  # each exchange's way out, and its digest
        self._is_closed = False

    def admit(self, tokens: dict[str, Token]) -> None:
        """Accept only these from now on, and cut short what the others have under way."""
        former, self._tokens = self._tokens, tokens
        for timeout, key in self._open.items():
            if tokens.get(key) != former.get(key) and not timeout.expired():
                timeout.reschedule(0)

    def close(self) -> None:
        self._is_closed = True
        self.admit({})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = scope["state"]["exchange"] = Exchange(scope, send)
        headers = Headers.from_scope(scope)
        # Routed while it is still quoted, since a speaker's name may hold a slash.
        scope["path"] = scope["raw_path"].decode()
        if scope.get("method") == "OPTIONS":
            await exchange.respond(200, b"", _PREFLIGHT)
        elif self._is_public(scope["path"]):
            await self._app(scope, receive, exchange.send)
        elif not (secret := _secret(headers, exchange.subprotocols)):
            await exchange.refuse(Refusal("unauthorized", _NO_TOKEN))
        elif not await self._serve(digest(secret), exchange, scope, receive):
            stopping = Refusal("unavailable", "spkd is stopping: try again once it has restarted")
            wrong = Refusal("unauthorized", _WRONG_TOKEN)
            await exchange.refuse(stopping if self._is_closed else wrong)

    async def _serve(self, key: str, exchange: Exchange, scope: Scope, receive: Receive) -> bool:
        """Say whether the token held to the end."""
        if key not in self._tokens:
            return False
        exchange.token = self._tokens[key]
        try:
            async with exchange.cleanup, asyncio.timeout(None) as timeout:
                self._open[timeout] = key
                try:
                    await self._app(scope, receive, exchange.send)
                finally:
                    del self._open[timeout]
        except TimeoutError:
            return False
        return True


def _secret(headers: Headers, offers: list[str]) -> str:
    """A browser cannot set a WebSocket's headers, so it offers the token as a subprotocol."""
    scheme, _, secret = headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return secret.strip()
    return next((each.removeprefix("bearer.") for each in offers if each.startswith("bearer.")), "")
