"""Each MCP tool's arguments and result. The tools declare no schema for a result, so it is taken from a call."""

import tempfile
from pathlib import Path
from typing import Any

import crm
from service import Service, serve

Schema = dict[str, Any]

CUSTOMER = "customer:42"


def describe() -> dict[str, Schema]:
    with tempfile.TemporaryDirectory() as folder:
        crm.create(Path(folder))
        with serve(Path(folder), crm.CONFIG) as service:
            tools = _ask(service, "tools/list")["tools"]
            results = _results(service)
    uncalled = [tool["name"] for tool in tools if tool["name"] not in results]
    assert not uncalled, f"mcp_tools.py must call these tools: {uncalled}"
    return {tool["name"]: {"input": tool["inputSchema"], "output": _shape(results[tool["name"]])} for tool in tools}


def _results(service: Service) -> dict[str, Any]:
    """Reads come after a change, so that they have the members of a stale memory too."""
    results = {}

    def call(tool: str, **arguments: Any) -> Any:
        result = _ask(service, "tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        results[tool] = result["structuredContent"]
        return results[tool]

    pin = {"entity": CUSTOMER, "field": "plan", "observed": "Growth"}
    memory = call("add_memory", text="On Growth, so may want SSO.", about=CUSTOMER, depends_on=[pin])["id"]
    crm.change_plan(service, 42, "Enterprise")
    call("lookup", entity=CUSTOMER, fields=["plan"])
    call("find", type="customer", where={"email": "ana@example.com"}, fields=["plan"])
    call("relation", entity=CUSTOMER, relation="tickets", fields=["status"], limit=1)
    call("verify", claims=[{"entity": CUSTOMER, "field": "plan", "value": "Growth"}])
    call("search_memories", query="sso")
    call("brief", entity=CUSTOMER)
    call("confirm_memory", id=memory)
    corrected = call("correct_memory", id=memory, text="On Enterprise, so has SSO.")["id"]
    call("retract_memory", id=corrected)
    return results


def _ask(service: Service, method: str, **parameters: Any) -> Any:
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
    response = service.http.post("/mcp", json=request, headers={"Accept": "application/json, text/event-stream"})
    return response.json()["result"]


def _shape(value: Any) -> Schema:
    match value:
        case dict():
            properties = {name: _shape(member) for name, member in value.items()}
            return {"type": "object", "properties": properties, "required": sorted(value)}
        case [first, *_]:
            return {"type": "array", "items": _shape(first)}
    return {"type": {list: "array", str: "string", bool: "boolean", type(None): "null"}.get(type(value), "number")}
