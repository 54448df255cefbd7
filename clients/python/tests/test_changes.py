import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import Connect
from relay import Relay, relaying
from servers import PATIENCE, Server, serving, wait_until

from driftline import (
    AsyncDriftline,
    BadRequestError,
    Changes,
    Driftline,
    ForbiddenError,
    UnavailableError,
    _session,
)


@pytest.fixture
def relay(server: Server) -> Iterator[Relay]:
    with relaying(server.url) as relay:
        yield relay


def next_entity(stream: Changes, *among: str) -> str:
    """Passes over what other tests have left to be told, and over notices of an entity's children."""
    for change in stream:
        if change["event"] == "stale" and change["data"].get("entity") in among and "relation" not in change["data"]:
            return change["data"]["entity"]
    raise AssertionError("the stream ended")


def test_a_change_names_the_entity_and_then_its_memory(client: Driftline, server: Server) -> None:
    customer, other = server.new_customer(), server.new_customer()
    saved = client.add("Is on Growth.", about=customer)
    with client.changes(about=customer) as stream:
        server.set_plan(customer, "Enterprise")
        client.invalidate([other, customer])
        assert next_entity(stream, customer, other) == customer
        dirtied = next(change["data"] for change in stream if change["event"] == "memory")
    assert (dirtied["memory"], dirtied["about"], dirtied["cause"]["entity"]) == (saved["id"], customer, customer)


def test_a_stream_for_a_user_leaves_out_the_memories_of_others(client: Driftline, user: str) -> None:
    ids = [client.add("Prefers post.", user_id=name)["id"] for name in (f"not {user}", user)]
    with client.changes(user_id=user) as stream:
        for id in ids:
            client.retract(id)
        assert next(change for change in stream if change["event"] == "stale")["data"] == {"memory": ids[1]}


def test_nothing_is_lost_while_the_server_is_out_of_reach(
    connect: Connect, client: Driftline, server: Server, relay: Relay
) -> None:
    customer = server.new_customer()
    with connect(relay.url, retries=1).changes(about=customer) as stream:
        relay.down = True
        relay.cut()
        client.invalidate([customer])
        with pytest.raises(UnavailableError):
            next(stream)

        relay.down = False
        place = stream.last_event_id
        assert next_entity(stream, customer) == customer
    assert f"Last-Event-ID: {place}\r\n".encode() in relay.requests[-1]


def test_a_commit_that_is_cut_short_is_told_again(
    connect: Connect, client: Driftline, server: Server, relay: Relay
) -> None:
    first, second = sorted([server.new_customer(), server.new_customer()])
    with connect(relay.url).changes() as stream:
        relay.cut_after = f'"entity":"{second}'.encode()
        client.invalidate([first, second])
        assert next_entity(stream, second) == second
    assert len(relay.requests) == 2


def test_a_stream_that_ends_before_it_is_ready_is_tried_again(connect: Connect, relay: Relay) -> None:
    relay.cut_after = b"event: rea"
    with connect(relay.url).changes() as stream:
        assert stream.last_event_id is not None
    assert len(relay.requests) == 2


def test_a_silent_connection_is_replaced(
    connect: Connect, client: Driftline, server: Server, relay: Relay, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(_session, "_KEEP_ALIVE", 0)
    customer = server.new_customer()
    with connect(relay.url, timeout=1).changes(about=customer) as stream:
        relay.stall()
        client.invalidate([customer])
        assert next_entity(stream, customer) == customer


def test_another_stream_goes_on_from_the_place(client: Driftline, server: Server) -> None:
    customer = server.new_customer()
    with client.changes() as stream:
        place = stream.last_event_id
    client.invalidate([customer])
    with client.changes(after=place) as stream:
        assert next_entity(stream, customer) == customer


def test_a_place_that_the_log_lacks_gives_a_reset(connect: Connect, relay: Relay, tmp_path: Path) -> None:
    connect(relay.upstream).invalidate(["customer:404"])
    with connect(relay.url).changes(about="customer:405") as stream, serving(tmp_path) as other:
        relay.upstream = other.url
        relay.cut()
        assert next(stream) == {"event": "reset"}
        connect(other.url).invalidate(["customer:405"])
        assert next_entity(stream, "customer:405") == "customer:405"


def test_a_refusal_is_raised_at_once(client: Driftline, connect: Connect, server: Server) -> None:
    with pytest.raises(BadRequestError, match="Last-Event-ID"):
        client.changes(after="yesterday")
    held = connect(server.url, key=client.create_token("customer:1")["token"])
    with pytest.raises(ForbiddenError):
        held.changes(about=server.new_customer())


@pytest.mark.parametrize("closed", ["stream", "client"])
def test_another_thread_ends_a_waiting_stream(server: Server, relay: Relay, closed: str) -> None:
    with Driftline(relay.url, timeout=2 * PATIENCE) as client, ThreadPoolExecutor() as threads:
        stream = client.changes(about=server.new_customer())
        # Not even a keep-alive will wake the reader.
        relay.stall()
        reading = threads.submit(list, stream)
        wait_until(reading.running)
        (stream if closed == "stream" else client).close()
        assert reading.result(PATIENCE) == []
        wait_until(lambda: not relay.connections)
    assert len(relay.requests) == 1


@pytest.mark.parametrize("closed", ["stream", "client"])
def test_another_task_ends_a_waiting_stream(server: Server, relay: Relay, closed: str) -> None:
    async def read_until_closed() -> object:
        async with AsyncDriftline(relay.url, timeout=2 * PATIENCE) as client:
            stream = await client.changes(about=server.new_customer())
            relay.stall()
            reading = asyncio.ensure_future(anext(stream, "ended"))
            # A request's round trip lets the reader begin to wait.
            await client.lookup("customer:1")
            await (stream if closed == "stream" else client).aclose()
            return await asyncio.wait_for(reading, PATIENCE)

    assert asyncio.run(read_until_closed()) == "ended"
    wait_until(lambda: not relay.connections)


def test_a_cancelled_wait_loses_nothing(server: Server) -> None:
    customer = server.new_customer()

    async def wait_twice() -> object:
        async with AsyncDriftline(server.url) as client, await client.changes(about=customer) as stream:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(stream), 0.05)
            await client.invalidate([customer])
            return await asyncio.wait_for(anext(stream), PATIENCE)

    assert asyncio.run(wait_twice()) == {"event": "stale", "data": {"entity": customer}}
