"""How an item is kept as a memory.

The `subject` is a digest of the namespace and key, so a put supersedes the item's last value. `metadata` has the value,
and flat members that the server can filter by. The `text` is what a query searches, and what is grounded.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, cast

from langgraph.store.base import PutOp, SearchItem, get_text_at_path

from .. import _json
from ..options import AddOptions
from ..types import Memory

DRIFTLINE = "_driftline"
"""The member of a value that declares dependencies in a put, and has the verdict in what is read."""

Namespace = tuple[str, ...]

# These are read back too, so that a value which is read, edited and put again keeps its dependencies and hedges.
_DECLARED = ("depends_on", "kind", "confidence", "provenance", "ambiguous", "expires_at")
_VERDICT = ("id", "freshness", "reason", "as_of", "changes", "mentions", "changed_since", "grounding")
_MAX_TEXT_BYTES = 64 * 1024
_MAX_FILTERS = 14  # The server takes 16, and the store adds two.
_MAX_FILTER_CHARS = 100


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def at(namespace: Namespace, key: str) -> dict[str, Any]:
    """The metadata filter for one item."""
    return {"langgraph_item": _digest(namespace, key)}


def under(prefix: Namespace, filter: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The metadata filter for a prefix, and for as much of `filter` as the server can apply."""
    return {"langgraph_prefixes": _digest(prefix), **dict(list(_filterable(filter or {}).items())[:_MAX_FILTERS])}


def _filterable(value: Mapping[str, Any]) -> dict[str, str]:
    short = {name: item for name, item in value.items() if isinstance(item, str) and len(item) <= _MAX_FILTER_CHARS}
    return {f"value.{name}": item for name, item in short.items()}


def to_memory(op: PutOp) -> tuple[str, AddOptions]:
    value = dict(op.value or {})
    declared = value.pop(DRIFTLINE, {})
    if not isinstance(declared, Mapping) or declared.keys() - {*_DECLARED, *_VERDICT}:
        raise ValueError(f"{DRIFTLINE} must be a dict with only these members: {', '.join(_DECLARED)}")
    options = cast(AddOptions, {name: declared[name] for name in _DECLARED if name in declared})
    hedges = _json.dumps({name: item for name, item in options.items() if name != "depends_on"})
    options["subject"] = f"langgraph:{_digest(op.namespace, op.key)}"
    # With no dependency a memory has a lifetime, but a store's items must stay until they are deleted.
    options["pinned"] = not options.get("depends_on")
    options["metadata"] = {
        **at(op.namespace, op.key),
        "langgraph_prefixes": [_digest(op.namespace[:depth]) for depth in range(len(op.namespace) + 1)],
        "langgraph_indexed": op.index is not False,
        # The server would take a put that changes only these for a duplicate.
        "langgraph_hedges": _digest(hedges),
        "namespace": op.namespace,
        "key": op.key,
        "value": value,
        **_filterable(value),
    }
    if op.index:
        simple = json.loads(_json.dumps(value))
        lines = [text for path in op.index for text in get_text_at_path(simple, path)]
    else:
        lines = [] if op.index is False else list(_leaves(value))
    text = "\n".join(lines).encode()[:_MAX_TEXT_BYTES].decode(errors="ignore")
    return (text if text.strip() else f"LangGraph item {op.key!r}"), options


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)


def to_item(memory: Memory) -> SearchItem:
    metadata = memory["metadata"]
    about: dict[str, Any] = {name: item for name, item in memory.items() if name in _DECLARED + _VERDICT}
    about["depends_on"] = [
        {name: item for name, item in dependency.items() if name != "assumed"} for dependency in memory["depends_on"]
    ]
    for dependency in about["depends_on"]:
        if "unless" in dependency:
            # The server adds this, but does not take it beside a condition.
            dependency.pop("watermark", None)
    written = datetime.fromisoformat(memory["created_at"])
    value = plain({**metadata["value"], DRIFTLINE: about})
    return SearchItem(tuple(metadata["namespace"]), metadata["key"], value, written, written, memory.get("score"))


def plain(value: Any) -> Any:
    """Graphs expect floats back, so a number stays a Decimal only if a float would lose digits."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        return float(value)
    return value
