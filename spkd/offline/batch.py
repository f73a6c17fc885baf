"""Run audio files through one pipeline, many at a time, in constant memory."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import av

from spkd.dsp import FRAME_S
from spkd.offline.verification import Verification
from spkd.stamper import Stamper
from spkd.tracking import Answer, Pipeline, Recogniser, Stream
from spkd_client import limits, wire
from spkd_client.audiofile import open_file, read_chunks
from spkd_client.containers import open_container
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields

if TYPE_CHECKING:
    from spkd.diarize.diarizer import Diarizer
    from spkd.diarize.result import Diarization
    from spkd.diarize.sources import Source

MAX_FILE_HOURS = 100
_FILES_AT_ONCE = 32
_STEP_S = 128  # of audio in one step, shared among the open files


def _raise(error: SpkdError) -> None:
    raise error


@dataclass(frozen=True)
class FileBatch:
    """Files to analyse. One that cannot be read goes to `on_error`, and has no answer."""

    paths: Sequence[Path]
    channel: int | None = None
    progress: Callable[[float, float], None] | None = None  # in files, and parts of files
    on_error: Callable[[SpkdError], None] = _raise
    longest_s: int = field(default_factory=lambda: MAX_FILE_HOURS * 3600)

    def identify(self, recogniser: Recogniser) -> Iterator[tuple[Path, Answer]]:
        """One answer for each whole file, in order."""
        waiting: dict[int, Answer | None] = {}
        due = 0
        for _, answers in self._steps(Pipeline(recogniser, live=False)):
            waiting |= answers
            while due in waiting:
                if answer := waiting.pop(due):
                    yield self.paths[due], answer
                due += 1

    def verify(self, recogniser: Recogniser) -> Iterator[tuple[Path, Verification]]:
        """Whether each file is the one person whom the recogniser knows."""
        [name] = recogniser.names
        return ((path, Verification.of(name, answer)) for path, answer in self.identify(recogniser))

    def label(self, recogniser: Recogniser) -> Iterator[Fields]:
        """The events that a daemon would publish if each file were a stream."""
        stamper, epoch = Stamper(), time.time()
        for events, _ in self._steps(Pipeline(recogniser, live=True)):
            for event in events:
                yield stamper.stamp(event, epoch)

    def diarize(
        self, diarizer: Diarizer, speakers: int | None = None
    ) -> Iterator[tuple[Path, Diarization]]:
        """One result for each whole file, in order."""
        for index, name in enumerate(stream_names(self.paths)):
            try:
                yield self.paths[index], diarizer.diarize(self.sources(index), name, speakers)
            except SpkdError as error:
                self.on_error(error)

    def sources(self, index: int) -> Iterator[Source]:
        """Those of one file, with progress."""
        from spkd.diarize.sources import read_sources

        path = self.paths[index]
        claimed_s = _claimed_s(path)
        for source in read_sources(path, self.channel):
            self.check_length(path, max(claimed_s, read_s := source.start * FRAME_S))
            if self.progress:
                self.progress(index + read_s / max(claimed_s, read_s, 1), len(self.paths))
            yield source

    def check_length(self, path: Path, seconds: float) -> None:
        if seconds > (most := self.longest_s):
            limit = f"{most // 3600} hours" if most > 3600 else f"{most // 60} minutes"
            raise wire.Refusal("too_large", f"{path} is longer than {limit}; split it")

    def _steps(self, pipeline: Pipeline) -> Iterator[tuple[list[Fields], dict[int, Answer | None]]]:
        """Each step's events, and the answers for the files that ended in it, by position."""
        queue = enumerate(zip(self.paths, stream_names(self.paths), strict=True))
        open_files: dict[int, _FileStream] = {}
        done = 0
        while done < len(self.paths):
            for index, (path, name) in itertools.islice(queue, _FILES_AT_ONCE - len(open_files)):
                open_files[index] = _FileStream(pipeline, path, name, self)
            for file in open_files.values():
                file.feed(_STEP_S // len(open_files))
            events = pipeline.step()
            answers: dict[int, Answer | None] = {}
            for index in [index for index, file in open_files.items() if file.is_over]:
                file = open_files.pop(index)
                last_events, answers[index] = file.close()
                events += last_events
                if file.error:
                    self.on_error(file.error)
            done += len(answers)
            if self.progress:
                self.progress(
                    done + sum(p.share_done for p in open_files.values()), len(self.paths)
                )
            yield events, answers


def stream_names(paths: Sequence[Path]) -> list[str]:
    """Each file's stem, made a valid stream name; repeats get -2, -3 and so on."""
    stems = [wire.make_stream_name(path.stem) for path in paths]
    taken, repeats, names = set(stems), Counter[str](), []
    for stem in stems:
        name = stem
        while repeats[stem] and name in taken:
            repeats[stem] += 1
            suffix = f"-{repeats[stem]}"
            name = stem[: limits.MAX_STREAM_NAME - len(suffix)] + suffix
        repeats[stem] = repeats[stem] or 1
        taken.add(name)
        names.append(name)
    return names


class _FileStream:
    """One file on its way into a stream, which opens once the file's rate is known."""

    def __init__(self, pipeline: Pipeline, path: Path, name: str, batch: FileBatch) -> None:
        self._pipeline, self._path, self._name, self._batch = pipeline, path, name, batch
        self._chunks = read_chunks(path, batch.channel)  # up to a second each
        self._stream: Stream | None = None
        self._fed_s = 0
        self._claimed_s: float | None = None
        self.is_over = False
        self.error: SpkdError | None = None

    @property
    def share_done(self) -> float:
        return min(self._fed_s / self._claimed_s, 1) if self._claimed_s else 0

    def feed(self, seconds: int) -> None:
        try:
            goal_s = self._fed_s + seconds
            for rate, samples in itertools.islice(self._chunks, seconds):
                self._stream = self._stream or self._pipeline.open(self._name, rate=rate)
                self._stream.feed(samples)
                self._fed_s += 1
            self.is_over = self._fed_s < goal_s
            if self._fed_s > self._batch.longest_s or not self.is_over:
                self._check_length()
        except SpkdError as error:
            self.is_over, self.error = True, error

    def close(self) -> tuple[list[Fields], Answer | None]:
        if not self._stream:
            return [], None
        events, answer = self._pipeline.close(self._stream)
        return events, None if self.error else answer

    def _check_length(self) -> None:
        if self._claimed_s is None:  # Asked late, so that a short file is opened only once.
            self._claimed_s = _claimed_s(self._path)
        self._batch.check_length(self._path, max(self._claimed_s, self._fed_s))


def _claimed_s(path: Path) -> float:
    """The length in a file's header, or 0. A pipe is left unread."""
    if path.is_file():
        with suppress(av.FFmpegError), open_file(path) as file, open_container(file, {}) as opened:
            return (opened.duration or 0) / av.time_base
    return 0
