"""Send one stream of audio to the daemon."""

import contextlib
import secrets
import time
from collections.abc import Callable
from typing import Self

import numpy as np
import zmq
from numpy.typing import NDArray

from spkd_client import limits, wire
from spkd_client.errors import SpkdError
from spkd_client.home import Home
from spkd_client.link import CredentialsLike, Link, Notify
from spkd_client.messages import Audio, End, Fields, Format, Message, Ping
from spkd_client.pcm import encode_pcm

# Refusals whose cause passes by itself, so they must not stop a capture node.
_TEMPORARY = {"paused", "busy", "stale", "taken"}
# A restarted node finds its name taken until its former stream times out, but no longer.
_TAKEN_PATIENCE_S = limits.STREAM_TIMEOUT_S + 2
_RETRY_S = 5.0
_CONFIRM_S = 1.0


class Sender:
    """One stream. It reconnects by itself, and drops what cannot be delivered live.

    The daemon is the one at `endpoint`, else that of `credentials` (a file from `spkd node
    add`), else that of `home`, else the one that commands find. `notify` gets one line whenever
    the connection changes state. Use a Sender from one thread at a time.
    """

    def __init__(
        self,
        stream: str,
        rate: int = 16000,
        channels: int = 1,
        format: Format = "s16le",
        *,
        credentials: CredentialsLike | None = None,
        endpoint: str | None = None,
        home: Home | None = None,
        notify: Notify | None = None,
    ) -> None:
        self.stream = wire.check_stream_name(stream)
        self.rate, self.channels, self.format = rate, channels, format
        self._taken_since = self._taken_at = -_TAKEN_PATIENCE_S
        self._has_waited = False
        self._begin_run()
        self._link = Link(
            "audio", endpoint=endpoint, credentials=credentials, home=home, notify=notify
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def connected(self) -> bool:
        return self._link.connected

    def wait(self, timeout: float = 5.0) -> None:
        """Return once the daemon is connected; raise SpkdError if that takes too long."""
        if not self._connects_within(timeout):
            raise self._link.unreachable()

    def send(self, audio: bytes | NDArray[np.floating]) -> bool:
        """Send whole frames of PCM, or float samples if the format is s16le or f32le.

        Returns False if the daemon is away or refuses the stream for now. That audio is dropped.
        """
        pcm = self._as_pcm(audio)
        if not self._has_waited:
            self._has_waited = True
            self._connects_within(limits.MAX_DELAY_S)
        self._read_answers(0)
        if not self.connected:
            self._link.report(f"waiting for the daemon at {self._link.endpoint}")
            if time.monotonic() - self._link.opened_at > _RETRY_S:
                self._link.reopen()  # The daemon may have started at another endpoint.
        frame = self.channels * wire.SAMPLE_BYTES[self.format]
        most = limits.MAX_MESSAGE_BYTES // 4 // frame * frame
        delivered = True
        for start in range(0, len(pcm), most):
            chunk = pcm[start : start + most]
            delivered &= self._deliver(
                Audio(
                    self.stream, self.run, self.offset, self.rate, self.channels, self.format,
                    chunk, sent=time.monotonic(), v=1,
                )
            )  # fmt: skip
            self.offset += len(chunk) // frame
        if delivered and pcm and not self._is_accepted:
            return self._confirm()
        return delivered

    def skip(self, frames: int) -> None:
        """Tell the daemon that this much audio was lost before it could be sent."""
        self.offset += frames

    def end(self, timeout: float = 10.0) -> Fields:
        """End the run and return who spoke in it. Sending more begins a new run."""
        end = End(self.stream, self.run, self.offset, v=1)
        try:
            self._read_answers(0)
            if not self._has_waited:
                self.wait(timeout)
            answer = self._ask(end, timeout, lambda answer: answer.get("run") == end.run)
            if not answer:
                raise self._link.unreachable()
            if answer["type"] == "error":
                cause = self._refusal if answer["code"] == "no_result" else None
                raise cause or wire.Refusal(answer["code"], answer["reason"], self.stream)
            return answer
        finally:
            self._begin_run()

    def close(self) -> None:
        """End the run without waiting for its result, and disconnect."""
        if self.offset and not self._link.socket.closed:
            with contextlib.suppress(zmq.Again):
                self._link.socket.send(
                    wire.encode(End(self.stream, self.run, self.offset, v=1)), zmq.NOBLOCK
                )
        self._link.close(linger_ms=1000)

    def _begin_run(self) -> None:
        self.run = secrets.randbits(48)  # few enough bits for a JSON number
        self.offset = 0
        self._is_accepted = False
        self._refusal: wire.Refusal | None = None

    def _as_pcm(self, audio: bytes | NDArray[np.floating]) -> bytes:
        if not isinstance(audio, np.ndarray):
            return audio
        if audio.dtype.kind != "f" or self.format not in ("s16le", "f32le"):
            raise SpkdError(f"cannot send {audio.dtype} samples as {self.format}: pass PCM bytes")
        return encode_pcm(audio) if self.format == "s16le" else audio.astype("<f4").tobytes()

    def _connects_within(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        self._read_answers(0)
        while not self.connected and (left := deadline - time.monotonic()) > 0:
            self._read_answers(left)
        return self.connected

    def _confirm(self) -> bool:
        """Whether the audio just sent was accepted. A refusal would come before the pong."""
        self._is_accepted = True
        self._ask(Ping(v=1), _CONFIRM_S, lambda answer: answer["type"] == "pong")
        return self._is_accepted and self.connected

    def _ask(
        self, message: Message, timeout: float, is_answer: Callable[[Fields], bool]
    ) -> Fields | None:
        deadline = time.monotonic() + timeout
        if self._deliver(message):
            while self.connected and (left := deadline - time.monotonic()) > 0:
                if answer := next(filter(is_answer, self._read_answers(left)), None):
                    return answer
        return None

    def _deliver(self, message: Message) -> bool:
        if not self.connected:
            return False
        # A burst waits for room in the queue, but a daemon that takes nothing is as good as gone.
        if self._link.socket.poll(int(limits.MAX_DELAY_S * 1000), zmq.POLLOUT):
            with contextlib.suppress(zmq.Again):
                self._link.socket.send(wire.encode(message), zmq.NOBLOCK)
                return True
        self._link.reopen()
        return False

    def _read_answers(self, timeout: float) -> list[Fields]:
        answers: list[Fields] = []
        while self._link.poll(0 if answers else timeout):
            answers.append(answer := wire.unpack(self._link.socket.recv()))
            if answer["type"] == "error" and "run" not in answer:  # else it answers `end`
                self._on_refusal(wire.Refusal(answer["code"], answer["reason"], answer["stream"]))
        return answers

    def _on_refusal(self, refusal: wire.Refusal) -> None:
        now = time.monotonic()
        if refusal.code not in _TEMPORARY:
            raise refusal
        if refusal.code == "taken":
            if now - self._taken_at > limits.STREAM_TIMEOUT_S:
                self._taken_since = now
            self._taken_at = now
            if now - self._taken_since > _TAKEN_PATIENCE_S:
                raise refusal
        self._is_accepted, self._refusal = False, refusal
        self._link.report(str(refusal))
        if refusal.code == "stale":
            self._link.reopen()
