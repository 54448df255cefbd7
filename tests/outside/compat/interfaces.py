"""The interfaces that OpenAPI does not describe: both clients, the MCP tools and the chart's values.

Each is a document whose `entries` are the names that a program may use. An entry may have an `input` and an `output`,
which are JSON Schemas that refer to the document's `components`. They follow the rules of requests and answers.
"""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chart import CHART
from compat import mcp_tools
from compat.openapi import Comparison
from compat.release import ROOT

Interface = dict[str, Any]

NAMES = ["python", "typescript", "mcp", "chart"]


def current(name: str) -> Interface:
    match name:
        case "mcp":
            return {"entries": mcp_tools.describe()}
        case "chart":
            return chart()
    return client(name)


def client(language: str, *source: Path) -> Interface:
    return json.loads(subprocess.check_output([ROOT / "clients/run", "interface", language, *source]))


def chart() -> Interface:
    """A newly required value is a break even if it has a default, since `--reuse-values` brings no new defaults."""
    schema = json.loads((CHART / "values.schema.json").read_text())
    definitions = schema.pop("definitions")
    return {"entries": {"values": {"input": schema}}, "components": {"schemas": definitions}}


def breaks(old: Interface, new: Interface) -> Iterator[str]:
    sides = {"input": Comparison(old, new, is_request=True), "output": Comparison(old, new, is_request=False)}
    for name, was in old["entries"].items():
        if (now := new["entries"].get(name)) is None:
            yield f"{name} is gone"
            continue
        for side, schema in was.items():
            if side in now:
                yield from sides[side].schema(schema, now[side], f"{name} {side}")
            else:
                yield f"{name} has lost its {side}"
