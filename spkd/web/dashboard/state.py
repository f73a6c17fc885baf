"""All that the page shows, kept up to date from the daemon's events and control sockets."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from spkd.web.async_control import call_promptly
from spkd.web.backend import Backend
from spkd.web.dashboard.history import WINDOW_S, History
from spkd_client.errors import SpkdError
from spkd_client.labels import speaker_label
from spkd_client.messages import Fields
from spkd_client.talk_time import SpeakerKey

REFRESH_S = 0.15
MAX_STREAMS_SHOWN = 24
_REFRESH_WITHOUT_PAGES_S = 1.0
_KEEP_UNVIEWED_S = 600  # so that talk time outlasts a reload of the page, or a phone's sleep
_COLOURS = 8  # as many as the style sheet has


class DashboardState:
    def __init__(self) -> None:
        self.history = History()
        self.pages = 0  # that are open
        self._status: Fields | None = None
        self._live: dict[str, Fields] = {}
        self._problem: str | None = None
        self._voices: list[Fields] | None = None  # None until the daemon has listed them
        self._voices_version: object = None
        self._listing_voices = asyncio.Lock()  # so that no older list replaces a newer one
        self._colours: dict[str, int] = {}  # by speaker id

    async def run(self, backend: Backend) -> None:
        async with backend.listening(self.history.add):
            await self._poll()

    def snapshot(self) -> Fields:
        now, live, status = time.time(), self._live, self._status
        names = sorted({*live, *self.history.streams}, key=lambda n: (n not in live, _natural(n)))
        return {
            "health": status and status | {"uptime_s": now - status["started"]},
            "problem": self._problem,
            "window_s": WINDOW_S,
            "streams": [
                {"name": name, "live": live.get(name), "spans": self.history.timeline(name, now)}
                for name in names[:MAX_STREAMS_SHOWN]
            ],
            "hidden_streams": names[MAX_STREAMS_SHOWN:],
            "lag_s": max((stream["lag_s"] for stream in live.values()), default=0),
            "talk": self.history.talk(),
            "voices": self._voices,
        }

    def guest(self, stream: str | None, label: str | None) -> SpeakerKey | None:
        """Who has this label now."""
        if stream in self._live and label:
            return self.history.guest(stream, self._live[stream]["run"], label)
        return None

    async def credit_guest(self, guest: SpeakerKey, addition: str | None) -> None:
        await self._list_voices()
        self.history.credit_guest(guest, addition)

    async def _poll(self) -> None:
        while True:
            try:
                status = await call_promptly("status")
                if (version := (status["started"], status["generation"])) != self._voices_version:
                    await self._list_voices()
                    self._voices_version = version
                streams = status.pop("streams")
                self._live = {s["stream"]: s | {"label": speaker_label(s)} for s in streams}
                self._status, self._problem = status, None
            except (SpkdError, OSError) as error:
                self._status, self._live, self._problem = None, {}, str(error)
                self.history.disconnect()
            await asyncio.sleep(REFRESH_S if self.pages else _REFRESH_WITHOUT_PAGES_S)

    async def _list_voices(self) -> None:
        async with self._listing_voices:
            voices = {voice["id"]: voice for voice in await call_promptly("speakers")}
        self.history.set_voices(voices)
        self._colours = {key: colour for key, colour in self._colours.items() if key in voices}
        uses = Counter(self._colours.values())
        for key in voices:
            if key not in self._colours:
                self._colours[key] = min(range(_COLOURS), key=uses.__getitem__)
                uses[self._colours[key]] += 1
        self._voices = [voice | {"colour": self._colours[key]} for key, voice in voices.items()]


class SharedState:
    """The state that all pages share. The daemon keeps no history unless someone is looking."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._running: tuple[DashboardState, asyncio.Task[None]] | None = None
        self._is_lasting = False
        self._expiry: asyncio.TimerHandle | None = None

    def keep(self) -> None:
        """From now until `stop`, whether or not a page is open."""
        self._is_lasting = True
        self._start()

    def _start(self) -> DashboardState:
        if self._expiry:
            self._expiry.cancel()
        if not self._running:
            state = DashboardState()
            self._running = state, asyncio.create_task(state.run(self._backend))
        return self._running[0]

    def stop(self) -> None:
        if self._running:
            self._running[1].cancel()
            self._running = None

    @contextmanager
    def viewing(self) -> Iterator[DashboardState]:
        state = self._start()
        state.pages += 1
        try:
            yield state
        finally:
            state.pages -= 1
            if not state.pages and not self._is_lasting:
                self._expiry = asyncio.get_running_loop().call_later(_KEEP_UNVIEWED_S, self.stop)


def _natural(name: str) -> tuple[str, str]:
    """A sort key that puts room2 before room10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name
