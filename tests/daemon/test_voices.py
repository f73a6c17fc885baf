"""Voices and settings that change under a running daemon."""

import platform
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from harness.running import PATIENCE_S, Daemon, events_until, eventually
from spkd import Voices, demo
from spkd.dsp import RATE
from spkd.model_files.loading import load_engine
from spkd.voices.records import ENOUGH_SPEECH_S, Recording
from spkd.waveform import read_audio
from spkd_client import Refusal, wire
from tests import clips
from tests.command import run
from tests.daemon.peers import Peer, all_of, end, messages, named, repeating, talking


def names(daemon):
    return [speaker["name"] for speaker in daemon.control.speakers()]


def test_sighup_takes_up_voices_and_settings(daemon):
    Voices().roster().enroll("Cori", [Recording.of(clips.enrolment("Cori"), "a file")])
    daemon.home.config.write_text('log_level = "error"\nmetrics = "9753"')
    assert named(daemon, "Cori") is None
    with daemon.subscriber(["status"]) as events:
        daemon.process.send_signal(signal.SIGHUP)
        status = events_until(events, generation=2)[-1]
    assert status["speakers"] == 3 and status["last_reload"]["ok"]
    assert named(daemon, "Cori") == "Cori"
    assert "Restart the daemon to change metrics" in run("reload").err
    daemon.stop()
    assert len(daemon.logs("stream started")) == 1  # the one before the log level changed


def test_reloads_drop_no_audio_and_break_no_turn(daemon):
    sent = messages("hall", clips.enrolment("John"))
    with daemon.subscriber(["turn", "stream"]) as events, Peer(daemon.home.audio) as peer:
        for message in sent:
            assert peer.refusals(message) == []
        peer.ask(end("hall"))
        calm = events_until(events, state="ended")
        with repeating(lambda _: daemon.process.send_signal(signal.SIGHUP), 0.01):
            for count, message in enumerate(sent):
                assert peer.refusals(message) == []
                if count % 40 == 0:
                    daemon.control.reload()
        assert peer.ask(end("hall"))["speaker"] == "John"
        stormy = events_until(events, state="ended")
    assert (stormy[-1]["t"], stormy[-1]["dropped_s"]) == (calm[-1]["t"], 0)
    assert [event.get("speaker") for event in stormy] == [event.get("speaker") for event in calm]


def test_a_failed_reload_says_why_and_leaves_the_old_set_serving(daemon, enrolled):
    store = enrolled / "voices.db"
    for path, content, cause in [
        (daemon.home.config, b"wrong_nmes = 0.1", 'did you mean "wrong_names"'),
        (daemon.home.config, b'model = "missing.onnx"', "missing.onnx"),
        (store, b"not a store" * 1000, "voices.db"),
    ]:
        daemon.home.config.write_text("")
        path.write_bytes(content)
        assert cause in run("reload").refusal
        status = daemon.control.status()
        assert status["generation"] == 1 and cause in status["last_reload"]["reason"]
        daemon.says(f"{cause.split()[0]}.*reload failed, serving as before")
        assert "FAILED" in run("status").out
        assert named(daemon, "John") == "John"
    assert store.read_bytes() == content


def test_someone_forgotten_in_mid_speech_is_named_no_more(daemon):
    with daemon.subscriber() as events, Peer(daemon.home.audio) as peer:
        sent = messages("hall", clips.enrolment("John"))
        peer.refusals(*sent[:40])
        events_until(events, speaker="John")
        daemon.home.config.write_text("a slip here must not keep a voice alive")
        daemon.control.forget("john")
        events_until(events, generation=2)
        with daemon.subscriber() as late:
            assert "John" not in repr([late.receive(), daemon.control.status()])
        peer.refusals(*sent[40:])
        result = peer.ask(end("hall"))
        assert "John" not in repr([result, events_until(events, state="ended")])
    assert result["state"] == "unknown"
    assert not any(b"John" in path.read_bytes() for path in daemon.home.data.glob("voices*"))


def test_a_late_end_does_not_get_a_forgotten_name(daemon):
    with Peer(daemon.home.audio) as peer:
        peer.refusals(*messages("hall", clips.talk("John")))
        assert peer.ask(end("hall"))["speaker"] == peer.ask(end("hall"))["speaker"] == "John"
        daemon.control.forget("John")
        assert "John" not in repr(peer.ask(end("hall")))


def test_a_forgotten_voice_goes_even_if_the_reload_fails(daemon):
    (folder := daemon.home.data / "calibrations").mkdir()
    (folder / f"{load_engine('gmm').identity}.calibration.npz").write_text("damaged")
    assert "calibration.npz" in run("speakers", "forget", "John", "--yes").refusal
    assert (named(daemon, "John"), named(daemon, "Linda")) == (None, "Linda")


def test_changes_at_once_are_all_stored_and_live(daemon):
    cori = [Recording.of(clips.enrolment("Cori"), "a file")]
    with ThreadPoolExecutor() as pool:
        for done in [
            pool.submit(daemon.control.rename, "John", "ジョン"),
            pool.submit(daemon.control.call, "enroll", name="Cori", recordings=cori),
            pool.submit(Voices().rename, "Linda", "Zoë"),
            pool.submit(daemon.control.reload),
        ]:
            done.result()
    assert [named(daemon, voice) for voice in demo.VOICES] == ["Zoë", "ジョン", "Cori"]
    with pytest.raises(Refusal, match="enrolled already"):
        daemon.control.rename("Cori", "ZOË")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators keep less")
def test_the_memory_that_enrolments_need_is_given_back(daemon):
    def enroll(name):
        own = Recording.of(clips.enrolment("Cori")[ord(name[0]) :], "a file")
        daemon.control.call("enroll", name=name, recordings=[own])

    process = psutil.Process(daemon.process.pid)
    enroll("First")  # which imports what it needs
    before = process.memory_info().rss
    with ThreadPoolExecutor() as pool:  # so that the daemon takes several threads
        list(pool.map(enroll, "ABCD"))
    assert process.memory_info().rss - before < 15e6


def test_enrolling_from_a_stream_reports_progress_and_can_be_undone(daemon):
    steps = []
    cori = talking(daemon.sender("kitchen"), all_of("Cori"), speed=10)
    with cori, talking(daemon.sender("b"), "John"):
        enrolment = daemon.control.enroll_stream("Cori", "kitchen", steps.append)
    progress = [step["speech_s"] for step in steps]
    assert progress == sorted(progress) and progress[0] < ENOUGH_SPEECH_S <= progress[-1]
    assert {step["needed_s"] for step in steps} == {ENOUGH_SPEECH_S}
    assert any(-60 < (step["level_db"] or 0) < 0 for step in steps)
    assert enrolment["added_s"] == pytest.approx(progress[-1], rel=0.2)
    assert named(daemon, "Cori") == "Cori"
    assert daemon.control.undo("Cori")["additions"] == 0
    assert named(daemon, "Cori") is None


def test_an_enrolment_spans_the_runs_of_a_satellite(daemon):
    def utter(step):
        if step["speech_s"] < step["needed_s"] and utterances:
            with daemon.sender("satellite") as sender:
                sender.send(utterances.pop(0))
                sender.end(PATIENCE_S)

    utterances = np.array_split(all_of("Cori"), 10)
    enrolment = daemon.control.enroll_stream("Cori", "satellite", utter)
    assert enrolment["added_s"] > ENOUGH_SPEECH_S / 2
    assert named(daemon, "Cori") == "Cori"


def test_an_enrolment_that_is_called_off_or_hears_no_speech_stores_nothing(daemon):
    def call_off(step):
        if step["speech_s"]:
            raise KeyboardInterrupt

    with talking(daemon.sender("kitchen"), "Cori", speed=5), pytest.raises(KeyboardInterrupt):
        daemon.control.enroll_stream("Cori", "kitchen", call_off)
    eventually(lambda: daemon.stream("kitchen") is None)
    with daemon.sender("kitchen") as sender:
        sender.send(np.tile(clips.enrolment("Cori"), 2))  # enough, had it gone on
        sender.end()
        with pytest.raises(Refusal, match="too little speech"):
            daemon.control.enroll_stream("Ada", "kitchen", lambda _: sender.send(bytes(10**6)))
    with pytest.raises(Refusal, match="called off"):
        daemon.control.enroll_stream("Ada", "kitchen", lambda _: daemon.control.pause())
    assert names(daemon) == ["John", "Linda"]


@pytest.fixture
def neural(enrolled, model):
    shutil.copy(model, enrolled / "model.onnx")
    with Daemon(enrolled, env={"SPKD_MODEL": str(enrolled / "model.onnx")}) as daemon:
        yield daemon


def test_a_guest_can_be_given_a_name(neural, speech):
    (path,) = sorted((speech / "enroll").glob("*/*"))[:1]
    guest = read_audio(path, RATE, limit_s=20)
    with neural.subscriber() as events, neural.sender("meeting") as sender:
        sender.send(guest[: 12 * RATE])
        with repeating(lambda _: sender.send(bytes(3200)), 0.1):
            events_until(events, state="unknown", guest="guest-1")
            eventually(lambda: neural.stream("meeting")["t"] > 14)  # so the turn is over
            assert neural.stream("meeting")["guests"] == ["guest-1"]
            for stream, label in [("meeting", "guest-9"), ("elsewhere", "guest-1")]:
                with pytest.raises(Refusal, match="guest") as refusal:
                    neural.control.name_guest(stream, label, "Ada")
                assert refusal.value.code == "refused"
            request = {"stream": "meeting", "guest": "guest-1", "name": "Ada"}
            with pytest.raises(Refusal, match="restarted"):
                neural.control.call("name_guest", **request, epoch=0.0)
            with socket.socket(socket.AF_UNIX) as cancelled:
                cancelled.connect(str(neural.home.control))
                cancelled.sendall(wire.pack("name_guest", **request))
                cancelled.shutdown(socket.SHUT_WR)
                assert "nothing is stored" in wire.unpack(cancelled.recv(4096))["reason"]
            assert names(neural) == ["John", "Linda"]
            assert neural.control.name_guest("meeting", "guest-1", "Ada")["added_s"] > 3
        sender.send(guest[12 * RATE :])
        assert events_until(events, state="known")[-1]["speaker"] == "Ada"


def test_a_model_swapped_for_one_of_the_same_size_rebuilds_the_voiceprints(neural, other_model):
    steps = []
    neural.control.reload(steps.append)
    assert steps == []
    shutil.copyfile(other_model, neural.home.data / "model.onnx")
    neural.control.reload(steps.append)
    assert [(step["done"], step["total"]) for step in steps] == [(0, 2), (1, 2)]


def test_the_engine_can_change_under_a_live_stream(daemon, model):
    with daemon.subscriber() as events, talking(daemon.sender("hall"), "John") as sender:
        events_until(events, speaker="John")
        daemon.home.config.write_text(f'model = "{model}"')
        assert daemon.control.reload()["engine"] == "neural"
        events_until(events, engine="neural")
        assert events_until(events, state="known")[-1]["speaker"] == "John"
        assert daemon.stream("hall")["run"] == sender.run
