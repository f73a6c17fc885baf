"""A request whose whole body is an audio file."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from litestar import Request
from litestar.enums import RequestEncodingType

from spkd.web.limits import BODY_STALL_S
from spkd_client.wire import Refusal


class Upload:
    def __init__(self, request: Request[Any, Any, Any]) -> None:
        if request.content_type[0] == RequestEncodingType.MULTI_PART:
            reason = "send the audio as the whole body and not as a form: curl --data-binary @FILE"
            raise Refusal("bad_audio", reason)
        self.size = request.content_length or 0  # as announced
        self._receive: Any = request.receive

    async def chunks(self) -> AsyncIterator[bytes]:
        message: dict[str, Any] = {"more_body": True}
        while message.get("more_body"):
            try:
                async with asyncio.timeout(BODY_STALL_S):
                    message = await self._receive()
            except TimeoutError:
                raise Refusal("timeout", f"no more of the body came in {BODY_STALL_S} s") from None
            if message["type"] == "http.disconnect":
                raise Refusal("bad_message", "the client left before its body was whole")
            yield message["body"]

    async def departure(self) -> None:
        """After the last chunk, wait until the client leaves."""
        while (await self._receive())["type"] != "http.disconnect":
            pass
