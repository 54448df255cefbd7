"""The two clients. Each carries out the same plans, one by blocking and one by awaiting."""

import copy
import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack
from weakref import WeakSet

import httpx

from . import _drivers, _operations
from ._changes import AsyncChanges, Changes
from ._session import Plan, Session
from .options import ChangesOptions, TokenOptions

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(operation: Callable[Concatenate[Session, P], Plan[T]]) -> Callable[Concatenate["Driftline", P], T]:
    @functools.wraps(operation)
    def method(self: "Driftline", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _drivers.run(operation(self._session, *args, **kwargs), self._http.send)

    return method


def _awaiting(
    operation: Callable[Concatenate[Session, P], Plan[T]],
) -> Callable[Concatenate["AsyncDriftline", P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(self: "AsyncDriftline", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _drivers.run_async(operation(self._session, *args, **kwargs), self._http.send)

    return method


class Driftline:
    """A client that threads can share.

    `url` and `key` default to $DRIFTLINE_URL and $DRIFTLINE_KEY. `timeout` is in seconds, for each attempt.
    `transport` is for settings such as a private CA.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        key: str | None = None,
        timeout: float = 30,
        retries: int = 3,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._session = Session(url, key, timeout, retries)
        self._http = httpx.Client(transport=transport)
        self._streams: WeakSet[Changes] = WeakSet()
        self._owns_connections = True

    @property
    def token(self) -> str | None:
        """The newest receipt's token. Reads carry it as `after`, and another process can too."""
        return self._session.token

    def held_to(self, entity: str, **options: Unpack[TokenOptions]) -> Self:
        """A client that reaches only this entity, its descendants and the public types. It shares these connections."""
        held = copy.copy(self)
        held._session = self._session.with_key(self.create_token(entity, **options)["token"])
        held._owns_connections = False
        return held

    def changes(self, **options: Unpack[ChangesOptions]) -> Changes:
        """What goes stale from now on, or from `after`. It is subscribed when this returns; close it when done."""
        stream = Changes(self._session, options, self._http)
        stream._connect()
        self._streams.add(stream)
        return stream

    def close(self) -> None:
        if self._owns_connections:
            for stream in tuple(self._streams):
                stream.close()
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    lookup = _blocking(_operations.lookup)
    batch = _blocking(_operations.batch)
    find = _blocking(_operations.find)
    relation = _blocking(_operations.relation)
    verify = _blocking(_operations.verify)
    invalidate = _blocking(_operations.invalidate)
    context = _blocking(_operations.context)
    add = _blocking(_operations.add)
    add_many = _blocking(_operations.add_many)
    extract = _blocking(_operations.extract)
    get = _blocking(_operations.get)
    list = _blocking(_operations.list_page)
    get_all = _blocking(_operations.get_all)
    history = _blocking(_operations.history)
    search = _blocking(_operations.search)
    lint = _blocking(_operations.lint)
    confirm = _blocking(_operations.confirm)
    dispute = _blocking(_operations.dispute)
    retract = _blocking(_operations.retract)
    erase = _blocking(_operations.erase)
    merge = _blocking(_operations.merge)
    merge_users = _blocking(_operations.merge_users)
    create_token = _blocking(_operations.create_token)


class AsyncDriftline:
    """`Driftline` for asyncio. Use it within one event loop."""

    def __init__(
        self,
        url: str | None = None,
        *,
        key: str | None = None,
        timeout: float = 30,
        retries: int = 3,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._session = Session(url, key, timeout, retries)
        self._http = httpx.AsyncClient(transport=transport)
        self._streams: WeakSet[AsyncChanges] = WeakSet()
        self._owns_connections = True

    @property
    def token(self) -> str | None:
        """The newest receipt's token. Reads carry it as `after`, and another process can too."""
        return self._session.token

    async def held_to(self, entity: str, **options: Unpack[TokenOptions]) -> Self:
        """A client that reaches only this entity, its descendants and the public types. It shares these connections."""
        made = await self.create_token(entity, **options)
        held = copy.copy(self)
        held._session = self._session.with_key(made["token"])
        held._owns_connections = False
        return held

    async def changes(self, **options: Unpack[ChangesOptions]) -> AsyncChanges:
        """What goes stale from now on, or from `after`. It is subscribed when this returns; close it when done."""
        stream = AsyncChanges(self._session, options, self._http)
        await stream._connect()
        self._streams.add(stream)
        return stream

    async def aclose(self) -> None:
        if self._owns_connections:
            for stream in tuple(self._streams):
                await stream.aclose()
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    lookup = _awaiting(_operations.lookup)
    batch = _awaiting(_operations.batch)
    find = _awaiting(_operations.find)
    relation = _awaiting(_operations.relation)
    verify = _awaiting(_operations.verify)
    invalidate = _awaiting(_operations.invalidate)
    context = _awaiting(_operations.context)
    add = _awaiting(_operations.add)
    add_many = _awaiting(_operations.add_many)
    extract = _awaiting(_operations.extract)
    get = _awaiting(_operations.get)
    list = _awaiting(_operations.list_page)
    get_all = _awaiting(_operations.get_all)
    history = _awaiting(_operations.history)
    search = _awaiting(_operations.search)
    lint = _awaiting(_operations.lint)
    confirm = _awaiting(_operations.confirm)
    dispute = _awaiting(_operations.dispute)
    retract = _awaiting(_operations.retract)
    erase = _awaiting(_operations.erase)
    merge = _awaiting(_operations.merge)
    merge_users = _awaiting(_operations.merge_users)
    create_token = _awaiting(_operations.create_token)
