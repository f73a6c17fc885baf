"""`spkd bridge mqtt` between a real daemon and a real Mosquitto."""

import asyncio
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.home_assistant import Mosquitto, Watcher, spkd
from harness.running import Process, events_until, eventually
from spkd.bridges.broker import Broker, BrokerOptions
from spkd.bridges.discovery import Topics, slug
from spkd.bridges.mqtt import MAX_DEVICES, Entities
from spkd.dsp import RATE
from tests.clips import taking_turns, talk
from tests.command import run
from tests.daemon.peers import talking

AVAILABILITY = "spkd/availability"
CONFIG = "homeassistant/device/spkd_hall/config"
NOW, LAST, TURN = (f"spkd/hall/{leaf}" for leaf in ("speaker", "last_speaker", "turn"))


def bridge(broker, *options):
    return spkd("bridge", "mqtt", "--broker", broker.url, *options)


def say(daemon, samples, stream="hall"):
    with daemon.sender(stream) as sender:
        sender.send(samples)
        return sender.end(60)


def test_a_stream_is_announced_with_its_speaker_last_speaker_and_turns(daemon, broker, watcher):
    name = "=Zoë <b>O'Neil {{ 1 }}"
    daemon.control.rename("John", name)
    with bridge(broker) as running:
        watcher.settles(AVAILABILITY, "online")
        with daemon.subscriber(["turn", "stream"]) as subscriber:
            say(daemon, taking_turns("Linda", "John", rounds=1))
            turns = events_until(subscriber, state="ended")[1:-1]
        turns = [turn for turn in turns if turn["state"] != "listening"]
        eventually(lambda: len(watcher.values(TURN)) == len(turns))
        watcher.settles(NOW, "silence")

        assert watcher.speakers(TURN) == [turn["speaker"] or "unknown" for turn in turns]
        assert watcher.speakers(LAST)[-1] == name
        now = watcher.speakers(NOW)
        assert now.index("Linda") < now.index(name)
        assert all(a != b for a, b in pairwise(now))

        [config] = watcher.values(CONFIG)
        parts = config["components"].values()
        assert config["device"]["identifiers"] and config["origin"]["name"]
        assert config["availability_topic"] == AVAILABILITY
        assert {p["state_topic"]: p["platform"] for p in parts} == {
            NOW: "sensor", LAST: "sensor", TURN: "event",
        }  # fmt: skip
        assert config["components"]["speaker"]["icon"] == "mdi:account-voice"
        assert len({part["unique_id"] for part in parts}) == 3
        kinds = {event["event_type"] for event in watcher.values(TURN)}
        assert kinds <= set(config["components"]["turn"]["event_types"])

        with Watcher(broker) as late:  # It gets the states, but no turn to act on again.
            eventually(lambda: len(late.messages) >= 4)
            assert {m.topic for m in late.messages} == {AVAILABILITY, CONFIG, NOW, LAST}

        watcher.client.publish("homeassistant/status", "online")
        eventually(lambda: watcher.values(CONFIG) == [config, config])

        daemon.control.forget(name)
        watcher.settles(LAST, "unknown")
        assert len(watcher.values(TURN)) == len(turns)

        assert running.stop() == 0
        watcher.settles(AVAILABILITY, "offline")


def test_it_outlives_the_broker_and_the_daemon(daemon, broker):
    broker.stop()
    with bridge(broker, "--stream", "hall") as running:
        running.says("waiting for the broker")
        broker.start()
        with Watcher(broker) as watcher:
            watcher.settles(AVAILABILITY, "online")
            say(daemon, talk("Linda", 1))
            watcher.settles(LAST, "Linda")

        broker.stop(signal.SIGKILL)
        say(daemon, talk("John", 1))
        say(daemon, talk("Linda", 1), "not wanted")
        running.process.send_signal(signal.SIGSTOP)  # so that the watcher is there first
        with Watcher(broker.start()) as watcher:
            running.process.send_signal(signal.SIGCONT)
            watcher.settles(AVAILABILITY, "online")
            watcher.settles(LAST, "John")
            assert {m.topic for m in watcher.messages} == {AVAILABILITY, CONFIG, NOW, LAST}

            daemon.control.pause()
            watcher.settles(AVAILABILITY, "offline")
            daemon.control.resume()
            watcher.settles(AVAILABILITY, "online")
            daemon.stop(signal.SIGKILL)
            watcher.settles(AVAILABILITY, "offline")
            daemon.start()
            watcher.settles(AVAILABILITY, "online")
            say(daemon, talk("Linda", 1))
            watcher.settles(TURN, "Linda")


def test_no_name_stays_on_the_broker_without_the_daemon_or_the_bridge(daemon, broker, watcher):
    with bridge(broker) as running:
        watcher.settles(AVAILABILITY, "online")
        say(daemon, talk("Linda", 1))
        watcher.settles(LAST, "Linda")
        daemon.stop()
        watcher.settles(LAST, "unknown")

        daemon.start()
        watcher.settles(AVAILABILITY, "online")
        with talking(daemon.sender("hall"), "John"):
            watcher.settles(LAST, "John")
            assert running.stop() == 0
    with Watcher(broker) as late:
        late.settles(NOW, "silence")
        late.settles(LAST, "unknown")


def test_a_name_is_renewed_while_the_bridge_runs_and_expires_once_it_is_killed(daemon, broker):
    def retained():
        with Watcher(broker) as late:
            late.client.publish("end", "of the retained messages")
            eventually(lambda: late.values("end"))
            return str(late.messages)

    hurried = "import spkd.bridges.broker as b, spkd.cli; b.EXPIRY_S = 2; spkd.cli.main()"
    command = sys.executable, "-c", hurried, "bridge", "mqtt", "--broker", broker.url
    with Watcher(broker) as watcher, Process(*command) as running:
        watcher.settles(AVAILABILITY, "online")
        say(daemon, talk("Linda", 1))
        watcher.settles(TURN, "Linda")
        eventually(lambda: watcher.values(LAST).count(watcher.values(LAST)[-1]) >= 3)
        running.stop(signal.SIGKILL)
    eventually(lambda: "Linda" not in retained())
    assert CONFIG in retained()


def test_stopping_while_it_subscribes_is_quiet(home, broker):
    subscribe = 0x82  # the first byte of that packet

    def answer():
        with suppress(OSError):
            while data := upstream.recv(4096):
                client.sendall(data)

    # A relay that holds the subscription back until the bridge has begun to stop.
    with (
        socket.create_server(("127.0.0.1", 0)) as relay,
        spkd("bridge", "mqtt", "--broker", f"127.0.0.1:{relay.getsockname()[1]}") as running,
        relay.accept()[0] as client,
        socket.create_connection(("127.0.0.1", broker.port)) as upstream,
    ):
        threading.Thread(target=answer, daemon=True).start()
        while (packet := client.recv(4096))[0] != subscribe:
            upstream.sendall(packet)
        running.process.terminate()
        upstream.sendall(packet + client.recv(4096))
        while packet := client.recv(4096):
            upstream.sendall(packet)
        assert running.process.wait(60) == 0
        assert "Traceback" not in running.output()


def test_a_bridge_clears_the_names_that_a_killed_one_left(daemon, broker, watcher):
    with bridge(broker) as running:
        watcher.settles(AVAILABILITY, "online")
        with daemon.sender("hall") as sender:
            sender.send(talk("Linda", 1)[: 5 * RATE // 2])
            watcher.settles(NOW, "Linda")
            watcher.settles(LAST, "Linda")
            running.stop(signal.SIGKILL)
            watcher.settles(AVAILABILITY, "offline")
            sender.end(60)
        running.start()
        watcher.settles(NOW, "silence")
        watcher.settles(LAST, "unknown")  # She may have been forgotten meanwhile.


def test_passwords_and_certificates(home, tmp_path):
    def make(*command):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    make("mosquitto_passwd", "-b", "-c", "passwords", "us@er", "s3cret")
    for name in ("broker", "client"):
        make(
            *["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-subj", f"/CN={name}"],
            *["-pkeyopt", "ec_paramgen_curve:P-256", "-addext", "subjectAltName=IP:127.0.0.1"],
            *["-keyout", f"{name}.key", "-out", f"{name}.crt"],
        )
    both = tmp_path / "client.pem"
    both.write_text("".join((tmp_path / f"client.{end}").read_text() for end in ("crt", "key")))
    files = {"password_file": "passwords", "cafile": "client.crt"}
    files |= {"certfile": "broker.crt", "keyfile": "broker.key"}
    settings = [f"{key} {tmp_path / name}" for key, name in files.items()]

    with Mosquitto(tmp_path, *settings, "require_certificate true") as broker:

        def attempt(password, *options):
            url = f"mqtts://us%40er@127.0.0.1:{broker.port}"
            words = ["bridge", "mqtt", "--broker", url, "--cert-file", both, *options]
            return spkd(*words, env={"SPKD_MQTT_PASSWORD": password})

        trust = "--ca-file", tmp_path / "broker.crt"
        with attempt("s3cret", *trust) as running:
            running.says("connected to the broker")
        for failing, remedy in [
            (attempt("wr0ng", *trust), "SPKD_MQTT_PASSWORD"),
            (attempt("s3cret"), "--ca-file"),
        ]:
            with failing:
                assert failing.process.wait(60) == 1
                [line] = failing.output().splitlines()
                assert remedy in line and not re.search("s3cret|wr0ng", line)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--broker", "http://127.0.0.1"], "mqtt://"),
        (["--broker", "mqtt://127.0.0.1:port"], "mqtt://"),
        (["--broker", "mqtt://"], "mqtt://"),
        (["--broker", "mqtt://me:s3cret@127.0.0.1"], "SPKD_MQTT_PASSWORD"),
        (["--ca-file", __file__], "mqtts://"),
        (["--broker", "mqtts://127.0.0.1", "--ca-file", __file__], "PEM"),
        (["--broker", "mqtts://127.0.0.1", "--cert-file", __file__], "PEM"),
        (["--topic", "a/#"], "letters"),
        (["--stream", "a/b"], "cannot name a stream"),
    ],
)
def test_bad_options_are_refused_in_one_line(options, remedy):
    refusal = run("bridge", "mqtt", *options).refusal
    assert remedy in refusal and "s3cret" not in refusal


@given(st.sets(st.text(min_size=1, max_size=64) | st.text("aA_- é", min_size=1), max_size=20))
def test_streams_get_distinct_ids_that_discovery_accepts(names):
    slugs = {slug(name) for name in names}
    assert len(slugs) == len(names)
    assert all(re.fullmatch("[a-z0-9_-]+", each) for each in slugs)


def unconnected_entities(notices):
    broker = Broker(
        BrokerOptions.parse("127.0.0.1", None, None, None), AVAILABILITY, notices.append
    )
    return Entities(broker, Topics("spkd", "homeassistant"), (), notices.append), broker.retained


def event(kind, speaker, **fields):
    answer = {"state": "known", "speaker": speaker, "confidence": 1}
    return {"type": kind, "stream": "hall", "time": 0} | answer | fields


def test_the_last_speaker_yields_to_hindsight_but_not_to_an_earlier_turn_or_a_snapshot():
    entities, retained = unconnected_entities([])
    entities.add(event("decision", "Ada", state="known", t=1, snapshot=True))
    assert LAST not in retained
    entities.add(event("decision", "Bo", state="known", t=5.5))
    entities.add(event("turn", "Ada", start=0, end=5))
    assert '"Bo"' in retained[LAST]
    entities.add(event("turn", "Cy", start=5, end=7))
    assert '"Cy"' in retained[LAST]


def test_a_turn_that_was_not_judged_is_no_event_and_keeps_the_last_speaker(broker, watcher):
    async def publish(*turns):
        options = BrokerOptions.parse(broker.url, None, None, None)
        connected = asyncio.Event()
        connection = Broker(options, AVAILABILITY, lambda _: connected.set())
        entities = Entities(connection, Topics("spkd", "homeassistant"), (), print)
        running = asyncio.create_task(connection.run())
        await connected.wait()
        for turn in turns:
            entities.add(event("turn", start=0, end=1, **turn))
        await connection.publish("end", {}).wait()
        running.cancel()

    undecided = {"speaker": None, "state": "listening"}
    turns = {"speaker": "Ada"}, undecided, undecided | {"guest": "guest-1"}, {"speaker": "Bo"}
    asyncio.run(publish(*turns))
    eventually(lambda: watcher.values("end"))
    assert watcher.speakers(TURN) == watcher.speakers(LAST)[:2] == ["Ada", "Bo"]


@pytest.mark.parametrize("change", [{"generation": 2}, {"started": 9}])
def test_the_last_speaker_does_not_outlast_a_renaming_or_a_replacement(change):
    entities, retained = unconnected_entities([])
    status = event("status", None, streams=[], speakers=1, paused=False, started=1, generation=1)
    for each in (status, event("turn", "Ada", start=0, end=5), status):
        entities.add(each)
    assert "Ada" in retained[LAST]
    entities.add(status | change)
    assert "Ada" not in retained[LAST]


def test_the_number_of_devices_is_bounded():
    entities, retained = unconnected_entities(notices := [])
    for number in range(MAX_DEVICES + 5):
        entities.add(event("stream", None, stream=f"call-{number}"))
    assert sum(topic.endswith("/config") for topic in retained) == MAX_DEVICES
    assert len(notices) == 1
