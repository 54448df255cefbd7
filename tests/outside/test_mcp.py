"""The official Python MCP client, on both transports."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.message import Message
from pathlib import Path
from typing import Any

import httpx2
import jsonschema
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import crm
from loopback import listen
from service import PATIENCE, Service, binary

pytestmark = pytest.mark.anyio
both_transports = pytest.mark.parametrize("transport", ["http", "stdio"])

# Valid arguments for each tool, for the tests in which every call must fail.
MEMORY = {"id": "01a2ac07-efb4-7112-b62f-8b72a6803646"}
READS = {
    "brief": {"entity": "customer:42"},
    "relation": {"entity": "customer:42", "relation": "tickets"},
    "lookup": {"entity": "customer:42"},
    "find": {"type": "customer", "where": {"email": "ana@example.com"}},
    "verify": {"claims": [{"entity": "customer:42", "field": "plan", "value": "Growth"}]},
    "search_memories": {"query": "plan"},
}
WRITES = {
    "add_memory": {"text": "Prefers email."},
    "correct_memory": {**MEMORY, "text": "Prefers post."},
    "confirm_memory": MEMORY,
    "retract_memory": MEMORY,
}


class Agent:
    """Calls tools as a model would: only with arguments that their schemas offer."""

    def __init__(self, client: Client, tools: list[Any]) -> None:
        self.client = client
        self.tools = {tool.name: tool for tool in tools}
        self.driven: set[str] = set()

    async def call(self, tool: str, **arguments: Any) -> Any:
        answer = await self._result(tool, arguments, error=False)
        self.driven.add(tool)
        return answer

    async def problem(self, tool: str, **arguments: Any) -> Any:
        answer = await self._result(tool, arguments, error=True)
        assert "receipt" not in answer
        return answer

    async def _result(self, tool: str, arguments: dict[str, Any], error: bool) -> Any:
        jsonschema.validate(arguments, {**self.tools[tool].input_schema, "additionalProperties": False})
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error == error, result
        if tool == "brief" and not error:
            assert [part.text for part in result.content] == [result.structured_content["text"]]
        else:
            assert [json.loads(part.text) for part in result.content] == [result.structured_content]
        return result.structured_content


@asynccontextmanager
async def connect(transport: str, url: str, key: str | None = None, mode: str = "auto") -> AsyncIterator[Agent]:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False) as http:
        if transport == "http":
            server = streamable_http_client(f"{url}/mcp", http_client=http)
        else:
            env = {"DRIFTLINE_KEY": key} if key else {}
            server = StdioServerParameters(command=binary(), args=["mcp", "--url", url], env=env)
        async with Client(server, mode=mode, read_timeout_seconds=PATIENCE) as client:
            yield Agent(client, (await client.list_tools()).tools)


@both_transports
@pytest.mark.parametrize("mode", ["auto", "legacy"])  # `legacy` is the initialize handshake of older clients.
async def test_every_tool(service: Service, transport: str, mode: str) -> None:
    async with connect(transport, service.url, mode=mode) as agent:
        found = await agent.call("find", type="customer", where={"email": "ana@example.com"}, fields=["name"])
        assert [(hit["entity"], hit["fields"]["name"]["value"]) for hit in found["results"]] == [("customer:42", "Ana")]

        customer = await agent.call("lookup", entity="customer:42", max_age="0s")
        assert (customer["freshness"], customer["fields"]["plan"]["value"]) == ("fresh", "Growth")
        assert customer["fields"]["points"]["value"] == crm.POINTS
        assert "tax_id" not in customer["fields"]
        assert (await agent.call("lookup", entity="customer:99"))["freshness"] == "gone"

        text = 'On "Growth", so may want SSO. 単一\n<b>&'
        pins = [
            {"entity": "customer:42", "field": "plan", "observed": "Growth"},
            {"entity": "customer:42", "field": "points", "observed": crm.POINTS},
        ]
        added = await agent.call("add_memory", text=text, about="customer:42", depends_on=pins, user_id="u1")
        assert (added["outcome"], added["freshness"], added["receipt"]["state"]) == ("created", "fresh", "confirmed")
        memory = added["id"]
        assert service.get(f"/v1/memories/{memory}")["text"] == text

        crm.change_plan(service, 42, "Enterprise")
        claims = [{"entity": "customer:42", "field": "plan", "value": plan} for plan in ("Growth", "Enterprise")]
        old, new = (await agent.call("verify", claims=claims))["results"]
        assert (old["verdict"], old["current"], new["verdict"]) == ("contradicted", "Enterprise", "holds")

        (hit,) = (await agent.call("search_memories", query="wanting sso", user_id="u1"))["results"]
        assert (hit["id"], hit["text"], hit["freshness"]) == (memory, text, "stale")
        assert [(change["was"], change["now"]) for change in hit["changes"]] == [("Growth", "Enterprise")]
        assert (await agent.call("search_memories", query="sso", user_id="u2"))["results"] == []

        brief = await agent.call("brief", entity="customer:42", relations=["tickets"], user_id="u1")
        assert brief["recheck"] == [memory]
        assert f'plan was "Growth", now "Enterprise"; id {memory}' in brief["text"]
        tickets = await agent.call("relation", entity="customer:42", relation="tickets", fields=["status"])
        assert [ticket["entity"] for ticket in tickets["results"]] == ["ticket:881", "ticket:882"]

        await agent.call("confirm_memory", id=memory, reason="Asked again.", provenance={"ref": "ticket:881"})
        (held,) = (await agent.call("lookup", entity="customer:42", user_id="u1"))["memories"]
        assert (held["id"], held["freshness"]) == (memory, "fresh")
        assert held["confidence"] > hit["confidence"]

        memory = (await agent.call("correct_memory", id=memory, text="Has asked for SSO.", pinned=True))["id"]
        assert service.get(f"/v1/memories/{memory}")["supersedes"] == held["id"]

        await agent.call("retract_memory", id=memory, reason="Bought it.")
        assert (await agent.call("search_memories", query="sso", user_id="u1"))["results"] == []
        assert service.get(f"/v1/memories/{memory}")["state"] == "retracted"

        assert agent.driven == set(agent.tools) == set(READS | WRITES)
        assert {name for name, tool in agent.tools.items() if tool.annotations.read_only_hint} == set(READS)


@both_transports
async def test_mistakes_are_tool_errors_that_name_the_cause(service: Service, transport: str) -> None:
    async with connect(transport, service.url) as agent:
        assert (await agent.problem("lookup", entity="planet:3"))["code"] == "unknown_type"
        assert "colour" in (await agent.problem("lookup", entity="customer:42", fields=["colour"]))["detail"]
        assert (await agent.problem("find", type="customer", where={"name": "Ana"}))["code"] == "not_findable"
        assert (await agent.problem("confirm_memory", **MEMORY))["code"] == "unknown_memory"
        assert (await agent.problem("add_memory", text=" "))["code"] == "bad_request"
        for mangled in ("", "..", "a/b", "a?b#c", "%2e%2e"):
            assert (await agent.problem("retract_memory", id=mangled))["code"] in ("bad_request", "unknown_memory")
        with pytest.raises(MCPError, match="no such tool"):
            await agent.client.call_tool("forget_everything", {})


@both_transports
async def test_a_key_has_only_its_scopes(service: Service, transport: str) -> None:
    service.require_keys()
    for scope, allowed, refused in (("read", "lookup", WRITES), ("write", "add_memory", READS)):
        async with connect(transport, service.url, service.key(f"only-{scope}", scope)) as agent:
            await agent.call(allowed, **(READS | WRITES)[allowed])
            for tool, arguments in refused.items():
                assert (await agent.problem(tool, **arguments))["code"] == "forbidden", tool
    assert [memory["author"] for memory in service.get("/v1/memories")["results"]] == ["only-write"]


@both_transports
async def test_a_key_is_held_to_its_user(service: Service, transport: str) -> None:
    service.require_keys()
    theirs = service.post("/v1/memories", {"text": "Prefers phone calls.", "user_id": "u2"})["id"]
    async with connect(transport, service.url, service.key("ana", "read,write", "--user-id", "u1")) as agent:
        mine = (await agent.call("add_memory", text="Prefers email."))["id"]
        hits = (await agent.call("search_memories", query="prefers"))["results"]
        assert [(hit["id"], hit["user_id"]) for hit in hits] == [(mine, "u1")]
        assert (await agent.problem("search_memories", query="prefers", user_id="u2"))["code"] == "forbidden"
        assert (await agent.problem("retract_memory", id=theirs))["code"] == "unknown_memory"
    assert service.get(f"/v1/memories/{theirs}")["state"] == "active"


@pytest.mark.parametrize("key", [None, "not-a-key"])
async def test_no_tool_runs_without_a_valid_key(service: Service, key: str | None) -> None:
    service.require_keys()
    with pytest.RaisesGroup(MCPError, flatten_subgroups=True):
        async with connect("http", service.url, key):
            pass
    async with connect("stdio", service.url, key) as agent:
        for tool, arguments in (READS | WRITES).items():
            assert (await agent.problem(tool, **arguments))["code"] == "unauthorized", tool
    assert service.get("/v1/memories")["results"] == []


async def test_an_unreachable_server_is_a_tool_error(service: Service) -> None:
    async with connect("stdio", service.url) as agent:
        await agent.call("lookup", entity="customer:42")
        service.stop()
        for tool, arguments in (READS | WRITES).items():
            problem = await agent.problem(tool, **arguments)
            assert problem["code"] == "no_answer", tool
            assert service.url in problem["detail"]


async def test_a_lost_answer_is_not_reported_as_saved(service: Service) -> None:
    def forward_and_hang_up(path: str, headers: Message, body: bytes) -> None:
        service.http.post(path, content=body, headers={"Idempotency-Key": headers["Idempotency-Key"]})

    arguments = {"text": "Prefers email.", "idempotency_key": "turn-1"}
    with listen(forward_and_hang_up) as url:
        async with connect("stdio", url) as agent:
            problem = await agent.problem("add_memory", **arguments)
    assert problem["code"] == "no_answer"
    assert "Do not report the memory as saved" in problem["detail"]

    (committed,) = service.get("/v1/memories")["results"]
    async with connect("stdio", service.url) as agent:
        retried = await agent.call("add_memory", **arguments)
    # Without the key, the outcome would be `duplicate`.
    assert (retried["id"], retried["outcome"]) == (committed["id"], "created")


async def test_another_servers_success_is_not_a_receipt() -> None:
    with listen(lambda *_: (200, b'{"ok": true}')) as url:
        async with connect("stdio", url) as agent:
            for tool, arguments in (READS | WRITES).items():
                assert (await agent.problem(tool, **arguments))["code"] == "no_answer", tool


def test_the_guides_example_runs(service: Service, capsys: pytest.CaptureFixture[str]) -> None:
    guide = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    ours, replaced = re.subn(r"http://127\.0\.0\.1:7410", service.url, example)
    assert replaced == 1
    exec(ours, {})
    assert 'plan="Growth"' in capsys.readouterr().out
