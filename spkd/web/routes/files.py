"""Questions about a whole file."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict

from litestar import post
from litestar.datastructures import State
from litestar.params import FromPath

from spkd.offline.verification import Verification
from spkd.tracking import Answer
from spkd.web.errors import refusals
from spkd.web.routes.shared import Request, SpeakerCount, TakesAudio, find_speaker, require
from spkd.web.upload import Upload
from spkd_client.messages import Decibels, Probability, Seconds


@dataclass(frozen=True)
class IdentifyAnswer(Answer):
    warnings: list[str] = field(default_factory=list)  # about audio that could not be decoded


@dataclass(frozen=True)
class VerifyAnswer(Verification):
    warnings: list[str]


class RecordedTurn(TypedDict):
    type: Literal["turn"]
    stream: str
    start: Seconds
    end: Seconds
    state: Literal["listening", "unknown", "known"]
    speaker: str | None
    guest: str | None
    confidence: Probability
    level_db: Decibels


@dataclass(frozen=True)
class DiarizeAnswer:
    turns: list[RecordedTurn]
    guests: dict[str, float | None]  # a time at which each talks alone, by which to enroll them
    warnings: list[str]


@post(
    "/v1/identify",
    status_code=200,
    operation_class=TakesAudio,
    responses=refusals(408, 413, 422),
)
async def identify(request: Request, state: State) -> IdentifyAnswer:
    """Say who speaks in a file. The answer is about the person in front."""
    require(request, "send")
    return IdentifyAnswer(**await state.clips.run("identify", Upload(request)))


@post(
    "/v1/verify/{name:str}",
    status_code=200,
    operation_class=TakesAudio,
    responses=refusals(404, 408, 413, 422),
)
async def verify(request: Request, state: State, name: FromPath[str]) -> VerifyAnswer:
    """Say whether a file is this person. It is no lock: a recording of them passes too."""
    require(request, "send")
    speaker = await find_speaker(name)
    return VerifyAnswer(**await state.clips.run("verify", Upload(request), speaker["name"]))


@post(
    "/v1/diarize",
    status_code=200,
    operation_class=TakesAudio,
    responses=refusals(408, 413, 422),
)
async def diarize(request: Request, state: State, speakers: SpeakerCount = None) -> DiarizeAnswer:
    """Say who spoke when in a whole recording. Enrolled people get their names."""
    require(request, "send")
    return DiarizeAnswer(**await state.recordings.run("diarize", Upload(request), speakers))


ROUTES = [identify, verify, diarize]
