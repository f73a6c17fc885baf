"""What a decision, a turn or a result is shown as."""

from collections.abc import Mapping
from typing import Any

from spkd_client.terminal import printable


def speaker_label(event: Mapping[str, Any]) -> str:
    """A name, else a guest's label, else the state: `unknown`, `listening` or `silence`."""
    return printable(event["speaker"] or event.get("guest") or event["state"])


def is_judged(event: Mapping[str, Any]) -> bool:
    """Whether it is speech that was found to be an enrolled person's or a stranger's."""
    return event["state"] in ("known", "unknown")
