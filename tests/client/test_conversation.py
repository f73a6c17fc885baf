from rich.console import Console

from spkd_client.cli.listen import turns_on_one_clock
from spkd_client.cli.live_view import render
from spkd_client.conversation import Conversation
from spkd_client.talk_time import TalkTime
from tests.client.events import EPOCH, decision, status, stream_event, turn

STARTED = stream_event(0, "started")
LOST = None  # among events, the loss of the daemon


def follow(events):
    """The conversation after these events, and what it has reported."""
    conversation, reported = Conversation(), []
    for event in events:
        reported += conversation.add(event) if event else conversation.disconnect()
    return conversation, reported


def talk_time(events):
    return TalkTime().add(event for event in events if event["type"] == "turn")


def talk(*events):
    return {t.name: t.seconds for t in talk_time(follow([*events, LOST])[1]).talkers()}


def screen(*events):
    conversation, reported = follow(events)
    console = Console(width=80, color_system=None)
    with console.capture() as capture:
        console.print(render(conversation, talk_time(reported)))
    return capture.get()


def spans(events):
    return [(turn["start"], turn["end"]) for turn in turns_on_one_clock(follow(events)[1])]


def test_talk_time_runs_during_a_turn_and_is_corrected_after_it():
    live = [STARTED, decision(1, "Ada"), decision(5, "Ada"), decision(6, "Bo"), decision(8, "Bo")]
    assert talk(*live) == {"Ada": 5, "Bo": 2}
    assert talk(*live, turn(0.5, 5.2, "Ada"), decision(9, "Bo")) == {"Ada": 4.7, "Bo": 3}


def test_silence_is_nobodys_talk_time():
    pause = [decision(1, "Ada"), decision(3, state="silence"), decision(60, "Ada")]
    assert talk(*pause, decision(61, "Ada")) == {"Ada": 3}


def test_a_turn_that_was_not_judged_is_nobodys_talk_time_unless_it_has_a_guest():
    undecided = turn(2, 3, None, state="listening"), turn(4, 6, None, "guest-1", state="listening")
    assert talk(STARTED, turn(0, 1, None), *undecided) == {"unknown": 1, "guest-1": 2}


def test_speech_from_before_the_first_event_is_not_counted():
    assert talk(status(50), decision(50.5, "Ada"), turn(10, 53, "Ada")) == {"Ada": 3}


def test_the_open_turn_is_reported_when_the_daemon_is_lost_and_not_again_when_it_is_back():
    before = [STARTED, decision(1, "Ada"), decision(5, "Ada"), LOST]
    assert spans(before) == [(1, 5)]
    assert spans([*before, LOST, decision(6, "Ada"), turn(1, 8, "Ada")]) == [(1, 5), (5, 8)]


def test_guests_with_one_label_stay_apart_after_a_pause_or_a_restart():
    def guest(start, end):
        return decision(start, None, "unknown", "guest-1"), turn(start, end, None, "guest-1")

    paused = stream_event(5, "ended"), stream_event(9, "started", epoch=EPOCH + 0.01)
    events = status(), STARTED, *guest(0, 4), *paused, *guest(9, 12), status(20, started=2)
    assert talk(*events, *[event | {"time": EPOCH + 30} for event in guest(21, 23)]) == {
        "guest-1 (run 1)": 4,
        "guest-1 (run 2)": 3,
        "guest-1 (run 3)": 2,
    }


def test_a_stream_that_the_daemon_no_longer_has_is_not_shown_as_speaking():
    assert not follow([decision(1, "Ada"), status(streams=[])])[0].decisions
    assert not follow([decision(1, "Ada"), stream_event(2, "ended")])[0].decisions


def test_the_view_shows_names_and_guests_as_text():
    shown = screen(
        status(streams=["mic", "[red]hall"]),
        STARTED,
        turn(0, 65, "[b]Zoë\x1b[2J"),
        decision(66, state="unknown", guest="guest-1", stream="[red]hall"),
    )
    rows = [line.split()[:3] for line in shown.splitlines()]
    assert ["[red]hall", "guest-1", "90%"] in rows
    assert ["[b]Zoë\\x1b[2J", "1:05", "100%"] in rows


def test_the_view_of_many_streams_fits_a_screen_and_puts_speech_first():
    quiet = [decision(1, state="silence", stream=f"room-{n}") for n in range(100)]
    turns = [turn(n, n + 1, f"person-{n}") for n in range(100)]
    shown = screen(STARTED, *quiet, *turns, decision(101, "Ada", stream="porch"))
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
