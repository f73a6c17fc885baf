"""The process behind a JobQueue. It does what the commands do, with the voices kept loaded."""

import hashlib
import os
import pickle
import socket
import sys
import traceback
import warnings
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from spkd.api import Voices
from spkd.offline.batch import FileBatch
from spkd.tracking import Recogniser
from spkd.voices.files import gather
from spkd.voices.records import MAX_ADDITION_S, Recording
from spkd.voices.voiceprints import load_recogniser
from spkd.web.backend import Generation
from spkd_client.errors import LostAudioWarning, SpkdError, UnusedTrackWarning
from spkd_client.messages import Fields
from spkd_client.wire import Refusal

if TYPE_CHECKING:  # The process for clips never needs it.
    from spkd.diarize.chunk import Chunk
    from spkd.diarize.diarizer import Diarizer
    from spkd.diarize.result import Diarization

type _Analysis = tuple[Diarizer, list[Chunk], Diarization]

_SOURCE = "upload"  # in place of a file's name
_CLAIMS_KEPT = 64
_REQUEST_BYTES = 2**16

# Naming one voice after another in a recording need not diarize it again, though the voices change.
_last: dict[tuple[bytes, int | None], _Analysis] = {}


class Jobs:
    """For one generation of the voices."""

    def __init__(self, generation: Generation, longest_s: int) -> None:
        self.generation = generation
        self._longest_s = longest_s
        self._voices = Voices()
        if generation.settings:
            self._voices.settings = generation.settings
        self._claimed = lru_cache(_CLAIMS_KEPT)(self._load_claimed)

    def prepare(self, _: Path) -> Fields:
        return {"speakers": len(self._recogniser.names)}

    def identify(self, audio: Path) -> Fields:
        [(_, answer)] = self._batch(audio).identify(self._recogniser)
        return asdict(answer)

    def verify(self, audio: Path, name: str) -> Fields:
        [(_, result)] = self._batch(audio).verify(self._claimed(name))
        return asdict(result)

    def diarize(self, audio: Path, speakers: int | None) -> Fields:
        """It may take minutes, so it starts again if someone it names is forgotten meanwhile."""
        while True:
            _last.clear()
            *_, result = self._analysis(audio, speakers)
            enrolled = {None, *(speaker.name for speaker in self._voices.speakers())}
            if all(turn["speaker"] in enrolled for turn in result.turns):
                return {"turns": result.turns, "guests": result.guests()}

    def recordings_at(self, audio: Path, time: float, speakers: int | None) -> Fields:
        """For the enrollment of whoever talks at that time."""
        diarizer, chunks, result = self._analysis(audio, speakers)
        sources = self._batch(audio).sources(0)
        samples, advice = diarizer.voice_at(chunks, result, sources, time, MAX_ADDITION_S)
        return {"recordings": [Recording.of(samples, _SOURCE)], "notes": advice}

    def recordings(self, audio: Path) -> Fields:
        """For an enrollment."""
        [recording], notes = gather([audio])
        return {"recordings": [msgspec.structs.replace(recording, source=_SOURCE)], "notes": notes}

    @cached_property
    def _recogniser(self) -> Recogniser:
        return self._voices.recogniser()

    def _load_claimed(self, name: str) -> Recogniser:
        if self._voices.is_remote:
            return self._voices.recogniser(only=name)
        return load_recogniser(self._voices.settings, engine=self._recogniser.engine, only=name)

    def _analysis(self, audio: Path, speakers: int | None) -> _Analysis:
        with audio.open("rb") as file:
            key = hashlib.file_digest(file, "sha256").digest(), speakers
        if key not in _last:
            _last.clear()
            # A new diarizer each time, or it would know guests from someone else's recording.
            diarizer = self._voices.diarizer()
            chunks = diarizer.chunks(self._batch(audio).sources(0), speakers)
            _last[key] = diarizer, chunks, diarizer.diarize_chunks(chunks, _SOURCE, speakers)
        return _last[key]

    def _batch(self, audio: Path) -> FileBatch:
        return FileBatch([audio], longest_s=self._longest_s)


def _outcome(jobs: Jobs, job: str, audio: Path, arguments: tuple[object, ...]) -> Fields:
    def reworded(message: object) -> str:
        return str(message).replace(str(audio), "the body")

    try:
        with warnings.catch_warnings(record=True, action="ignore") as caught:
            for category in (LostAudioWarning, UnusedTrackWarning):
                warnings.simplefilter("always", category)
            value = getattr(jobs, job)(audio, *arguments)
        return {"value": value | {"warnings": [reworded(each.message) for each in caught or ()]}}
    except SpkdError as error:
        code = "bad_audio" if str(audio) in str(error) else "refused"
        return {"refusal": (error.code if isinstance(error, Refusal) else code, reworded(error))}
    except Exception:
        return {"failure": traceback.format_exc()}


def _serve(server: socket.socket, longest_s: int) -> None:
    jobs = None
    with suppress(EOFError, ConnectionError):  # The server has gone.
        while True:
            request, descriptors, *_ = socket.recv_fds(server, _REQUEST_BYTES, 1)
            (generation, job, arguments), [descriptor] = pickle.loads(request), descriptors
            if jobs is None or jobs.generation != generation:
                jobs = Jobs(generation, longest_s)
            outcome = _outcome(jobs, job, Path(f"/dev/fd/{descriptor}"), arguments)
            os.close(descriptor)
            server.sendall(pickle.dumps(outcome))


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
