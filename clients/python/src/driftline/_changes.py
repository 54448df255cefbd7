"""The changes stream, which outlives its connections."""

import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Self

import httpx
from httpx_sse import EventSource, ServerSentEvent

from . import _drivers, _json
from ._attempts import is_event_stream
from ._session import Plan, Session, backoff
from .errors import DriftlineError
from .events import ChangeEvent
from .options import ChangesOptions


class _Subscription:
    """What both streams keep between connections."""

    def __init__(self, session: Session, options: ChangesOptions) -> None:
        self._session = session
        self._filters = {name: value for name, value in options.items() if name != "after"}
        self._last_event_id = options.get("after")
        self._response: httpx.Response | None = None
        self._closed = False

    @property
    def last_event_id(self) -> str | None:
        """The place after the events given so far. Pass it as `after` to go on in another stream."""
        return self._last_event_id

    def _subscribe(self) -> Plan[None]:
        return self._session.subscribe("/v1/changes", self._filters, self._last_event_id)

    def _resubscribe(self) -> Plan[None]:
        # A replica that stops drops all its subscribers at once.
        yield backoff(0)
        yield from self._subscribe()

    def _begin(self, ready: ServerSentEvent | None) -> None:
        if ready is None:
            raise httpx.RemoteProtocolError("the stream ended before it was ready")
        self._take(ready)

    def _take(self, sent: ServerSentEvent) -> ChangeEvent | None:
        """Moves the place on. An event of any other kind does only that."""
        self._last_event_id = sent.id or self._last_event_id
        match sent.event:
            case "stale":
                return {"event": "stale", "data": _json.loads(sent.data)}
            case "memory":
                return {"event": "memory", "data": _json.loads(sent.data)}
            case "reset":
                return {"event": "reset"}
        return None


class Changes(_Subscription):
    """An iterator of events, for one thread. Any thread may close it.

    It reconnects at its place, so events may repeat but none is lost. If the client's retries run out it raises
    `UnavailableError`, and iterating again tries again.
    """

    def __init__(self, session: Session, options: ChangesOptions, http: httpx.Client) -> None:
        super().__init__(session, options)
        self._http = http
        self._events: Iterator[ServerSentEvent] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> ChangeEvent:
        while not self._closed:
            if self._events is None:
                self._reconnect()
            elif (sent := self._read(self._events)) is None:
                self._disconnect()
            elif event := self._take(sent):
                return event
        self._disconnect()
        raise StopIteration

    def close(self) -> None:
        """Ends the iteration, also one that is waiting."""
        self._closed = True
        if self._response is not None:
            _wake_reader(self._response)
        self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self) -> None:
        _drivers.run(self._subscribe(), self._send)

    def _reconnect(self) -> None:
        try:
            _drivers.run(self._resubscribe(), self._send)
        except (DriftlineError, _ClosedError):
            if not self._closed:
                raise

    def _send(self, request: httpx.Request) -> httpx.Response:
        if self._closed:
            raise _ClosedError
        response = self._response = self._http.send(request, stream=True)
        try:
            if is_event_stream(response):
                events = EventSource(response).iter_sse()
                self._begin(next(events, None))
                self._events = events
            else:
                response.read()
        except BaseException:
            response.close()
            raise
        return response

    def _read(self, events: Iterator[ServerSentEvent]) -> ServerSentEvent | None:
        with suppress(httpx.RequestError):
            return next(events, None)
        return None

    def _disconnect(self) -> None:
        self._events = None
        if self._response is not None:
            self._response.close()


class AsyncChanges(_Subscription):
    """`Changes` for asyncio. Any task may close it, and a cancelled wait loses no event."""

    def __init__(self, session: Session, options: ChangesOptions, http: httpx.AsyncClient) -> None:
        super().__init__(session, options)
        self._http = http
        self._events: AsyncIterator[ServerSentEvent] | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> ChangeEvent:
        while not self._closed:
            if self._events is None:
                await self._reconnect()
            elif (sent := await self._read(self._events)) is None:
                await self._disconnect()
            elif event := self._take(sent):
                return event
        await self._disconnect()
        raise StopAsyncIteration

    async def aclose(self) -> None:
        """Ends the iteration, also one that is waiting."""
        self._closed = True
        await self._disconnect()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _connect(self) -> None:
        await _drivers.run_async(self._subscribe(), self._send)

    async def _reconnect(self) -> None:
        try:
            await _drivers.run_async(self._resubscribe(), self._send)
        except (DriftlineError, _ClosedError):
            if not self._closed:
                raise

    async def _send(self, request: httpx.Request) -> httpx.Response:
        if self._closed:
            raise _ClosedError
        response = self._response = await self._http.send(request, stream=True)
        try:
            if is_event_stream(response):
                events = EventSource(response).aiter_sse()
                self._begin(await anext(events, None))
                self._events = events
            else:
                await response.aread()
        except BaseException:
            await response.aclose()
            raise
        return response

    async def _read(self, events: AsyncIterator[ServerSentEvent]) -> ServerSentEvent | None:
        with suppress(httpx.RequestError):
            return await anext(events, None)
        return None

    async def _disconnect(self) -> None:
        self._events = None
        if self._response is not None:
            await self._response.aclose()


class _ClosedError(Exception):
    """Abandons a reconnection."""


def _wake_reader(response: httpx.Response) -> None:
    """Closing a socket does not wake a thread that is reading it, but a shutdown does."""
    stream = response.extensions.get("network_stream")
    # A finished response, or one over HTTP/2, leaves its connection to others.
    if stream is None or response.is_closed or response.http_version == "HTTP/2":
        return
    with suppress(OSError):
        # Not a TLS socket's own method, which would take its state from under the reader.
        socket.socket.shutdown(stream.get_extra_info("socket"), socket.SHUT_RDWR)
