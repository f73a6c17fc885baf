"""The daemon on one host, and `push` and `listen` on another."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest

from harness.running import SPKD, Daemon, events_until
from spkd_client import limits
from spkd_client.credentials import Credentials
from spkd_client.pcm import encode_pcm
from tests import clips
from tests.command import finish, run
from tests.daemon.hosts import two_hosts


class Network:
    def __init__(self, cleanup, home):
        self._cleanup, self._home = cleanup, home
        self.server, self.node = cleanup.enter_context(two_hosts())
        command = (*self.server.prefix, *SPKD)
        self.daemon = Daemon(home, "--listen", self.server.address, command=command)
        cleanup.enter_context(self.daemon)
        self.key = home / "kitchen.key"
        assert run("node", "add", "kitchen", "-o", self.key).status == 0

    def client(self, *words, env=None, **options):
        process = subprocess.Popen(
            [*self.node.prefix, sys.executable, "-m", "spkd_client", *map(str, words)],
            env=self.daemon.env | {"SPKD_HOME": str(self._home / "elsewhere")} | (env or {}),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def push(self, voice, *options, env=None):
        """A node in whose room the voice talks for minutes."""
        (path := self._home / voice).write_bytes(encode_pcm(np.tile(clips.enrolment(voice), 9)))
        with path.open() as stdin:
            return self.client("push", "--stream=kitchen", *options, "-", stdin=stdin, env=env)

    def both(self, voice="John"):
        option = f"--credentials={self.key}"
        return self.push(voice, option), self.client("listen", "--json", option)


@pytest.fixture
def network(enrolled):
    with ExitStack() as cleanup:
        yield Network(cleanup, enrolled)


def printed(listener, since=0, **fields):
    """The next event with these fields, among those published after a Unix time."""
    for event in map(json.loads, listener.stdout):
        if event["time"] > since and fields.items() <= event.items():
            return event
    raise AssertionError(f"listen ended: {listener.stderr.read()}")


def last_words(process):
    outcome = finish(process)
    assert outcome.status == 1
    return outcome.err.splitlines()[-1]


def test_no_key_and_wrong_keys_are_turned_away_with_the_reason(network, enrolled):
    keys = Credentials.load(network.key)
    keyless = {"SPKD_AUDIO": keys.audio, "SPKD_EVENTS": keys.events}
    other = enrolled / "other.key"
    Daemon(enrolled / "other").spkd(
        "node", "add", "kitchen", "--address", network.server.address, "-o", other, check=True
    )
    forged = enrolled / "forged.key"
    forged.write_text(json.dumps(json.loads(other.read_text()) | {"server_key": keys.server_key}))

    for reason, options, env in [
        ("needs a key", [], keyless),
        ("not the one that made these credentials", [f"--credentials={other}"], None),
        ("refuses this key", [f"--credentials={forged}"], None),
    ]:
        sender = network.push("John", *options, env=env)
        listener = network.client("listen", "--json", *options, env=env)
        assert reason in last_words(sender) and reason in last_words(listener)
    assert network.daemon.control.status()["audio_s"] == 0


def test_a_revoked_node_is_told_so_at_once_and_when_it_comes_back(network):
    sender, listener = network.both()
    printed(listener, speaker="John")
    assert run("node", "revoke", "kitchen").status == 0
    assert network.daemon.stream("kitchen") is None
    for process in (sender, listener, *network.both()):
        assert "revoked" in last_words(process)


@pytest.mark.parametrize("cut_s", [3.6, 7], ids=["TCP outlasts it", "TCP gives up"])
def test_after_a_cut_link_both_sides_recover_and_old_audio_is_not_labelled(network, cut_s):
    with network.daemon.subscriber(["decision"]) as events:
        _, listener = network.both()
        printed(listener, speaker="John")
        network.server.ip("link set cable down")
        time.sleep(cut_s)
        before = network.daemon.control.status()["audio_s"]  # which is the stream's time, so far
        while events.receive(0):
            pass
        network.server.ip("link set cable up")
        first = next(e for e in events if e["state"] != "silence" and not e.get("snapshot"))
    assert first["t"] > before + cut_s - limits.MAX_DELAY_S - 0.3
    printed(listener, since=first["time"], speaker="John")


def test_a_restarted_daemon_and_a_restarted_node_find_each_other(network):
    sender, listener = network.both()
    printed(listener, speaker="John")
    network.daemon.stop(signal.SIGKILL)
    restarted = time.time()
    network.daemon.start()
    former = printed(listener, since=restarted, speaker="John")

    with network.daemon.subscriber(["stream"]) as events:
        sender.kill()
        network.push("Linda", f"--credentials={network.key}")
        assert events_until(events, state="ended")[-1]["run"] == former["run"]
    assert printed(listener, speaker="Linda")["run"] != former["run"]
