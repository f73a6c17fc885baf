"""A real microphone for PyAudio, bit-exact and paced: a private PulseAudio server's null sink."""

import importlib.util
import os
import shutil
import subprocess
import tempfile
import time
import wave
from pathlib import Path

import numpy as np

from harness.needs import need
from spkd.waveform import read_audio
from spkd_client.pcm import encode_pcm


class VirtualMic:
    """Processes started with `env` hear what is played, on the device `pulse`."""

    device = "pulse"

    def __init__(self, rate=16000, channels=1):
        need(importlib.util.find_spec("pyaudio"), "PyAudio")
        need(shutil.which("pulseaudio") and shutil.which("paplay"), "PulseAudio")
        self.rate, self.channels = rate, channels
        self.folder = Path(tempfile.mkdtemp(prefix="vmic-"))  # Socket paths end at 107 bytes.
        self.env = {
            "HOME": str(self.folder),
            "XDG_RUNTIME_DIR": str(self.folder),
            "XDG_CONFIG_HOME": str(self.folder),
            "PULSE_SERVER": f"unix:{self.folder}/pa.sock",
            "PULSE_SOURCE": "vmic.monitor",
            "JACK_NO_START_SERVER": "1",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.folder}/no-bus",
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self.folder}/no-bus",
        }
        self.server = None
        self._players = []

    def __enter__(self):
        self.start_server()
        return self

    def __exit__(self, *_):
        self.stop_server()
        shutil.rmtree(self.folder)

    def start_server(self):
        sink = f"sink_name=vmic rate={self.rate} channels={self.channels} format=s16le norewinds=1"
        self.server = self._start(
            *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"),
            *("-L", f"module-null-sink {sink}"),
            *("-L", f"module-native-protocol-unix socket={self.folder}/pa.sock"),
        )
        while self._start("pactl", "info").wait():
            assert self.server.poll() is None, "PulseAudio did not start"
            time.sleep(0.05)

    def stop_server(self):
        """As a crash would."""
        for process in [*self._players, self.server]:
            process.kill()
            process.wait()
        self._players.clear()

    def play(self, audio):
        """Start playing a file, or floats shaped (frames,) or (frames, channels) at `rate`.

        Returns the player, for those who want to `.wait()`.
        """
        samples = audio if isinstance(audio, np.ndarray) else read_audio(Path(audio), self.rate)
        path = self.folder / f"{len(self._players)}.wav"
        with wave.open(str(path), "wb") as file:
            file.setparams((samples[0].size, 2, self.rate, 0, "NONE", ""))
            file.writeframes(encode_pcm(samples))
        self._players.append(self._start("paplay", "-d", "vmic", path))
        return self._players[-1]

    def _start(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, env=os.environ | self.env, **quiet)
