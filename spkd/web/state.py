"""All that the page shows, kept up to date from the daemon's events and control sockets."""

import asyncio
import re
import time
from collections import Counter

from spkd.aio import forward_events, race
from spkd.web.async_control import call_promptly
from spkd.web.history import WINDOW_S, History
from spkd_client.aio import Subscriber
from spkd_client.errors import SpkdError
from spkd_client.labels import speaker_label
from spkd_client.messages import Fields
from spkd_client.talk_time import SpeakerKey

REFRESH_S = 0.15
MAX_STREAMS_SHOWN = 24
_REFRESH_WITHOUT_PAGES_S = 1.0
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

    async def run(self) -> None:
        async with Subscriber() as subscriber:
            events = forward_events(subscriber, self.history.add, self.history.disconnect)
            await race(events, self._poll())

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


def _natural(name: str) -> tuple[str, str]:
    """A sort key that puts room2 before room10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name
