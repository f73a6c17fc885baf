"""Real parts around the dashboard and the bridges: their processes, a broker, Wyoming peers."""

import asyncio
import json
import os
import shutil
import threading
from contextlib import contextmanager
from typing import NamedTuple

import paho.mqtt.client as paho
from wyoming.asr import Transcribe, Transcript, TranscriptChunk
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.event import Event
from wyoming.server import AsyncEventHandler

from harness.needs import need
from harness.running import PATIENCE_S, SPKD, Process, eventually, free_port
from spkd.dsp import RATE
from spkd_client.pcm import encode_pcm


def spkd(*words, **keywords):
    return Process(*SPKD, *words, **keywords)


class Mosquitto(Process):
    """Without persistence, so a restart loses all that was retained."""

    def __init__(self, folder, *settings):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        need(program, "mosquitto")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        # As root it would become a user who cannot read the test's files.
        lines = [
            "user root",
            f"listener {self.port} 127.0.0.1",
            *(settings or ["allow_anonymous true"]),
        ]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        super().__init__(program, "-c", folder / "mosquitto.conf")

    def start(self):
        before = self.output().count(" running")
        super().start().says(f"(?s)( running.*){{{before + 1}}}")
        return self


class MqttMessage(NamedTuple):
    topic: str
    value: object
    retained: bool


class Watcher:
    """Subscribes to everything, as Home Assistant might."""

    def __init__(self, broker):
        self.messages = []
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self._port = broker.port

    def __enter__(self):
        subscribed = threading.Event()
        self.client.on_message = self._keep
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.connect("127.0.0.1", self._port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        assert subscribed.wait(PATIENCE_S)
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def values(self, topic):
        return [message.value for message in self.messages if message.topic == topic]

    def speakers(self, topic):
        return [value["speaker"] for value in self.values(topic)]

    def settles(self, topic, expected):
        """Wait until the topic's latest value, or the speaker in it, is this."""
        read = self.values if topic.endswith("availability") else self.speakers
        eventually(lambda: read(topic)[-1:] == [expected])

    def _keep(self, client, data, message):
        text = message.payload.decode()
        value = json.loads(text) if text.startswith("{") else text
        self.messages.append(MqttMessage(message.topic, value, message.retain))


class _Transcriber(AsyncEventHandler):
    """Its transcript is the language asked for, so that each can be told from the others."""

    def __init__(self, server, *connection):
        super().__init__(*connection)
        self._server = server
        self._text = ""

    async def handle_event(self, event):
        self._server.events.append(event)
        if Transcribe.is_type(event.type):
            self._text = event.data["language"]
        elif AudioStart.is_type(event.type):
            await self.write_event(TranscriptChunk("so far").event())
        elif AudioStop.is_type(event.type):
            await asyncio.sleep(self._server.think_s)
            await self.write_event(Transcript(self._text, language="en").event())
        elif not AudioChunk.is_type(event.type):
            await self.write_event(Event(f"re-{event.type}", event.data, event.payload))
        return True


@contextmanager
def speech_to_text(think_s=0.0):
    """A server made of the `wyoming` package. It has `uri`, and the `events` that it got."""
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(
        asyncio.start_server(lambda *pair: _Transcriber(server, *pair).run(), "127.0.0.1", 0)
    )
    server.port = server.sockets[0].getsockname()[1]
    server.uri, server.events, server.think_s = f"tcp://127.0.0.1:{server.port}", [], think_s
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield server
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        for task in asyncio.all_tasks(loop):
            task.cancel()
        loop.run_until_complete(asyncio.sleep(0))
        loop.close()


async def speak(client, samples, text, pause_s=0.0):
    """Send an utterance as Home Assistant does, all but its audio-stop."""
    await client.write_event(Transcribe(language=text).event())
    await client.write_event(AudioStart(RATE, 2, 1).event())
    for start in range(0, len(samples), 1024):
        await client.write_event(AudioChunk(RATE, 2, 1, encode_pcm(samples[start:][:1024])).event())
        await asyncio.sleep(pause_s)


async def transcript(client):
    while not Transcript.is_type((event := await client.read_event()).type):
        pass
    return Transcript.from_event(event).text


async def transcribe(port, samples, text):
    async with AsyncTcpClient("127.0.0.1", port) as client:
        await speak(client, samples, text)
        await client.write_event(AudioStop().event())
        return await transcript(client)
