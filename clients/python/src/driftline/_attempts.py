"""What came of one attempt: the answer, or a failure and what it allows."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any, cast

import httpx

from . import _json
from .errors import ProblemError, error_for
from .types import Problem

_TRANSIENT = {429, 502, 503, 504}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# The server's failures that come before any commit. Any other 5xx, such as a gateway's, may follow one.
_NOT_COMMITTED = {"store_unavailable", "source_unavailable", "not_fresh", "overloaded", "extraction_failed"}


@dataclass(frozen=True)
class Failure:
    error: Exception
    may_have_committed: bool
    transient: bool
    retry_after: float | None = None


Outcome = dict[str, Any] | Failure
Judge = Callable[[httpx.Response], Outcome]


def unanswered(error: httpx.RequestError) -> Failure:
    return Failure(error, may_have_committed=not isinstance(error, _NEVER_SENT), transient=True)


def answered(response: httpx.Response) -> Outcome:
    body = _object_in(response)
    return body if response.is_success and body is not None else _failure(response)


def confirmed(response: httpx.Response) -> Outcome:
    outcome = answered(response)
    return outcome if isinstance(outcome, Failure) or "receipt" in outcome else _failure(response)


def settled(response: httpx.Response) -> Outcome:
    """Each of a batch's writes must have been saved or refused."""
    outcome = answered(response)
    if isinstance(outcome, Failure):
        return outcome
    if "results" not in outcome:
        return _failure(response)
    for problem in (result["error"] for result in outcome["results"] if "error" in result):
        # While the store fails, it cannot say whether an earlier attempt saved the item. A source has no such part.
        if problem["status"] >= 500 and problem["code"] != "source_unavailable":
            return Failure(error_for(problem), may_have_committed=True, transient=problem["status"] in _TRANSIENT)
    return outcome


def extracted(response: httpx.Response) -> Outcome:
    outcome = answered(response)
    if not isinstance(outcome, Failure):
        return outcome if "results" in outcome else _failure(response)
    # The store may fail between two of its commits.
    is_midway = isinstance(outcome.error, ProblemError) and outcome.error.code == "store_unavailable"
    return replace(outcome, may_have_committed=outcome.may_have_committed or is_midway)


def streaming(response: httpx.Response) -> Outcome:
    return {} if is_event_stream(response) else _failure(response)


def is_event_stream(response: httpx.Response) -> bool:
    content_type: str = response.headers.get("Content-Type", "")
    return response.is_success and content_type.startswith("text/event-stream")


def _failure(response: httpx.Response) -> Failure:
    body = _object_in(response) or {}
    error: Exception = ValueError(f"HTTP {response.status_code}, with a body that is not Driftline's")
    code = None
    if {"status", "code", "detail"} <= body.keys():
        error = error_for(cast(Problem, body))
        code = body["code"]
    return Failure(
        error,
        may_have_committed=not response.is_client_error and code not in _NOT_COMMITTED,
        # `not_fresh` is the verdict that the caller asked for, and the server has already tried the source.
        transient=response.status_code in _TRANSIENT and code != "not_fresh",
        retry_after=_retry_after(response),
    )


def _object_in(response: httpx.Response) -> dict[str, Any] | None:
    try:
        body = _json.loads(response.content)
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def _retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("Retry-After", "")
    try:
        return float(text) if text.isdecimal() else max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    except ValueError:
        return None
