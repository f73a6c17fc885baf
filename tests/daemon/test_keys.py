"""Who gets in over CURVE, and what each key may do."""

import socketserver
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
import zmq

from harness.running import PATIENCE_S, SPKD, Daemon, Process, events_until, eventually, free_port
from spkd.daemon.address import Address
from spkd.daemon.authenticator import AUDIO, Authenticator
from spkd.daemon.keys import Keyring, Node
from spkd_client import Home, Refusal, Sender, SpkdError, Subscriber
from spkd_client.control import Control
from spkd_client.credentials import Credentials
from tests import clips
from tests.command import run
from tests.daemon.peers import TENTH, Peer, audio, end, named


@pytest.fixture
def daemon(enrolled):
    with Daemon(enrolled, "--listen", f"127.0.0.1:{free_port()}") as running:
        yield running


@pytest.fixture
def pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def add(name, *options):
        assert run("node", "add", name, *options).status == 0
        return Credentials.load(f"{name}.key")

    return add


def with_key(keys, kind=zmq.DEALER, **options):
    """A peer that ignores what its credentials say it may do."""
    return Peer(
        keys.audio if kind == zmq.DEALER else keys.events,
        kind,
        curve_serverkey=keys.server_key.encode(),
        curve_publickey=keys.public_key.encode(),
        curve_secretkey=keys.secret_key.encode(),
        **options,
    )


def test_one_file_pairs_a_node_that_sends_and_listens(daemon, pair, tmp_path):
    keys = pair("kitchen")
    with Subscriber(credentials=keys) as events, Sender("kitchen", credentials=keys) as sender:
        events.wait(PATIENCE_S)
        sender.send(clips.talk("John"))
        events_until(events, speaker="John")
        assert daemon.stream("kitchen")["node"] == "kitchen"
        assert sender.end()["speaker"] == "John"
    stored = daemon.home.data / "keys.json"
    assert {stat.S_IMODE(p.stat().st_mode) for p in (stored, tmp_path / "kitchen.key")} == {0o600}
    assert keys.secret_key not in stored.read_text() + daemon.output() + repr(keys)
    assert "sends as kitchen; listens" in run("node", "list").out


def test_a_key_does_only_what_it_was_made_for(daemon, pair):
    sends = pair("hall", "--only", "send", "--stream", "left", "--stream", "right")
    listens = pair("tablet", "--only", "listen")
    with with_key(sends) as peer, daemon.sender("local") as local:
        local.send(bytes(3200))
        assert peer.refusals(audio("left"), audio("right")) == []
        others = audio("hall"), audio("mic"), audio("local"), end("local", local.run)
        assert peer.refusals(*others) == ["forbidden"] * 4
    with Subscriber(credentials=sends) as events, pytest.raises(Refusal, match="for listening"):
        events.wait(PATIENCE_S)
    with Sender("tablet", credentials=listens) as sender, pytest.raises(Refusal, match="sending"):
        sender.wait(PATIENCE_S)
    eventually(lambda: {line["node"] for line in daemon.logs("key refused")} == {"hall", "tablet"})


def test_a_pattern_limits_what_a_key_sends_and_what_reaches_it(daemon, pair):
    def told(peer):
        """The streams that it learns of, up to a status that lists some."""
        streams, event = set(), {}
        while not event.get("streams"):
            event = peer.receive()
            streams |= set(event.get("streams", [event.get("stream")]))
        return streams

    tablet, pbx = pair("tablet", "--only", "listen"), pair("pbx", "--stream", "call-*")
    door = pair("door", "--listen-to", "call")
    with (
        with_key(tablet, zmq.SUB, subscribe=b"") as everything,
        with_key(pbx, zmq.SUB, subscribe=b"") as calls,
        with_key(door, zmq.SUB, subscribe=b"st") as one,
        with_key(pbx) as sender,
        Peer(daemon.home.audio) as local,
    ):
        assert {peer.receive()["type"] for peer in (everything, calls, one)} == {"status"}
        assert local.refusals(audio("hall"), audio("call")) == []
        assert sender.refusals(audio("call-1"), audio("pbx"), audio("call")) == ["forbidden"] * 2
        assert told(everything) == {"hall", "call", "call-1"}
        assert (told(calls), told(one)) == ({"call-1"}, {"call"})
    with with_key(pbx, zmq.XSUB) as odd, Subscriber(credentials=pbx) as ordinary:
        odd.send(b"not a subscription")
        daemon.says("other than a subscription")
        ordinary.wait(PATIENCE_S)
    assert "sends as call-*; listens to call-*" in run("node", "list").out
    for stream, reason in [("call-7", "belongs"), ("ca*", "belongs"), ("*-left", "at the end")]:
        assert reason in run("node", "add", "other", "--stream", stream).refusal


def test_a_daemon_of_the_first_release_makes_no_key_that_hears_too_much(
    daemon, tmp_path, monkeypatch
):
    def call_without_limits(self, method, listen_to=None, **params):
        return call(self, method, **params)

    call = Control.call
    monkeypatch.setattr(Control, "call", call_without_limits)
    file = tmp_path / "pbx.key"
    assert "restart it" in run("node", "add", "pbx", "--stream", "call-*", "-o", file).refusal
    assert not file.exists() and not Keyring(daemon.home).nodes()


def test_a_star_in_a_key_of_the_first_release_is_no_pattern():
    stored = '{"name": "a", "streams": ["a*"], "listen": true, "added": 0}'
    node = msgspec.json.decode(stored, type=Node)
    assert "a*" in node.sends_as and "ab" not in node.sends_as


def test_a_key_cannot_continue_or_end_a_run_that_it_did_not_begin(daemon, pair):
    with with_key(pair("hall")) as node, Peer(daemon.home.audio) as local:
        assert local.refusals(audio("hall")) == []
        assert node.refusals(audio("hall", TENTH), end("hall")) == ["taken"] * 2


def test_revoking_shuts_open_connections_and_spares_the_other_keys(daemon, pair):
    gone, kept = pair("gone"), pair("kept")
    with (
        with_key(gone) as sender,
        with_key(gone, zmq.SUB, subscribe=b"") as subscriber,
        with_key(kept) as other_sender,
        Subscriber(credentials=kept) as other_subscriber,
    ):
        assert sender.refusals(audio("gone")) == other_sender.refusals(audio("kept")) == []
        subscriber.receive()
        other_subscriber.wait(PATIENCE_S)
        assert run("node", "revoke", "gone").status == 0

        assert daemon.stream("gone") is None
        assert sender.ask(audio("gone", TENTH))["code"] == "unauthorized"
        assert other_sender.refusals(audio("kept", TENTH)) == []
        daemon.control.reload()
        events_until(other_subscriber, generation=2)
        assert named(daemon, "John") == "John"
        events_until(other_subscriber, speaker="John")
        while subscriber.socket.poll(0):
            event = subscriber.receive()
            assert event.get("stream") != "who" and event.get("generation") != 2
    assert [node["name"] for node in run("node", "list", "--json").objects] == ["kept"]


def test_damaged_keys_let_nobody_new_in_and_deleted_keys_shut_everyone_out(daemon, pair):
    keys, stored = pair("kitchen"), daemon.home.data / "keys.json"
    with with_key(keys) as peer:
        assert peer.refusals(audio("kitchen")) == []
        stored.write_text("{")
        assert "keys.json is damaged" in run("reload").refusal
        daemon.control.forget("John")  # which does not depend on the keys
        assert named(daemon, "John") is None
    stored.unlink()
    daemon.control.reload()
    with Sender("kitchen", credentials=keys) as sender, pytest.raises(Refusal, match="not the one"):
        sender.wait(PATIENCE_S)
    daemon.stop()
    stored.write_text("{")
    assert "keys.json is damaged" in daemon.spkd("serve", "--listen", str(free_port())).stderr


def test_connected_nodes_are_told_when_the_daemons_key_changes(daemon, pair):
    keys = pair("kitchen")
    with Subscriber(credentials=keys) as events, Sender("kitchen", credentials=keys) as sender:
        events.wait(PATIENCE_S)
        sender.wait(PATIENCE_S)
        (daemon.home.data / "keys.json").unlink()
        daemon.control.reload()
        with pytest.raises(Refusal, match="not the one"):
            eventually(lambda: sender.send(bytes(3200)) is None)
        with pytest.raises(Refusal, match="not the one"):
            events_until(events, type="never")


def test_a_proxy_to_a_stopped_daemon_is_not_taken_for_a_wrong_key(home, pair):
    hangups = []
    with socketserver.TCPServer(("127.0.0.1", 0), lambda *_: hangups.append(1)) as proxy:
        keys = pair("kitchen", "--address", f"127.0.0.1:{proxy.server_address[1]}")
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        with Sender("kitchen", credentials=keys) as sender:
            while len(hangups) < 12:
                assert not sender.send(bytes(3200))
        proxy.shutdown()


def test_no_key_is_made_when_its_file_cannot_be_written(daemon, tmp_path):
    full_disk = ("prlimit", "--fsize=100", *SPKD)
    with Process(*full_disk, "node", "add", "hall", "-o", tmp_path / "hall.key") as command:
        assert command.process.wait(PATIENCE_S) == 1 and "cannot write" in command.output()
    assert run("node", "list", "--json").objects == list(tmp_path.iterdir()) == []


def test_curve_fails_closed_when_nothing_checks_the_keys(home):
    keyring = Keyring(Home.at(home))
    keys = keyring.add("kitchen", ["kitchen"], True, Address("127.0.0.1", free_port()))
    authenticator = Authenticator.__new__(Authenticator)  # its options, without its authenticator
    authenticator.keys = keyring.keys()
    with zmq.Context() as context, context.socket(zmq.ROUTER) as unguarded:
        for option, value in authenticator.options(AUDIO).items():
            unguarded.set(option, value)
        unguarded.bind(keys.audio)
        with Sender("kitchen", credentials=keys) as sender, pytest.raises(Refusal):
            sender.wait(PATIENCE_S)


def test_keys_are_managed_without_a_daemon_too(home, pair, tmp_path):
    keys = pair("kitchen", "--address", "spkd.example")
    assert (keys.audio, keys.events) == ("tcp://spkd.example:7753", "tcp://spkd.example:7754")
    for words, reason in [
        (["add", "kitchen"], "File exists"),
        (["add", "kitchen", "-o", "b.key"], 'the node "kitchen" exists'),
        (["add", "other", "--stream", "kitchen"], "belongs to the node"),
        (["add", "../up"], "cannot name"),
        (["revoke", "nobody"], "no node"),
    ]:
        assert reason in run("node", *words).refusal
    assert [path.name for path in tmp_path.iterdir()] == ["kitchen.key"]
    assert Credentials.load("kitchen.key") == keys
    assert run("node", "revoke", "kitchen").status == 0
    assert run("node", "list", "--json").objects == []


def test_keys_added_at_once_are_all_kept(home):
    def add(name):
        return Keyring(Home.at(home)).add(name, [name], True, Address("localhost", 7753))

    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(add, "abcdefgh"))
    stored = Keyring(Home.at(home)).keys()
    assert {keys.public_key for keys in made} == set(stored.nodes)
    assert {keys.server_key for keys in made} == {stored.public_key}


def test_a_credentials_file_that_an_editor_has_saved_still_opens(home, pair, tmp_path):
    credentials = pair("kitchen")
    (tmp_path / "saved.key").write_text(credentials.encode().decode(), "utf-8-sig", newline="\r\n")
    assert Credentials.load(tmp_path / "saved.key") == credentials


def test_a_spoilt_credentials_file_is_named(home, pair, tmp_path):
    whole = msgspec.to_builtins(pair("kitchen"))
    for content in (b"", b"[" * 10**6, msgspec.json.encode(whole | {"secret_key": "short"})):
        (tmp_path / "bad.key").write_bytes(content)
        with pytest.raises(SpkdError, match=r"bad\.key is not a credentials file") as refusal:
            Credentials.load("bad.key")
    assert "secret_key" in str(refusal.value) and "short" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "address"),
    [("9000", "127.0.0.1:9000"), ("*", "0.0.0.0:7753"), ("::", "[::]:7753"),
     ("[::1]:80", "[::1]:80"), ("Pi.local", "pi.local:7753")],
)  # fmt: skip
def test_addresses_are_read_as_people_write_them(text, address):
    assert str(Address.parse(text, 7753)) == address
