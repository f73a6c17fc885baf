"""What the HTTP API costs beyond the work itself. Each part yields (what, figure)."""

import time

import numpy as np
import psutil

from benchmarks.load import load
from benchmarks.operations import talk_file
from harness.api import Api
from harness.running import free_port
from spkd.offline.batch import FileBatch

_ROUNDS = 100


def _taken_ms(action):
    began = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - began)


def answers(workload, engine):
    """The same file over HTTP and inside this process, in alternation."""
    file, recogniser = talk_file(workload, 3), workload.recogniser(engine)
    name, body = recogniser.names[0], file.read_bytes()
    claimed = workload.recogniser(engine, only=name)
    cases = {
        "identify": ("/v1/identify", lambda: list(FileBatch([file]).identify(recogniser))),
        "verify": (f"/v1/verify/{name}", lambda: list(FileBatch([file]).verify(claimed))),
    }
    with workload.daemon(engine, 59, "--http", free_port()) as daemon, Api(daemon) as api:
        process = psutil.Process(daemon.process.pid)
        for case, (path, directly) in cases.items():

            def over_http(path=path):
                api.post(path, content=body).raise_for_status()

            over_http()
            cpu_s = sum(process.cpu_times()[:2])
            times = [(_taken_ms(over_http), _taken_ms(directly)) for _ in range(_ROUNDS)]
            cpu_ms = 1000 * (sum(process.cpu_times()[:2]) - cpu_s) / _ROUNDS
            whole, work = np.median(times, axis=0)
            yield f"`{case}` of 3 s, directly and over HTTP", f"{work:.0f} ms, {whole:.0f} ms"
            yield f"the server's CPU for that `{case}`", f"{cpu_ms:.1f} ms"


def websockets(workload, engine):
    count = {"gmm": 25, "neural": 5}[engine]
    loads = [load(workload, engine, count, seconds=10, web=web) for web in (False, True) * 3]
    zeromq, web = np.median(np.reshape([each.cpu for each in loads], (-1, 2)), axis=0)
    yield "CPU for a WebSocket stream, over a ZeroMQ one", f"{web / zeromq:.2f} (of {count})"


def long_work(workload, engine):
    """The daemon and its other processes share one core."""
    files = None, talk_file(workload, 3600)
    loads = [load(workload, engine, 5, 20, web=True, diarizing=file) for file in files]
    lags = ", ".join(f"{each.p99_lag_s * 1000:.0f} ms" for each in loads)
    yield "p99 lag of 5 streams, alone and while an hour is diarized", lags
