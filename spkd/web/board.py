"""All that the page shows, kept up to date from the daemon's events and control sockets."""

import asyncio
import time
from collections import Counter

from spkd.aio import forward_events, race
from spkd.web.history import WINDOW_S, History, Person
from spkd_client.control import Control
from spkd_client.errors import SpkdError
from spkd_client.subscriber import Subscriber
from spkd_client.wire import Fields

REFRESH_S = 0.15
MAX_STREAMS_SHOWN = 24
_UNWATCHED_S = 1.0
_COLOURS = 8  # as many as the style sheet has


class Board:
    def __init__(self, control: Control) -> None:
        self.control = control
        self.history = History()
        self.viewers = 0
        self._status: Fields | None = None
        self._problem: str | None = None
        self._roster: dict[str, Fields] = {}
        self._roster_version: object = None
        self._colours: dict[str, int] = {}

    async def run(self) -> None:
        with Subscriber() as subscriber:
            events = forward_events(subscriber, self.history.add, self.history.interrupt)
            await race(events, self._poll())

    def state(self) -> Fields:
        now = time.time()
        health = dict(self._status or {})
        live = {stream["stream"]: stream for stream in health.pop("streams", [])}
        names = sorted({*live, *self.history.streams}, key=lambda name: (name not in live, name))
        return {
            "type": "state",
            "health": health | {"uptime_s": now - health["started"]} if health else None,
            "problem": self._problem,
            "window_s": WINDOW_S,
            "streams": [
                {"name": name, "live": live.get(name), "spans": self.history.timeline(name, now)}
                for name in sorted(names[:MAX_STREAMS_SHOWN])
            ],
            "streams_hidden": len(names[MAX_STREAMS_SHOWN:]),
            "lag_s": max((stream["lag_s"] for stream in live.values()), default=0),
            "talk": self.history.talk(),
            "voices": [v | {"colour": self._colours[name]} for name, v in self._roster.items()],
        }

    def guest(self, stream: str, label: str) -> Person:
        """Who has this label now."""
        live = self._status["streams"] if self._status else []
        run = next((each["run"] for each in live if each["stream"] == stream), None)
        return Person(None, label, stream, run)

    async def _poll(self) -> None:
        while True:
            try:
                status = await asyncio.to_thread(self.control.status)
                if self._status and status["started"] != self._status["started"]:
                    self.history.interrupt()
                if (version := (status["started"], status["generation"])) != self._roster_version:
                    self._set_roster(await asyncio.to_thread(self.control.speakers))
                    self._roster_version = version
                self._status, self._problem = status, None
            except (SpkdError, OSError) as error:
                self._status, self._problem = None, str(error)
            await asyncio.sleep(REFRESH_S if self.viewers else _UNWATCHED_S)

    def _set_roster(self, speakers: list[Fields]) -> None:
        """Follow renamings and forgettings, whoever made them."""
        roster = {speaker["name"]: speaker for speaker in speakers}
        # A voice with a new name and the very same audio has been renamed.
        new = {_audio_of(voice): name for name, voice in roster.items() if name not in self._roster}
        for name in self._roster.keys() - roster.keys():
            heir = new.pop(_audio_of(self._roster[name]), None)
            self.history.merge(Person(name), Person(heir))
            colour = self._colours.pop(name)
            if heir:
                self._colours[heir] = colour
        uses = Counter(self._colours.values())
        for name in roster:
            if name not in self._colours:
                self._colours[name] = min(range(_COLOURS), key=uses.__getitem__)
                uses[self._colours[name]] += 1
        self._roster = roster


def _audio_of(speaker: Fields) -> tuple[float, int]:
    return speaker["speech_s"], speaker["additions"]
