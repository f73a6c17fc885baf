"""The dashboard's talk time and timelines, from given events."""

import time

import pytest

from spkd.web.dashboard.history import History
from tests.client.events import EPOCH, decision, status, stream_event, turn


def after(*events):
    history = History()
    for event in events:
        history.add(event)
    return history


def talk(history):
    return {row["label"]: row["seconds"] for row in history.talk()}


def voices(**names):
    fields = {"additions": 1, "last_addition": "first"}
    return {key: fields | {"id": key, "name": name} for key, name in names.items()}


def test_a_reset_in_mid_turn_counts_only_the_rest_of_it():
    epoch = time.time() - 100
    history = after(decision(0, "Ada", epoch=epoch), decision(99, "Ada", epoch=epoch))
    history.reset_talk()
    assert talk(history) == {}
    history.add(turn(0, 160, "Ada", epoch=epoch))
    assert talk(history) == {"Ada": pytest.approx(60, abs=20)}


def test_a_turn_counts_from_the_start_of_the_dashboard_and_once_despite_a_stall():
    history = after(status(50), decision(50, "Ada"), decision(55, "Ada"))
    history.disconnect()
    history.add(turn(10, 58, "Ada"))
    assert talk(history) == {"Ada": 8}


def test_a_turn_that_was_not_judged_has_a_lane_of_its_own_and_no_talk_time():
    history = after(stream_event(0, "started"), turn(1, 2, None, state="listening"))
    assert history.timeline("mic", EPOCH + 5) == [{"label": "listening", "from": 4, "to": 3}]
    assert talk(history) == {}


def test_a_label_that_is_soon_revised_gets_no_lane_or_row():
    history = after(decision(0, "Bo"), decision(0.4, "Ada"), decision(3, "Ada"))
    assert [span["label"] for span in history.timeline("mic", EPOCH + 3)] == ["Ada"]
    assert talk(history) == {"Ada": 2.6}


def test_talk_time_follows_swapped_names_and_does_not_pass_to_a_namesake():
    history = after(stream_event(0, "started"), turn(0, 1, "Ada"), turn(1, 4, "Bo"))
    history.set_voices(voices(a="Ada", b="Bo"))
    history.set_voices(voices(a="Bo", b="Ada"))
    assert talk(history) == {"Bo": 1, "Ada": 3}
    history.set_voices(voices(a="Bo", c="Ada"))
    assert talk(history) == {"Bo": 1, "unknown": 3}


def test_a_named_guest_gets_their_time_back_only_when_that_addition_is_undone():
    def set_additions(*ids):
        voice = voices(a="Ada")["a"] | {"additions": len(ids), "last_addition": ids[-1]}
        history.set_voices({"a": voice})

    history = after(stream_event(0, "started"), turn(0, 1, "Ada"), turn(1, 4, None, "guest-1"))
    set_additions("first", "guest")
    history.credit_guest(history.guest("mic", 1, "guest-1"), "guest")
    set_additions("first", "guest", "later")
    set_additions("first", "guest")
    assert talk(history) == {"Ada": 4}
    set_additions("first")
    assert talk(history) == {"Ada": 1, "guest-1": 3}


def test_a_guest_who_is_named_in_mid_turn_gets_that_turn_back_too():
    as_guest = {"state": "unknown", "guest": "guest-1"}
    history = after(decision(0, None) | as_guest, decision(8, None) | as_guest)
    history.close_turns("mic")
    history.set_voices(voices(a="Ada"))
    history.credit_guest(history.guest("mic", 1, "guest-1"), "first")
    history.add(turn(0, 9, "Ada"))
    assert talk(history) == {"Ada": 9}
    history.set_voices({})
    assert talk(history) == {"guest-1": 8, "unknown": 1}
