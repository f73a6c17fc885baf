"""The enrolled voices. Each change is live when it is answered."""

from typing import Annotated

import msgspec
from litestar import delete, get, patch, post
from litestar.datastructures import State
from litestar.params import FromPath, QueryParameter

from spkd.voices.names import clean_name
from spkd.voices.records import Enrolment, Speaker
from spkd.web.async_control import call
from spkd.web.errors import refusals
from spkd.web.limits import MAX_JSON_BYTES
from spkd.web.routes.shared import (
    Request,
    SpeakerCount,
    TakesAudio,
    find_speaker,
    require,
    unquoted,
)
from spkd.web.upload import Upload
from spkd_client.wire import Refusal

_ONE = "/v1/speakers/{name:str}"

ExpectedId = Annotated[
    str | None,
    QueryParameter(description="Refuse the change unless this is the id of what it would change"),
]


class NewName(msgspec.Struct):
    name: str


@get("/v1/speakers", responses=refusals())
async def list_speakers() -> list[Speaker]:
    """List everyone who is enrolled, in order of name."""
    return msgspec.convert(await call("speakers"), list[Speaker])


@get(_ONE, responses=refusals(404))
async def get_speaker(name: FromPath[str]) -> Speaker:
    """Find one speaker, whatever the case or Unicode form of the name."""
    return msgspec.convert(await find_speaker(name), Speaker)


@post(_ONE, status_code=200, operation_class=TakesAudio, responses=refusals(408, 413, 422))
async def enroll(
    request: Request,
    state: State,
    name: FromPath[str],
    expected_id: ExpectedId = None,
    at: Annotated[
        float | None,
        QueryParameter(ge=0, description="Of several people, take who talks at this second"),
    ] = None,
    speakers: SpeakerCount = None,
) -> Enrolment:
    """Add a speaker, or more audio to one. An empty `expected_id` expects a new name."""
    require(request, "manage")
    params = {"name": clean_name(unquoted(name)), "expected_id": expected_id}
    if at is not None:
        read = await state.recordings.run("recordings_at", Upload(request), at, speakers)
    elif speakers:
        raise Refusal("bad_message", "`speakers` is for a recording of several people: add `at`")
    else:
        read = await state.clips.run("recordings", Upload(request))
    enrolment = await call("enroll", params | {"recordings": read["recordings"]})
    enrolment["advice"] += read["notes"] + read["warnings"]
    return msgspec.convert(enrolment, Enrolment)


@patch(_ONE, request_max_body_size=MAX_JSON_BYTES, responses=refusals(404, 413, 422))
async def rename(
    request: Request, name: FromPath[str], data: NewName, expected_id: ExpectedId = None
) -> Speaker:
    """Rename a speaker."""
    renamed = await _change(request, "rename", name, expected_id, new_name=data.name)
    return msgspec.convert(renamed, Speaker)


@delete(_ONE, responses=refusals(404, 422))
async def forget(request: Request, name: FromPath[str], expected_id: ExpectedId = None) -> None:
    """Erase a speaker's name, audio and voiceprints."""
    await _change(request, "forget", name, expected_id)


@post(f"{_ONE}/undo", status_code=200, responses=refusals(404, 422))
async def undo(request: Request, name: FromPath[str], expected_id: ExpectedId = None) -> Speaker:
    """Take back the last addition, to which `expected_id` refers, and return what is left."""
    return msgspec.convert(await _change(request, "undo", name, expected_id), Speaker)


async def _change(
    request: Request, method: str, name: str, expected_id: str | None, **params: str
) -> object:
    require(request, "manage")
    speaker = await find_speaker(name)
    return await call(method, {"name": speaker["name"], "expected_id": expected_id, **params})


ROUTES = [list_speakers, get_speaker, enroll, rename, forget, undo]
