"""Events as plain lines: one for each change of speaker."""

from collections.abc import Iterable, Iterator

from spkd_client.terminal import printable
from spkd_client.turns import Event, who


def heard(decision: Event) -> str:
    """A name, a guest label, `unknown`, `listening` or `silence`."""
    return who(decision) if decision["state"] in ("known", "unknown") else decision["state"]


def plain_lines(events: Iterable[Event]) -> Iterator[str]:
    """Stream, seconds on its clock, confidence and who is heard, between tabs."""
    last: dict[str, str] = {}
    for event in events:
        if event["type"] == "stream":
            last.pop(event["stream"], None)
        elif event["type"] == "decision" and last.get(event["stream"]) != heard(event):
            name = last[event["stream"]] = heard(event)
            stream = printable(event["stream"])
            yield f"{stream}\t{event['t']:.1f}\t{event['confidence']:.0%}\t{name}"
