import os
import subprocess
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from conftest import Connect
from servers import FIXTURES, Server, serving, wait_until

from driftline import (
    BadRequestError,
    ConflictError,
    Driftline,
    ForbiddenError,
    NotFoundError,
    RefusedError,
    UnauthorizedError,
    _operations,
)
from driftline.options import NewMemory


def test_a_memory_from_write_to_erasure(client: Driftline, user: str) -> None:
    first = client.add("Prefers email.", user_id=user, subject="channel", confidence=0.5)
    second = client.add("Prefers phone calls.", user_id=user, subject="channel", confidence=0.5)
    assert [memory["id"] for memory in client.history(first["id"])["results"]] == [first["id"], second["id"]]

    [hit] = client.search("calling", user_id=user, shared=False)["results"]
    assert (hit["id"], hit["freshness"], type(hit["score"])) == (second["id"], "unsourced", float)
    assert client.confirm(second["id"], provenance={"ref": "call:2"})["confidence"] == pytest.approx(0.75)
    assert client.dispute(second["id"], provenance={"ref": "call:3"})["confidence"] == pytest.approx(0.5)
    assert client.retract(second["id"], reason="Mistaken.")["state"] == "retracted"
    assert client.get_all(user_id=user)["results"] == []

    assert client.erase(user_id=user, dry_run=True)["erased"]["revisions"] == 2
    assert client.erase(user_id=user)["erased"]["revisions"] == 2
    with pytest.raises(NotFoundError):
        client.get(second["id"])


def test_prose_goes_stale_and_is_listed(client: Driftline, server: Server) -> None:
    customer = server.new_customer()
    stated = client.add("Is on Growth.", about=customer)
    implied = client.add("Is a small account.", about=customer)
    ungrounded = client.add("Was once on Growth.", about=customer, ground=False)
    assert stated["mentions"] == [{"entity": customer, "field": "plan", "observed": "Growth", "words": "Growth"}]
    assert ungrounded["grounding"] == "off"

    server.set_plan(customer, "Enterprise")
    client.invalidate([customer])
    wait_until(lambda: bool(client.list(about=customer, freshness="stale")["results"]))
    listed = client.get_all(about=customer, freshness="stale")
    found = client.search("Growth", about=customer, freshness="stale")
    for page in (listed, found):
        assert [memory["id"] for memory in page["results"]] == [stated["id"]]
        assert page["results"][0]["changes"][0]["now"] == "Enterprise"
        assert page["total"] == 1
    assert client.get(implied["id"])["changed_since"] == ["plan"]


def test_lists_are_filtered_and_paged(client: Driftline, user: str, monkeypatch: pytest.MonkeyPatch) -> None:
    ids = [client.add(f"Note {n}.", user_id=user, metadata={"odd": n % 2 == 1})["id"] for n in range(5)]
    assert [memory["id"] for memory in client.list(user_id=user, limit=2)["results"]] == ids[:2:-1]
    assert client.list(user_id=user, as_of=datetime(2020, 1, 1, tzinfo=UTC))["results"] == []

    monkeypatch.setattr(_operations, "_LARGEST_PAGE", 2)
    assert [memory["id"] for memory in client.get_all(user_id=user, metadata={"odd": False})["results"]] == ids[::-2]


def test_writes_say_what_became_of_them(client: Driftline, user: str) -> None:
    assert client.add("From a page.", user_id=user, provenance={"origin": "web"})["outcome"] == "quarantined"
    assert [client.add("Twice.", user_id=user)["outcome"] for _ in range(2)] == ["created", "duplicate"]
    with pytest.raises(ConflictError) as conflict:
        client.add("On Starter.", about="customer:1", claim={"field": "plan", "value": "Starter"})
    assert (conflict.value.code, conflict.value.problem["current"]) == ("claim_contradicted", "Growth")
    with pytest.raises(RefusedError, match="do_not_store"):
        client.add("Their card is 4111 1111 1111 1111.", user_id=user)


def test_each_item_of_a_batch_is_saved_or_refused(client: Driftline, user: str) -> None:
    memories: list[str | NewMemory] = ["One.", "Card 4111 1111 1111 1111.", {"text": "Two.", "kind": "preference"}]
    results = client.add_many(memories, user_id=user, kind="inference")["results"]
    outcomes = [result["error"]["code"] if "error" in result else result["outcome"] for result in results]
    assert outcomes == ["created", "do_not_store", "created"]
    assert [client.token] == [result["receipt"]["token"] for result in results[2:] if "error" not in result]
    assert [memory["kind"] for memory in client.list(user_id=user)["results"]] == ["preference", "inference"]
    assert client.add_many([]) == {"results": []}
    with pytest.raises(BadRequestError, match="100"):
        client.add_many(["Too many."] * 101)


def test_a_confirmation_is_of_what_was_shown(client: Driftline, server: Server) -> None:
    customer = server.new_customer()
    saved = client.add("A small account.", depends_on=[{"entity": customer, "field": "plan"}])
    server.set_plan(customer, "Scale")
    shown = client.get(saved["id"], max_age="0s")["changes"]
    server.set_plan(customer, "Enterprise")
    with pytest.raises(ConflictError, match="not_as_shown"):
        client.confirm(saved["id"], observed=shown)
    shown = client.get(saved["id"], max_age="0s")["changes"]
    assert client.confirm(saved["id"], observed=shown)["freshness"] == "fresh"


def test_lint_names_what_needs_review(client: Driftline, user: str) -> None:
    saved = client.add("Heard somewhere.", user_id=user)
    remarks = client.lint(user_id=user)["results"]
    assert (saved["id"], "no_provenance") in [(remark["id"], remark["problem"]) for remark in remarks]


def test_users_are_merged(client: Driftline, user: str) -> None:
    client.add("Asked as a guest.", user_id=f"guest {user}")
    assert client.merge_users(f"guest {user}", user, dry_run=True)["merged"]["memories"] == 1
    assert client.list(user_id=user)["results"] == []
    client.merge_users(f"guest {user}", user)
    assert [memory["text"] for memory in client.list(user_id=user)["results"]] == ["Asked as a guest."]


def test_bad_input_is_named_before_it_is_sent(client: Driftline) -> None:
    with pytest.raises(ValueError, match="type:id"):
        client.lookup("42")
    with pytest.raises(ValueError, match="UUID"):
        client.get("lint")
    with pytest.raises(TypeError, match="must be a list"):
        client.invalidate("customer:1")
    with pytest.raises(ValueError, match="time zone"):
        client.add("Soon.", expires_at=datetime(2030, 1, 1))
    with pytest.raises(ValueError, match="not JSON compliant"):
        client.add("Odd.", metadata=Decimal("NaN"))
    with pytest.raises(TypeError, match="bytes"):
        client.add("Odd.", metadata=b"raw")
    with pytest.raises(ValueError, match="idempotency_key"):
        client.add("Odd.", idempotency_key="two\nlines")


def test_keys_and_scopes(connect: Connect, tmp_path: Path) -> None:
    command = [os.environ["DRIFTLINE_BIN"], "keys", "create", "--name", "reader", "--scopes", "read"]
    environment = {"FOLDER": str(tmp_path), "DRIFTLINE_CONFIG": str(FIXTURES / "driftline.toml")}
    key = subprocess.check_output(command, env=environment, text=True)
    with serving(tmp_path) as server:
        with pytest.raises(UnauthorizedError):
            connect(server.url).lookup("customer:1")
        assert connect(server.url, key=key).lookup("customer:1")["freshness"] == "fresh"
        with pytest.raises(ForbiddenError):
            connect(server.url, key=key).add("Not allowed.")
