"""Add to the core's events what needs a clock or a counter."""

import time
from collections import OrderedDict

from spkd_client import limits
from spkd_client.messages import Fields
from spkd_client.wire import VERSION

# Names come and go, so only the most recent topics keep their counter: a stream has three, and
# this is room for twice the streams that can be live.
_MAX_TOPICS = 3 * 2 * limits.MAX_STREAMS


class Stamper:
    def __init__(self) -> None:
        self._counts: OrderedDict[tuple[str, str | None], int] = OrderedDict()

    def stamp(self, event: Fields, epoch: float | None = None) -> Fields:
        """A copy with `v`, `time` and `seq`. A `stream` event also gets the `epoch` of its run."""
        topic = event["type"], event.get("stream")
        seq = self._counts[topic] = self._counts.pop(topic, 0) + 1
        if len(self._counts) > _MAX_TOPICS:
            self._counts.popitem(last=False)
        stamped = {"v": VERSION, **event, "time": time.time(), "seq": seq}
        if event["type"] == "stream":
            stamped["epoch"] = epoch
        return stamped

    def repeat(self, event: Fields) -> Fields:
        """As `stamp`, but with the topic's last `seq`, so that other readers see no jump."""
        seq = self._counts.get((event["type"], event.get("stream")), 0)
        return {"v": VERSION, **event, "time": time.time(), "seq": seq}
