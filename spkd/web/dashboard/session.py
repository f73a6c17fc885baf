"""One open page: it is sent the dashboard's state, and its live enrollments end with it."""

import asyncio
from contextlib import suppress
from typing import Any, Literal

import msgspec
from litestar import WebSocket
from litestar.exceptions import WebSocketDisconnect

from spkd.aio import race
from spkd.web.dashboard.enrollment import PageEnrollment
from spkd.web.dashboard.state import REFRESH_S, DashboardState
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields

_MAX_PENDING = 8

_Field = Literal["name", "stream", "guest", "expected_id", "epoch", "request"]


class _PageRequest(msgspec.Struct):
    type: Literal["enroll_stream", "name_guest", "cancel", "reset_talk"]
    id: int = 0
    fields: dict[_Field, str | float] = {}


class PageSession:
    def __init__(self, state: DashboardState, socket: WebSocket[Any, Any, Any]) -> None:
        self._state = state
        self._socket = socket
        self._pending: set[asyncio.Task[None]] = set()
        self._enrollments: dict[object, PageEnrollment] = {}  # by request: unfinished, and the last

    async def run(self) -> None:
        try:
            await race(self._send_states(), self._receive_requests())
        finally:
            cancellations = (enrollment.cancel() for enrollment in self._unfinished().values())
            await asyncio.gather(*cancellations, return_exceptions=True)  # No page is left to tell.

    def _unfinished(self) -> dict[object, PageEnrollment]:
        return {key: each for key, each in self._enrollments.items() if not each.outcome.done()}

    async def _send_states(self) -> None:
        while True:
            progress = next((each.progress for each in reversed(self._enrollments.values())), None)
            await self._send(self._state.snapshot() | {"type": "state", "progress": progress})
            await asyncio.sleep(REFRESH_S)

    async def _receive_requests(self) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            try:
                request = msgspec.json.decode(message.get("text") or "", type=_PageRequest)
            except (ValueError, RecursionError) as error:
                await self._send({"type": "error", "id": None, "reason": f"bad request: {error}"})
                continue
            if len(self._pending) >= _MAX_PENDING and request.type != "cancel":
                reason = "the daemon is still busy with earlier requests"
                await self._send({"type": "error", "id": request.id, "reason": reason})
                continue
            self._pending.add(task := asyncio.create_task(self._answer(request)))
            task.add_done_callback(self._pending.remove)

    async def _answer(self, request: _PageRequest) -> None:
        try:
            answer = {"type": "result", "value": await self._handle(request)}
        except (SpkdError, OSError) as error:
            answer = {"type": "error", "reason": str(error)}
        await self._send(answer | {"id": request.id})

    async def _handle(self, request: _PageRequest) -> object:
        fields = {str(key): value for key, value in request.fields.items()}
        match request.type:
            case "reset_talk":
                self._state.history.reset_talk()
            case "cancel":
                if enrollment := self._enrollments.get(fields.get("request")):
                    await enrollment.cancel()
            case "enroll_stream" | "name_guest":
                enrollment = PageEnrollment(self._state, request.type, fields)
                self._enrollments = self._unfinished() | {request.id: enrollment}
                return await enrollment.outcome
        return None

    async def _send(self, message: Fields) -> None:
        with suppress(OSError, WebSocketDisconnect):  # Receiving ends too, and with it the session.
            # msgspec writes infinity, which JSON lacks, as null.
            await self._socket.send_text(msgspec.json.encode(message))
