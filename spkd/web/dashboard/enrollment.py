"""An enrollment from a stream or of a guest, which can be cancelled at any moment."""

import asyncio

from spkd.web.async_control import call
from spkd.web.dashboard.state import DashboardState
from spkd_client.messages import Fields
from spkd_client.wire import Refusal


class PageEnrollment:
    def __init__(self, state: DashboardState, method: str, params: Fields) -> None:
        self.progress: Fields | None = None
        self._state = state
        self._cancel = asyncio.Event()
        self.outcome = asyncio.create_task(self._enroll(method, params))

    async def cancel(self) -> None:
        """Return once nothing is stored. What the daemon had stored already is undone."""
        if self._cancel.is_set():
            return
        self._cancel.set()
        self.progress = None
        try:
            stored = await self.outcome
        except Refusal:
            return
        if stored["addition"]:
            await call("undo", {"name": stored["name"], "expected_id": stored["addition"]})

    async def _enroll(self, method: str, params: Fields) -> Fields:
        guest = self._state.guest(params.get("stream"), params.get("guest"))
        if guest:
            self._state.history.close_turns(guest.stream)
        try:
            stored: Fields = await call(method, params, self._set_progress, self._cancel)
        finally:
            self.progress = None
        if guest:
            await self._state.credit_guest(guest, stored["addition"])
        return stored

    def _set_progress(self, progress: Fields) -> None:
        if not self._cancel.is_set():
            self.progress = progress
