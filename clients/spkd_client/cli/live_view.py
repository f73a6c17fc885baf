"""Who is speaking and for how long, redrawn in place on a terminal."""

import copy
import time
import zlib
from collections.abc import Callable, Generator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from spkd_client.conversation import TICK_S, Conversation
from spkd_client.labels import is_judged, speaker_label
from spkd_client.messages import Fields
from spkd_client.subscriber import Subscriber
from spkd_client.talk_time import TalkTime, format_duration
from spkd_client.terminal import printable

_MOST_ROWS = 8  # of each table, so that both fit in 24 lines
_COLOURS = ("cyan", "green", "magenta", "yellow", "blue", "red")


def follow_live(
    conversation: Conversation,
    subscriber: Subscriber,
    tick: Callable[[], None] = lambda: None,
    stderr: bool = False,
) -> Generator[Fields]:
    """As `Conversation.follow`, with the conversation on the screen meanwhile."""
    talk = TalkTime()
    drawn_at = 0.0

    def refresh() -> None:
        nonlocal drawn_at
        tick()
        if time.monotonic() - drawn_at >= TICK_S:
            drawn_at = time.monotonic()
            live.refresh()

    # Without rich's own thread, which would read the conversation while it changes.
    with Live(
        get_renderable=lambda: render(conversation, talk),
        console=Console(stderr=stderr),
        auto_refresh=False,
        redirect_stdout=False,
    ) as live:
        for event in conversation.follow(subscriber, refresh):
            if event["type"] == "turn":
                talk.add([event])
            yield event


def render(conversation: Conversation, finished: TalkTime) -> RenderableType:
    talk = copy.deepcopy(finished).add(conversation.open_turns())
    heading = Text(_health(conversation.status), "dim")
    return Group(heading, "", _speaking(conversation), "", _talk_time(talk))


def _health(status: Fields | None) -> str:
    if status is None:
        return "Waiting for the daemon; `spkd serve --mic` starts it."
    if status["paused"]:
        return "Paused; `spkd resume` ends the pause."
    if (microphone := status["microphone"]) and microphone["state"] == "lost":
        return printable(f"Microphone lost: {microphone['reason']}")
    if not status["streams"]:
        return "No audio is coming in; `spkd push --mic` sends some."
    return printable(f"Engine {status['engine']}, {status['speakers']} enrolled. Ctrl-C stops.")


def _speaking(conversation: Conversation) -> Table:
    decisions = list(conversation.decisions.values())
    if len(decisions) > _MOST_ROWS:
        decisions.sort(key=lambda decision: decision["state"] == "silence")
    table = _table("Stream", "Speaking", "Confidence", rows=len(decisions))
    for decision in decisions[:_MOST_ROWS]:
        stream, name = Text(printable(decision["stream"])), speaker_label(decision)
        if not is_judged(decision):
            table.add_row(stream, Text(name, "dim"))
        else:
            table.add_row(
                stream, Text(name, f"bold {_colour(name)}"), *_share(decision["confidence"], name)
            )
    return table


def _talk_time(talk: TalkTime) -> Table:
    talkers = talk.talkers()
    table = _table("Speaker", "Talk time", "Share", rows=len(talkers))
    for name, seconds, share, _ in talkers[:_MOST_ROWS]:
        table.add_row(Text(name, _colour(name)), format_duration(seconds), *_share(share, name))
    return table


def _table(first: str, second: str, third: str, rows: int) -> Table:
    """Columns of fixed width, so that nothing jumps about as names change."""
    return Table(
        Column(first, width=20, no_wrap=True),
        Column(second, width=20, no_wrap=True),
        Column(third, width=10, justify="right", no_wrap=True),
        Column(width=20),
        box=None,
        pad_edge=False,
        caption=f"and {rows - _MOST_ROWS} more" if rows > _MOST_ROWS else None,
        caption_justify="left",
    )


def _share(fraction: float, name: str) -> tuple[str, ProgressBar]:
    colour = _colour(name)
    bar = ProgressBar(1, fraction, complete_style=colour, finished_style=colour)
    return f"{fraction:.0%}", bar


def _colour(name: str) -> str:
    """A name always gets the same colour."""
    return "default" if name == "unknown" else _COLOURS[zlib.crc32(name.encode()) % len(_COLOURS)]
