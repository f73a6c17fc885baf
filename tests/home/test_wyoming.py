"""`spkd bridge wyoming`, with the `wyoming` package as both its client and its server."""

import asyncio
import json
import select
import signal
import socket
from contextlib import contextmanager, suppress

import pytest
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.event import Event

from harness.home_assistant import speak, speech_to_text, spkd, transcribe, transcript
from harness.running import eventually, free_port
from spkd.bridges.relay import MAX_PART_BYTES
from spkd.dsp import RATE
from spkd_client.pcm import encode_pcm
from tests.clips import talk
from tests.command import run

COMMAND = "spkd/assist/command"
PATIENT = "--wait", 5000  # The tests' audio comes in a burst, on a machine that may be busy.


@pytest.fixture
def stt():
    with speech_to_text() as server:
        yield server


@contextmanager
def bridge(uri, *options):
    with spkd("bridge", "wyoming", "--stt", uri, "--port", 0, *options) as running:
        running.port = int(running.says(r"listening on \S+ port (\d+)")[1])
        yield running
        assert running.stop() == 0


def said(running, voice, text="lights on"):
    return asyncio.run(transcribe(running.port, talk(voice, 1), text))


def exchange(port, data, source="127.0.0.1"):
    """All that comes back until the bridge hangs up."""
    answer = b""
    address = "127.0.0.1", port
    with socket.create_connection(address, 60, (source, 0)) as connection, suppress(OSError):
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        while part := connection.recv(2**16):
            answer += part
    return answer


def test_the_speaker_is_published_before_the_untouched_transcript(daemon, stt, broker, watcher):
    with bridge(stt.uri, "--broker", broker.url, *PATIENT) as running:
        watcher.settles("spkd/assist/availability", "online")
        [config] = [m.value for m in watcher.messages if m.topic.endswith("/config")]
        assert config["components"]["speaker"]["state_topic"] == COMMAND
        assert config["components"]["speaker"]["expire_after"] <= 10

        async def while_the_broker_is_frozen():
            broker.process.send_signal(signal.SIGSTOP)
            try:
                asked = asyncio.create_task(transcribe(running.port, talk("Linda", 1), " Où ça?"))
                assert not (await asyncio.wait([asked], timeout=1.5))[0]
            finally:
                broker.process.send_signal(signal.SIGCONT)
            return await asked

        assert asyncio.run(while_the_broker_is_frozen()) == " Où ça?"
        watcher.settles(COMMAND, "Linda")
        heard = b"".join(event.payload or b"" for event in stt.events)
        assert heard == encode_pcm(talk("Linda", 1))

        assert said(running, "John") == "lights on"
        watcher.settles(COMMAND, "John")

        daemon.stop()  # John must not get the blame for the next command.
        assert said(running, "Linda") == "lights on"
        watcher.settles(COMMAND, "unknown")
        broker.stop()
        assert said(running, "Linda") == "lights on"


def test_utterances_at_once_never_swap_names(daemon, stt, broker, watcher):
    async def together(port, voices):
        clients = [AsyncTcpClient("127.0.0.1", port) for _ in voices]
        for client in clients:
            await client.connect()
        await asyncio.gather(
            *map(speak, clients, [talk(v, 1) for v in voices], voices, strict=True)
        )
        for client in reversed(clients):
            await client.write_event(AudioStop().event())
        texts = await asyncio.gather(*map(transcript, clients))
        for client in clients:
            await client.disconnect()
        return texts

    async def in_a_row_without_waiting(port):
        async with AsyncTcpClient("127.0.0.1", port) as client:
            for voice in ("Linda", "John"):
                await speak(client, talk(voice, 1), voice)
                await client.write_event(AudioStop().event())
            return [await transcript(client), await transcript(client)]

    with bridge(stt.uri, "--prefix", "--broker", broker.url, *PATIENT) as running:
        watcher.settles("spkd/assist/availability", "online")
        voices = ["Linda", "John", "John", "Linda"]
        assert asyncio.run(together(running.port, voices)) == [f"[{v}] {v}" for v in voices]
        # The one sensor cannot serve them all, so it ends by naming nobody.
        eventually(lambda: len(watcher.values(COMMAND)) == 4)
        assert {"speaker": "unknown", "overlap": True}.items() <= watcher.values(COMMAND)[
            -1
        ].items()

        stt.think_s = 0.5
        first, second = asyncio.run(in_a_row_without_waiting(running.port))
        assert first in ("[Linda] Linda", "[unknown] Linda")
        assert second in ("[John] John", "[unknown] John")


def test_the_prefix_through_the_daemons_troubles(daemon, stt):
    async def in_odd_pieces(port):
        pcm = encode_pcm(talk("John", 1))
        async with AsyncTcpClient("127.0.0.1", port) as client:
            await speak(client, [], "odd")
            for start in range(0, len(pcm), 999):
                await client.write_event(AudioChunk(RATE, 2, 1, pcm[start:][:999]).event())
            await client.write_event(AudioStop().event())
            return await transcript(client)

    with bridge(stt.uri, "--prefix", *PATIENT) as running, bridge(stt.uri, "--prefix") as prompt:
        assert said(running, "Linda", " lights on") == "[Linda] lights on"
        assert said(running, "Cori") == "[unknown] lights on"
        assert said(running, "Linda", "") == ""
        assert asyncio.run(in_odd_pieces(running.port)) == "[John] odd"

        daemon.process.send_signal(signal.SIGSTOP)
        assert said(prompt, "Linda") == "[unknown] lights on"
        prompt.says("no answer in time")
        daemon.stop(signal.SIGKILL)
        assert said(running, "Linda") == "[unknown] lights on"
        daemon.start()
        assert said(running, "Linda") == "[Linda] lights on"
        daemon.control.pause()
        assert said(running, "Linda") == "[unknown] lights on"


def test_everything_else_passes_through_and_nonsense_ends_only_its_connection(home, stt):
    async def streamed(port):
        async with AsyncTcpClient("127.0.0.1", port) as client:
            await client.write_event(Event("from-the-future", {"a": ["é"]}, b"\0\n"))
            assert await client.read_event() == Event("re-from-the-future", {"a": ["é"]}, b"\0\n")
            await speak(client, [], "wide")
            assert (await client.read_event()).type == "transcript-chunk"  # before audio-stop

    describe = b'{"type": "describe"}\n'
    with bridge(stt.uri) as running:
        asyncio.run(streamed(running.port))
        for header in [
            {"type": "audio-chunk", "payload_length": MAX_PART_BYTES + 1},
            {"type": "describe", "data_length": "many"},
            {"no": "type"},
            [],
        ]:
            assert exchange(running.port, json.dumps(header).encode() + b"\n" + describe) == b""
        for nonsense in (b"GET / HTTP/1.1\r\n", b"[" * 10**5 + b"\n", b"x" * 2**21):
            assert exchange(running.port, nonsense + describe) == b""
        wide = b'{"type": "audio-start", "data": {"rate": 16000, "width": 4, "channels": 1}}\n'
        assert b'"transcript"' in exchange(running.port, wide + b'{"type": "audio-stop"}\n')
        running.says("send 16-bit audio")
        assert exchange(running.port, describe) == exchange(stt.port, describe) != b""


def test_a_transcript_outlasts_a_server_that_answers_early_and_hangs_up(home):
    chunk = b'{"type": "audio-chunk", "data": {"rate": 16000, "width": 2, "channels": 1}}\n'
    answer = b'{"type": "transcript", "data": {"text": "stop"}}\n'
    # Without a daemon, the bridge holds the transcript for as long as it looks for one.
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        bridge(f"127.0.0.1:{server.getsockname()[1]}", *PATIENT) as running,
        socket.create_connection(("127.0.0.1", running.port), 60) as client,
    ):
        client.sendall(chunk)
        with server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(answer)
        with suppress(OSError):
            while not select.select([client], [], [], 0.1)[0]:
                client.sendall(chunk)
        assert client.recv(4096) == answer


def test_only_named_peers_are_admitted_and_a_missing_server_is_reported(home):
    with bridge(f"tcp://127.0.0.1:{free_port()}", "--allow", "127.0.0.2/31") as running:
        assert exchange(running.port, b"") == b""
        running.says("--allow 127.0.0.1")
        assert b"no speech-to-text server" in exchange(running.port, b"", source="127.0.0.3")


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--host", "0.0.0.0"], "--allow"),
        (["--host", "kitchen"], "address"),
        (["--allow", "everyone"], "network"),
        (["--stt", "tcp://127.0.0.1"], "tcp://HOST:PORT"),
        (["--stream", "x" * 64], "cannot name a stream"),
        (["--credentials", "absent.key"], "spkd node add"),
    ],
)
def test_bad_options_are_refused_in_one_line(options, remedy):
    assert remedy in run("bridge", "wyoming", *options).refusal


def test_a_port_in_use_is_refused(stt):
    assert "another --port" in run("bridge", "wyoming", "--port", stt.port).refusal
