"""What to ask of the store that the story leaves."""

from typing import Any
from urllib.parse import urlencode

from compat.story import RETRIED, Story

QUERIES = ["refund", "money", "ring", "login", "ticket", "安娜"]
LOOKUPS = [
    *(f"customer/{n}" for n in [42, 43, 44, 45, 46, 47]),
    *(f"account/{n}" for n in [1, 2, 3, 99]),
    *["customer/42/tickets", "customer/44/tickets", "account/1/invoices", "account/2/invoices"],
    *["ticket/883", "invoice/2026,1", "coupon/SPRING"],
]
# The source is never read, so each answer comes from the store.
STORED = {"on_stale": "flag"}

Request = dict[str, Any]


def _get(path: str, key: str = "admin", **parameters: Any) -> Request:
    return {"key": key, "method": "GET", "path": f"{path}?{urlencode(parameters)}" if parameters else path}


def _post(path: str, key: str = "admin", **request: Any) -> Request:
    return {"key": key, "method": "POST", "path": path, **request}


def reads(story: Story) -> list[Request]:
    """Requests that change nothing."""
    memories = story.service.get("/v1/memories", state="all", limit=1000, **STORED)["results"]
    first_name = next(memory for memory in memories if memory["text"] == "Call her Ana.")
    search = {"user_id": "u1", "top_k": 3, **STORED}
    return [
        *(_get(f"/v1/knowledge/{path}", **STORED) for path in LOOKUPS),
        _get("/v1/knowledge/account/1", after=story.token, fields="terms/days", **STORED),
        _post("/v1/knowledge/find", json={"type": "account", "where": {"tier": "gold"}, **STORED}),
        _get("/v1/memories", state="all", limit=1000, **STORED),
        _get("/v1/memories", user_id="u1", as_of=first_name["created_at"], **STORED),
        _get("/v1/memories", freshness="stale", **STORED),
        _get("/v1/memories", mentions="customer:44", **STORED),
        _get("/v1/memories", depends_on="account:2", **STORED),
        _get("/v1/memories", metadata='{"tags":"b"}', **STORED),
        _get("/v1/memories", agent_id="support", run_id="r9", **STORED),
        *(_get(f"/v1/memories/{m['id']}/history", **STORED) for m in memories if "superseded_by" not in m),
        *(_post("/v1/memories/search", json={"query": query, **search}) for query in QUERIES),
        _get("/v1/export"),
        _get("/v1/audit", limit=1000),
        _get("/v1/feeds/billing/dead-letters"),
        *(_get("/v1/memories", key, limit=1, **STORED) for key in story.keys),
        _get("/v1/memories", "bound", user_id="u2"),
        _get("/v1/knowledge/customer/42", "held", **STORED),
        _get("/v1/audit", "support"),
    ]


def retries() -> list[Request]:
    """Writes that the store must recognise, and so not take."""
    header = {"Idempotency-Key": "retried"}
    return [
        _post("/v1/memories", "support", json=RETRIED, headers=header),
        _post("/v1/memories", "support", json={"text": "Something else."}, headers=header),
        _post("/v1/memories", "support", json=RETRIED, unstable=["receipt"]),
        _post("/v1/memories", "support", json={"text": "A late hook.", "turn_id": "t1", "automatic": True}),
        _post("/v1/import?dry_run=true", lines=[{"text": "To be forgotten.", "user_id": "forgotten"}]),
    ]


def resumption(story: Story) -> list[Request]:
    """Each feed goes on from one record before where it stopped."""
    # Neither what a replica says of itself nor what a new commit is given comes from the store.
    status = _get("/v1/status") | {"unstable": ["now", "replica", "version", "answers", "store", "frontier"]}
    of_the_commit = {"unstable": ["receipt", "as_of", "watermark"]}
    changes = [
        ("crm", "customers", {"id": 42, "plan": "Starter"}),
        ("billing", "accounts", {"id": 1, "tier": "bronze", "opened_on": 1, "terms": None, "credit": 0}),
    ]
    requests = []
    for source, table, row in changes:
        lines = [story.last_records[f"{source}.public.{table}"], story.record(source, table, "u", row)]
        requests.append(_post(f"/v1/feeds/{source}/records", "feeder", lines=lines))
    requests += [_get(f"/v1/knowledge/{path}", **STORED) for path in ["customer/42", "account/1"]]
    return [status, *(request | of_the_commit for request in requests), status]
