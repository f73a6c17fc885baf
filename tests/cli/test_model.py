"""`spkd model`, with the real download code against a stand-in for the hub."""

import hashlib
import os
import pty
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.running import Daemon, eventually
from spkd import Voices, demo
from spkd.model_files import manifest_path
from spkd.model_files.hub import RECOMMENDED, SEGMENTATION
from spkd.model_files.manifest import own_manifest
from tests.command import Outcome, finish, run, start
from tests.tiny_model import tiny_model

# The stand-in cannot have the hub's very file, so the pin takes the hash of the one that it has.
PULL = """
import dataclasses, sys, spkd.cli, spkd.model_files.hub as files
files.RECOMMENDED = dataclasses.replace(files.RECOMMENDED, sha256=sys.argv.pop())
spkd.cli.main()
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        pin, content = RECOMMENDED, self.server.content
        self.server.requests.append(self)
        if content is None or self.path != f"/{pin.repository}/resolve/{pin.revision}/{pin.file}":
            self.send_error(404)
            return False
        self.send_response(200)
        self.send_header("X-Repo-Commit", pin.revision)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("X-Xet-Hash", "0" * 64)  # as the hub does; this server has no Xet
        self.send_header("X-Xet-Refresh-Route", f"{self.server.env['HF_ENDPOINT']}/xet")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return True

    def do_GET(self):
        if self.do_HEAD():
            self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.content, server.requests = None, []
        server.env = {k: v for k, v in os.environ.items() if not k.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HOME": os.devnull,  # as for the system's user, nothing can be written there
            "HF_HUB_ETAG_TIMEOUT": "1500000000",  # as behind some mirrors
            "HF_TOKEN": "hf_made_up",
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def with_hub(hub, words, sha256, **options):
    env = hub.env | {"SPKD_HOME": os.environ["SPKD_HOME"]}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    done = subprocess.run([sys.executable, "-c", PULL, *words, sha256], env=env, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


def pull(hub, sha256=RECOMMENDED.sha256):
    return with_hub(hub, ["model", "pull", "speaker"], sha256)


def enroll_on_a_terminal(hub, name, typed):
    """Enroll successfully, and return what the terminal showed."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    words = ["enroll", name, demo.sentences(name)[0]]
    sha256 = hashlib.sha256(hub.content or b"").hexdigest()
    with ThreadPoolExecutor() as pool:
        done = pool.submit(with_hub, hub, words, sha256, stdin=terminal, stderr=terminal)
        done.add_done_callback(lambda _: os.close(terminal))
        shown = b""
        with suppress(OSError):  # how a terminal's output ends
            while more := os.read(keyboard, 4096):
                shown += more
    os.close(keyboard)
    assert f"Enrolled {name}" in done.result().out, shown
    return shown.decode()


def in_use():
    return {m["name"]: m["in_use"] for m in run("model", "list", "--json").objects}


@pytest.fixture
def john(home):
    Voices().enroll("John", demo.sentences("John")[0])
    return home


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """A model file, and an empty cache in `tmp_path`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tiny_model(tmp_path / "tiny.onnx")


def test_a_pull_switches_a_running_daemon_with_no_new_enrolment(john, hub, model):
    hub.content = model.read_bytes()
    sha256 = hashlib.sha256(hub.content).hexdigest()
    with Daemon(john) as daemon:
        done = pull(hub, sha256)
        assert done.status == 0, done.err
        status = daemon.control.status()
        assert status["engine"] == "neural"
        assert status["precision"] == Voices().recogniser().engine.precision
        assert f"neural ({status['precision']})" in run("status").out
        assert Voices().identify(demo.sentences("John")[1])[0].speaker == "John"
        assert not [request for request in hub.requests if "Authorization" in request.headers]

        hub.requests.clear()
        assert (pull(hub, sha256).status, hub.requests) == (0, [])


def test_a_download_that_fails_does_not_undo_the_other(home, hub, tiny):
    hub.content = tiny.read_bytes()
    done = with_hub(hub, ["model", "pull"], hashlib.sha256(hub.content).hexdigest())
    assert done.status == 1 and SEGMENTATION.repository in done.err.splitlines()[-1]
    assert in_use() == {RECOMMENDED.name: True}


def test_the_segmentation_model_is_installed_and_removed_beside_the_engine(
    home, tiny, segmentation, tmp_path
):
    assert run("model", "install", shutil.copy(segmentation, tmp_path / "model.onnx")).status == 0
    assert (in_use(), Voices().settings.engine) == ({"segmentation": True}, "gmm")
    impostor = shutil.copy(tiny, tmp_path / "segmentation.onnx")
    assert "not a segmentation model" in run("model", "install", impostor).refusal
    assert Voices().diarizer().model
    assert run("model", "remove", "segmentation").status == 0
    assert not Voices().diarizer().model


@pytest.mark.parametrize("lose", [os.unlink, lambda path: shutil.rmtree(path.parent)])
def test_a_deleted_model_is_a_failure_until_it_is_removed_on_purpose(john, tiny, lose):
    assert run("model", "install", tiny).status == 0
    with Daemon(john) as daemon:
        lose(john / "models" / "tiny.onnx")
        for words in (["reload"], ["identify", demo.sentences("John")[1]]):
            assert "spkd model remove tiny" in run(*words).refusal
        assert run("speakers", "forget", "John", "--yes").status == 0
        status = daemon.control.status()
        assert (status["engine"], status["speakers"]) == ("neural", 0)
        assert run("model", "remove", "tiny").status == 0
        assert (daemon.control.status()["engine"], in_use()) == ("gmm", {})


def test_the_default_that_an_earlier_release_chose_is_kept(home, tiny):
    (home / "models").mkdir()
    shutil.copy(tiny, home / "models")
    (home / "models" / "default").symlink_to("tiny.onnx")
    assert in_use() == {"tiny": True}
    clip = demo.sentences("John")[0]
    assert run("identify", clip).status == 0
    shutil.rmtree(home / "models")
    assert "spkd model remove tiny" in run("identify", clip).refusal
    assert "gmm" in run("model", "remove", "tiny").out


def test_a_manifest_saved_on_windows_reads_the_same(tiny):
    manifest_path(tiny).write_text('window = "hamming"\r\n', "utf-8-sig")
    assert own_manifest(tiny).window == "hamming"


def test_a_model_is_removed_with_its_manifest_and_its_cached_copy(home, tiny, tmp_path):
    (tmp_path / "tiny.manifest.toml").write_text("scale = 32768")
    assert run("model", "install", tiny).status == 0
    assert (home / "models" / "tiny.manifest.toml").exists() and list(tmp_path.glob("spkd/*-*"))
    assert run("model", "remove", "tiny").status == 0
    assert not [*home.glob("models/*"), *tmp_path.glob("spkd/*-*")]


def test_a_failed_copy_is_reported_and_choosing_the_model_tries_again(john, tiny, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONHASHSEED", "invalid")  # so the quantiser's Python cannot start
        assert "no 8-bit copy" in run("model", "install", tiny).err
    assert "no 8-bit copy" in run("identify", demo.sentences("John")[1]).err
    assert run("model", "use", "tiny").status == 0
    assert "no 8-bit copy" not in finish(start("identify", demo.sentences("John")[1])).err


def test_the_first_enrollment_on_a_terminal_offers_the_model(home, hub, tiny):
    hub.content = tiny.read_bytes()
    assert "Download it" in enroll_on_a_terminal(hub, "John", b"y\n")
    assert in_use() == {RECOMMENDED.name: True}


def test_a_failed_download_does_not_stop_the_enrollment(home, hub):
    assert "cannot download" in enroll_on_a_terminal(hub, "John", b"y\n")


def test_a_declined_model_is_neither_fetched_nor_offered_again(home, hub):
    assert "spkd model pull" in enroll_on_a_terminal(hub, "John", b"n\n")
    assert "model" not in enroll_on_a_terminal(hub, "Cori", b"y\n")
    assert not hub.requests


def test_no_model_is_offered_to_someone_who_chose_an_engine(home, hub):
    (home / "config.toml").write_text('engine = "gmm"')
    assert "model" not in enroll_on_a_terminal(hub, "John", b"y\n")


def test_without_a_terminal_the_model_is_only_mentioned(home, hub):
    done = with_hub(hub, ["enroll", "John", demo.sentences("John")[0]], "", input="y\n")
    assert done.status == 0 and "spkd model pull" in done.err and not hub.requests


def test_a_download_with_the_wrong_hash_is_discarded(home, hub):
    hub.content = b"something else"
    assert "SHA-256" in pull(hub).refusal
    assert not list(home.iterdir())


def test_a_failed_download_names_the_other_way(home, hub):
    refusal = pull(hub).refusal
    assert "404" in refusal and "spkd model install" in refusal and RECOMMENDED.file in refusal


def test_a_file_that_is_no_model_is_not_installed(home, tmp_path):
    (tmp_path / "page.onnx").write_text("<html>")
    assert "page.onnx" in run("model", "install", tmp_path / "page.onnx").refusal
    assert not list(home.iterdir())


def test_a_killed_install_leaves_no_draft(home, tiny, tmp_path):
    with start("model", "install", tiny, start_new_session=True) as process:
        eventually(lambda: list(tmp_path.glob("spkd/.spkd-*")))
        os.killpg(process.pid, signal.SIGKILL)
    eventually(lambda: not [*tmp_path.glob("spkd/.*"), *home.rglob(".*")])


def test_an_unknown_model_names_nobody_and_one_can_go_back(john, model, tmp_path):
    clip = demo.sentences("John")[1]
    assert run("model", "install", model).status == 0
    assert (
        "spkd model calibrate" in run("model", "install", tiny_model(tmp_path / "other.onnx")).err
    )
    assert in_use() == {model.stem: False, "other": True}
    assert Voices().identify(clip)[0].speaker is None
    assert run("model", "use", model.stem).status == 0
    assert Voices().identify(clip)[0].speaker == "John"


def test_a_model_swapped_in_place_gets_new_voiceprints(john, tiny):
    path, rebuilds = tiny, []
    first = Voices(model=path).recogniser()
    assert Voices(model=path).recogniser().engine is first.engine
    tiny_model(path, normalize_samples="0")
    second = Voices(model=path).recogniser(lambda *step: rebuilds.append(step))
    assert second.engine.identity != first.engine.identity and rebuilds == [(0, 1)]


def test_a_setting_that_overrides_the_new_model_is_pointed_out(home, model):
    (home / "config.toml").write_text('engine = "gmm"')
    assert "overrides" in run("model", "install", model).err
