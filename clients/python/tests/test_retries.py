import socket
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import Connect
from servers import Canned, FailedItem, Proxy, serving

from driftline import (
    ConflictError,
    Driftline,
    NotFreshError,
    OutcomeUnknownError,
    UnavailableError,
    _drivers,
)


@pytest.fixture(autouse=True)
def waits(monkeypatch: pytest.MonkeyPatch) -> list[float]:
    """Records the client's pauses instead of taking them."""
    waits: list[float] = []

    async def sleep(wait: float) -> None:
        waits.append(wait)

    monkeypatch.setattr(_drivers, "time", SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr(_drivers, "asyncio", SimpleNamespace(sleep=sleep))
    return waits


def test_a_lost_answer_makes_one_memory(connect: Connect, proxy: Proxy, client: Driftline, user: str) -> None:
    proxy.script = ["drop"]
    saved = connect(proxy.url).add("Said once.", user_id=user)
    # Without the key, the retry would have been answered as a duplicate.
    assert saved["outcome"] == "created"
    assert proxy.keys[0] is not None
    assert proxy.keys == [proxy.keys[0]] * 2
    assert [memory["id"] for memory in client.get_all(user_id=user, state="all")["results"]] == [saved["id"]]


def test_an_unknown_outcome_can_be_settled(connect: Connect, proxy: Proxy, client: Driftline, user: str) -> None:
    proxy.script = ["drop", "drop"]
    flaky = connect(proxy.url, retries=1)
    with pytest.raises(OutcomeUnknownError) as unknown:
        flaky.add("Said once.", user_id=user)
    assert flaky.token is None
    assert flaky.add("Said once.", user_id=user, idempotency_key=unknown.value.idempotency_key)["outcome"] == "created"
    assert len(client.get_all(user_id=user, state="all")["results"]) == 1


def test_a_batch_is_sent_until_each_item_is_settled(
    connect: Connect, proxy: Proxy, client: Driftline, user: str
) -> None:
    proxy.script = ["drop", FailedItem(503, "outcome_unknown")]
    results = connect(proxy.url).add_many(["One.", "Two."], user_id=user)["results"]
    assert [result.get("outcome") for result in results] == ["created", "created"]
    assert len(proxy.keys) == 3
    assert len(client.get_all(user_id=user, state="all")["results"]) == 2


def test_a_batch_with_an_unknown_outcome_can_be_settled(connect: Connect, proxy: Proxy, user: str) -> None:
    proxy.script = ["drop", FailedItem(503, "store_unavailable")]
    flaky = connect(proxy.url, retries=1)
    with pytest.raises(OutcomeUnknownError) as unknown:
        flaky.add_many(["One.", "Two."], user_id=user)
    again = flaky.add_many(["One.", "Two."], user_id=user, idempotency_key=unknown.value.idempotency_key)
    assert [result.get("outcome") for result in again["results"]] == ["created", "created"]


def test_a_source_that_is_down_fails_only_its_item(connect: Connect, proxy: Proxy, user: str) -> None:
    proxy.script = [FailedItem(503, "source_unavailable")]
    results = connect(proxy.url).add_many(["One.", "Two."], user_id=user)["results"]
    assert ["error" in result for result in results] == [False, True]


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [
        (Canned(503, "outcome_unknown"), Canned(503, "store_unavailable"), OutcomeUnknownError),
        (Canned(504), Canned(401, "unauthorized"), OutcomeUnknownError),
        (Canned(429), Canned(500, "internal_error"), OutcomeUnknownError),
        (Canned(429), Canned(200), OutcomeUnknownError),
        (Canned(429), Canned(200, "no_receipt"), OutcomeUnknownError),
        (Canned(429), Canned(503, "store_unavailable"), UnavailableError),
        (Canned(429), Canned(503, "overloaded"), UnavailableError),
        (Canned(503, "store_unavailable"), Canned(409, "outranked"), ConflictError),
    ],
)
def test_a_write_is_unknown_if_any_attempt_may_have_committed(
    connect: Connect, proxy: Proxy, first: Canned, second: Canned, error: type[Exception]
) -> None:
    proxy.script = [first, second]
    with pytest.raises(error):
        connect(proxy.url, retries=1).add("Perhaps.")
    assert len(proxy.keys) == 2


def test_a_refused_connection_is_not_unknown(connect: Connect, waits: list[float]) -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UnavailableError, match="ConnectError"):
            connect(f"http://127.0.0.1:{closed.getsockname()[1]}").add("Never sent.")
    assert len(waits) == 3


def test_retry_after_is_honoured(connect: Connect, proxy: Proxy, waits: list[float], user: str) -> None:
    date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 3600))
    proxy.script = [Canned(429, retry_after="7"), Canned(503, "store_unavailable", retry_after="2")]
    client = connect(proxy.url)
    assert client.add("In the end.", user_id=user)["outcome"] == "created"
    assert len(set(proxy.keys)) == 1

    proxy.script = [Canned(429, retry_after=date)]
    with pytest.raises(UnavailableError, match="429"):
        client.lookup("customer:1")
    assert waits == [7, 2]


def test_reads_are_retried_but_a_verdict_is_not(connect: Connect, proxy: Proxy) -> None:
    proxy.script = ["drop", Canned(502)]
    client = connect(proxy.url)
    assert client.lookup("customer:1")["freshness"] == "fresh"
    with pytest.raises(NotFreshError):
        client.lookup("invoice:1", on_stale="refuse")
    assert len(proxy.keys) == 4


def test_every_read_carries_the_newest_token(connect: Connect, proxy: Proxy, user: str) -> None:
    client = connect(proxy.url)
    key = user.split()[1]
    old = client.add("First.", user_id=user, idempotency_key=key)
    newest = client.invalidate(["customer:404"])["receipt"]["token"]
    assert client.add("First.", user_id=user, idempotency_key=key)["receipt"]["token"] == old["receipt"]["token"]

    proxy.afters.clear()
    client.lookup("customer:1")
    client.batch(["customer:1"])
    client.find("customer", {"email": "ana@example.com"})
    client.relation("customer:1", "orders")
    client.verify([])
    client.context(["customer:1"])
    client.get(old["id"])
    client.get_all(user_id=user)
    client.history(old["id"])
    client.search("first")
    client.get(old["id"], after=old["receipt"]["token"])
    assert proxy.afters == [newest] * 10 + [old["receipt"]["token"]]


def test_a_token_that_the_store_has_lost_is_reported_once(
    connect: Connect, proxy: Proxy, tmp_path: Path, user: str
) -> None:
    single, batching = connect(proxy.url), connect(proxy.url)
    single.add("Lost.", user_id=user)
    batching.add("Lost too.", user_id=user)
    with serving(tmp_path) as other:
        proxy.upstream = other.url
        with pytest.raises(ConflictError, match="unknown_token"):
            single.lookup("customer:1")
        assert single.lookup("customer:1")["freshness"] == "fresh"
        assert ["error" in batching.batch(["customer:1"])["results"][0] for _ in range(2)] == [True, False]
