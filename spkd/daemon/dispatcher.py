"""The loop that moves audio to the worker and events away from it.

One batch is with the worker at a time, and what arrives meanwhile makes the next. A lone stream is
answered at once, and many are served in large, cheap batches.
"""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from spkd.daemon.backlog import Backlog
from spkd.daemon.logs import throttled
from spkd.daemon.publisher import Publisher
from spkd.daemon.receiver import Receiver
from spkd.daemon.streams import Streams
from spkd.daemon.worker import StepOutput, Worker
from spkd.dsp import Floats
from spkd.tracking import Recogniser
from spkd_client.systemd import Watchdog

_TICK_S = 0.25  # the longest sleep, for the sake of timeouts, the status and the watchdog
# During a step the sockets are polled only this often, since two busy threads contend for the GIL.
_POLL_DURING_STEP_S = 0.1
# A step costs much the same for one message as for ten, so messages are given time to gather.
_GATHER_PER_STREAM_S = 0.002
_MAX_GATHER_S = 0.04
_LAST_AUDIO_S = 1.0  # on stopping, what is still queued after this long is dropped


class Dispatcher:
    """Set `wake` whenever there may be work."""

    def __init__(
        self,
        wake: asyncio.Event,
        receivers: Sequence[Receiver],
        streams: Streams,
        backlog: Backlog,
        worker: Worker,
        publisher: Publisher,
    ) -> None:
        self._wake = wake
        self._receivers = receivers
        self._streams = streams
        self._backlog = backlog
        self._worker = worker
        self._publisher = publisher
        self._thread = ThreadPoolExecutor(1, "worker")
        self._in_order = asyncio.Lock()  # keeps events in the order in which the core made them
        self._stopping = False
        self._expiry_due = 0.0

    async def run(self) -> None:
        """Until `stop`. The watchdog is fed only here, so systemd notices a step that hangs."""
        watchdog = Watchdog()
        try:
            while not self._stopping:
                self._wake.clear()
                began = time.monotonic()
                more = self._poll_sockets()
                if self._backlog:
                    is_behind = await self._step(time.monotonic())
                    if not more and not is_behind:
                        await self._gather(began)
                elif more:
                    await asyncio.sleep(0)
                else:
                    await self._idle()
                watchdog.feed()
            await self._finish()
        finally:
            self._thread.shutdown(wait=False)

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    async def swap(self, recogniser: Recogniser) -> None:
        """Once this returns, no event comes from the former recogniser."""
        await self._work(self._worker.swap, recogniser)
        self._streams.forget_results()
        self._wake.set()

    async def guest_audio(self, stream: str, guest: str) -> Floats:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._worker.guest_audio, stream, guest)

    async def _gather(self, since: float) -> None:
        period_s = min(_MAX_GATHER_S, (len(self._streams.live) - 1) * _GATHER_PER_STREAM_S)
        if (left_s := since + period_s - time.monotonic()) > 0:
            await asyncio.sleep(left_s)

    async def _idle(self) -> None:
        for receiver in self._receivers:
            receiver.watch()
        self._publisher.watch()
        await _wait(self._wake, _TICK_S)

    def _poll_sockets(self) -> bool:
        """Say whether any has more to read."""
        more = False
        if not self._stopping:
            for receiver in self._receivers:
                more |= receiver.drain()
        now = time.monotonic()
        if now >= self._expiry_due:  # after draining, so that our own delay times no stream out
            self._expiry_due = now + _TICK_S / 2
            self._streams.expire(now)
            throttled.tick(now)
        return self._publisher.send_due(now) or more

    async def _step(self, now: float) -> bool:
        """Say whether the batch left audio waiting. What comes meanwhile is the next one's."""
        batch = self._backlog.take(now)
        is_behind = bool(self._backlog)
        started = time.monotonic()
        await self._work(self._worker.process, batch)
        done = time.monotonic()
        self._backlog.adapt(done - started)
        for run, chunk in batch:
            if chunk:
                run.lag_s = done - chunk.arrived
        return is_behind

    async def _work[T](self, job: Callable[[T], StepOutput], argument: T) -> None:
        async with self._in_order:
            # By hand, since asyncio.wait and its wrappers cost more than a step on silence does.
            loop, finished = asyncio.get_running_loop(), asyncio.Event()
            future = self._thread.submit(job, argument)
            future.add_done_callback(lambda _: loop.call_soon_threadsafe(finished.set))
            while not future.done():
                await _wait(finished, _POLL_DURING_STEP_S)
                finished.clear()
                if not future.done():
                    self._poll_sockets()
            output = future.result()
            self._publisher.publish(output.events)
            for run, result in output.results:
                self._streams.closed(run, result)

    async def _finish(self) -> None:
        """End every stream, so that its last turn is published."""
        self._streams.paused = True
        self._streams.end_where(lambda run: True)
        until = time.monotonic() + _LAST_AUDIO_S
        while self._backlog:
            now = time.monotonic()
            await self._step(now if now < until else math.inf)


async def _wait(event: asyncio.Event, longest_s: float) -> None:
    timer = asyncio.get_running_loop().call_later(longest_s, event.set)
    await event.wait()
    timer.cancel()
