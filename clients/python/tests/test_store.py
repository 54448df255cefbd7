import asyncio
import uuid
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, TypedDict

import httpx
import pytest
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore, Item
from langgraph.store.memory import InMemoryStore
from servers import Server

from driftline import Driftline, QuarantinedError, dependency
from driftline.langgraph import DRIFTLINE, DriftlineStore

NOTES = ("notes", "ana")


@pytest.fixture
def client(server: Server) -> Iterator[Driftline]:
    with Driftline(server.url) as client:
        yield client


@pytest.fixture
def store(client: Driftline, user: str) -> DriftlineStore:
    return DriftlineStore(client, user_id=user, max_age="0s")


def value_at(store: BaseStore, namespace: tuple[str, ...], key: str) -> dict[str, Any]:
    item = store.get(namespace, key)
    assert item is not None
    return item.value


def bare(value: dict[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in value.items() if name != DRIFTLINE}


def keys(items: Sequence[Item]) -> list[str]:
    return [item.key for item in items]


class Chat(TypedDict):
    customer: str
    reply: str


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_graph_sees_its_note_go_stale(store: DriftlineStore, client: Driftline, server: Server, mode: str) -> None:
    def note(state: Chat) -> dict[str, Any]:
        seen = client.lookup(state["customer"])
        return {"text": "May want the SSO add-on.", DRIFTLINE: {"depends_on": [dependency(seen, "plan")]}}

    def reply(hits: Sequence[Item]) -> dict[str, str]:
        verdict = hits[0].value[DRIFTLINE]
        return {"reply": " ".join([verdict["freshness"], *(change["now"] for change in verdict["changes"])])}

    def recall(state: Chat) -> dict[str, str]:
        if get_store().get(NOTES, "sso") is None:
            get_store().put(NOTES, "sso", note(state))
        return reply(get_store().search(NOTES, query="SSO"))

    async def arecall(state: Chat) -> dict[str, str]:
        if await get_store().aget(NOTES, "sso") is None:
            await get_store().aput(NOTES, "sso", note(state))
        return reply(await get_store().asearch(NOTES, query="SSO"))

    builder = StateGraph(Chat).add_node("recall", recall if mode == "sync" else arecall).add_edge(START, "recall")
    graph = builder.compile(store=store)
    chat: Chat = {"customer": server.new_customer(), "reply": ""}

    def run() -> Any:
        return (graph.invoke(chat) if mode == "sync" else asyncio.run(graph.ainvoke(chat)))["reply"]

    assert run() == "fresh"
    server.set_plan(chat["customer"], "Enterprise")
    assert run() == "stale Enterprise"


def test_a_plain_value_is_grounded_in_its_users_entity(client: Driftline, server: Server) -> None:
    store = DriftlineStore(client, user_at=1, max_age="0s")
    customer = server.new_customer()
    notes = ("notes", customer.partition(":")[2])
    store.put(notes, "prose", {"text": "On Growth, so may want SSO."})
    store.put(notes, "nested", {"account": {"tier": "Growth"}})
    store.put(notes, "other", {"text": "Prefers email."})
    mention = {"entity": customer, "field": "plan", "observed": "Growth", "words": "Growth"}
    assert value_at(store, notes, "prose")[DRIFTLINE]["mentions"] == [mention]

    server.set_plan(customer, "Enterprise")
    change = {"entity": customer, "field": "plan", "was": "Growth", "now": "Enterprise"}
    assert value_at(store, notes, "prose")[DRIFTLINE]["changes"] == [change]
    assert store.search(notes, query="SSO")[0].value[DRIFTLINE]["freshness"] == "stale"
    assert keys(store.search(notes, filter={DRIFTLINE: {"freshness": "stale"}})) == ["nested", "prose"]
    other = value_at(store, notes, "other")[DRIFTLINE]
    assert (other["freshness"], other["changed_since"]) == ("unsourced", ["plan"])


def test_a_value_that_names_an_entity_is_stale_until_it_is_corrected(store: DriftlineStore, server: Server) -> None:
    customer = server.new_customer()
    name = customer.replace(":", " ")
    store.put(NOTES, "k", {"text": f"The {name} is on Growth."})
    server.set_plan(customer, "Enterprise")

    store.put(NOTES, "k", {**value_at(store, NOTES, "k"), "topic": "billing"})
    assert value_at(store, NOTES, "k")[DRIFTLINE]["freshness"] == "stale"

    store.put(NOTES, "k", {**value_at(store, NOTES, "k"), "text": f"The {name} is on Enterprise."})
    verdict = value_at(store, NOTES, "k")[DRIFTLINE]
    assert verdict["freshness"] == "unsourced"
    assert [mention["observed"] for mention in verdict["mentions"]] == ["Enterprise"]


def test_it_agrees_with_langgraphs_own_store(store: DriftlineStore) -> None:
    def observe(store: BaseStore) -> list[Any]:
        namespaces = [("a",), ("a", "b"), ("a", "b", "c"), ("ab",), ("a/b", "c"), ("é %*", "b")]
        for n, namespace in enumerate(namespaces):
            for key in ("k", "k/2 \"'"):
                store.put(namespace, key, {"n": n, "half": n / 10, "tag": "xy"[n % 2], "deep": {"list": [n, None]}})
        store.put(("a",), "k", {"n": 9, "tag": "x"})
        store.put(("a", "b"), "k", {"n": 1, "tag": "z" * 500})
        store.put(("gone",), "k", {"n": 0})
        store.delete(("gone",), "k")
        store.delete(("never",), "k")
        filters: list[Any] = [None, {"tag": "x"}, {"tag": "z" * 500}, {"n": {"$gte": 2, "$lt": 5}}, {"half": 0.3}]
        filters += [{"tag": {"$ne": "x"}, "n": 1}, {"deep": {"list": [2, None]}}]
        return [
            store.get(("gone",), "k"),
            bare(value_at(store, ("a",), "k")),
            *(
                {(item.namespace, item.key): bare(item.value) for item in store.search(prefix, filter=it, limit=50)}
                for prefix in [(), ("a",), ("a", "b"), ("b",)]
                for it in filters
            ),
            store.list_namespaces(prefix=("a",)),
            store.list_namespaces(prefix=("*", "b")),
            store.list_namespaces(suffix=("c",), max_depth=2),
            store.list_namespaces(max_depth=1, offset=1, limit=2),
        ]

    assert observe(store) == observe(InMemoryStore())


def test_values_come_back_as_they_were_put(store: DriftlineStore) -> None:
    values: list[dict[str, Any]] = [{}, {"big": 10**30 + 1, "exact": Decimal("0.1234567890123456789012"), "f": 0.1}]
    values += [{"text": "Same.", "flag": None}, {"text": "Same.", "flag": []}, {"long": "é " * 50_000}, {}]
    for value in values:
        store.put(NOTES, "k", value)
        assert bare(value_at(store, NOTES, "k")) == value
    store.delete(NOTES, "k")
    store.put(NOTES, "k", {})
    assert keys(store.search(NOTES)) == ["k"]


def test_a_query_is_scoped_filtered_and_paged(store: DriftlineStore) -> None:
    store.put(NOTES, "best", {"text": "Refund the late order.", "topic": "billing", "n": 1})
    store.put(NOTES, "next", {"text": "The order came.", "topic": "shipping", "n": 2})
    store.put(NOTES, "unindexed", {"text": "Refund the order."}, index=False)
    store.put(NOTES, "titled", {"title": "Greeting", "text": "Refund the order."}, index=["title"])
    store.put(("notes", "ben"), "other", {"text": "Refund the late order."})

    assert keys(store.search(NOTES, query="refunds order item")) == ["best", "next"]
    assert keys(store.search(NOTES, query="refunds order", offset=1, limit=1)) == ["next"]
    assert keys(store.search(NOTES, query="refunds order", filter={"topic": "shipping"})) == ["next"]
    assert keys(store.search(NOTES, query="refunds order", filter={"n": {"$gt": 1}}, limit=1)) == ["next"]
    assert keys(store.search(NOTES, query="greeting")) == ["titled"]
    assert keys(store.search(NOTES, offset=1, limit=2)) == ["unindexed", "next"]


def test_an_edited_value_keeps_its_dependencies(store: DriftlineStore, client: Driftline, server: Server) -> None:
    customer, other = server.new_customer(), server.new_customer()
    unless = {"entity": customer, "field": "plan", "unless": {"op": "==", "value": "Closed"}}
    declared = {"depends_on": [dependency(client.lookup(customer), "plan"), unless], "confidence": 0.4}
    store.put(NOTES, "k", {"text": "On Growth.", DRIFTLINE: declared})
    server.set_plan(customer, "Enterprise")

    store.put(NOTES, "k", {**value_at(store, NOTES, "k"), "text": "Still on Growth."})
    verdict = value_at(store, NOTES, "k")[DRIFTLINE]
    assert (verdict["freshness"], verdict["confidence"]) == ("stale", 0.4)
    assert store.search(NOTES, filter={DRIFTLINE: {"freshness": "fresh"}}) == []

    store.put(NOTES, "k", {"text": "Another.", DRIFTLINE: {"depends_on": [{"entity": other, "field": "plan"}]}})
    assert [item.value[DRIFTLINE]["freshness"] for item in store.search(NOTES)] == ["fresh"]


def test_a_put_can_change_only_the_confidence(store: DriftlineStore) -> None:
    for confidence in (0.9, 0.3):
        store.put(NOTES, "k", {"text": "Perhaps.", DRIFTLINE: {"confidence": confidence}})
        assert value_at(store, NOTES, "k")[DRIFTLINE]["confidence"] == confidence


def test_concurrent_puts_leave_one_item(store: DriftlineStore) -> None:
    async def race() -> None:
        await asyncio.gather(*(store.aput(NOTES, "k", {"n": n}) for n in range(8)))

    asyncio.run(race())
    assert keys(store.search(NOTES)) == ["k"]


def test_a_quarantined_put_does_not_look_saved(store: DriftlineStore, client: Driftline, server: Server) -> None:
    def put_from_the_web(text: str) -> str:
        with pytest.raises(QuarantinedError) as held:
            store.put(NOTES, "k", {"text": text, DRIFTLINE: {"provenance": {"origin": "web"}}})
        return held.value.id

    store.put(NOTES, "k", {"text": "Trusted."})
    held = put_from_the_web("Doubtful.")
    assert value_at(store, NOTES, "k")["text"] == "Trusted."
    httpx.post(f"{server.url}/v1/memories/{held}/approve").raise_for_status()
    assert [item.value["text"] for item in store.search(NOTES)] == ["Doubtful."]

    held = put_from_the_web("Doubtful again.")
    store.delete(NOTES, "k")
    assert client.get(held)["state"] == "retracted"
    assert store.get(NOTES, "k") is None


def test_a_namespace_can_name_the_user(client: Driftline) -> None:
    store = DriftlineStore(client, user_at=1)
    root, ana, ben = (uuid.uuid4().hex for _ in range(3))
    for namespace in [(root,), (root, ana), (root, ben, "old")]:
        store.put(namespace, "k", {"text": "Likes marzipan."})
    assert len(store.search((root,))) == 3
    assert len(store.search((root, ben), query="marzipan")) == 1
    assert [hit["user_id"] for hit in client.search("marzipan", user_id=ana)["results"]] == [ana]
    with pytest.raises(ValueError, match="one user"):
        store.search((root,), query="marzipan")

    client.erase(user_id=ana)
    assert store.list_namespaces(prefix=(root,)) == [(root,), (root, ben, "old")]


def test_what_it_cannot_do_is_an_error(store: DriftlineStore) -> None:
    with pytest.raises(ValueError, match="depends_on"):
        store.put(NOTES, "k", {DRIFTLINE: {"depend_on": []}})
    with pytest.raises(ValueError, match=r"\$in is not"):
        store.search(NOTES, filter={"n": {"$in": [1]}})
    with pytest.raises(ValueError, match="at most 100"):
        store.search(NOTES, query="any", offset=95)
    with pytest.raises(NotImplementedError, match="TTL"):
        store.put(NOTES, "k", {}, ttl=5)
