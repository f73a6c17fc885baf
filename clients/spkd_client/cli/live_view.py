"""Who is speaking and for how long, redrawn in place on a terminal."""

import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from spkd_client.conversation import SETTLE_S, Conversation
from spkd_client.terminal import printable
from spkd_client.turns import clock, heard, is_speech
from spkd_client.wire import Fields

_MOST_ROWS = 8  # of each table, so that both fit in 24 lines
_COLOURS = ("cyan", "green", "magenta", "yellow", "blue", "red")


@contextmanager
def live_view(conversation: Conversation, stderr: bool = False) -> Iterator[Callable[[], None]]:
    """Keep the conversation on the screen, for as long as the function yielded is called."""
    console = Console(stderr=stderr)
    drawn_at = 0.0

    def refresh() -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at >= SETTLE_S:
            drawn_at = time.monotonic()
            live.refresh()

    # Without rich's own thread, which would read the conversation while it changes.
    with Live(
        get_renderable=lambda: render(conversation),
        console=console,
        auto_refresh=False,
        redirect_stdout=False,
    ) as live:
        yield refresh


def render(conversation: Conversation) -> RenderableType:
    heading = Text(_health(conversation.status), "dim")
    return Group(heading, "", _present(conversation), "", _talk_time(conversation))


def _health(status: Fields | None) -> str:
    if status is None:
        return "Waiting for the daemon; `spkd serve --mic` starts it."
    if status["paused"]:
        return "Paused; `spkd resume` goes on."
    if (microphone := status["microphone"]) and microphone["state"] == "lost":
        return printable(f"Microphone lost: {microphone['reason']}")
    if not status["streams"]:
        return "No audio is coming in; `spkd push --mic` sends some."
    return printable(f"Engine {status['engine']}, {status['speakers']} enrolled. Ctrl-C stops.")


def _present(conversation: Conversation) -> Table:
    decisions = list(conversation.present.values())
    if len(decisions) > _MOST_ROWS:
        decisions.sort(key=lambda decision: decision["state"] == "silence")
    table = _table("Stream", "Speaking", "Confidence", rows=len(decisions))
    for decision in decisions[:_MOST_ROWS]:
        stream, name = Text(printable(decision["stream"])), heard(decision)
        if not is_speech(decision):
            table.add_row(stream, Text(name, "dim"))
        else:
            table.add_row(
                stream, Text(name, f"bold {_colour(name)}"), *_share(decision["confidence"], name)
            )
    return table


def _talk_time(conversation: Conversation) -> Table:
    talkers = conversation.talkers()
    table = _table("Speaker", "Talk time", "Share", rows=len(talkers))
    for name, seconds, share, _ in talkers[:_MOST_ROWS]:
        table.add_row(Text(name, _colour(name)), clock(seconds), *_share(share, name))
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
    """The same for a person on every day."""
    return "default" if name == "unknown" else _COLOURS[zlib.crc32(name.encode()) % len(_COLOURS)]
