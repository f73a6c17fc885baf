"""The built image, run by Podman. Only `make test-container` collects this file."""

import hashlib
import json
import secrets
import subprocess
import sys

import pytest

from harness.running import eventually, free_port
from spkd import demo
from tests.cli.test_model import hub  # noqa: F401
from tests.command import run

# The host's network lets a container reach the test's servers on loopback.
CONFINED = ["--network=host", "--read-only", "--cap-drop=all", "--security-opt=no-new-privileges"]
# The tests' model is not the very file that is pinned.
REPIN = """
from spkd.model_files.hub import RECOMMENDED
object.__setattr__(RECOMMENDED, "sha256", "{}")
"""


def podman(*words, check=True, **options):
    command = ["podman", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    print(done.stderr, file=sys.stderr)
    assert not (check and done.returncode), done.stderr
    return done


class Container:
    """One after another, on the same volume."""

    def __init__(self):
        self.name = f"spkd-test-{secrets.token_hex(4)}"

    def start(self, *arguments, options=()):
        own = [f"--name={self.name}", f"--volume={self.name}:/data"]
        podman("run", "--detach", "--replace", *own, *CONFINED, *options, "spkd", *arguments)

    def serve(self, *arguments, options=()):
        self.start(*arguments, options=options)
        eventually(self.is_healthy, timeout=200)
        return json.loads(self.exec("spkd", "status", "--json"))

    def is_healthy(self):
        status = podman("healthcheck", "run", self.name, check=False).returncode
        assert status in (0, 1), self.logs()
        return status == 0

    def exec(self, *command, **options):
        return podman("exec", "--interactive", self.name, *command, **options).stdout

    def logs(self):
        return podman("logs", self.name).stderr

    def wait(self):
        return int(podman("wait", self.name).stdout)

    def stop(self):
        podman("stop", self.name)
        return self.wait()


@pytest.fixture
def container():
    yield (container := Container())
    podman("rm", "--force", "--ignore", container.name)
    podman("volume", "rm", "--force", container.name)


def test_it_serves_as_a_user_and_keeps_voices_and_keys_in_its_volume(container, tmp_path):
    assert container.serve()["listen"] is None
    assert container.exec("id", "-u") == "7753\n"
    with demo.enrolment("John").open() as audio:
        container.exec("spkd", "enroll", "John", "-", stdin=audio)
    address = f"127.0.0.1:{free_port()}"
    container.exec("spkd", "node", "add", "hall", "--address", address)
    podman("cp", f"{container.name}:/data/hall.key", tmp_path)
    assert container.stop() == 0

    assert container.serve("--listen", address)["engine"] == "gmm"
    done = run("push", "--credentials", tmp_path / "hall.key", demo.sentences("John")[0])
    assert done.out.startswith("hall: John")


def test_it_runs_any_command_and_is_unhealthy_without_a_daemon(container):
    container.start("listen")
    eventually(lambda: "waiting for the daemon" in container.logs())
    assert not container.is_healthy()


def test_the_model_is_fetched_on_request_and_only_once(container, hub, model, tmp_path):  # noqa: F811
    content = model.read_bytes()
    (repin := tmp_path / "sitecustomize.py").write_text(
        REPIN.format(hashlib.sha256(content).hexdigest())
    )
    options = [f"--volume={repin}:/repin/{repin.name}:ro,z", "--env=PYTHONPATH=/repin"]
    options += [f"--env=HF_ENDPOINT={hub.env['HF_ENDPOINT']}"]
    assert (container.serve(options=options)["engine"], hub.requests) == ("gmm", [])
    container.stop()

    options += ["--env=SPKD_PULL_MODEL=1"]
    container.start(options=options)
    assert (container.wait(), "cannot download" in container.logs()) == (1, True)

    hub.content = content
    assert container.serve(options=options)["engine"] == "neural"
    container.exec("spkd", "model", "remove", "campplus-zh-en")
    container.stop()
    assert container.serve(options=options)["engine"] == "gmm"


def test_a_request_that_is_not_understood_is_an_error(container):
    container.start(options=["--env=SPKD_PULL_MODEL=please"])
    assert (container.wait(), "use 1 or 0" in container.logs()) == (1, True)
