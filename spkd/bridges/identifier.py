"""Ask the daemon who says an utterance, without delaying the audio on its way to transcription."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from spkd_client import limits
from spkd_client.credentials import Credentials
from spkd_client.errors import SpkdError
from spkd_client.link import Notify
from spkd_client.messages import Fields
from spkd_client.sender import Sender
from spkd_client.wire import check_stream_name

UNKNOWN: Fields = {"state": "unknown", "speaker": None}  # in place of a result
MAX_AT_ONCE = 8
# Four minutes of what Home Assistant sends. Of a longer utterance, the daemon hears the start.
_MAX_BYTES = 8 * 2**20
_CONNECT_S = 1.0
_RESULT_S = 5.0


class LiveUtterance:
    """16-bit audio on its way to the daemon. `result` becomes who spoke, or None."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self.channels = rate, channels
        self.began = time.monotonic()
        self.result: asyncio.Future[Fields | None] = asyncio.Future()
        self._chunks: SimpleQueue[bytes | None] = SimpleQueue()
        self._bytes_left = _MAX_BYTES
        self._rest = b""

    def add(self, pcm: bytes) -> None:
        if self._bytes_left > 0 and not self.result.done():
            self._bytes_left -= len(pcm)
            pcm = self._rest + pcm
            whole = len(pcm) - len(pcm) % (2 * self.channels)
            self._rest = pcm[whole:]
            if whole:
                self._chunks.put(pcm[:whole])

    def end(self) -> None:
        self._bytes_left = 0
        self._chunks.put(None)

    def send(self, stream: str, credentials: Credentials | None) -> Fields:
        """Blocks until the utterance has ended and the daemon has answered."""
        with Sender(stream, self.rate, self.channels, credentials=credentials) as sender:
            sender.wait(_CONNECT_S)
            for pcm in iter(self._chunks.get, None):
                sender.send(pcm)
            return sender.end(_RESULT_S)


class Identifier:
    """Gives each utterance a stream to itself: `stream` if that is free, else `stream-2`, ..."""

    def __init__(self, stream: str, credentials: Credentials | None, notify: Notify) -> None:
        extra = (f"{stream}-{number}" for number in range(2, MAX_AT_ONCE + 1))
        self._names = [check_stream_name(name) for name in (stream, *extra)]
        self._busy: set[str] = set()
        self._credentials = credentials
        self._notify = notify
        self._threads = ThreadPoolExecutor(MAX_AT_ONCE, "utterance")

    def begin(self, audio: Fields) -> LiveUtterance | None:
        """For audio with the `rate`, `width` and `channels` of a Wyoming event."""
        match audio:
            case {"rate": int(rate), "width": 2, "channels": int(channels)} if (
                limits.MIN_RATE <= rate <= limits.MAX_RATE and 0 < channels <= limits.MAX_CHANNELS
            ):
                stream = next((name for name in self._names if name not in self._busy), None)
            case _:
                self._notify("speaker not identified: send 16-bit audio at 8 to 192 kHz")
                return None
        if stream is None:
            self._notify(f"speaker not identified: over {MAX_AT_ONCE} utterances at once")
            return None
        utterance = LiveUtterance(rate, channels)
        self._busy.add(stream)
        loop = asyncio.get_running_loop()
        job = loop.run_in_executor(self._threads, utterance.send, stream, self._credentials)

        def on_done(job: asyncio.Future[Fields]) -> None:
            self._busy.remove(stream)
            try:
                utterance.result.set_result(job.result())
            except (SpkdError, OSError) as error:
                self._notify(f"speaker not identified: {error}")
                utterance.result.set_result(None)

        job.add_done_callback(on_done)
        return utterance
