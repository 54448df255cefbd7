import asyncio
from decimal import Decimal

import pytest
from conftest import Connect
from servers import Server

from driftline import (
    AsyncDriftline,
    BadRequestError,
    Driftline,
    ForbiddenError,
    NotFoundError,
    NotFreshError,
    dependency,
    relation_dependency,
)

BIG = 2**53 + 1


def test_a_dependency_pins_what_the_lookup_saw(client: Driftline, server: Server) -> None:
    customer = server.new_customer()
    seen = client.lookup(customer, fields=["plan", "nickname"])
    assert client.add("Has no nickname.", depends_on=[dependency(seen, "nickname")])["freshness"] == "fresh"

    server.set_plan(customer, "Enterprise")
    saved = client.add("On Growth.", depends_on=[dependency(seen, "plan")])
    assert saved["freshness"] == "stale"
    assert saved["changes"] == [{"entity": customer, "field": "plan", "was": "Growth", "now": "Enterprise"}]
    assert client.confirm(saved["id"])["freshness"] == "fresh"


def test_a_dependency_on_any_change_is_kept(client: Driftline, server: Server) -> None:
    seen = client.lookup(server.new_customer())
    saved = client.add("On Growth.", depends_on=[dependency(seen, "plan", any_change=True)])
    [kept] = client.get(saved["id"])["depends_on"]
    assert (kept["any_change"], kept["as_of"]) == (True, seen["fields"]["plan"]["as_of"])


def test_what_was_not_seen_cannot_be_depended_on(client: Driftline) -> None:
    with pytest.raises(ValueError, match="no value of 'email'"):
        dependency(client.lookup("customer:1", fields=["plan"]), "email")
    with pytest.raises(ValueError, match=r"\(gone\)"):
        dependency(client.lookup("customer:404"), "plan")


def test_a_relation_is_paged_and_can_be_depended_on(client: Driftline, server: Server) -> None:
    first = client.relation("customer:1", "orders", limit=2)
    rest = client.relation("customer:1", "orders", cursor=first["next_cursor"])
    assert len({order["entity"] for order in first["results"] + rest["results"]}) == first["count"] == 3

    customer = server.new_customer()
    saved = client.add("No orders.", depends_on=[relation_dependency(client.relation(customer, "orders"))])
    assert saved["freshness"] == "fresh"
    server.sql("INSERT INTO orders VALUES (?, ?, 'open')", customer, int(customer.partition(":")[2]))
    assert client.get(saved["id"], max_age="0s")["freshness"] == "stale"


@pytest.mark.parametrize(("id", "status"), [("#W1/a b?c=%2F&é", "open"), ("..", "sent"), ("a:b", "lost")])
def test_ids_stay_text(client: Driftline, id: str, status: str) -> None:
    answer = client.lookup(f"order:{id}")
    assert (answer["entity"], answer["fields"]["status"]["value"]) == (f"order:{id}", status)


def test_numbers_stay_exact(client: Driftline, user: str) -> None:
    assert client.lookup("customer:1")["fields"]["points"]["value"] == BIG
    checked = client.verify([{"entity": "customer:1", "field": "points", "value": n} for n in (BIG, BIG - 1)])
    assert [result["verdict"] for result in checked["results"]] == ["holds", "contradicted"]

    numbers = {"id": 10**30 + 1, "score": Decimal("12345678901234567890.123456789"), "rank": Decimal("0.1")}
    memory = client.get(client.add("Numbers.", user_id=user, metadata=numbers, confidence=0.7)["id"])
    assert memory["metadata"] == numbers
    assert memory["confidence"] == 0.7


def test_find_and_batch(client: Driftline) -> None:
    found = client.find("customer", {"email": "big@example.com"})
    assert [answer["entity"] for answer in found["results"]] == [f"customer:{BIG}"]

    batch = client.batch(["customer:1", {"entity": "order:..", "fields": ["status"]}, "planet:3"], fields=["plan"])
    outcomes = [item["error"]["code"] if "error" in item else list(item["fields"]) for item in batch["results"]]
    assert outcomes == [["plan"], ["status"], "unknown_type"]


def test_invalidate_and_context(client: Driftline, server: Server) -> None:
    customer = server.new_customer()
    saved = client.add("May want SSO.", depends_on=[dependency(client.lookup(customer), "plan")])
    server.set_plan(customer, "Enterprise")
    client.invalidate([customer])
    assert client.lookup(customer, on_stale="flag")["reason"] == "invalidated"

    brief = client.context([customer], fields=["plan"])
    assert 'was "Growth", now "Enterprise"' in brief["text"]
    assert brief["recheck"] == [saved["id"]]


def test_a_brief_follows_relations(client: Driftline) -> None:
    assert "lost" not in client.context(["customer:1"])["text"]
    assert "lost" in client.context(["customer:1"], relations=["orders"], fields=["order.status"])["text"]


def test_problems_are_typed(client: Driftline) -> None:
    with pytest.raises(NotFoundError, match=r"unknown_type.*planet"):
        client.lookup("planet:3")
    with pytest.raises(BadRequestError, match="unknown_field"):
        client.lookup("customer:1", fields=["shoe"])
    with pytest.raises(NotFreshError) as refusal:
        client.lookup("invoice:1", on_stale="refuse")
    assert (refusal.value.status, refusal.value.problem["freshness"]) == (503, "unverified")


def test_a_held_client_reaches_only_its_customer(client: Driftline, connect: Connect, server: Server) -> None:
    other = server.new_customer()
    held = connect(server.url, key=client.create_token("customer:1", ttl="5m")["token"])
    assert held.relation("customer:1", "orders")["count"] >= 3
    with pytest.raises(ForbiddenError) as refused:
        held.lookup(other)
    assert refused.value.code == "forbidden"


def test_held_to_makes_and_uses_a_token_in_one_call(server: Server) -> None:
    async def lookups() -> list[bool]:
        async with AsyncDriftline(server.url) as client:
            held = await client.held_to("customer:1")
            return ["error" in result for result in (await held.batch(["customer:1", "customer:404"]))["results"]]

    assert asyncio.run(lookups()) == [False, True]
    with Driftline(server.url) as client:
        with client.held_to("customer:1", scopes=["read"]) as held, pytest.raises(ForbiddenError):
            held.add("May not write.")
        assert client.lookup("customer:404")["freshness"] == "gone"


def test_a_merge_leads_to_the_survivor_in_a_consistent_batch(client: Driftline, server: Server) -> None:
    loser, survivor = server.new_customer(), server.new_customer()
    saved = client.add("Was promised a call.", about=loser)
    assert client.merge(loser, survivor)["merged"]["memories"] == 1
    assert client.get(saved["id"])["about"] == survivor
    answer = client.batch([loser, "customer:1"], consistent=True)
    assert (answer["consistent"], answer["results"][0]["entity"]) == (True, survivor)


def test_some_children_can_be_listed_and_depended_on(client: Driftline) -> None:
    lost = client.relation("customer:1", "orders", where={"status": "lost"})
    assert [order["entity"] for order in lost["results"]] == ["order:a:b"]
    assert client.add("Had a mishap.", depends_on=[relation_dependency(lost, fields=[])])["freshness"] == "fresh"


def test_claims_compare_values_and_count_children(client: Driftline) -> None:
    checked = client.verify(
        [
            {"entity": "customer:1", "field": "points", "op": ">", "value": BIG - 1},
            {"entity": "customer:1", "field": "points", "op": "<", "value": BIG},
            {"entity": "customer:1", "relation": "orders", "where": {"status": "lost"}, "count": 1},
            {"entity": "customer:1", "relation": "orders", "op": ">=", "count": 9},
        ]
    )
    assert [result["verdict"] for result in checked["results"]] == ["holds", "contradicted"] * 2


def test_a_brief_can_be_of_one_committed_state(client: Driftline) -> None:
    assert client.context(["customer:1"], relations=["orders"], consistent=True)["consistent"] is True
