"""The daemon's side of the core. Everything here runs on one thread, off the event loop."""

from dataclasses import asdict, dataclass, field

from spkd.daemon.backlog import Batch
from spkd.daemon.enrollment_capture import EnrollmentCapture
from spkd.daemon.pcm_decoder import decode_pcm
from spkd.daemon.run import Run
from spkd.dsp import Floats
from spkd.tracking import Pipeline, Recogniser, Stream
from spkd_client.channels import Downmixer
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields, Result


@dataclass
class StepOutput:
    events: list[tuple[Run, Fields]] = field(default_factory=list)
    results: list[tuple[Run, Result]] = field(default_factory=list)


@dataclass(slots=True)
class _OpenStream:
    run: Run
    stream: Stream
    offset: int  # of the next sample that the core expects
    downmix: Downmixer

    def skip_to(self, offset: int) -> None:
        if offset > self.offset:
            self.stream.skip(offset - self.offset)

    def update_run(self) -> None:
        """Copy what the event loop may want to know, since it must not touch the core."""
        run, stream = self.run, self.stream
        run.t, run.level_db, run.speech_s = stream.t, stream.level_db, stream.speech_s
        run.guests = stream.guests


class Worker:
    def __init__(self, recogniser: Recogniser) -> None:
        self._pipeline = Pipeline(recogniser)
        self._open: dict[str, _OpenStream] = {}
        # The event loop sets this from its own thread, so it is replaced and never changed.
        self.captures: tuple[EnrollmentCapture, ...] = ()

    def process(self, batch: Batch) -> StepOutput:
        output = StepOutput()
        fed: dict[str, _OpenStream] = {}
        for run, chunk in batch:
            opened = self._open.get(run.name) or self._begin(run)
            if chunk is None:
                fed.pop(run.name, None)
                self._close(opened, output)
                continue
            samples = opened.downmix(decode_pcm(chunk.pcm, run.format).reshape(-1, run.channels))
            opened.skip_to(chunk.offset)
            opened.stream.feed(samples)
            opened.offset = chunk.offset + chunk.frames
            fed[run.name] = opened
            for capture in self.captures:
                capture.add(run, samples)
        if fed:
            self._add(self._pipeline.step(), output)
        for opened in fed.values():
            opened.update_run()
        return output

    def swap(self, recogniser: Recogniser) -> StepOutput:
        output = StepOutput()
        self._pipeline.swap(recogniser)
        self._add(self._pipeline.step(), output)
        for opened in self._open.values():
            opened.update_run()
        return output

    def guest_audio(self, name: str, guest: str) -> Floats:
        if name not in self._open:
            raise SpkdError(f'the stream "{name}" is not live, and guests end with their stream')
        return self._open[name].stream.guest_audio(guest)

    def _begin(self, run: Run) -> _OpenStream:
        stream = self._pipeline.open(run.name, run.number, run.rate, run.first_offset)
        opened = self._open[run.name] = _OpenStream(
            run, stream, run.first_offset, Downmixer(run.rate)
        )
        return opened

    def _close(self, opened: _OpenStream, output: StepOutput) -> None:
        opened.skip_to(opened.run.next_offset)
        events, answer = self._pipeline.close(opened.stream)
        self._add(events, output)
        opened.update_run()
        del self._open[opened.run.name]
        run, dropped_s = opened.run, opened.stream.dropped_s
        result = Result(stream=run.name, run=run.number, dropped_s=dropped_s, **asdict(answer))
        output.results.append((run, result))

    def _add(self, events: list[Fields], output: StepOutput) -> None:
        output.events += [(self._open[event["stream"]].run, event) for event in events]
