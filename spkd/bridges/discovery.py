"""Topics, and the messages by which Home Assistant discovers what is on them."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from spkd.bridges.broker import Broker
from spkd_client.labels import speaker_label
from spkd_client.messages import Fields


@dataclass(frozen=True)
class Topics:
    prefix: str
    discovery_prefix: str

    def of(self, stream: str, leaf: str) -> str:
        return f"{self.prefix}/{slug(stream)}/{leaf}"


def slug(name: str) -> str:
    """A name in the few characters that discovery takes. Different names stay different."""
    if re.fullmatch(r"[a-z0-9]+([_-][a-z0-9]+)*", name):
        return name
    readable = "_".join(re.findall(r"[a-z0-9]+", name.lower()))
    return f"{readable}__{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def payload_of(event: Fields, **attributes: object) -> Fields:
    """What a sensor or an event says about a decision, a turn or a result."""
    confidence = event.get("confidence")
    return {
        "speaker": speaker_label(event),
        "known": event["speaker"] is not None,
        "confidence": confidence and round(confidence, 3),
        **attributes,
    }


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def sensor(name: str, icon: str, topic: str) -> Fields:
    return {
        "platform": "sensor",
        "name": name,
        "icon": icon,
        "state_topic": topic,
        "value_template": "{{ value_json.speaker }}",
        "json_attributes_topic": topic,
    }


def announce(broker: Broker, topics: Topics, key: str, name: str, **components: Fields) -> None:
    """Make a device known by its `key`, which must never change."""
    identifier = f"{slug(topics.prefix)}_{key}"
    broker.retain(
        f"{topics.discovery_prefix}/device/{identifier}/config",
        {
            "device": {"identifiers": [identifier], "name": f"{topics.prefix} {name}"},
            "origin": {"name": "spkd"},
            "availability_topic": broker.availability,
            # Unacknowledged, a message can delay the next in the broker's TCP buffer.
            "qos": 1,
            "components": {
                part: component | {"unique_id": f"{identifier}.{part}"}
                for part, component in components.items()
            },
        },
    )


def republish_on_birth(broker: Broker, topics: Topics) -> None:
    """Home Assistant says when it has started, and expects to be told everything again."""

    def on_status(topic: str, payload: bytes) -> None:
        if payload == b"online":
            broker.republish()

    broker.on_message[f"{topics.discovery_prefix}/status"] = on_status
