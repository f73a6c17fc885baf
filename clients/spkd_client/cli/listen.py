"""`listen`"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spkd_client.cli.lines import plain_lines, print_turns
from spkd_client.cli.options import (
    check_one_format,
    credentials_option,
    format_option,
    streams_option,
)
from spkd_client.cli.program import echo_json, examples, json_option, remark, until_stopped
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields
from spkd_client.turn_formats import SUBTITLE_FORMATS
from spkd_client.wire import Refusal

if TYPE_CHECKING:
    from spkd_client.subscriber import Subscriber


@click.command(
    epilog=examples(
        "spkd listen",
        "spkd listen --stream mic --format vtt > meeting.vtt",
        "spkd listen --json --credentials laptop.key",
    )
)
@streams_option
@json_option
@format_option
@credentials_option
def listen(
    streams: tuple[str, ...], as_json: bool, turn_format: str | None, credentials: Path | None
) -> None:
    """Show who is speaking, until Ctrl-C.

    A terminal gets a live view. A pipe gets a line for each change of speaker: stream, seconds,
    confidence and name, between tabs.
    """
    check_one_format(as_json, turn_format)
    if turn_format in SUBTITLE_FORMATS and len(set(streams)) > 1:
        raise click.UsageError("Subtitles describe one recording, so give one --stream")

    from spkd_client.subscriber import Subscriber

    if turn_format:  # The live view is shown unless turns are printed on the same terminal.
        shows_view = sys.stderr.isatty() and (turn_format == "summary" or not sys.stdout.isatty())
    else:
        shows_view = sys.stdout.isatty() and not as_json
    notify = None if shows_view else remark
    with (
        until_stopped(),
        Subscriber(streams=streams, credentials=credentials, notify=notify) as subscriber,
    ):
        source: Iterable[Fields]
        if as_json:
            source = _warn_if_no_daemon(subscriber)
        else:
            source = _follow(subscriber, shows_view, stderr=bool(turn_format))
        events = _warn_of_absent_streams(streams, source)
        if turn_format:
            print_turns(turns_on_one_clock(events), turn_format)
        elif as_json:
            for event in events:
                echo_json(event)
        else:
            for line in plain_lines(events):
                if not shows_view:
                    click.echo(line)


def _follow(subscriber: "Subscriber", shows_view: bool, stderr: bool) -> Iterator[Fields]:
    """The events until Ctrl-C, and then the turns that it cut short."""
    from spkd_client.conversation import Conversation

    conversation = Conversation()
    with until_stopped():
        if shows_view:
            from spkd_client.cli.live_view import follow_live

            yield from follow_live(conversation, subscriber, stderr=stderr)
        else:
            yield from conversation.follow(_warn_if_no_daemon(subscriber), tick=lambda: None)
    yield from conversation.disconnect()


def turns_on_one_clock(events: Iterable[Fields]) -> Iterator[Fields]:
    """A Conversation's turns, with one timeline for each stream, as a recording of it would have.

    A stream's own clock may have run for months, and restarts with each run. This timeline starts
    with the stream, or with `listen` if the stream was there first, and never restarts.
    """
    began = None
    origins: dict[str, float] = {}  # the Unix time of each timeline's zero
    for event in events:
        began = began or event["time"]
        if event["type"] != "status":
            is_start = event["state"] == "started"
            origin = origins.setdefault(event["stream"], event["epoch"] if is_start else began)
            if event["type"] == "turn":
                shift = event["epoch"] - origin
                yield event | {key: max(0, event[key] + shift) for key in ("start", "end")}


def _warn_of_absent_streams(streams: Iterable[str], events: Iterable[Fields]) -> Iterator[Fields]:
    """Warn if at the start only other streams are live, since the name may be misspelt."""
    wanted = set(streams)
    for event in events:
        if wanted and event["type"] == "status":
            if (live := event["streams"]) and (absent := sorted(wanted.difference(live))):
                remark(
                    f"waiting for the stream {', '.join(absent)}; live now: {', '.join(live[:8])}"
                )
            wanted.clear()
        yield event


def _warn_if_no_daemon(subscriber: "Subscriber") -> "Subscriber":
    try:
        subscriber.wait(1)
    except Refusal:
        raise
    except SpkdError as absence:
        remark(f"{absence} (waiting for it)")
    return subscriber
