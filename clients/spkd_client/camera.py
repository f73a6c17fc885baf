"""A camera, or any live source that FFmpeg opens, as an endless series of blocks."""

import errno
import itertools
import random
import ssl
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from spkd_client.channels import Downmixer, check_channel
from spkd_client.errors import SpkdError
from spkd_client.interruptible import interruptible
from spkd_client.limits import MAX_DELAY_S
from spkd_client.microphone import Block
from spkd_client.pacer import Pacer
from spkd_client.portaudio import BLOCKS_PER_SECOND
from spkd_client.url import PROTOCOLS, Url

_OPEN_S = 10
_STALL_S = 5
_FIRST_RETRY_S, _LAST_RETRY_S = 1, 8
_OVER_TLS = ("rtsps", "https", "rtmps", "rtmpts", "tls")
_OPTIONS = {
    "protocol_whitelist": ",".join([*PROTOCOLS, "crypto", "ffrtmphttp", "httpproxy"]),
    "allowed_media_types": "audio",  # An RTSP camera is not asked for its picture.
    "rtsp_flags": "prefer_tcp",  # UDP loses packets, and does not reach into a container.
    "analyzeduration": "500000",  # µs, in place of 5 s
}


class Camera:
    """`report(reason)` is called when the source fails in a new way, and `report(None)` when back.

    A source that is away is awaited. One that can never work, as far as can be told, is an error.
    """

    def __init__(
        self,
        url: Url,
        channel: int | None,
        report: Callable[[str | None], None],
        ca_file: Path | None = None,
        verify: bool = True,
    ) -> None:
        self._url, self._channel, self._report = url, channel, report
        self._options = _OPTIONS | {"tls_verify": str(int(verify))}
        # The FFmpeg in PyAV's wheels does not know where this system keeps its certificates.
        if trusted := ca_file or ssl.get_default_verify_paths().cafile:
            self._options["ca_file"] = str(trusted)

    def blocks(self, heartbeat: Callable[[], None]) -> Iterator[Block]:
        """Yield blocks for ever. `heartbeat` is called twice a minute at least."""
        has_delivered, reported, retry_s = False, None, _FIRST_RETRY_S
        while True:
            try:
                # PyAV discards a KeyboardInterrupt that comes during a call that fails.
                for block in interruptible(self._connect()):
                    if reported:
                        self._report(None)
                    has_delivered, reported, retry_s = True, None, _FIRST_RETRY_S
                    heartbeat()
                    yield block
                reason = "the stream has ended"
            except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
                # Never retried, since cameras lock out whoever keeps trying.
                raise SpkdError(f"{self._url} refuses the user name or password") from None
            except av.ProtocolNotFoundError:
                raise SpkdError(f"PyAV's FFmpeg was built without {self._url.scheme}") from None
            except (av.ExitError, TimeoutError):
                reason = "no audio arrives in time"
            except av.FFmpegError as error:
                reason = self._explain(error)
            except SpkdError as error:
                if not has_delivered:
                    raise
                reason = str(error)  # A camera that is restarting may offer its picture first.
            if reason != reported:
                self._report(reported := reason)
            heartbeat()
            time.sleep(retry_s)
            heartbeat()
            retry_s = min(2 * retry_s, _LAST_RETRY_S)

    def _connect(self) -> Iterator[Block]:
        """The blocks of one connection, in a new run whenever their format changes."""
        with self._open() as container:
            if container.duration and container.size:  # Reconnecting would replay it for ever.
                raise SpkdError(f"{self._url} serves a recording; download it and give the file")
            for (rate, layout, _), frames in itertools.groupby(
                self._decode(container),
                lambda frame: (frame.sample_rate, frame.layout, frame.format.name),
            ):
                check_channel(self._channel or 1, layout.nb_channels)
                yield from _live_blocks(frames, rate, Downmixer(rate, self._channel))

    def _open(self) -> InputContainer:
        deadline, timeouts = time.monotonic() + _OPEN_S, (_OPEN_S, _STALL_S)
        try:
            # Each protocol leaves the options of the others unused.
            with warnings.catch_warnings(action="ignore", category=av.UnusedOptionWarning):
                return av.open(
                    self._url.secret, "r", container_options=self._options, timeout=timeouts
                )
        except av.InvalidDataError:
            if time.monotonic() > deadline:  # RTSP reports silence as invalid data.
                raise TimeoutError from None
            raise

    def _decode(self, container: InputContainer) -> Iterator[av.AudioFrame]:
        audio = next((stream for stream in container.streams.audio if stream.codec_context), None)
        if audio is None:
            raise SpkdError(f"{self._url} has no sound that can be decoded; turn on its audio")
        for stream in container.streams:
            stream.discard = Discard.default if stream is audio else Discard.all
        deadline = time.monotonic() + _STALL_S
        for packet in container.demux():
            if packet.stream_index == audio.index:
                with suppress(av.FFmpegError):  # It shows as a gap in the timestamps.
                    for frame in audio.decode(packet):
                        yield frame
                        deadline = time.monotonic() + _STALL_S
            if time.monotonic() > deadline:  # FFmpeg's own timeout is met by any packet.
                raise TimeoutError

    def _explain(self, error: av.FFmpegError) -> str:
        """Never the error's own text, which holds the whole URL."""
        if error.errno == errno.EIO and self._url.scheme in _OVER_TLS:
            return "the connection failed, perhaps on its certificate (see docs/cameras.md)"
        if isinstance(error, av.HTTPServerError) and self._url.scheme.startswith("rtsp"):
            return "it does not play, perhaps because its audio is turned off"
        return str(error.strerror)


def _live_blocks(frames: Iterator[av.AudioFrame], rate: int, downmix: Downmixer) -> Iterator[Block]:
    """Audio that is early waits. Audio that is lost or late leaves a gap in the offsets."""
    run, offset = random.getrandbits(31), 0
    resampler = av.AudioResampler("s16", frame_size=rate // BLOCKS_PER_SECOND, threads=1)
    pacer = Pacer(time.monotonic())
    late_since = None
    for frame in frames:
        now = time.monotonic()
        offset += round(rate * pacer.add(now, frame.time, frame.samples / rate))
        if pacer.late_s > MAX_DELAY_S:
            late_since = late_since or now
            if now - late_since > _STALL_S:
                raise TimeoutError
            offset += frame.samples
            continue
        late_since = None
        time.sleep(pacer.early_s)
        frame.pts = None  # The resampler would refuse any jitter.
        for pcm in resampler.resample(frame):
            samples = pcm.to_ndarray().reshape(pcm.samples, -1).astype(np.float32) / 32768
            yield Block(run, offset, rate, downmix(samples))
            offset += pcm.samples
