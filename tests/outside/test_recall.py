"""Text and hybrid search, on a real embedding model."""

import csv
import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from email.message import Message
from pathlib import Path
from typing import Any

import pytest

import embeddings
from loopback import listen
from service import PATIENCE, Service, eventually, serve

USER = "u1"


def table(name: str) -> list[dict[str, str]]:
    with (Path(__file__).parent / "recall" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


# Model-written and model-labelled before any search ran on them. Do not edit them to move a figure.
MEMORIES = table("memories.tsv")
QUERIES = table("queries.tsv")


@pytest.fixture
def hybrid(endpoint: embeddings.Endpoint, tmp_path: Path) -> Iterator[Service]:
    with listen(endpoint) as url, serve(tmp_path / "hybrid", embeddings.config(url)) as service:
        yield service


def remember(service: Service, text: str, user: str = USER) -> Any:
    answer = service.post("/v1/memories", {"text": text, "user_id": user})
    assert answer["outcome"] == "created", text
    return answer


def search(service: Service, query: str, user: str = USER) -> Any:
    return service.post("/v1/memories/search", {"query": query, "user_id": user, "top_k": 5})


def ids(answer: Any) -> list[str]:
    return [hit["id"] for hit in answer["results"]]


def wait_until_embedded(service: Service, user: str = USER) -> None:
    """A debug build's model is slow, so the deadline is for each step of the way."""
    pending = math.inf

    def has_advanced() -> bool:
        nonlocal pending
        answer = search(service, "a", user)
        before = pending
        if answer["mode"] == "hybrid":
            pending = answer.get("embeddings_pending", 0)
        return pending < before

    while pending:
        eventually("more memories to be embedded", has_advanced, pause=0.5)


def answered(service: Service, mode: str) -> set[str]:
    """Loads the set, and gives the queries whose answer is among the first five results."""
    stored = {memory["number"]: remember(service, memory["text"])["id"] for memory in MEMORIES}
    if mode == "hybrid":
        wait_until_embedded(service)
    found = set()
    for row in QUERIES:
        answer = search(service, row["query"])
        assert (answer["mode"], answer.get("degraded")) == (mode, None)
        assert len(answer["results"]) <= 5
        if stored[row["answer"]] in ids(answer):
            found.add(row["query"])
    return found


@pytest.fixture
def built_in(tmp_path: Path) -> Iterator[Service]:
    config = f'embeddings = {{ model = "sentence-transformers/{embeddings.MODEL}", timeout = "60s" }}'
    with serve(tmp_path / "built-in", config) as service:
        yield service


@pytest.mark.parametrize("runner", ["built_in", "hybrid"])
def test_recall_at_five(
    service: Service, runner: str, request: pytest.FixtureRequest, capsys: pytest.CaptureFixture[str]
) -> None:
    by_text, by_hybrid = answered(service, "text"), answered(request.getfixturevalue(runner), "hybrid")

    kinds = {row["kind"]: {other["query"] for other in QUERIES if other["kind"] == row["kind"]} for row in QUERIES}
    kinds["all"] = {row["query"] for row in QUERIES}
    with capsys.disabled():
        print(f"\n\nRecall at 5 among {len(MEMORIES)} memories\n{'kind':<12}{'queries':>8}{'text':>12}{runner:>12}")
        for kind, queries in kinds.items():
            counts = (len(found & queries) for found in (by_text, by_hybrid))
            print(f"{kind:<12}{len(queries):>8}" + "".join(f"{n / len(queries):>12.2f}" for n in counts))
        print(f"Found by text alone: {sorted(by_text - by_hybrid)}")

    # Int8 arithmetic differs between processors, which can move a query or two.
    assert len(by_hybrid) / len(QUERIES) >= 0.93
    missed = kinds["paraphrase"] - by_text
    assert len(missed & by_hybrid) > len(missed) / 2, "hybrid search should find most paraphrases that text misses"
    for kind in ("words", "identifier"):
        assert kinds[kind] <= by_text, "text search should find what shares its rare words"
        assert kinds[kind] <= by_hybrid, "meaning should not crowd out an exact match"


def test_meaning_stays_within_the_scope(hybrid: Service) -> None:
    mine, withdrawn = (remember(hybrid, text)["id"] for text in ("A suitcase went missing.", "A bag never turned up."))
    theirs = remember(hybrid, "The airline mislaid her baggage.", user="u2")["id"]
    wait_until_embedded(hybrid)
    wait_until_embedded(hybrid, "u2")
    assert set(ids(search(hybrid, "lost luggage"))) == {mine, withdrawn}

    hybrid.post(f"/v1/memories/{withdrawn}/retract", {})
    assert ids(search(hybrid, "lost luggage")) == [mine]
    assert ids(search(hybrid, "lost luggage", "u2")) == [theirs]


def test_a_search_counts_what_is_not_yet_embedded(endpoint: embeddings.Endpoint, tmp_path: Path) -> None:
    release = threading.Event()

    def slow_on_the_memory(path: str, headers: Message, body: bytes) -> tuple[int, bytes] | None:
        if b"went missing" in body:
            release.wait(PATIENCE)
        return endpoint(path, headers, body)

    with listen(slow_on_the_memory) as url, serve(tmp_path, embeddings.config(url)) as service:
        written = remember(service, "A suitcase went missing.")
        assert written["receipt"]["embedding"] == "pending"
        early = search(service, "lost luggage")
        assert (early["mode"], early["embeddings_pending"], ids(early)) == ("hybrid", 1, [])
        assert ids(search(service, "suitcase")) == [written["id"]]
        assert "embeddings_pending" not in search(service, "suitcase", "u2")

        release.set()
        wait_until_embedded(service)
        assert ids(search(service, "lost luggage")) == [written["id"]]


def test_writes_are_pending_during_an_outage_and_embedded_after_it(
    hybrid: Service, endpoint: embeddings.Endpoint
) -> None:
    endpoint.alive = False
    written = remember(hybrid, "A suitcase went missing.")
    assert (written["receipt"]["state"], written["receipt"]["embedding"]) == ("confirmed", "pending")
    during = search(hybrid, "suitcase")
    assert (during["mode"], ids(during)) == ("text", [written["id"]])
    assert during["degraded"]
    assert ids(search(hybrid, "lost luggage")) == []

    endpoint.alive = True
    wait_until_embedded(hybrid)
    after = search(hybrid, "lost luggage")
    assert (after["mode"], after.get("degraded"), ids(after)) == ("hybrid", None, [written["id"]])


def test_search_falls_back_to_text_when_the_endpoint_dies(endpoint: embeddings.Endpoint, tmp_path: Path) -> None:
    with ExitStack() as running, serve(tmp_path, embeddings.config(running.enter_context(listen(endpoint)))) as service:
        written = remember(service, "A suitcase went missing.")["id"]
        wait_until_embedded(service)
        assert ids(search(service, "lost luggage")) == [written]

        running.close()
        answer = search(service, "whose suitcase?")
        assert (answer["mode"], ids(answer)) == ("text", [written])
        assert "embedding" in answer["degraded"]
        assert embeddings.TOKEN not in answer["degraded"]
        brief = service.post("/v1/context", {"query": "which suitcase?", "user_id": USER})
        assert brief["memories"] == [written]
        assert brief["degraded"]
