"""The Wyoming bridge's own entity: who gave the voice command that is being handled."""

import asyncio
import math
import time

from spkd.bridges import discovery
from spkd.bridges.broker import Broker, BrokerOptions
from spkd.bridges.discovery import Topics, payload_of, sensor, timestamp
from spkd.bridges.identifier import UNKNOWN
from spkd_client.link import Notify
from spkd_client.messages import Fields

# How long after its transcript a command's automation may still be about to read the sensor.
_HANDLING_S = 2.0
# Home Assistant then drops the name, so that a typed command is not taken for that speaker's.
_EXPIRY_S = 10


class CommandSensor:
    def __init__(self, options: BrokerOptions, topics: Topics, stream: str, notify: Notify) -> None:
        self.broker = Broker(options, topics.of(stream, "availability"), notify)
        self._topic = topics.of(stream, "command")
        self._released: dict[str | None, float] = {}  # each speaker's latest transcript
        discovery.republish_on_birth(self.broker, topics)
        discovery.announce(
            self.broker,
            topics,
            f"{discovery.slug(stream)}___command",  # No slug has three underscores.
            f"{stream} command",
            speaker=sensor("Speaker", "mdi:account-voice", self._topic)
            | {"expire_after": _EXPIRY_S},
        )
        self.broker.retain(self.broker.availability, "online")

    def publish(self, result: Fields, began: float) -> asyncio.Event:
        """One sensor cannot name the speakers of two commands at once, so then it names nobody."""
        now = time.monotonic()
        since = max(began, now - _HANDLING_S)
        others = (at for name, at in self._released.items() if name != result["speaker"])
        overlap = max(others, default=-math.inf) > since
        self._released = {name: at for name, at in self._released.items() if now - at < _HANDLING_S}
        self._released[result["speaker"]] = now
        shown = UNKNOWN if overlap else result
        value = payload_of(shown, overlap=overlap, time=timestamp(time.time()))
        return self.broker.publish(self._topic, value)
