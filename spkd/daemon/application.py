"""The daemon's parts put together, with its status, pause and reload."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

import msgspec

from spkd.daemon import sd_notify
from spkd.daemon.backlog import Backlog
from spkd.daemon.dispatcher import Dispatcher
from spkd.daemon.keys import Keyring
from spkd.daemon.local_microphone import LocalMicrophone
from spkd.daemon.logs import configure_logs, log
from spkd.daemon.memory import large_job
from spkd.daemon.publisher import Publisher
from spkd.daemon.receiver import Receiver
from spkd.daemon.run import Run
from spkd.daemon.sockets import Sockets
from spkd.daemon.streams import Streams
from spkd.daemon.tls import http_url
from spkd.daemon.worker import Worker
from spkd.engines import Engine
from spkd.settings import Settings
from spkd.tracking import Recogniser
from spkd.voices.voiceprints import Progress, load_recogniser, without_the_forgotten
from spkd.web.tokens import Token, TokenStore
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields, LastReload, Status, as_fields
from spkd_client.portaudio import import_pyaudio

_FIXED_AT_START = (
    "audio",
    "events",
    "listen",
    "metrics",
    "http",
    "tls_cert",
    "tls_key",
    "behind_proxy",
)
_UNDECIDED = {"state": "silence", "speaker": None, "guest": None, "confidence": None}


class Application:
    def __init__(
        self,
        settings: Settings,
        read_settings: Callable[[], Settings],
        recogniser: Recogniser,
        sockets: Sockets,
        wake: asyncio.Event,
        stopping: asyncio.Event,
    ) -> None:
        self.settings = settings
        self._read_settings = read_settings
        self._recogniser = recogniser
        self._sockets = sockets
        self.wake = wake
        self._stopping = stopping
        self.started = time.time()
        self._version = version("spkd")
        self.generation = 1
        self._last_reload: LastReload | None = None
        self._reloading = asyncio.Lock()
        self._pause_marker = settings.home.data / "paused"  # so that no restart opens a microphone
        # The HTTP API sets these, if it is served.
        self.on_tokens: Callable[[dict[str, Token]], None] | None = None
        self.on_swap: Callable[[], None] | None = None
        self.refused: Counter[str] = Counter()

        self._backlog = Backlog()
        self.streams = Streams(self._backlog)
        self.streams.paused = self._pause_marker.exists()
        self._receivers = [Receiver(socket, self.streams, auth) for socket, auth in sockets.audio]
        self.publisher = Publisher(sockets.events, self._summary)
        self.worker = Worker(recogniser)
        self.microphone = LocalMicrophone(self.streams, wake)
        self.dispatcher = Dispatcher(
            wake, self._receivers, self.streams, self._backlog, self.worker, self.publisher
        )

    async def start(self) -> None:
        await self.microphone.use(self.settings.mic, self.streams.paused)
        self.refresh_keys()
        address = self._sockets.address
        self._announce(
            "ready",
            home=str(self.settings.home.data),
            listen=address and str(address),
            http=http_url(self.settings),
        )
        if self.streams.paused:
            log.warning("still paused: see `spkd resume`")

    def status(self) -> Fields:
        address = self._sockets.address
        return {
            **{key: value for key, value in as_fields(self._summary()).items() if key != "type"},
            "streams": [self._stream_status(run) for run in self.streams.live.values()],
            "version": self._version,
            "pid": os.getpid(),
            "listen": address and str(address),
            "http": http_url(self.settings),
            "audio_s": self.streams.audio_s,
            "shed_s": self._backlog.shed_s,
            "dropped_s": self._backlog.shed_s + self.streams.lost_s,
            "refused": dict(sum((each.refused for each in self._receivers), self.refused)),
        }

    async def set_paused(self, paused: bool) -> None:
        self.streams.paused = paused
        if paused:
            self.streams.end_where(lambda run: True)
        await self.microphone.use(self.settings.mic, paused)
        log.info("paused" if paused else "resumed")
        self._publish_status()
        if paused:
            self._pause_marker.touch()
        else:
            self._pause_marker.unlink(missing_ok=True)

    async def reload(self, progress: Progress | None = None, voices_only: bool = False) -> Fields:
        """Audio keeps flowing meanwhile. A failed reload only removes forgotten speakers."""
        async with self._reloading:
            sd_notify.reloading()
            try:
                if not voices_only:
                    # First, since a revocation must not depend on the rest.
                    self.refresh_tokens()
                    self.refresh_keys()
                settings, recogniser = await large_job(lambda: self._load(progress, voices_only))
            except Exception as error:
                await self._drop_forgotten()
                raise self._reload_failed(error) from None
            needs_restart = [
                name
                for name in _FIXED_AT_START
                if getattr(settings, name) != getattr(self.settings, name)
            ]
            kept = {name: getattr(self.settings, name) for name in _FIXED_AT_START}
            await self._swap(recogniser)
            self.settings = msgspec.structs.replace(settings, **kept)
            self._last_reload = LastReload(True, time.time(), None)
            configure_logs(settings.log_level)
            await self.microphone.use(settings.mic, self.streams.paused)
            self._announce("reloaded", needs_restart=needs_restart or None)
            return {**self._roster(), "needs_restart": needs_restart}

    def refresh_keys(self) -> None:
        if self._sockets.address:
            # Read on the loop, so that of two changes the later one always wins.
            keys = Keyring(self.settings.home).keys()
            self._sockets.admit(keys)
            admitted = {None, *(node.name for node in keys.nodes.values())}
            self.streams.end_where(lambda run: run.source.node not in admitted)

    def refresh_tokens(self) -> None:
        if self.on_tokens:
            self.on_tokens(TokenStore(self.settings.home).by_digest())

    async def _swap(self, recogniser: Recogniser) -> None:
        await self.dispatcher.swap(recogniser)
        self._recogniser = recogniser
        self.generation += 1
        if self.on_swap:
            self.on_swap()

    async def _drop_forgotten(self) -> None:
        """A missing model or a mistake in some file must not keep a forgotten voice live."""
        with suppress(SpkdError, OSError):  # The store itself may be what is wrong.
            if rest := await asyncio.to_thread(
                without_the_forgotten, self._recogniser, self.settings
            ):
                await self._swap(rest)

    def _load(self, progress: Progress | None, voices_only: bool) -> tuple[Settings, Recogniser]:
        settings = self.settings if voices_only else self._read_settings()
        if settings.mic:
            import_pyaudio()
        engine = self._recogniser.engine if voices_only else None
        return settings, build_recogniser(settings, self._stopping, progress, engine)

    def _reload_failed(self, error: Exception) -> SpkdError:
        is_foreseen = isinstance(error, SpkdError | OSError)
        reason = str(error) if is_foreseen else repr(error)
        self._last_reload = LastReload(False, time.time(), reason)
        log.error(
            "reload failed, serving as before",
            reason=reason,
            exc_info=None if is_foreseen else error,
        )
        sd_notify.ready(f"Reload failed: {reason}")
        self._publish_status()
        return SpkdError(f"the reload failed, so the daemon serves as before: {reason}")

    def _announce(self, event: str, **fields: object) -> None:
        roster = self._roster()
        log.info(event, **roster, **fields)
        if warning := self._recogniser.engine.warning:
            log.warning(warning)
        if not self._recogniser.calibration:
            log.warning("this model names nobody until `spkd model calibrate FOLDER` has run")
        sd_notify.ready(f"{roster['speakers']} enrolled, engine {roster['engine']}")
        self._publish_status()

    def _publish_status(self) -> None:
        self.publisher.publish_status()
        self.wake.set()

    def _roster(self) -> Fields:
        return {
            "engine": self._recogniser.engine.name,
            "speakers": len(self._recogniser.names),
            "generation": self.generation,
        }

    def _summary(self) -> Status:
        return Status(
            **self._roster(),
            streams=list(self.streams.live),
            paused=self.streams.paused,
            last_reload=self._last_reload,
            microphone=self.microphone.status(),
            started=self.started,
            precision=self._recogniser.engine.precision,
        )

    def _stream_status(self, run: Run) -> Fields:
        decision = self.publisher.decisions.get(run.name, _UNDECIDED)
        waiting_s = time.monotonic() - run.chunks[0].arrived if run.chunks else 0.0
        return {
            "stream": run.name,
            "run": run.number,
            "epoch": run.epoch,
            "node": run.source.node,
            "rate": run.rate,
            "t": run.t,
            "level_db": run.level_db,
            "lag_s": max(run.lag_s, waiting_s),
            "dropped_s": run.dropped_s,
            "guests": run.guests,
            **{key: decision[key] for key in _UNDECIDED},
        }


def build_recogniser(
    settings: Settings,
    stopping: asyncio.Event,
    progress: Progress | None = None,
    engine: Engine | None = None,
) -> Recogniser:
    """Run this on a thread. It can take minutes, so it gives up once `stopping` is set."""

    def on_voiceprint(done: int, total: int) -> None:
        if stopping.is_set():
            raise SpkdError("the daemon is stopping")
        if done == 0:
            log.info("building voiceprints", count=total)
        sd_notify.still_working(f"Voiceprint {done + 1} of {total}")
        if progress:
            progress(done, total)

    return load_recogniser(settings, on_voiceprint, engine)
