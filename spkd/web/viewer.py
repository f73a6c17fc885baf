"""One open page: it is sent the board's state, and may ask for one change at a time."""

import asyncio
import threading
from typing import Literal

import msgspec
from aiohttp import WSMsgType, web

from spkd.aio import race
from spkd.web.board import REFRESH_S, Board
from spkd.web.history import Person
from spkd_client.errors import SpkdError
from spkd_client.wire import Fields


class _Request(msgspec.Struct):
    """Of the control socket's requests, those that the page needs: none hands out audio or keys."""

    type: Literal[
        "enroll_stream", "name_guest", "rename", "forget", "undo", "pause", "resume",
        "reset_talk", "cancel",
    ]  # fmt: skip
    id: int = 0
    fields: dict[Literal["name", "new_name", "stream", "guest"], str] = {}


class Viewer:
    def __init__(self, board: Board, socket: web.WebSocketResponse) -> None:
        self._board = board
        self._socket = socket
        self._requests: asyncio.Queue[tuple[_Request, threading.Event]] = asyncio.Queue(8)
        self._called_off = threading.Event()  # of the latest request
        self._progress: Fields | None = None

    async def run(self) -> None:
        self._board.viewers += 1
        try:
            await race(self._show(), self._listen(), self._work())
        finally:
            self._board.viewers -= 1
            self._called_off.set()  # Nobody is recorded for a page that is gone.

    async def _show(self) -> None:
        while True:
            await self._send(self._board.state() | {"progress": self._progress})
            await asyncio.sleep(REFRESH_S)

    async def _listen(self) -> None:
        async for message in self._socket:
            if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                return
            try:
                request = msgspec.json.decode(message.data, type=_Request)
            except (ValueError, RecursionError) as error:
                await self._send({"type": "error", "id": None, "reason": f"bad request: {error}"})
                continue
            self._called_off.set()
            if request.type != "cancel":
                self._called_off = threading.Event()
                await self._requests.put((request, self._called_off))

    async def _work(self) -> None:
        while True:
            request, called_off = await self._requests.get()
            try:
                answer = {"type": "result", "value": await self._do(request, called_off)}
            except (SpkdError, OSError) as error:
                answer = {"type": "error", "reason": str(error)}
            self._progress = None
            await self._send(answer | {"id": request.id})

    async def _do(self, request: _Request, called_off: threading.Event) -> object:
        board, fields = self._board, {str(key): text for key, text in request.fields.items()}
        if request.type == "reset_talk":
            board.history.reset_talk()
            return None

        def on_progress(progress: Fields) -> None:
            if called_off.is_set():
                raise SpkdError("the enrolment was called off, and nothing is stored")
            self._progress = progress

        guest = board.guest(fields.get("stream", ""), fields.get("guest", ""))
        value = await asyncio.to_thread(
            lambda: board.control.call(request.type, timeout=None, progress=on_progress, **fields)
        )
        if request.type == "name_guest":
            board.history.merge(guest, Person(value["name"]))
        return value

    async def _send(self, message: Fields) -> None:
        # msgspec writes infinity, which JSON lacks, as null.
        await self._socket.send_str(msgspec.json.encode(message).decode())
