"""Every failure as JSON with a `code` and a `reason`."""

from typing import Any

import msgspec
from litestar import Request, Response
from litestar.exceptions import HTTPException
from litestar.openapi.datastructures import ResponseSpec

from spkd_client.errors import SpkdError
from spkd_client.wire import Refusal

_STATUSES = {
    400: ("bad_message", "bad_name"),
    401: ("unauthorized",),
    403: ("forbidden",),
    404: ("not_found",),
    405: ("bad_method",),
    408: ("timeout",),
    413: ("too_large",),
    422: ("refused", "bad_audio"),
    500: ("internal",),
    503: ("busy", "unavailable"),
}
_STATUS_OF = {code: status for status, codes in _STATUSES.items() for code in codes}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(msgspec.Struct):
    code: str  # for programs
    reason: str  # for people

    @property
    def status(self) -> int:
        return _STATUS_OF.get(self.code, 422)

    @property
    def headers(self) -> dict[str, str]:
        return _HEADERS.get(self.status, {})


def problem_of(error: Exception) -> Problem:
    match error:
        case Refusal():
            return Problem(error.code, str(error))
        case SpkdError():
            return Problem("refused", str(error))
        case HTTPException(status_code=404 | 405 as status):
            return Problem(_STATUSES[status][0], "there is no such route: see /openapi.json")
        case HTTPException(status_code=status) if status < 500:
            faults = error.extra if isinstance(error.extra, list) else []
            reason = "; ".join(f"{each.get('key')}: {each['message']}" for each in faults)
            code = "too_large" if status == 413 else "bad_message"
            return Problem(code, (reason or error.detail)[:300])
    return Problem("internal", "the daemon failed at this: see its log")


def respond_to(request: Request[Any, Any, Any], error: Exception) -> Response[Problem]:
    if (problem := problem_of(error)).code == "internal":
        request.app.state.backend.log_failure(error)
    headers = problem.headers | (getattr(error, "headers", None) or {})
    return Response(problem, status_code=problem.status, headers=headers)


def refusals(*statuses: int) -> dict[int, ResponseSpec]:
    """For a route's description: these, and those that any route with a token can give."""
    return {
        status: ResponseSpec(Problem, False, " or ".join(f"`{c}`" for c in _STATUSES[status]))
        for status in sorted({400, 401, 403, 503, *statuses})
    }
