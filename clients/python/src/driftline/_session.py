"""Retries, outcomes and the receipt token, with no I/O.

A `Plan` is a generator. It yields a request to send, and is resumed with the response or the transport's error; or it
yields seconds to wait. The two clients differ only in how they carry those out.
"""

import copy
import os
import random
import threading
from collections.abc import Generator, Mapping
from datetime import datetime
from typing import Any, TypeVar, cast

import httpx

from . import _attempts, _json
from ._attempts import Failure, Judge
from .errors import OutcomeUnknownError, ProblemError, UnavailableError
from .types import Problem

T = TypeVar("T")
Reply = httpx.Response | httpx.RequestError
Plan = Generator[httpx.Request | float, Reply | None, T]

_DEFAULT_URL = "http://127.0.0.1:7410"
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 30.0
# The server writes to an idle stream this often.
_KEEP_ALIVE = 15.0


class Session:
    def __init__(self, url: str | None, key: str | None, timeout: float, retries: int) -> None:
        self._url = (url or os.environ.get("DRIFTLINE_URL") or _DEFAULT_URL).rstrip("/")
        if not self._url.startswith(("http://", "https://")):
            raise ValueError("the URL must start with http:// or https://")
        if retries < 0:
            raise ValueError("retries cannot be negative")
        key = os.environ.get("DRIFTLINE_KEY") if key is None else key
        self._headers = {"Authorization": f"Bearer {_header('the key', key.strip())}"} if key else {}
        self._timeout = httpx.Timeout(timeout)
        self._retries = retries
        self._lock = threading.Lock()
        self.token: str | None = None

    def with_key(self, key: str) -> "Session":
        """One with the same settings, which has seen the same writes."""
        other = copy.copy(self)
        other._headers = {"Authorization": f"Bearer {_header('the key', key)}"}
        other._lock = threading.Lock()
        return other

    def carrying(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return given({**options, "after": options.get("after") or self.token})

    def get(self, path: str, options: Mapping[str, Any]) -> Plan[Any]:
        return self.get_as_is(path, self.carrying(options))

    def get_as_is(self, path: str, options: Mapping[str, Any]) -> Plan[Any]:
        """Adds no `after`, which a few routes do not take."""
        query = {name: _parameter(name, value) for name, value in given(options).items()}
        return self._read(self._request("GET", path, query=query), query.get("after"))

    def ask(self, path: str, body: Mapping[str, Any], after: str | None = None) -> Plan[Any]:
        """A POST that changes nothing. `after` is the token that the body carries."""
        return self._read(self._request("POST", path, body=body), after)

    def write(self, path: str, body: Mapping[str, Any], idempotency_key: str | None = None) -> Plan[Any]:
        request = self._write_request(path, body, idempotency_key)
        answer = yield from self._exchange(request, _attempts.confirmed, writes=True)
        self._advance(answer["receipt"]["token"])
        return answer

    def write_many(self, path: str, body: Mapping[str, Any], idempotency_key: str) -> Plan[Any]:
        """A write whose `results` each commit or fail by themselves. It is sent again until each is settled."""
        request = self._write_request(path, body, idempotency_key)
        answer = yield from self._exchange(request, _attempts.settled, writes=True)
        self._advance_past(answer["results"])
        return answer

    def write_extracted(self, path: str, body: Mapping[str, Any]) -> Plan[Any]:
        """A write that is not repeated once it may have committed, since a model need not answer alike twice."""
        request = self._request("POST", path, body=given(body))
        answer = yield from self._exchange(request, _attempts.extracted, writes=True, repeatable=False)
        self._advance_past(answer["results"])
        return answer

    def subscribe(self, path: str, filters: Mapping[str, Any], last_event_id: str | None) -> Plan[None]:
        """Ends once a response is an event stream, which whoever sent the request goes on to read."""
        request = self._request("GET", path, query=given(filters))
        request.headers["Accept"] = "text/event-stream"
        if last_event_id is not None:
            request.headers["Last-Event-ID"] = _header("after", last_event_id)
        if self._timeout.read is not None:
            request.extensions["timeout"]["read"] = self._timeout.read + _KEEP_ALIVE
        yield from self._exchange(request, _attempts.streaming, writes=False)

    def notice(self, problem: Problem, after: str | None) -> None:
        """Drops a token that a restore has undone. Kept, it would fail every later read."""
        with self._lock:
            if problem["code"] == "unknown_token" and after == self.token:
                self.token = None

    def _advance(self, token: str) -> None:
        with self._lock:
            # Answers can arrive out of order, and a repeated key brings back an old receipt.
            if self.token is None or _position(token) > _position(self.token):
                self.token = token

    def _advance_past(self, results: list[dict[str, Any]]) -> None:
        for result in results:
            if "receipt" in result:
                self._advance(result["receipt"]["token"])

    def _write_request(self, path: str, body: Mapping[str, Any], idempotency_key: str | None) -> httpx.Request:
        request = self._request("POST", path, body=given(body))
        if idempotency_key is not None:
            request.headers["Idempotency-Key"] = _header("idempotency_key", idempotency_key)
        return request

    def _read(self, request: httpx.Request, after: str | None) -> Plan[Any]:
        try:
            return (yield from self._exchange(request, _attempts.answered, writes=False))
        except ProblemError as error:
            self.notice(error.problem, after)
            raise

    def _request(
        self, method: str, path: str, query: dict[str, str] | None = None, body: object = None
    ) -> httpx.Request:
        content = None if body is None else _json.dumps(body)
        headers = {**self._headers, "Content-Type": "application/json"} if content else self._headers
        url = self._url + path
        extensions = {"timeout": self._timeout.as_dict()}
        return httpx.Request(method, url, params=query, content=content, headers=headers, extensions=extensions)

    def _exchange(
        self, request: httpx.Request, judge: Judge, writes: bool, repeatable: bool = True
    ) -> Plan[dict[str, Any]]:
        in_doubt = False
        for attempt in range(self._retries + 1):
            reply = cast(Reply, (yield request))
            outcome = _attempts.unanswered(reply) if isinstance(reply, httpx.RequestError) else judge(reply)
            if not isinstance(outcome, Failure):
                return _json.with_float_weights(outcome)
            failure = outcome.error
            transient = outcome.transient
            in_doubt |= outcome.may_have_committed
            wait = outcome.retry_after or backoff(attempt)
            if in_doubt and not repeatable:
                break
            if not transient or wait > _LONGEST_WAIT or attempt == self._retries:
                break
            yield wait

        cause = f"{type(failure).__name__}: {failure}"
        # A refusal of a retry does not show that an earlier attempt failed.
        if writes and in_doubt:
            advice = "it is safe to send it again" if repeatable else "sent again, it may be saved in other words too"
            message = f"it is not known whether the write committed ({cause}); {advice}"
            raise OutcomeUnknownError(message, request.headers.get("Idempotency-Key")) from failure
        if isinstance(failure, ProblemError) and not transient:
            raise failure
        raise UnavailableError(f"no usable answer from {request.url.netloc.decode()} ({cause})") from failure


def backoff(attempt: int) -> float:
    return min(_FIRST_WAIT * 2.0 ** min(attempt, 8), _LONGEST_WAIT) * random.uniform(0.5, 1)


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _header(name: str, value: str) -> str:
    if not (value and value.isascii() and value.isprintable() and value == value.strip()):
        raise ValueError(f"{name} must be printable ASCII, with no space at either end")
    return value


def _parameter(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, datetime):
        return _json.dumps(value).strip('"')
    if name == "fields":
        if any("," in field for field in value):
            raise ValueError("a URL cannot name a field that has a comma; use batch()")
        return ",".join(value)
    return _json.dumps(value)


def _position(token: str) -> int:
    return int(token.partition("-")[0])
