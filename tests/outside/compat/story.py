"""Puts every kind of stored thing into an empty store, through the API and the command line."""

import re
import time
from typing import Any

import crm
from compat.exchanges import ask
from compat.stores import Sqlite, Store
from service import Service, eventually

TOPICS = [{"refund", "money"}, {"phone", "ring"}, {"sso", "login"}, {"ticket"}, {"安娜"}]
RETRIED = {"text": "Asked for a refund in May.", "about": "customer:42", "confidence": 0.62}
MORE_ROWS = """
INSERT INTO customers VALUES
    (44, 'Chloé', 'chloe@example.com', 'Growth', 4, 'T-3'),
    (45, 'Dev', 'dev@example.com', 'Growth', 5, 'T-4'),
    (46, 'Eve', 'eve@example.com', 'Starter', 6, 'T-5'),
    (47, 'Fay', 'fay@example.org', 'Starter', 7, 'T-6'),
    (48, 'Fay', 'fay@example.com', 'Starter', 8, 'T-7');
INSERT INTO tickets VALUES (884, 44, 'open');
"""


def embed(text: str) -> list[float]:
    """An axis for each topic, and one for texts that have none. Search needs no better model to show its vectors."""
    words = set(re.findall(r"\w+", text.lower()))
    axes = [float(not words.isdisjoint(topic)) for topic in TOPICS]
    return [*axes, float(not any(axes))]


class Story:
    def __init__(self, service: Service, store: Store) -> None:
        self.service = service
        self.store = store
        self.source = Sqlite(service.folder / "crm.db")
        self.keys: dict[str, str] = {}
        self.last_records: dict[str, dict[str, Any]] = {}
        self.position = 1000
        self.token = ""

    @staticmethod
    def prepare_source(source: Sqlite) -> None:
        source.execute(crm.ROWS + MORE_ROWS)

    def play(self) -> None:
        self._make_keys()
        self._start_feeds()
        self._remember_with_dependencies()
        self._remember_and_review()
        self._merge()
        self._change_the_sources()
        self._erase()
        self._settle()

    def record(self, source: str, table: str, op: str, row: Any, snapshot: str = "false") -> dict[str, Any]:
        """The feed's next line for a table."""
        topic = f"{source}.public.{table}"
        self.position += snapshot == "false"
        origin = {"connector": "postgresql", "schema": "public", "table": table, "snapshot": snapshot}
        origin |= {"ts_ms": time.time_ns() // 10**6, "lsn": self.position, "txId": self.position}
        payload = {"op": op, "before" if op == "d" else "after": row, "source": origin}
        offset = self.last_records[topic]["offset"] + 1 if topic in self.last_records else 0
        self.last_records[topic] = {"topic": topic, "partition": 0, "offset": offset, "payload": payload}
        return self.last_records[topic]

    def _post(self, path: str, key: str = "admin", **request: Any) -> Any:
        answer = ask(self.service, self.keys, {"key": key, "method": "POST", "path": path, **request})
        assert answer["status"] < 300, (path, request, answer)
        return answer["body"]

    def _push(self, source: str, *records: dict[str, Any]) -> None:
        self._post(f"/v1/feeds/{source}/records", "feeder", lines=records)

    def _beat(self) -> None:
        for source in ["crm", "billing"]:
            self._push(source, self.record(source, "heartbeat", "u", {"id": 1}))

    def _remember(self, text: str, key: str = "support", **members: Any) -> str:
        return self._post("/v1/memories", key, json={"text": text, **members})["id"]

    def _act(self, memory: str, action: str, **testimony: Any) -> None:
        self._post(f"/v1/memories/{memory}/{action}", json=testimony)

    def _make_keys(self) -> None:
        service = self.service
        self.keys["admin"] = service.require_keys()
        self.keys["support"] = service.key("support", "read,write")
        self.keys["feeder"] = service.key("feeder", "feed:crm,feed:billing")
        self.keys["bound"] = service.key("bound", "read,write", "--user-id", "u1")
        self.keys["held"] = service.cli("keys", "create", "--name=held", "--scopes=read", "--entity=customer:43")
        self.keys["other_tenant"] = service.key("acme", "admin", "--tenant", "acme")
        self.keys["leaving"] = service.key("leaving", "read")
        service.cli("keys", "revoke", self.keys["leaving"], "--after", "36500d")
        self.keys["revoked"] = service.key("revoked", "read")
        service.cli("keys", "revoke", self.keys["revoked"])
        status = {"key": "revoked", "method": "GET", "path": "/v1/status"}
        eventually("the key to be refused", lambda: ask(service, self.keys, status)["status"] == 401)

    def _start_feeds(self) -> None:
        account = {"tier": "gold", "opened_on": 20000, "terms": '{"days": 30}', "iban": "X", "credit": crm.POINTS}
        rows = [
            ("accounts", {"id": 1, **account}),
            ("accounts", {"id": 2, **account, "tier": "silver", "terms": None}),
            ("accounts", {"id": 3, **account}),
            ("coupons", {"id": "SPRING", "percent": 12.5}),
            *(("invoices", {"year": 2026, "number": n, "account_id": 1, "paid": False}) for n in [1, 2, 3]),
        ]
        flags = ["first", *["true"] * (len(rows) - 2), "last"]
        snapshot = [
            self.record("billing", table, "r", row, flag) for (table, row), flag in zip(rows, flags, strict=True)
        ]
        self._push("billing", *snapshot)
        self._push("crm", self.record("crm", "customers", "c", {"id": 46, "plan": "Starter"}))
        self._push("crm", self.record("crm", "tickets", "c", {"id": 884, "customer_id": 44, "status": "open"}))
        self._post("/v1/feeds/crm/resync", json={"type": "ticket"})
        self._wait_for_fresh("account/1/invoices")
        for path in [
            "customer/42/tickets",
            "customer/44/tickets",
            *(f"customer/{n}" for n in [42, 43, 44, 45, 46, 48]),
        ]:
            self._wait_for_fresh(path)

    def _wait_for_fresh(self, path: str) -> None:
        def fresh() -> bool:
            self._beat()
            return self.service.get(f"/v1/knowledge/{path}")["freshness"] in {"fresh", "gone"}

        eventually(f"{path} to be fresh", fresh)

    def _remember_with_dependencies(self) -> None:
        """Each kind twice: on what will stay as it is, and on what will change."""
        for customer, account in [("customer:42", "account:1"), ("customer:44", "account:2")]:
            seen = self.service.get(f"/v1/knowledge/{customer.replace(':', '/')}")["fields"]["plan"]
            plan = {"entity": customer, "field": "plan"}
            premise = self._remember("On Growth, so may want SSO.", depends_on=[{**plan, "observed": "Growth"}])
            dependencies = {
                "Follows from the plan.": {"memory": premise},
                "The plan has not moved.": {**plan, "any_change": True, **{k: seen[k] for k in ["watermark", "as_of"]}},
                "Not a large customer.": {**plan, "unless": {"op": "==", "value": "Enterprise"}},
                "Every ticket is known.": {"entity": customer, "relation": "tickets"},
                "Little is open.": {
                    "entity": customer,
                    "relation": "tickets",
                    "where": {"status": "open"},
                    "fields": [],
                },
                "Priced by tier.": {"entity": account, "field": "tier"},
                "Every invoice is known.": {"entity": account, "relation": "invoices"},
            }
            for text, dependency in dependencies.items():
                self._remember(text, about=customer, depends_on=[dependency], kind="inference", confidence=0.7)
            self._remember("Said that Growth suits them.", about=customer)
            self._remember("Pays for Growth.", about=customer, claim={"field": "plan", "value": "Growth"})
        self._remember("Has a month to pay.", depends_on=[{"entity": "account:1", "field": "terms/days"}])
        self._remember(
            "Waiting on us.", about="ticket:883", overturned_when='status != "open"', overturned_by="A reply"
        )
        self._remember("Will be leaving.", depends_on=[{"entity": "customer:45", "field": "name"}])

    def _remember_and_review(self) -> None:
        self._post("/v1/memories", "support", json=RETRIED, headers={"Idempotency-Key": "retried"})
        for name in ["Ana", "Annie", "安娜 🌱"]:
            self._remember(f"Call her {name}.", "bound", subject="name", kind="preference", user_id="u1")
        phone = self._remember(
            'Prefers the phone; it\'s "faster".\nNever\tbefore ten.',
            user_id="u1",
            agent_id="support",
            run_id="r9",
            confidence=0.5,
            volatility="categorical",
            expires_at="2200-01-01T00:00:00Z",
            provenance={"origin": "conversation", "ref": "call:7", "user": "u1", "run": "r9", "query": "contact?"},
            metadata={"channel": "voice", "tags": ["a", "b"], "nested": {"big": crm.POINTS, "none": None}},
        )
        self._act(phone, "confirm", reason="Said so again.", provenance={"ref": "call:8"})
        self._act(phone, "confirm", provenance={"ref": "call:8"})
        self._act(phone, "dispute", reason="Wrote instead.", provenance={"ref": "mail:1"})
        self._remember("Dislikes waiting.", user_id="u1", kind="narrative", provenance={"lineage": [phone]})
        self._remember("Refund within a week.", kind="instruction", pinned=True, confidence=0.95)
        self._remember("May have meant the other office.", ambiguous=True)
        self._remember("Extracted by a hook.", turn_id="t1", automatic=True)
        self._remember("Saved on purpose.", turn_id="t1")

        wrong = self._remember("Is in Lisbon.")
        self._remember("Keeps Lisbon hours.", depends_on=[{"memory": wrong}])
        self._act(wrong, "retract", reason="Another customer.")
        self._remember("The draft was signed.", supersedes=self._remember("The draft is out."))
        self._remember("Read on a forum.", provenance={"origin": "web"})
        self._act(self._remember("Read in a mail.", provenance={"origin": "email"}), "approve", reason="Checked.")
        self._remember("Out of office.", expires_at="2020-01-01T00:00:00Z")
        self._remember("Likes short answers.")
        self._remember("likes short answers")
        self._post("/v1/memories/consolidate")
        self._post("/v1/import", lines=[{"text": "Imported from a file."}])
        self._remember("Another tenant's refund.", "other_tenant")

    def _merge(self) -> None:
        self._remember("Asked before signing in.", user_id="guest")
        self._post("/v1/merge", json={"from_user": "guest", "into_user": "u3"})
        self._remember("Was entered twice.", about="customer:47")
        self._post("/v1/merge", json={"from": "customer:47", "into": "customer:48"})

    def _change_the_sources(self) -> None:
        self.source.execute("""
            UPDATE customers SET plan = 'Enterprise' WHERE id = 44;
            UPDATE customers SET plan = 'Growth' WHERE id = 43;
            DELETE FROM customers WHERE id = 45;
            INSERT INTO tickets VALUES (885, 44, 'open');
        """)
        self._push(
            "crm",
            self.record("crm", "customers", "u", {"id": 44, "plan": "Enterprise"}),
            self.record("crm", "customers", "u", {"id": 43, "plan": "Growth"}),
            self.record("crm", "customers", "d", {"id": 45}),
            self.record("crm", "tickets", "c", {"id": 885, "customer_id": 44, "status": "open"}),
        )
        self._wait_for_fresh("customer/44")
        self._push(
            "billing",
            self.record(
                "billing", "accounts", "u", {"id": 2, "tier": "gold", "opened_on": 1, "terms": None, "credit": 0}
            ),
            self.record("billing", "accounts", "d", {"id": 3}),
            self.record("billing", "invoices", "c", {"year": 2026, "number": 4, "account_id": 2, "paid": True}),
            self.record("billing", "coupons", "t", None),
            self.record("billing", "coupons", "c", None) | {"payload": "{not JSON"},
        )
        self.token = self._post("/v1/invalidate", json={"entities": ["customer:43"]})["receipt"]["token"]

    def _erase(self) -> None:
        self._remember("To be forgotten.", user_id="forgotten")
        self._remember("Also to be forgotten.", about="customer:46")
        self._post("/v1/erase", json={"user_id": "forgotten"})
        self._post("/v1/erase", json={"entity": "customer:46"})

    def _settle(self) -> None:
        self._wait_for_fresh("account/2/invoices")

        def overruled() -> bool:
            memories = self.service.get("/v1/knowledge/customer/44")["memories"]
            return any(memory.get("claim", {}).get("value") == "Enterprise" for memory in memories)

        eventually("the source to overrule the claim", overruled)
        waiting = "SELECT 1 FROM jobs WHERE task = 'ground' OR due <= 1"
        eventually("every memory to be indexed", lambda: not self.store.query(waiting))
        for key, user in [("admin", "u1"), ("other_tenant", None)]:
            search = {"query": "money", "user_id": user}

            def embedded(key: str = key, search: Any = search) -> bool:
                return not self._post("/v1/memories/search", key, json=search).get("embeddings_pending")

            eventually("every memory to be embedded", embedded)
