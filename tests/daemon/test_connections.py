"""Every socket refuses connections past its limit, and serves again when some leave."""

import resource
import socket
import urllib.request
from contextlib import ExitStack

import pytest

from harness.needs import need
from harness.running import PATIENCE_S, Daemon, eventually, free_port
from spkd.daemon.control_server import MAX_CALLS
from spkd.daemon.metrics import MAX_SCRAPES
from spkd_client import Sender, SpkdError, limits
from tests import clips
from tests.daemon.peers import named


@pytest.fixture
def idle():
    """Opens connections that send nothing, and closes them after the test."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    need(most > 2 * limits.MAX_CONNECTIONS, "a higher limit on open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as cleanup:

        def connect(address, count):
            family = socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX
            opened = [cleanup.enter_context(socket.socket(family)) for _ in range(count)]
            for each in opened:
                each.connect(address)
                each.settimeout(PATIENCE_S)
            return opened

        yield connect


def succeeds(action):
    try:
        return action()
    except SpkdError, OSError:
        return None


@pytest.mark.parametrize("side", ["audio", "events"])
def test_a_full_socket_hangs_up_on_newcomers_only(shared, idle, side):
    path = str(shared.home.runtime / side)
    with shared.sender("early") as early:
        crowd = idle(path, limits.MAX_CONNECTIONS)
        [late] = idle(path, 1)
        late.settimeout(10)  # less than ZeroMQ waits for a handshake
        with late.makefile("rb") as received:
            assert len(received.read()) <= 10  # the start of a greeting at most, and the end
        early.send(clips.talk("John", 2))
        assert early.end()["speaker"] == "John"
    eventually(lambda: shared.logs("too many connections"))
    for connection in crowd:
        connection.close()
    with shared.subscriber():
        assert eventually(lambda: succeeds(lambda: named(shared, "John"))) == "John"


def test_a_sender_waits_for_a_full_daemon_and_does_not_blame_its_key(shared, idle):
    crowd = idle(str(shared.home.runtime / "audio"), limits.MAX_CONNECTIONS)
    with Sender("waiting", home=shared.home) as sender:
        for _ in range(3):
            sender._connects_within(0.5)  # which raises for a wrong key
        for connection in crowd:
            connection.close()
        assert eventually(lambda: sender.send(bytes(3200)))


def test_control_requests_and_scrapes_are_limited(enrolled, idle):
    port = free_port()

    def scrape():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(f"http://127.0.0.1:{port}/metrics").read()

    with Daemon(enrolled, "--metrics", str(port)) as daemon:
        crowd = idle(str(daemon.home.control), MAX_CALLS + 8)
        with pytest.raises(SpkdError, match=r"limit of 512 requests|too busy"):
            daemon.control.status()
        crowd += idle(("127.0.0.1", port), MAX_SCRAPES)
        assert not succeeds(scrape)
        for connection in crowd:
            connection.close()
        eventually(lambda: succeeds(daemon.control.status) and succeeds(scrape))
