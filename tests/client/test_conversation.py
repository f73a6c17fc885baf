from rich.console import Console

from spkd_client.cli.live_view import render
from spkd_client.conversation import Conversation, turns_on_one_clock
from tests.client.events import EPOCH, decision, status, stream_event, turn


def after(*events):
    conversation = Conversation()
    for event in events:
        conversation.add(event)
    return conversation


def talk(conversation):
    return {talker.name: talker.seconds for talker in conversation.talkers()}


def screen(conversation):
    console = Console(width=80, color_system=None)
    with console.capture() as capture:
        console.print(render(conversation))
    return capture.get()


def spans(events):
    return [(turn["start"], turn["end"]) for turn in turns_on_one_clock(events)]


def test_talk_time_runs_during_a_turn_and_is_corrected_after_it():
    live = [decision(1, "Ada"), decision(5, "Ada"), decision(6, "Bo"), decision(8, "Bo")]
    assert talk(after(*live)) == {"Ada": 5, "Bo": 2}
    assert talk(after(*live, turn(0.5, 5.2, "Ada"), decision(9, "Bo"))) == {"Ada": 4.7, "Bo": 3}


def test_silence_is_nobodys_talk_time():
    pause = [decision(1, "Ada"), decision(3, state="silence"), decision(60, "Ada")]
    assert talk(after(*pause, decision(61, "Ada"))) == {"Ada": 3}


def test_a_stream_that_the_daemon_no_longer_has_is_not_shown_as_speaking():
    assert not after(decision(1, "Ada"), status(streams=[])).present
    assert not after(decision(1, "Ada"), stream_event(2, "ended")).present


def test_the_view_shows_names_and_guests_as_text():
    shown = screen(
        after(
            status(streams=["mic", "[red]hall"]),
            turn(0, 65, "[b]Zoë\x1b[2J"),
            decision(66, state="unknown", guest="guest-1", stream="[red]hall"),
        )
    )
    rows = [line.split()[:3] for line in shown.splitlines()]
    assert ["[red]hall", "guest-1", "90%"] in rows
    assert ["[b]Zoë\\x1b[2J", "1:05", "100%"] in rows


def test_the_view_of_many_streams_fits_a_screen_and_puts_speech_first():
    quiet = [decision(1, state="silence", stream=f"room-{n}") for n in range(100)]
    turns = [turn(n, n + 1, f"person-{n}") for n in range(100)]
    shown = screen(after(*quiet, *turns, decision(101, "Ada", stream="porch")))
    assert len(shown.splitlines()) <= 24
    assert "porch" in shown
    assert "and 93 more" in shown


def test_a_stream_that_starts_later_keeps_its_own_times():
    assert spans([status(-30), stream_event(0, "started"), turn(1, 2, "Ada")]) == [(1, 2)]


def test_times_in_an_old_stream_count_from_the_start_of_listening():
    events = [
        status(5000),
        decision(100, state="silence", snapshot=True) | {"time": EPOCH + 5000},
        decision(5001, "Ada"),
        turn(4990, 5003, "Ada"),
        turn(5004, 5006, "Bo"),
    ]
    assert spans(events) == [(0, 3), (4, 6)]


def test_a_restarted_stream_goes_on_where_the_clock_is():
    again = {"run": 2, "epoch": EPOCH + 20}
    events = [
        *(stream_event(0, "started"), turn(1, 2, "Ada"), stream_event(3, "ended")),
        *(stream_event(0, "started", **again), turn(1, 2, "Ada", **again)),
    ]
    assert spans(events) == [(1, 2), (21, 22)]
