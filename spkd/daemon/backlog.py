"""Audio that waits for the core: served in turn, and shed once it is too late or too much."""

from collections import OrderedDict

from spkd.daemon.logs import throttled
from spkd.daemon.run import Piece, Run
from spkd_client.limits import MAX_DELAY_S

Batch = list[tuple[Run, Piece | None]]  # None closes the run

# What a stream gets before the next has its turn, and so the longest piece.
_TURN_S = 0.5
# Audio that comes ahead of real time may wait until its time has come, but only this much longer.
_BURST_GRACE_S = 3.0
# 17 minutes of 16 kHz s16le. When all streams together hold the total, the largest give way.
MAX_RUN_BYTES = 32 * 2**20
MAX_TOTAL_BYTES = 128 * 2**20
# A piece takes memory and time however little it holds.
_PIECE_BYTES = 256
_PIECE_S = 0.01

# A batch is sized to take this long: enough to be efficient, and little for others to wait.
_STEP_S = 0.05
_MAX_BATCH_S = 200.0  # of audio; the core's memory grows with it


class Backlog:
    def __init__(self) -> None:
        # Each name's runs with work to do, oldest first; the names in the order of their turns.
        self._lanes: OrderedDict[str, list[Run]] = OrderedDict()
        self._bytes = 0
        self._batch_s = 4 * _TURN_S
        self._taken_s = 0.0
        self.shed_s = 0.0

    def __bool__(self) -> bool:
        return bool(self._lanes)

    def runs_waiting(self, name: str) -> int:
        return len(self._lanes.get(name, ()))

    def add(self, run: Run, offset: int, frames: int, pcm: bytes, now: float) -> None:
        longest = int(run.rate * _TURN_S)
        if frames > longest:
            frame_bytes = len(pcm) // frames
            for start in range(0, frames, longest):
                part = pcm[start * frame_bytes : (start + longest) * frame_bytes]
                self.add(run, offset + start, len(part) // frame_bytes, part, now)
            return
        due = max(run.due, now)
        run.due = min(due + frames / run.rate, now + _BURST_GRACE_S)
        run.pieces.append(Piece(offset, frames, pcm, now, due + MAX_DELAY_S))
        size = len(pcm) + _PIECE_BYTES
        run.queued_bytes += size
        self._bytes += size
        self.schedule(run)
        while run.queued_bytes > MAX_RUN_BYTES:
            self._shed(run)
        if self._bytes > MAX_TOTAL_BYTES:
            self._make_room()

    def schedule(self, run: Run) -> None:
        """Give a run its turn, for its audio or for its end."""
        lane = self._lanes.get(run.name)
        if lane is None:
            self._lanes[run.name] = [run]
        elif lane[-1] is not run:
            lane.append(run)

    def take(self, now: float) -> Batch:
        """The next batch. It starts where the last one stopped, so every stream fares alike."""
        batch: Batch = []
        self._taken_s = 0.0
        while self._lanes and self._taken_s < self._batch_s:
            name, lane = self._lanes.popitem(last=False)
            self._taken_s += self._take_turn(lane[0], now, batch)
            if not lane[0].pieces:
                del lane[0]
            if lane:
                self._lanes[name] = lane
        return batch

    def adapt(self, elapsed_s: float) -> None:
        """Size the next batch by how long the last one took."""
        if elapsed_s > _STEP_S:
            self._batch_s = max(_TURN_S, self._batch_s / 2, self._taken_s * _STEP_S / elapsed_s)
        elif self._taken_s >= self._batch_s:
            growth = min(2.0, _STEP_S / max(elapsed_s, 1e-6))
            self._batch_s = min(_MAX_BATCH_S, self._batch_s * growth)

    def _make_room(self) -> None:
        """Free a quarter at once, since this visits every run."""
        runs = [run for lane in self._lanes.values() for run in lane]
        allowed = max(run.queued_bytes for run in runs)
        while self._bytes > MAX_TOTAL_BYTES * 3 // 4:
            allowed = allowed * 3 // 4
            for run in runs:
                while run.queued_bytes > allowed:
                    self._shed(run)

    def _take_turn(self, run: Run, now: float, batch: Batch) -> float:
        while run.pieces and run.pieces[0].deadline < now:
            self._shed(run)
        taken_s = 0.0
        while run.pieces and taken_s < _TURN_S:
            piece = self._pop(run)
            batch.append((run, piece))
            taken_s += max(piece.frames / run.rate, _PIECE_S)
        if run.ended and not run.pieces:
            batch.append((run, None))
            taken_s += _TURN_S  # closing takes a step of its own
        return taken_s

    def _pop(self, run: Run) -> Piece:
        piece = run.pieces.popleft()
        size = len(piece.pcm) + _PIECE_BYTES
        run.queued_bytes -= size
        self._bytes -= size
        return piece

    def _shed(self, run: Run) -> None:
        seconds = self._pop(run).frames / run.rate
        run.dropped_s += seconds
        self.shed_s += seconds
        throttled.warning("overloaded, dropping audio", stream=run.name)
