"""Retries, outcomes and the receipt token, with no I/O.

A `Plan` is a generator. It yields a request to send, and is resumed with the response or the transport's error; or it
yields seconds to wait. The two clients differ only in how they carry those out.
"""

import copy
import os
import random
import threading
import time
from collections.abc import Generator, Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar, cast

import httpx

from . import _json
from .errors import OutcomeUnknownError, ProblemError, UnavailableError, error_for
from .types import Problem

T = TypeVar("T")
Reply = httpx.Response | httpx.RequestError
Plan = Generator[httpx.Request | float, Reply | None, T]

_DEFAULT_URL = "http://127.0.0.1:7410"
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 30.0
_TRANSIENT = {429, 502, 503, 504}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# The server's failures that come before any commit. Any other 5xx, such as a gateway's, may follow one.
_NOT_COMMITTED = {"store_unavailable", "source_unavailable", "not_fresh"}


class Session:
    def __init__(self, url: str | None, key: str | None, timeout: float, retries: int) -> None:
        self._url = (url or os.environ.get("DRIFTLINE_URL") or _DEFAULT_URL).rstrip("/")
        if not self._url.startswith(("http://", "https://")):
            raise ValueError("the URL must start with http:// or https://")
        if retries < 0:
            raise ValueError("retries cannot be negative")
        key = os.environ.get("DRIFTLINE_KEY") if key is None else key
        self._headers = {"Authorization": f"Bearer {_header('the key', key.strip())}"} if key else {}
        self._extensions = {"timeout": httpx.Timeout(timeout).as_dict()}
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
        query = {name: _parameter(name, value) for name, value in self.carrying(options).items()}
        return self._read(self._request("GET", path, query=query), query.get("after"))

    def ask(self, path: str, body: Mapping[str, Any], after: str | None = None) -> Plan[Any]:
        """A POST that changes nothing. `after` is the token that the body carries."""
        return self._read(self._request("POST", path, body=body), after)

    def write(self, path: str, body: Mapping[str, Any], idempotency_key: str | None = None) -> Plan[Any]:
        request = self._request("POST", path, body=given(body))
        if idempotency_key is not None:
            request.headers["Idempotency-Key"] = _header("idempotency_key", idempotency_key)
        answer = yield from self._exchange(request, writes=True)
        token = answer["receipt"]["token"]
        with self._lock:
            # Answers can arrive out of order, and a repeated key brings back an old receipt.
            if self.token is None or _position(token) > _position(self.token):
                self.token = token
        return answer

    def notice(self, problem: Problem, after: str | None) -> None:
        """Drops a token that a restore has undone. Kept, it would fail every later read."""
        with self._lock:
            if problem["code"] == "unknown_token" and after == self.token:
                self.token = None

    def _read(self, request: httpx.Request, after: str | None) -> Plan[Any]:
        try:
            return (yield from self._exchange(request, writes=False))
        except ProblemError as error:
            self.notice(error.problem, after)
            raise

    def _request(
        self, method: str, path: str, query: dict[str, str] | None = None, body: object = None
    ) -> httpx.Request:
        content = None if body is None else _json.dumps(body)
        headers = {**self._headers, "Content-Type": "application/json"} if content else self._headers
        url = self._url + path
        return httpx.Request(method, url, params=query, content=content, headers=headers, extensions=self._extensions)

    def _exchange(self, request: httpx.Request, writes: bool) -> Plan[dict[str, Any]]:
        in_doubt = False
        for attempt in range(self._retries + 1):
            reply = cast(Reply, (yield request))
            failure: Exception
            wait: float | None = min(_FIRST_WAIT * 2 ** min(attempt, 8), _LONGEST_WAIT) * random.uniform(0.5, 1)
            if isinstance(reply, httpx.RequestError):
                failure = reply
                in_doubt |= not isinstance(reply, _NEVER_SENT)
            else:
                body = _object_in(reply)
                if reply.is_success and body is not None and (not writes or "receipt" in body):
                    return _json.with_float_weights(body)
                failure = _failure(reply, body)
                code = failure.code if isinstance(failure, ProblemError) else None
                in_doubt |= not reply.is_client_error and code not in _NOT_COMMITTED
                # `not_fresh` is the verdict that the caller asked for, and the server has already tried the source.
                transient = reply.status_code in _TRANSIENT and code != "not_fresh"
                wait = (_retry_after(reply) or wait) if transient else None
            if wait is None or wait > _LONGEST_WAIT or attempt == self._retries:
                break
            yield wait

        cause = f"{type(failure).__name__}: {failure}"
        # A refusal of a retry does not show that an earlier attempt failed.
        if writes and in_doubt:
            message = f"it is not known whether the write committed ({cause}); it is safe to send it again"
            raise OutcomeUnknownError(message, request.headers.get("Idempotency-Key")) from failure
        if isinstance(failure, ProblemError) and (failure.status not in _TRANSIENT or failure.code == "not_fresh"):
            raise failure
        raise UnavailableError(f"no usable answer from {request.url.netloc.decode()} ({cause})") from failure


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


def _object_in(response: httpx.Response) -> dict[str, Any] | None:
    try:
        body = _json.loads(response.content)
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def _failure(response: httpx.Response, body: dict[str, Any] | None) -> Exception:
    if body is not None and {"status", "code", "detail"} <= body.keys():
        return error_for(cast(Problem, body))
    return ValueError(f"HTTP {response.status_code}, with a body that is not Driftline's")


def _retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("Retry-After", "")
    try:
        return float(text) if text.isdecimal() else max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    except ValueError:
        return None
