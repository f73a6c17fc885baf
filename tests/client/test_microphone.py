"""Real PyAudio, on a virtual microphone."""

import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from harness.virtual_mic import VirtualMic
from spkd_client import microphone, portaudio
from spkd_client.errors import SpkdError
from spkd_client.microphone import Microphone
from spkd_client.portaudio import Device, find_device, import_pyaudio, list_devices
from tests.command import finish, start

RAMP = np.arange(1, 8001) / 32768  # Half a second in which no two samples are alike.


@pytest.fixture
def plug_in(monkeypatch):
    monkeypatch.setattr(portaudio, "_seen", set())

    @contextmanager
    def plug_in(**format):
        with VirtualMic(**format) as mic:
            for name, value in mic.env.items():
                monkeypatch.setenv(name, value)
            yield mic

    return plug_in


def heard(mic, played, **options):
    """What a Microphone gets of one playback, without the silence around it."""
    blocks = Microphone(mic.device, **options).blocks()
    first = next(blocks)
    mic.play(played)
    sound = itertools.dropwhile(
        lambda block: not block.samples.any(), itertools.islice(blocks, 300)
    )
    parts = [block.samples for block in itertools.takewhile(lambda b: b.samples.any(), sound)]
    blocks.close()
    return first.rate, np.trim_zeros(np.concatenate(parts))


@contextmanager
def watched(device, wait=False):
    """A Microphone on a thread, and a queue of its reports and of each new run."""
    news = queue.Queue()
    source = Microphone(device, report=news.put)

    def listen():
        for _, run in itertools.groupby(source.blocks(wait), lambda block: block.run):
            news.put(next(run))

    (thread := threading.Thread(target=listen, daemon=True)).start()
    try:
        yield lambda: news.get(timeout=60)
    finally:
        source.stop()
        thread.join(60)
    assert not thread.is_alive()


def test_audio_arrives_bit_exact_and_alsa_prints_nothing(plug_in, capfd):
    with plug_in() as mic:
        rate, samples = heard(mic, RAMP)
    assert rate == 16000
    assert np.array_equal(samples, RAMP)
    assert capfd.readouterr().err == ""


def test_one_channel_can_be_picked(plug_in):
    with plug_in(channels=2) as mic:
        assert np.array_equal(heard(mic, np.stack([RAMP, -RAMP], 1), channel=1)[1], RAMP)


def test_channels_of_opposite_polarity_do_not_cancel(plug_in):
    with plug_in(channels=2) as mic:
        samples = heard(mic, np.stack([RAMP, -RAMP], 1))[1]
    assert len(samples) >= len(RAMP) - 160
    assert np.array_equal(samples, RAMP[-len(samples) :])


@pytest.mark.parametrize("card", ["card", "!default"])
def test_a_card_never_takes_the_place_of_a_sound_server_that_is_down(plug_in, card):
    def defaults():
        return [device.name for device in list_devices() if device.default]

    with plug_in() as mic:
        (mic.folder / ".asoundrc").write_text(f'pcm.{card} {{ type null hint.description "" }}')
        assert defaults()
        mic.stop_server()
        assert card.lstrip("!") in [device.name for device in list_devices()]
        assert not defaults()
        node = finish(start("push", "--mic"))  # as when systemd restarts it
        assert "start the sound server" in node.refusal
        mic.start_server()
        assert defaults()


def test_without_a_sound_server_the_first_card_is_the_default(plug_in, monkeypatch):
    with plug_in() as mic:
        mic.stop_server()
        monkeypatch.delenv("PULSE_SERVER")
        (mic.folder / ".asoundrc").write_text('pcm.card { type null hint.description "" }')
        assert find_device(list_devices(), None).name == "card"


def test_a_user_who_may_not_open_the_cards_is_told_to_join_the_group(tmp_path):
    script = f"""
import os, pathlib
from spkd_client import portaudio
portaudio._DEVICE_FILES = pathlib.Path({str(tmp_path)!r})
if not os.getuid():
    os.setresuid(65534, 0, 0)  # Root may open anything.
portaudio.find_device([], None)
"""
    (tmp_path / "pcmC1D0c").touch(0)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "usermod --append --groups audio" in done.stderr


def test_a_device_that_offers_only_48_khz_stereo_opens(plug_in, monkeypatch):
    with plug_in(rate=48000, channels=2) as mic:
        # PulseAudio accepts every format, so the sound card's refusals are added here.
        real_open = import_pyaudio().PyAudio.open

        def choosy_open(self, **format):
            if (format["rate"], format["channels"]) != (48000, 2):
                raise OSError(-9997, "Invalid sample rate")
            return real_open(self, **format)

        monkeypatch.setattr(import_pyaudio().PyAudio, "open", choosy_open)
        rate, samples = heard(mic, np.stack([RAMP, RAMP], 1))
    assert rate == 48000
    assert np.array_equal(samples, RAMP)


def test_a_sound_server_that_dies_is_reported_once_and_reopened(plug_in):
    with plug_in() as mic, watched(mic.device) as news:
        before = news()
        mic.stop_server()
        assert "no audio" in news()
        mic.start_server()
        assert news() is None
        after = news()
    assert (after.offset, after.run == before.run) == (0, False)


def test_a_stall_is_reported_and_begins_a_new_run(plug_in):
    with plug_in() as mic, watched(mic.device) as news:
        before = news()
        mic.server.send_signal(signal.SIGSTOP)
        assert "no audio" in news()
        mic.server.send_signal(signal.SIGCONT)
        assert news() is None
        assert news().run != before.run


def test_a_sleep_of_the_machine_begins_a_new_run(plug_in, monkeypatch):
    with plug_in() as mic, watched(mic.device) as news:
        before = news()
        later = SimpleNamespace(time=lambda: time.time() + 3600, monotonic=time.monotonic)
        monkeypatch.setattr(microphone, "time", later)
        assert "no audio" in news()
        assert news() is None
        assert news().run != before.run


def test_an_absent_device_is_an_error_unless_it_is_awaited(plug_in):
    with plug_in() as mic:
        mic.stop_server()
        with pytest.raises(SpkdError, match="no microphone"):
            next(Microphone(mic.device).blocks())
        with watched(mic.device, wait=True) as news:
            assert "no microphone" in news()
            mic.start_server()
            assert news() is None


def test_a_slow_reader_loses_the_oldest_audio_and_sees_the_gap(plug_in, monkeypatch):
    monkeypatch.setattr(microphone, "BACKLOG_S", 1)
    with plug_in() as mic:
        blocks = Microphone(mic.device).blocks()
        first = next(blocks)
        time.sleep(2)
        second = next(blocks)
        blocks.close()
    assert second.run == first.run
    assert second.offset > first.offset + len(first.samples)


def test_devices_lists_the_microphone_and_nothing_else():
    with VirtualMic() as mic:
        command = [sys.executable, "-m", "spkd_client", "devices", "--json"]
        done = subprocess.run(command, env=os.environ | mic.env, capture_output=True, text=True)
    assert mic.device in [json.loads(line)["name"] for line in done.stdout.splitlines()]
    assert done.stderr == ""


def test_a_device_is_found_by_any_telling_part_of_its_name():
    names = ["USB Webcam (hw:1,0)", "USB Array (hw:2,0)", "pulse", "pulse-echo"]
    devices = [Device(name, 2, 48000, default=name == "pulse-echo") for name in names]
    found = [find_device(devices, name).name for name in ("array", "pulse", None, "default")]
    assert found == ["USB Array (hw:2,0)", "pulse", "pulse-echo", "pulse-echo"]
    with pytest.raises(SpkdError, match=r"several.*Webcam.*Array"):
        find_device(devices, "usb")
    with pytest.raises(SpkdError, match=r"no microphone matches.*Webcam"):
        find_device(devices, "headset")
