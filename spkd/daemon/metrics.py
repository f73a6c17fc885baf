"""The daemon's status as Prometheus metrics. They never say who is speaking."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import WSGIApplication

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from spkd_client.messages import Fields

MAX_SCRAPES = 64  # connections at once
_SCRAPE_S = 5.0
_PER_STREAM = {
    "level_db": ("spkd_stream_level_db", "Level, in dB below full scale"),
    "lag_s": ("spkd_stream_lag_seconds", "From the arrival of audio to its events"),
    "dropped_s": ("spkd_stream_dropped_seconds", "Audio of this run that was lost or shed"),
}


@contextmanager
def serving_metrics(listener: socket.socket, status: Callable[[], Fields]) -> Iterator[None]:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_StatusCollector(status))
    server = _Server(listener, make_wsgi_app(registry))
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()


class _Handler(WSGIRequestHandler):
    timeout = _SCRAPE_S

    def log_message(self, format: str, *args: object) -> None:
        """Scrapes are not worth a line each."""


class _Server(ThreadingWSGIServer):
    """prometheus_client's own server would keep a thread for every idle connection."""

    def __init__(self, listener: socket.socket, application: WSGIApplication) -> None:
        super().__init__(listener.getsockname()[:2], _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.server_name, self.server_port = listener.getsockname()[:2]
        self.setup_environ()
        self.set_app(application)
        self._free = threading.Semaphore(MAX_SCRAPES)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._free.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # the peer left, or sent nothing in time
                super().finish_request(request, client_address)
        finally:
            self._free.release()


class _StatusCollector(Collector):
    def __init__(self, status: Callable[[], Fields]) -> None:
        self._status = status
        self._loop = asyncio.get_running_loop()

    def collect(self) -> Iterator[Metric]:
        """Runs on the web server's thread, so it asks the loop."""

        async def ask() -> Fields:
            return self._status()

        return _metrics(asyncio.run_coroutine_threadsafe(ask(), self._loop).result(_SCRAPE_S))


def _metrics(status: Fields) -> Iterator[Metric]:
    reload, microphone = status["last_reload"], status["microphone"]
    yield GaugeMetricFamily("spkd_streams", "Live streams", len(status["streams"]))
    yield GaugeMetricFamily("spkd_speakers", "Enrolled speakers", status["speakers"])
    yield GaugeMetricFamily("spkd_paused", "1 while paused", status["paused"])
    yield GaugeMetricFamily("spkd_reload_ok", "0 if the last failed", not reload or reload["ok"])
    if microphone:
        yield GaugeMetricFamily("spkd_microphone_open", "1 if so", microphone["state"] == "open")
    yield CounterMetricFamily("spkd_audio_seconds", "Audio let in", status["audio_s"])
    yield CounterMetricFamily("spkd_shed_seconds", "Audio shed under load", status["shed_s"])
    yield CounterMetricFamily("spkd_dropped_seconds", "Audio lost or shed", status["dropped_s"])

    refused = CounterMetricFamily("spkd_refused_messages", "Messages refused", labels=["code"])
    for code, count in status["refused"].items():
        refused.add_metric([code], count)
    yield refused
    for key, (name, description) in _PER_STREAM.items():
        gauge = GaugeMetricFamily(name, description, labels=["stream"])
        for stream in status["streams"]:
            if stream[key] is not None:
                gauge.add_metric([stream["stream"]], stream[key])
        yield gauge
