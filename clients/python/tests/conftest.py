import asyncio
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, Self, cast

import pytest
from servers import PATIENCE, Proxy, Server, proxying, serving

from driftline import AsyncChanges, AsyncDriftline, Driftline
from driftline.events import ChangeEvent

Connect = Callable[..., Driftline]


class Awaited:
    """Lets the tests of the blocking client drive the async one."""

    def __init__(self, client: AsyncDriftline, runner: asyncio.Runner) -> None:
        self._client = client
        self._runner = runner

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._client, name)
        return (lambda *args, **kwargs: self._runner.run(member(*args, **kwargs))) if callable(member) else member

    def changes(self, **options: Any) -> "AwaitedChanges":
        return AwaitedChanges(self._runner.run(self._client.changes(**options)), self._runner)


class AwaitedChanges:
    def __init__(self, stream: AsyncChanges, runner: asyncio.Runner) -> None:
        self._stream = stream
        self._runner = runner

    @property
    def last_event_id(self) -> str | None:
        return self._stream.last_event_id

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> ChangeEvent:
        return self._runner.run(asyncio.wait_for(anext(self._stream), PATIENCE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.run(self._stream.aclose())


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with serving(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def proxy(server: Server) -> Iterator[Proxy]:
    with proxying(server.url) as proxy:
        yield proxy


@pytest.fixture(params=["sync", "async"])
def connect(request: pytest.FixtureRequest) -> Iterator[Connect]:
    with asyncio.Runner() as runner, ExitStack() as stack:

        def connect(url: str, **settings: Any) -> Driftline:
            if request.param == "sync":
                return stack.enter_context(Driftline(url, **settings))
            client = AsyncDriftline(url, **settings)
            stack.callback(lambda: runner.run(client.aclose()))
            return cast(Driftline, Awaited(client, runner))

        yield connect


@pytest.fixture
def client(connect: Connect, server: Server) -> Driftline:
    return connect(server.url)


@pytest.fixture
def user() -> str:
    return f"user {uuid.uuid4().hex} &=+/é"
