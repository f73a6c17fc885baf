"""The daemon's events as Home Assistant entities: a device for each stream."""

from collections.abc import Sequence
from dataclasses import dataclass

from spkd.aio import follow, side_by_side
from spkd.bridges import discovery
from spkd.bridges.broker import Account, Broker
from spkd.bridges.discovery import Topics, label, reading, sensor, timestamp
from spkd_client.link import CredentialsLike, Notify
from spkd_client.subscriber import Subscriber
from spkd_client.wire import Fields

# Devices stay in Home Assistant for good, so a sender that makes up names must not add thousands.
MAX_DEVICES = 256

_SILENCE: Fields = {"state": "silence", "speaker": None}
_QUIET = reading(_SILENCE)
_NOBODY = reading({"speaker": None}, time=None)


@dataclass
class _Present:
    """Who is heard on a stream, and since when on its clock."""

    label: str = "silence"
    since: float = 0.0

    @property
    def is_speech(self) -> bool:
        return self.label not in ("silence", "listening")


class Entities:
    def __init__(
        self, broker: Broker, topics: Topics, streams: Sequence[str], notify: Notify
    ) -> None:
        self._broker = broker
        self._topics = topics
        self._only = set(streams)
        self._notify = notify
        self._present: dict[str, _Present] = {}
        self._voices: tuple[float, int] | None = None
        self._is_full = False
        discovery.repeat_on_birth(broker, topics)
        broker.on_message[f"{topics.prefix}/+/speaker"] = self._adopt
        broker.on_message[f"{topics.prefix}/+/last_speaker"] = self._adopt
        for stream in streams:
            self._admit(stream)
        self.lose_daemon()

    def lose_daemon(self) -> None:
        self._broker.hold(self._broker.availability, "offline")
        for stream in self._present:
            self._hear(stream, _SILENCE)

    def add(self, event: Fields) -> None:
        if event["type"] == "status":
            self._add_status(event)
        elif self._admit(stream := event["stream"]):
            if event["type"] == "decision":
                self._hear(stream, event)
            elif event["type"] == "turn":
                self._add_turn(stream, event)
            else:
                self._hear(stream, _SILENCE)

    def _add_status(self, status: Fields) -> None:
        for stream in status["streams"]:
            self._admit(stream)
        for stream in self._present.keys() - status["streams"]:
            self._hear(stream, _SILENCE)
        # A name that was forgotten or changed must not stay on the broker, and any may have been.
        if (voices := (status["started"], status["generation"])) != self._voices:
            self._voices = voices
            for topic in [topic for topic in self._broker.held if topic.endswith("/last_speaker")]:
                self._broker.hold(topic, _NOBODY)
        self._broker.hold(self._broker.availability, "offline" if status["paused"] else "online")

    def _hear(self, stream: str, decision: Fields) -> None:
        if label(decision) == self._present[stream].label:
            return  # Each message is a row in Home Assistant's database.
        present = self._present[stream] = _Present(label(decision), decision.get("t", 0.0))
        self._broker.hold(self._topics.of(stream, "speaker"), reading(decision))
        # At once, since a voice command's automation may run before its turn is over.
        if present.is_speech and not decision.get("snapshot"):
            self._hold_last(stream, decision)

    def _add_turn(self, stream: str, turn: Fields) -> None:
        present = self._present[stream]
        if not (present.is_speech and present.since >= turn["end"]):  # unless another has begun
            self._hold_last(stream, turn)
        event = reading(
            turn,
            event_type="known" if turn["speaker"] else "unknown",
            duration=round(turn["end"] - turn["start"], 2),
        )
        self._broker.emit(self._topics.of(stream, "turn"), event)

    def _hold_last(self, stream: str, event: Fields) -> None:
        last = reading(event, time=timestamp(event["time"]))
        self._broker.hold(self._topics.of(stream, "last_speaker"), last)

    def _admit(self, stream: str) -> bool:
        """Announce a stream if it is new, and say whether it has a device."""
        if stream in self._present:
            return True
        if self._only and stream not in self._only:
            return False
        if len(self._present) >= MAX_DEVICES:
            if not self._is_full:
                self._notify(f"{MAX_DEVICES} streams are announced, and no more: use --stream")
            self._is_full = True
            return False
        self._present[stream] = _Present()
        now, last, turn = (self._topics.of(stream, x) for x in ("speaker", "last_speaker", "turn"))
        discovery.announce(
            self._broker,
            self._topics,
            discovery.slug(stream),
            stream,
            speaker=sensor("Speaker", "mdi:account-voice", now),
            last_speaker=sensor("Last speaker", "mdi:account-clock", last),
            turn={
                "platform": "event",
                "name": "Turn",
                "icon": "mdi:message-outline",
                "state_topic": turn,
                "event_types": ["known", "unknown"],
            },
        )
        self._broker.hold(now, _QUIET)
        return True

    def _adopt(self, topic: str, payload: bytes) -> None:
        """Clear what a former bridge left retained: since then others may have spoken, or gone."""
        held = self._broker.held
        if payload and topic not in held and len(held) < 4 * MAX_DEVICES:
            self._broker.hold(topic, _NOBODY if topic.endswith("/last_speaker") else _QUIET)


async def bridge_mqtt(
    account: Account,
    topics: Topics,
    streams: Sequence[str],
    credentials: CredentialsLike | None,
    notify: Notify,
) -> None:
    broker = Broker(account, f"{topics.prefix}/availability", notify)
    with Subscriber(streams=streams, credentials=credentials, notify=notify) as subscriber:
        entities = Entities(broker, topics, streams, notify)
        await side_by_side(broker.run(), follow(subscriber, entities.add, entities.lose_daemon))
