"""Which streams are live, who owns each name, and which audio is let in."""

import time
from collections.abc import Callable

import msgspec

from spkd.daemon.backlog import Backlog
from spkd.daemon.logs import throttled
from spkd.daemon.pcm_decoder import is_finite
from spkd.daemon.run import Run, Source
from spkd_client import limits
from spkd_client.messages import Audio, End, Result
from spkd_client.wire import SAMPLE_BYTES, Refusal, check_stream_name

# A sender may end runs faster than the core closes them, and unlike audio an end cannot be dropped.
_MAX_RUNS_WAITING = 32
# An `end` that comes after its stream timed out still gets the result.
_RESULTS_KEPT = 256


class Streams:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self.live: dict[str, Run] = {}
        self._ended: dict[str, Run] = {}
        self._unclosed = 0
        self.paused = False
        self.reserved: dict[str, Source] = {}
        self.audio_s = 0.0
        self.lost_s = 0.0

    def accept(self, audio: Audio, source: Source, now: float) -> None:
        """Queue a message's audio, or raise the Refusal that answers it."""
        name, pcm, offset = audio.stream, audio.pcm, audio.offset
        frame_bytes = audio.channels * SAMPLE_BYTES[audio.format]
        frames, rest = divmod(len(pcm), frame_bytes)
        if rest or (audio.format == "f32le" and not is_finite(pcm)):
            fault = "ends in the middle of a frame" if rest else "holds NaN or infinity"
            raise Refusal("bad_audio", f"the pcm {fault}: check its format and channels", name)
        if not frames:
            return
        run = self.live.get(name)
        if run is None or run.number != audio.run or run.source != source:
            run = self._run_for(audio, frames, source, now)
        if audio.rate != run.rate or audio.channels != run.channels or audio.format != run.format:
            raise Refusal("format_changed", "the format changed in mid-run: begin a new run", name)

        if offset > run.next_offset:
            gap_s = (offset - run.next_offset) / run.rate
            run.dropped_s += gap_s
            self.lost_s += min(gap_s, limits.STREAM_TIMEOUT_S)  # caps a bogus offset
        elif repeated := run.next_offset - offset:
            if repeated >= frames:
                return  # A repeat does not reset the timeout.
            pcm, offset, frames = pcm[repeated * frame_bytes :], run.next_offset, frames - repeated
        run.next_offset = offset + frames
        run.received_at = now
        self.audio_s += frames / run.rate
        self._backlog.add(run, offset, frames, pcm, now)

    def finish(self, end: End, source: Source, on_result: Callable[[Result], None]) -> None:
        """End a run as its sender asks. The result follows once all of its audio is analysed."""
        name = check_stream_name(end.stream)
        self._check_not_paused(name)
        run = self.live.get(name)
        if run and (run.source.node != source.node or run.number != end.run):
            if run.source != source:
                raise _taken(name)
            run = None
        run = run or self._ended.get(name)
        if run is None or run.number != end.run or run.source.node != source.node:
            if end.frames != 0:
                reason = "this run's audio was refused or lost, or its result has expired"
                raise Refusal("no_result", f"{reason}: send it again as a new run", name)
            on_result(_silence(end))
            return
        missed_s = max(0, (end.frames or 0) - (run.next_offset - run.first_offset)) / run.rate

        def answer(result: Result) -> None:
            on_result(msgspec.structs.replace(result, dropped_s=result.dropped_s + missed_s))

        if run.result:
            answer(run.result)
        else:
            run.on_result = answer
            self._end(run)

    def end_where(self, condition: Callable[[Run], bool]) -> None:
        for run in [run for run in self.live.values() if condition(run)]:
            self._end(run)

    def expire(self, now: float) -> None:
        self.end_where(lambda run: now - run.received_at >= limits.STREAM_TIMEOUT_S)

    def closed(self, run: Run, result: Result) -> None:
        """The core has finished with a run."""
        self._unclosed -= 1
        run.result = result
        if run.on_result:
            run.on_result(result)
        throttled.info("stream ended", stream=run.name, dropped_s=round(run.dropped_s, 2))

    def forget_results(self) -> None:
        """Call this after a reload: they may name a speaker who has been forgotten."""
        self._ended = {name: run for name, run in self._ended.items() if not run.result}

    def _run_for(self, audio: Audio, frames: int, source: Source, now: float) -> Run:
        name = check_stream_name(audio.stream)
        self._check_not_paused(name)
        if self.reserved.get(name, source) != source:
            raise _taken(name)
        if former := self.live.get(name):
            if former.source != source:
                continues = audio.run == former.number and audio.offset >= former.next_offset
                if former.source.node != source.node or not continues:
                    raise _taken(name)
                former.source = source  # the same sender, reconnected
                return former
            self._end(former)
        if len(self.live) >= limits.MAX_STREAMS:
            reason = f"the daemon holds its limit of {limits.MAX_STREAMS} streams: end some"
            raise Refusal("busy", reason, name)
        if (
            self._backlog.runs_waiting(name) >= _MAX_RUNS_WAITING
            or self._unclosed >= 2 * limits.MAX_STREAMS
        ):
            raise Refusal("busy", "runs end faster than they can be closed: slow down", name)
        run = self.live[name] = Run(
            name,
            audio.run,
            source,
            audio.rate,
            audio.channels,
            audio.format,
            epoch=time.time() - (audio.offset + frames) / audio.rate,
            first_offset=audio.offset,
            next_offset=audio.offset,
            received_at=now,
        )
        self._unclosed += 1
        throttled.info("stream started", stream=name, node=source.node, rate=audio.rate)
        return run

    def _end(self, run: Run) -> None:
        if run.ended:
            return
        run.ended = True
        del self.live[run.name]
        self._ended.pop(run.name, None)
        self._ended[run.name] = run
        if len(self._ended) > _RESULTS_KEPT:
            del self._ended[next(iter(self._ended))]
        self._backlog.schedule(run)

    def _check_not_paused(self, name: str) -> None:
        if self.paused:
            raise Refusal("paused", "the daemon is paused: see `spkd resume`", name)


def _silence(end: End) -> Result:
    return Result(
        stream=end.stream, run=end.run, state="silence", speaker=None, confidence=1.0,
        candidates=[], dropped_s=0.0,
    )  # fmt: skip


def _taken(name: str) -> Refusal:
    return Refusal("taken", f'another sender is live as "{name}": choose another name', name)
