"""The daemon's events as Home Assistant entities: a device for each stream."""

from collections.abc import Sequence

from spkd.aio import forward_events, race
from spkd.bridges import discovery
from spkd.bridges.broker import Broker, BrokerOptions
from spkd.bridges.discovery import Topics, payload_of, sensor, timestamp
from spkd_client.aio import Subscriber
from spkd_client.labels import is_judged, speaker_label
from spkd_client.link import CredentialsLike, Notify
from spkd_client.messages import Fields

# Devices stay in Home Assistant for good, so a sender that makes up names must not add thousands.
MAX_DEVICES = 256

_SILENCE: Fields = {"state": "silence", "speaker": None}
# By the last level of a sensor's topic, its value without a name.
_BLANK = {
    "speaker": payload_of(_SILENCE),
    "last_speaker": payload_of({"state": "unknown", "speaker": None}, time=None),
}


class Entities:
    def __init__(
        self, broker: Broker, topics: Topics, streams: Sequence[str], notify: Notify
    ) -> None:
        self._broker = broker
        self._topics = topics
        self._only = set(streams)
        self._notify = notify
        self._decisions: dict[str, Fields] = {}  # for each stream, the first with its present label
        self._voices: tuple[float, int] | None = None
        self._is_full = False
        discovery.republish_on_birth(broker, topics)
        broker.on_message[f"{topics.prefix}/+/speaker"] = self._clear_leftover
        broker.on_message[f"{topics.prefix}/+/last_speaker"] = self._clear_leftover
        for stream in streams:
            self._admit(stream)
        self.lose_daemon()

    def lose_daemon(self) -> None:
        self._broker.retain(self._broker.availability, "offline")
        for stream in self._decisions:
            self._add_decision(stream, _SILENCE)
        self._clear_last_speakers()  # A voice can be forgotten without a daemon.

    def add(self, event: Fields) -> None:
        if event["type"] == "status":
            self._add_status(event)
        elif self._admit(stream := event["stream"]):
            if event["type"] == "turn":
                self._add_turn(stream, event)
            else:
                self._add_decision(stream, event if event["type"] == "decision" else _SILENCE)

    def _add_status(self, status: Fields) -> None:
        for stream in status["streams"]:
            self._admit(stream)
        for stream in self._decisions.keys() - status["streams"]:
            self._add_decision(stream, _SILENCE)
        # Any reload may have forgotten or renamed someone, whose name must not stay on the broker.
        if (voices := (status["started"], status["generation"])) != self._voices:
            self._voices = voices
            self._clear_last_speakers()
        self._broker.retain(self._broker.availability, "offline" if status["paused"] else "online")

    def _add_decision(self, stream: str, decision: Fields) -> None:
        if speaker_label(decision) == speaker_label(self._decisions[stream]):
            return  # Each message is a row in Home Assistant's database.
        self._decisions[stream] = decision
        self._set(self._topics.of(stream, "speaker"), payload_of(decision))
        # At once, since a voice command's automation may run before its turn is over.
        if is_judged(decision) and not decision.get("snapshot"):
            self._set_last_speaker(stream, decision)

    def _add_turn(self, stream: str, turn: Fields) -> None:
        if not is_judged(turn):
            return  # It may have been anyone, so it must not count as a stranger's.
        decision = self._decisions[stream]
        if not (is_judged(decision) and decision["t"] >= turn["end"]):  # unless another has begun
            self._set_last_speaker(stream, turn)
        duration = round(turn["end"] - turn["start"], 2)
        event = payload_of(turn, event_type=turn["state"], duration=duration)
        self._broker.publish(self._topics.of(stream, "turn"), event)

    def _set_last_speaker(self, stream: str, event: Fields) -> None:
        value = payload_of(event, time=timestamp(event["time"]))
        self._set(self._topics.of(stream, "last_speaker"), value)

    def _clear_last_speakers(self) -> None:
        for topic in [topic for topic in self._broker.retained if topic.endswith("/last_speaker")]:
            self._set(topic, None)

    def _set(self, topic: str, value: Fields | None) -> None:
        """Set or clear a sensor. A name must not outlast the bridge, as it may be forgotten."""
        blank = _BLANK[topic.rpartition("/")[2]]
        self._broker.retain(topic, value or blank, on_exit=blank)

    def _admit(self, stream: str) -> bool:
        """Announce a stream if it is new, and say whether it has a device."""
        if stream in self._decisions:
            return True
        if self._only and stream not in self._only:
            return False
        if len(self._decisions) >= MAX_DEVICES:
            if not self._is_full:
                self._notify(f"{MAX_DEVICES} streams are announced, and no more: use --stream")
            self._is_full = True
            return False
        self._decisions[stream] = _SILENCE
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
        self._set(now, None)
        return True

    def _clear_leftover(self, topic: str, payload: bytes) -> None:
        """Clear what an earlier bridge left retained, since it is out of date."""
        retained = self._broker.retained
        if payload and topic not in retained and len(retained) < 4 * MAX_DEVICES:
            self._set(topic, None)


async def bridge_mqtt(
    options: BrokerOptions,
    topics: Topics,
    streams: Sequence[str],
    credentials: CredentialsLike | None,
    notify: Notify,
) -> None:
    broker = Broker(options, f"{topics.prefix}/availability", notify)
    async with Subscriber(streams=streams, credentials=credentials, notify=notify) as subscriber:
        entities = Entities(broker, topics, streams, notify)
        await race(broker.run(), forward_events(subscriber, entities.add, entities.lose_daemon))
