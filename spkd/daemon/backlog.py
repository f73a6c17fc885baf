"""Audio that waits for the core: served round-robin, and shed when too old or too large."""

from collections import OrderedDict

from spkd.daemon.logs import throttled
from spkd.daemon.run import Chunk, Run
from spkd_client.limits import MAX_DELAY_S

Batch = list[tuple[Run, Chunk | None]]  # None closes the run

# The audio that one stream is served in each round, and so the longest chunk.
_QUANTUM_S = 0.5
# Audio sent faster than real time may wait until it would have been live, up to this much longer.
_BURST_GRACE_S = 3.0
# 17 minutes of 16 kHz s16le. When all streams together hold the total, the largest are shed.
MAX_RUN_BYTES = 32 * 2**20
MAX_TOTAL_BYTES = 128 * 2**20
# The overhead of a chunk, counted so that a flood of tiny messages is bounded too.
_CHUNK_BYTES = 256
_CHUNK_S = 0.01

# A batch is sized to take this long. Larger ones are cheaper, but delay the audio behind them.
_STEP_S = 0.05
_MAX_BATCH_S = 200.0  # of audio; the core's memory grows with it


class Backlog:
    def __init__(self) -> None:
        # Each name's runs with work to do, oldest first; the names in round-robin order.
        self._queues: OrderedDict[str, list[Run]] = OrderedDict()
        self._bytes = 0
        self._batch_s = 4 * _QUANTUM_S
        self._taken_s = 0.0
        self.shed_s = 0.0

    def __bool__(self) -> bool:
        return bool(self._queues)

    def runs_waiting(self, name: str) -> int:
        return len(self._queues.get(name, ()))

    def add(self, run: Run, offset: int, frames: int, pcm: bytes, now: float) -> None:
        longest = int(run.rate * _QUANTUM_S)
        if frames > longest:
            frame_bytes = len(pcm) // frames
            for start in range(0, frames, longest):
                part = pcm[start * frame_bytes : (start + longest) * frame_bytes]
                self.add(run, offset + start, len(part) // frame_bytes, part, now)
            return
        due = max(run.due, now)
        run.due = min(due + frames / run.rate, now + _BURST_GRACE_S)
        run.chunks.append(Chunk(offset, frames, pcm, now, due + MAX_DELAY_S))
        size = len(pcm) + _CHUNK_BYTES
        run.queued_bytes += size
        self._bytes += size
        self.schedule(run)
        while run.queued_bytes > MAX_RUN_BYTES:
            self._shed(run)
        if self._bytes > MAX_TOTAL_BYTES:
            self._make_room()

    def schedule(self, run: Run) -> None:
        """Queue a run that has audio to analyse, or has ended."""
        queue = self._queues.get(run.name)
        if queue is None:
            self._queues[run.name] = [run]
        elif queue[-1] is not run:
            queue.append(run)

    def take(self, now: float) -> Batch:
        """The next batch. It starts where the last one stopped, so streams get equal shares."""
        batch: Batch = []
        self._taken_s = 0.0
        while self._queues and self._taken_s < self._batch_s:
            name, queue = self._queues.popitem(last=False)
            self._taken_s += self._take_quantum(queue[0], now, batch)
            if not queue[0].chunks:
                del queue[0]
            if queue:
                self._queues[name] = queue
        return batch

    def adapt(self, elapsed_s: float) -> None:
        """Size the next batch by how long the last one took."""
        if elapsed_s > _STEP_S:
            self._batch_s = max(_QUANTUM_S, self._batch_s / 2, self._taken_s * _STEP_S / elapsed_s)
        elif self._taken_s >= self._batch_s:
            growth = min(2.0, _STEP_S / max(elapsed_s, 1e-6))
            self._batch_s = min(_MAX_BATCH_S, self._batch_s * growth)

    def _make_room(self) -> None:
        """Free a quarter at once, since this visits every run."""
        runs = [run for queue in self._queues.values() for run in queue]
        allowed = max(run.queued_bytes for run in runs)
        while self._bytes > MAX_TOTAL_BYTES * 3 // 4:
            allowed = allowed * 3 // 4
            for run in runs:
                while run.queued_bytes > allowed:
                    self._shed(run)

    def _take_quantum(self, run: Run, now: float, batch: Batch) -> float:
        while run.chunks and run.chunks[0].deadline < now:
            self._shed(run)
        taken_s = 0.0
        while run.chunks and taken_s < _QUANTUM_S:
            chunk = self._pop(run)
            batch.append((run, chunk))
            taken_s += max(chunk.frames / run.rate, _CHUNK_S)
        if run.ended and not run.chunks:
            batch.append((run, None))
            taken_s += _QUANTUM_S  # closing takes a step of its own
        return taken_s

    def _pop(self, run: Run) -> Chunk:
        chunk = run.chunks.popleft()
        size = len(chunk.pcm) + _CHUNK_BYTES
        run.queued_bytes -= size
        self._bytes -= size
        return chunk

    def _shed(self, run: Run) -> None:
        seconds = self._pop(run).frames / run.rate
        run.dropped_s += seconds
        self.shed_s += seconds
        throttled.warning("overloaded, dropping audio", stream=run.name)
