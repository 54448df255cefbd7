"""Schemathesis hooks. Random strings name nothing that exists, so most are swapped for ones that do.

In JSON a string only ever replaces a string, so a request that broke the schema still does.
"""

import json
import os
import random
import time
from itertools import count
from typing import Any

import httpx2
import schemathesis

import crm

API = httpx2.Client(
    base_url=os.environ["DRIFTLINE_URL"],
    headers={"Authorization": f"Bearer {os.environ['DRIFTLINE_KEY']}"},
    timeout=60,
    trust_env=False,
)
SERIAL = count()
TEXT = ("application/x-ndjson", "text/markdown")

ENTITIES = ["customer:42", "customer:42", "customer:42", "customer:99", "ticket:881"]
FIELDS = ["plan", "plan", "points", "id"]
KNOWN = {
    "entity": ENTITIES,
    "entities": ENTITIES,
    "about": ENTITIES,
    "depends_on": ENTITIES,
    "field": FIELDS,
    "fields": FIELDS,
    "type": ["customer"],
    "relation": ["tickets"],
    "source": ["crm"],
    "user_id": ["u1", "u2"],
    "agent_id": ["support"],
    "run_id": ["r1"],
    "turn_id": ["t1"],
    "subject": ["upsell"],
    "query": ["growth plan", "単一 SSO"],
    "max_age": ["0s", "5s", "1h"],
    "overturned_when": ['plan != "Growth"', "points > 3"],
    "metadata": ['{"channel": "chat"}'],
}
GROUNDS = [
    {"depends_on": [{"entity": "customer:42", "field": "plan", "observed": "Growth"}]},
    {"depends_on": [{"entity": "customer:42", "field": "plan", "observed": "Starter"}]},
    {"depends_on": [{"entity": "customer:42", "relation": "tickets"}]},
    {"claim": {"field": "points", "value": crm.POINTS}},
    {"user_id": "u1", "agent_id": "support", "run_id": "r1", "ambiguous": True},
]


def new_memory(quarantined: bool = False) -> dict[str, Any]:
    """A new one each time, since the run retracts and erases those that it is given."""
    serial = next(SERIAL)
    memory = {
        "text": f"On the Growth plan, so may want SSO ({serial}).",
        "about": "customer:42",
        **GROUNDS[serial % len(GROUNDS)],
        "provenance": {"origin": "web" if quarantined else "conversation"},
        "metadata": {"channel": "chat"},
    }
    return API.post("/v1/memories", json=memory).raise_for_status().json()


def real(name: str, path: str, dice: random.Random) -> str | None:
    if name == "id" and path.startswith("/v1/knowledge"):
        return dice.choice(["42", "42", "99"])
    if name in ("id", "supersedes", "memory", "lineage"):
        return new_memory(quarantined=path.endswith("/approve"))["id"]
    if name == "after":
        return new_memory()["receipt"]["token"]
    if name == "cursor" and path == "/v1/memories":
        return API.get(path, params={"limit": 1, "state": "all"}).json()["next_cursor"]
    if name == "entity" and path == "/v1/erase":
        # Nothing else names this one. An erased entity is never fresh again, so `refuse` rightly gives 503.
        return "customer:43"
    return dice.choice(KNOWN[name]) if name in KNOWN else None


def steer(value: Any, name: str, path: str, dice: random.Random) -> Any:
    if isinstance(value, dict):
        if name == "where" and dice.random() < 0.8:
            return {"email": dice.choice(["ana@example.com", *value.values()])}
        if name == "depends_on" and not value.get("memory") and not value.get("relation"):
            value = {"entity": "", "field": "", **value}
        return {key: steer(member, key, path, dice) for key, member in value.items()}
    if isinstance(value, list):
        return [steer(item, name, path, dice) for item in value]
    if isinstance(value, str) and dice.random() < 0.85:
        return f"Said: {value}" if name == "text" else real(name, path, dice) or value
    return value


def lines(path: str, media_type: str, text: str) -> str:
    """A body of the right shape, around the generated text."""
    if path.endswith("/records"):
        return crm.record(time.time_ns(), 42, text)
    return f"## customer:42\n\n- {text}" if media_type == "text/markdown" else json.dumps({"text": text})


@schemathesis.hook
def before_call(_context: Any, case: schemathesis.Case, _kwargs: Any) -> None:
    path = case.operation.path
    # The same case is steered the same way, so that a seed repeats its run.
    dice = random.Random(repr((path, case.path_parameters, case.query, case.body)))
    case.path_parameters = steer(case.path_parameters, "", path, dice)
    case.query = steer(case.query, "", path, dice)
    if "Idempotency-Key" in case.headers and dice.random() < 0.85:
        case.headers["Idempotency-Key"] = f"key-{next(SERIAL)}"
    if case.media_type in TEXT and isinstance(case.body, str | dict | list | int | float | None):
        # Whatever was generated is text on the wire, and so must not count as a body of the wrong type.
        case.body = lines(path, case.media_type, str(case.body)) if dice.random() < 0.7 else str(case.body)
    elif isinstance(case.body, dict):
        case.body = steer(case.body, "", path, dice)
    if path == "/v1/merge" and case.body == {}:
        # Chance seldom gives one whole pair and nothing of the other.
        case.body = {"from_user": "u2", "into_user": "u3"}


@schemathesis.hook
def after_call(_context: Any, case: schemathesis.Case, response: schemathesis.Response) -> None:
    with open("successes", "a") as log:
        if 200 <= response.status_code < 300:
            print(case.operation.label, file=log)


@schemathesis.check
def unavailable_only_on_request(_context: Any, response: schemathesis.Response, case: schemathesis.Case) -> None:
    """The one 5xx that a healthy service gives is the refusal that `on_stale=refuse` asks for."""
    if response.status_code == 503:
        assert "refuse" in repr((case.query, case.body)), response.text
        assert response.json()["code"] == "not_fresh", response.text


@schemathesis.serializer(*TEXT)
def as_text(_context: Any, value: Any) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode(errors="surrogatepass")
