"""Events as text for a pipe or a file."""

import io
import sys
from collections.abc import Iterable, Iterator

from spkd_client.labels import speaker_label
from spkd_client.messages import Fields
from spkd_client.terminal import printable
from spkd_client.turn_formats import write_turns


def print_turns(events: Iterable[Fields], turn_format: str) -> None:
    use_utf_8()
    write_turns(events, turn_format, sys.stdout)


def use_utf_8() -> None:
    """For output to a file. WebVTT and JSON allow no other encoding, whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")


def plain_lines(events: Iterable[Fields]) -> Iterator[str]:
    """For each change of speaker: stream, seconds, confidence and who is heard, between tabs."""
    last: dict[str, str] = {}
    for event in events:
        if event["type"] == "stream":
            last.pop(event["stream"], None)
        elif event["type"] == "decision" and last.get(event["stream"]) != speaker_label(event):
            name = last[event["stream"]] = speaker_label(event)
            stream = printable(event["stream"])
            yield f"{stream}\t{event['t']:.1f}\t{event['confidence']:.0%}\t{name}"
