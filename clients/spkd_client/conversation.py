"""What a listener knows so far: who is heard now, and how long each person has spoken."""

import copy
from collections.abc import Callable, Iterable, Iterator

from spkd_client.subscriber import Subscriber
from spkd_client.turns import Talker, TalkTime, is_speech, who
from spkd_client.wire import Fields

SETTLE_S = 0.1  # The last of a burst of events is followed by a tick this much later.


class Conversation:
    def __init__(self) -> None:
        self.present: dict[str, Fields] = {}  # each live stream's latest decision
        self.status: Fields | None = None
        self._talk = TalkTime()
        # By stream and run: speech that decisions have told of, and no turn has covered yet.
        self._unsettled: dict[tuple[str, int], list[Fields]] = {}

    def follow(self, subscriber: Subscriber, tick: Callable[[], None]) -> Iterator[Fields]:
        """Add and yield each event. `tick` is called after each, and in the quiet between."""
        event = None
        while True:
            if event := subscriber.receive(SETTLE_S if event else 1):
                self.add(event)
                yield event
            elif not subscriber.connected:
                self.status = None
                self.present.clear()
            tick()

    def add(self, event: Fields) -> None:
        if event["type"] == "status":
            self.status = event
            for stream in self.present.keys() - event["streams"]:
                del self.present[stream]
            return
        run = event["stream"], event["run"]
        if event["type"] == "decision":
            self._extend(event, self._unsettled.setdefault(run, []))
            self.present[event["stream"]] = event
        elif event["type"] == "turn":
            self._talk.add(event)
            spans = self._unsettled.get(run, [])
            self._unsettled[run] = [span for span in spans if span["start"] >= event["end"]]
        elif event["type"] == "stream" and event["state"] == "ended":
            self.present.pop(event["stream"], None)
            self._unsettled.pop(run, None)

    def unfinished_turns(self) -> list[Fields]:
        """The turns under way, as live decisions have them: without the benefit of hindsight."""
        spans = (span for spans in self._unsettled.values() for span in spans)
        return [span for span in spans if span["end"] > span["start"]]

    def talkers(self) -> list[Talker]:
        talk = copy.deepcopy(self._talk)
        for turn in self.unfinished_turns():
            talk.add(turn)
        return talk.talkers()

    def _extend(self, decision: Fields, spans: list[Fields]) -> None:
        before = self.present.get(decision["stream"])
        if spans and before and before["t"] == spans[-1]["end"] and is_speech(before):
            spans[-1]["end"] = decision["t"]
            if is_speech(decision) and who(decision) == who(before):
                spans[-1]["confidence"] = decision["confidence"]
                return
        if is_speech(decision):
            spans.append(decision | {"type": "turn", "start": decision["t"], "end": decision["t"]})


def turns_on_one_clock(events: Iterable[Fields]) -> Iterator[Fields]:
    """The turns, with one timeline for each stream, as a recording of it would have.

    A stream's own clock may have run for months, and starts again with each run. This one starts
    with the stream, or with the listening if the stream was there first, and runs on.
    """
    began = None
    origins: dict[str, float] = {}  # the Unix time of each timeline's zero
    shifts: dict[tuple[str, int], float] = {}  # by stream and run
    for event in events:
        began = began or event["time"]
        if event["type"] == "status" or event.get("snapshot"):
            continue
        run = event["stream"], event["run"]
        if event["type"] == "turn":
            if run in shifts and event["end"] + shifts[run] > 0:  # else it was over before we began
                yield event | {key: max(0, event[key] + shifts[run]) for key in ("start", "end")}
        elif event["state"] == "ended":
            shifts.pop(run, None)
        elif run not in shifts:
            epoch = event.get("epoch", event["time"] - event["t"])
            origin = epoch if event["state"] == "started" else began
            shifts[run] = epoch - origins.setdefault(event["stream"], origin)
