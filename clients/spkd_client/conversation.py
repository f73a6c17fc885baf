"""What a subscriber knows so far: who is heard now, and the turns that are still open."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field

from spkd_client.labels import is_judged, speaker_label
from spkd_client.messages import Fields
from spkd_client.subscriber import Subscriber

TICK_S = 0.1  # `follow` calls `tick` this long after the last of a burst of events.


@dataclass
class _RunState:
    epoch: float  # the Unix time of the stream's time 0
    since: float  # Speech before this stream time is reported already, or predates the subscriber.
    open_turns: list[Fields] = field(default_factory=list)


class Conversation:
    """Reports each second of speech since its first event once, even if the daemon goes away.

    Its turns also have the `epoch` of their run. That tells runs apart where `run` does not, since
    a sender keeps its number through a pause or a restart of the daemon.
    """

    def __init__(self) -> None:
        self.decisions: dict[str, Fields] = {}  # each live stream's latest
        self.status: Fields | None = None
        self.runs: dict[tuple[str, int], _RunState] = {}
        self._began: float | None = None
        self._daemon_started: float | None = None

    def follow(self, subscriber: Subscriber, tick: Callable[[], None]) -> Generator[Fields]:
        """Yield what `add` and `disconnect` return. `tick` is called between events."""
        event = None
        while True:
            if event := subscriber.receive(TICK_S if event else 1):
                yield from self.add(event)
            elif not subscriber.connected:
                yield from self.disconnect()
            tick()

    def add(self, event: Fields) -> list[Fields]:
        """Return the events to report: this one, unless it is a turn that was reported already."""
        self._began = self._began or event["time"]
        if event["type"] == "status":
            return [*self._add_status(event), event]
        key = event["stream"], event["run"]
        if event["type"] == "turn":
            return self._add_turn(event, self.runs[key]) if key in self.runs else []
        if event["type"] == "stream":
            self.decisions.pop(event["stream"], None)
            if event["state"] == "started":
                self.runs[key] = _RunState(event["epoch"], 0.0)
            else:
                self.runs.pop(key, None)
            return [event]
        if not event.get("snapshot"):  # A snapshot's `t` may be hours older than its `time`.
            epoch = event["time"] - event["t"]
            self._add_decision(
                event, self.runs.setdefault(key, _RunState(epoch, self._began - epoch))
            )
        self.decisions[event["stream"]] = event
        return [event]

    def open_turns(self) -> list[Fields]:
        """Speech that no `turn` event has covered yet, as the live decisions had it."""
        turns = (turn for run in self.runs.values() for turn in run.open_turns)
        return [turn for turn in turns if turn["end"] > turn["start"]]

    def disconnect(self) -> list[Fields]:
        """Close and return the open turns, since their `turn` events may never come."""
        self.status = None
        self.decisions.clear()
        return self.close_turns()

    def close_turns(self, stream: str | None = None) -> list[Fields]:
        """Return open turns as they stand. Later `turn` events cover only the speech after them."""
        turns = [turn for turn in self.open_turns() if stream in (None, turn["stream"])]
        for (name, _), run in self.runs.items():
            if run.open_turns and stream in (None, name):
                run.since, run.open_turns = run.open_turns[-1]["end"], []
        return turns

    def _add_status(self, status: Fields) -> list[Fields]:
        turns = []
        if self._daemon_started not in (None, status["started"]):
            turns = self.disconnect()
            self.runs.clear()
        self.status, self._daemon_started = status, status["started"]
        for stream in self.decisions.keys() - status["streams"]:
            del self.decisions[stream]
        return turns

    def _add_turn(self, turn: Fields, run: _RunState) -> list[Fields]:
        run.open_turns = [each for each in run.open_turns if each["start"] >= turn["end"]]
        start = max(turn["start"], run.since)
        return [turn | {"start": start, "epoch": run.epoch}] if start < turn["end"] else []

    def _add_decision(self, decision: Fields, run: _RunState) -> None:
        before, turns, t = self.decisions.get(decision["stream"]), run.open_turns, decision["t"]
        if turns and before and before["t"] == turns[-1]["end"] and is_judged(before):
            turns[-1]["end"] = t
            if is_judged(decision) and speaker_label(decision) == speaker_label(before):
                turns[-1]["confidence"] = decision["confidence"]
                return
        if is_judged(decision):
            turns.append(decision | {"type": "turn", "start": t, "end": t, "epoch": run.epoch})
