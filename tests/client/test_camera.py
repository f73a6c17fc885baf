"""`push URL` against real servers."""

import shutil
import signal
import socket
import subprocess
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice, pairwise

import psutil
import pytest

from harness.camera import MediaServer
from harness.needs import need
from harness.running import SPKD, Process, events_until
from spkd_client import camera
from spkd_client.camera import Camera
from spkd_client.url import Url
from tests import clips, recordings
from tests.command import run


class Reported(Exception):
    pass


def blocks(url, **options):
    """They end with the first failure, in place of reconnecting."""

    def report(reason):
        raise Reported(reason)

    return Camera(Url(url), None, report, **options).blocks(heartbeat=lambda: None)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    need(shutil.which("openssl"), "OpenSSL")
    path = tmp_path_factory.mktemp("tls") / "camera.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout - -out -"
    path.write_bytes(subprocess.run(request.split(), capture_output=True, check=True).stdout)
    return path


@pytest.fixture(scope="module")
def server(certificate):
    with (
        MediaServer(certificate.parent, certificate) as server,
        server.filming("door", clips.talk("John"), "aac", 16000),
    ):
        yield server


@pytest.fixture
def site(tmp_path):
    """Serves `tmp_path`, and keeps the paths that it is asked for."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            site.requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as site:
        site.url, site.requests = f"http://127.0.0.1:{site.server_port}", []
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.shutdown()


def playlist(path, entry):
    path.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{entry}\n")
    return path


def test_a_camera_is_awaited_named_and_reconnected_and_its_password_is_shown_nowhere(
    daemon, tmp_path
):
    with (
        MediaServer(tmp_path) as server,
        daemon.subscriber() as events,
        Process(*SPKD, "push", server.url("door?token=hunter2")) as node,
    ):
        node.says("rtsp://localhost: .*404.*; reconnecting")
        with server.filming("door", clips.talk("John")):
            first = events_until(events, stream="localhost", state="started")[-1]
            server.says(r"is reading .* 1 track \(G711\)")  # and so not the picture
            server.stop(signal.SIGKILL)
        with server.start().filming("door", clips.talk("John"), "aac", 16000):
            assert events_until(events, type="decision", speaker="John")[-1]["run"] != first["run"]
            shown = " ".join(psutil.Process(node.process.pid).cmdline())
            assert node.stop() == 0
        assert any(event["type"] == "turn" for event in events_until(events, state="ended"))
    assert shown.strip() == "spkd push rtsp://localhost"
    assert node.output().count("is back") == 2
    assert "hunter2" not in node.output() + daemon.output()


def test_a_wrong_password_or_channel_ends_the_command(server, tmp_path, home):
    (file := tmp_path / "door.url").write_text(server.url("door") + "\r\n", "utf-8-sig")
    assert "no channel 2" in run("push", "--url-file", file, "--channel", 2).refusal
    refusal = run("push", server.url("door", password="hunter3")).refusal
    assert refusal == "spkd: rtsp://localhost refuses the user name or password\n"


def test_a_certificate_must_be_trusted_and_name_the_host(server, certificate):
    url = server.url("door", "rtsps")
    by_number = url.replace("localhost", "127.0.0.1")
    for refused in (blocks(url), blocks(by_number, ca_file=certificate)):
        with pytest.raises(Reported, match="certificate"):
            next(refused)
    assert next(blocks(url, ca_file=certificate)).rate == 16000
    assert next(blocks(by_number, verify=False)).rate == 16000


def test_audio_that_was_held_up_is_left_out_as_a_gap(server, monkeypatch):
    monkeypatch.setattr(camera, "MAX_DELAY_S", 0.2)
    first = next(live := blocks(server.url("door")))
    time.sleep(1.5)
    offsets = [block.offset for block in (first, *islice(live, 3))]
    assert max(b - a for a, b in pairwise(offsets)) > first.rate / 2


def test_a_frozen_camera_is_given_up(server, monkeypatch):
    monkeypatch.setattr(camera, "_STALL_S", 1)
    next(live := blocks(server.url("door")))
    server.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(Reported, match="no audio arrives"):
            list(live)
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_a_camera_that_never_answers_is_reported_and_blocks_no_stop(home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"rtsp://127.0.0.1:{mute.getsockname()[1]}"
        with Process(*SPKD, "push", url) as node, mute.accept()[0]:
            assert (node.stop(), node.output()) == (0, "")
        monkeypatch.setattr(camera, "_OPEN_S", 0.2)
        with pytest.raises(Reported, match="no audio arrives"):
            next(blocks(url))


@pytest.fixture
def segment(tmp_path):
    path = tmp_path / "talk.ts"
    path.write_bytes(recordings.encode("mpegts", "aac", [(0, clips.talk("John", 1))], rate=16000))
    return path


def test_a_live_playlist_is_followed_but_never_to_a_local_file(site, segment, monkeypatch):
    playlist(segment.with_name("live.m3u8"), segment.name)
    assert next(blocks(f"{site.url}/live.m3u8")).rate == 16000
    playlist(segment.with_name("live.m3u8"), segment.as_uri())
    monkeypatch.setattr(camera, "_OPEN_S", 1)  # FFmpeg waits for a segment that it may open.
    with pytest.raises(Reported):
        next(blocks(f"{site.url}/live.m3u8"))


@pytest.mark.parametrize("command", ["push", "identify"])
def test_a_file_opens_no_url(command, site, segment, enrolled):
    file = playlist(segment.with_name("list.m3u8"), f"{site.url}/{segment.name}")
    assert "not audio" in run(command, file).refusal
    assert site.requests == []


def test_a_recording_or_a_source_without_sound_is_refused(site, tmp_path, home):
    clips.write(tmp_path / "talk.wav", clips.talk("John", 1))
    assert "give the file" in run("push", f"{site.url}/talk.wav").refusal
    (tmp_path / "mute.m4v").write_bytes(recordings.encode("m4v", None, video_s=3))
    assert "no sound" in run("push", f"{site.url}/mute.m4v").refusal


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["push", "rtsp://admin:hunter2/x@localhost/door"], "%2F"),
        (["push", "rtsp://admin:x@hunter2#x@localhost/door"], "%23"),
        (["push", "rtsp://admin:hunter2@/door"], "host"),
        (["push", "rtps://admin:hunter2@localhost"], "one of rtsp"),
        (["push", "file:///hunter2.m3u8"], "one of rtsp"),
        (["push", "door", "rtsp://admin:hunter2@localhost"], "extra argument"),
        (["push", "door", "http://localhost/live?password=hunter2"], "extra argument"),
        (["push", "door", "rtsps://localhost:7441/hunter2"], "extra argument"),
        (["identify", "RTSP://localhost/user=admin&password=hunter2"], "only `push`"),
        (["service", "install", "rtsp://admin:hunter2@localhost"], "choose from"),
        (["push", "--url-file", "rtsp://admin:hunter2@localhost"], "No such file"),
        (["push", "--url-file", __file__], "one URL"),
        (["push", "--insecure", "--mic"], "for a URL"),
        (["push", "--rate", "8000", "rtsp://admin:hunter2@localhost"], "raw PCM"),
    ],
)
def test_bad_input_gets_one_line_without_the_password(words, cause, enrolled):
    refusal = run(*words).refusal
    assert cause in refusal
    assert "hunter2" not in refusal
