"""A real media server on loopback, and something that films for it."""

import json
import shutil
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import quote

import av
import numpy as np
import soxr

from harness.needs import need
from harness.running import Process, free_port
from spkd.dsp import RATE

PASSWORD = "hunter2@#&"


class MediaServer(Process):
    """MediaMTX. Anyone may publish, and `admin` may read. With a certificate, it has RTSPS too."""

    def __init__(self, folder, certificate=None):
        need(program := shutil.which("mediamtx"), "MediaMTX")
        self._ports = {"rtsp": (port := free_port()), "rtsps": port + 1}
        address = {scheme: f"127.0.0.1:{port}" for scheme, port in self._ports.items()}
        settings = {
            **dict.fromkeys(["hls", "rtmp", "srt", "webrtc"], False),
            "rtspTransports": ["tcp"],
            "rtspAddress": address["rtsp"],
            "rtspAuthMethods": ["digest"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        if certificate:
            settings |= {"rtspEncryption": "optional", "rtspsAddress": address["rtsps"]}
            settings |= dict.fromkeys(["rtspServerKey", "rtspServerCert"], str(certificate))
        (folder / "mediamtx.yml").write_text(json.dumps(settings))
        super().__init__(program, folder / "mediamtx.yml")

    def start(self):
        before = len(self.output())
        super().start().says(rf"(?s)\A.{{{before}}}.*\[RTSP\] listener opened")
        return self

    def url(self, path, scheme="rtsp", password=PASSWORD):
        return f"{scheme}://admin:{quote(password)}@localhost:{self._ports[scheme]}/{path}"

    @contextmanager
    def filming(self, path, samples, codec="pcm_alaw", rate=8000):
        """Publish a picture, and the samples in a loop, in real time."""
        url = f"rtsp://127.0.0.1:{self._ports['rtsp']}/{path}"
        output = av.open(url, "w", "rtsp", container_options={"rtsp_transport": "tcp"})
        video = output.add_stream("libx264", 10, {"tune": "zerolatency", "g": "5"})
        video.cctx.width = video.cctx.height = 32
        audio = output.add_stream(codec, rate, layout="mono")
        output.start_encoding()
        sound, size, stop = soxr.resample(samples, RATE, rate), rate // 10, threading.Event()

        def film():
            began, tick = time.monotonic(), 0
            with suppress(av.FFmpegError), output:  # The test may have killed the server.
                while not stop.wait(began + tick / 10 - time.monotonic()):
                    picture = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                    picture.pts = tick
                    output.mux(video.encode(picture))
                    block = sound.take(np.arange(size) + tick * size, mode="wrap")
                    frame = av.AudioFrame.from_ndarray(block[None], "flt", "mono")
                    frame.sample_rate, frame.pts = rate, tick * size
                    output.mux(audio.encode(frame))
                    tick += 1

        (thread := threading.Thread(target=film)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
