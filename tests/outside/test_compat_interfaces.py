"""A program that was written against a release's clients, MCP tools or chart finds all that it used."""

import copy
import functools
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from compat import interfaces
from compat.release import ROOT, Release

current = functools.cache(interfaces.current)


@pytest.mark.parametrize("name", interfaces.NAMES)
def test_each_recorded_interface_is_kept(name: str) -> None:
    file = f"interfaces/{name}.json"
    recorded = [release for release in Release.all() if (release.path / file).exists()]
    assert [str(release) for release in Release.all() if release not in recorded] == ["0.1.0"]
    found = [f"{one}: {change}" for one in recorded for change in interfaces.breaks(one.json(file), current(name))]
    assert found == []


# An edit of a client's source is a file, a text in it and what replaces that.
Edit = tuple[str, str, str]

CLIENT_BREAKS: dict[str, dict[str, Edit]] = {
    "python": {
        "driftline.dependency is gone": ("__init__.py", '    "dependency",\n', ""),
        "AsyncDriftline.find is gone": ("_client.py", "find = _awaiting", "seek = _awaiting"),
        "AsyncDriftline.get output is no longer awaitable": ("_client.py", "get = _awaiting", "get = _blocking"),
        "Driftline.__init__ input.retries is now required": ("_client.py", "retries: int = 3", "retries: int"),
        "merge input.loser at 0 is gone": ("_operations.py", "loser: str, into: str", "into: str, loser: str"),
        "input.entities is no longer Sequence": ("_operations.py", "entities: Sequence[str]", "entities: list[str]"),
        "add input.pinned is gone": ("options.py", "    pinned: bool | None\n", ""),
        "input.on_stale has lost 'flag'": ("options.py", '"flag", ', ""),
        "context output.omitted may now be missing": ("types.py", "omitted: int", "omitted: NotRequired[int]"),
        "Changes.__next__ output.data.cause is gone": ("types.py", "    cause: Change\n", ""),
        "NotFoundError as a ProblemError is gone": ("errors.py", "NotFoundError(Problem", "NotFoundError(Driftline"),
        "ProblemError.status is gone": ("errors.py", "self.status =", "self._status ="),
        "DriftlineStore.__init__ input.user_at is gone": ("langgraph/_store.py", "user_at", "user_place"),
    },
    "typescript": {
        "stringify is gone": ("index.ts", "encode as stringify", "encode"),
        "Driftline.find is gone": ("client.ts", "async find(", "async seek("),
        "Driftline.lookup input.1 is now required": ("client.ts", "t.LookupOptions = {}", "t.LookupOptions"),
        "Driftline input.0.retries is gone": ("session.ts", "  retries?: number;\n", ""),
        "add input.1.idempotency_key is gone": ("types.ts", " & { idempotency_key?: string }", ""),
        "input.1.on_stale has lost 'flag'": ("schema.ts", '"flag" | ', ""),
        "context output[].omitted may now be missing": ("schema.ts", "omitted: number", "omitted?: number"),
        "Changes.close is gone": ("changes.ts", "  close(): void;\n", ""),
        "Changes's items output.event has lost 'reset'": ("types.ts", 'event: "reset"', 'event: "restart"'),
        "NotFoundError as a ProblemError is gone": ("errors.ts", "FoundError extends Problem", "FoundError extends "),
    },
}
CLIENT_ADDITIONS: dict[str, list[Edit]] = {
    "python": [
        ("_client.py", "    find = ", "    seek = _blocking(_operations.find)\n    find = "),
        ("_client.py", "retries: int = 3,", "retries: int = 3, colour: str = '',"),
        ("options.py", "    pinned: bool | None\n", "    pinned: bool | str | None\n    colour: str | None\n"),
        ("options.py", '"flag", ', '"flag", "wait", '),
        ("types.py", "    omitted: int\n", "    omitted: int\n    colour: str\n"),
    ],
    "typescript": [
        ("client.ts", "  async find(", "  seek(): void {}\n  async find("),
        ("client.ts", "t.LookupOptions = {}", "t.LookupOptions = {}, colour?: string"),
        ("session.ts", "  retries?: number;\n", "  retries?: number | null;\n  colour?: string;\n"),
        ("schema.ts", '"flag" | ', '"flag" | "wait" | '),
        ("schema.ts", "omitted: number;", "omitted: number; colour: string;"),
    ],
}


def breaks_by_editing(language: str, edits: list[Edit], folder: Path) -> list[str]:
    source = shutil.copytree(ROOT / "clients" / language / "src", folder / "src")
    package = source / "driftline" if language == "python" else source
    for name, old, new in edits:
        text = (package / name).read_text()
        assert old in text, f"{name} no longer has {old!r}"
        (package / name).write_text(text.replace(old, new))
    return list(interfaces.breaks(current(language), interfaces.client(language, source)))


@pytest.mark.parametrize("language", CLIENT_BREAKS)
def test_a_break_in_a_client_is_noticed(language: str, tmp_path: Path) -> None:
    found = "\n".join(breaks_by_editing(language, list(CLIENT_BREAKS[language].values()), tmp_path))
    assert [message for message in CLIENT_BREAKS[language] if message not in found] == []


@pytest.mark.parametrize("language", CLIENT_ADDITIONS)
def test_an_addition_to_a_client_is_no_break(language: str, tmp_path: Path) -> None:
    assert breaks_by_editing(language, CLIENT_ADDITIONS[language], tmp_path) == []


def member(entries: Any, name: str, side: str, *path: str) -> Any:
    schema = entries[name][side]
    for step in path:
        schema = schema["items"] if step == "[]" else schema["properties"][step]
    return schema


SCHEMA_BREAKS: list[tuple[str, str, Callable[[Any], object]]] = [
    ("mcp", "verify is gone", lambda tools: tools.pop("verify")),
    ("mcp", "find input.limit is gone", lambda tools: member(tools, "find", "input")["properties"].pop("limit")),
    ("mcp", "input.limit is now required", lambda tools: member(tools, "find", "input")["required"].append("limit")),
    ("mcp", "stricter maxLength", lambda tools: member(tools, "add_memory", "input", "text").update(maxLength=9)),
    (
        "mcp",
        "lookup output.memories[].changes[].was is gone",
        lambda tools: member(tools, "lookup", "output", "memories", "[]", "changes", "[]")["properties"].pop("was"),
    ),
    ("chart", "input.env is gone", lambda chart: member(chart, "values", "input")["properties"].pop("env")),
    ("chart", "global is now required", lambda chart: member(chart, "values", "input")["required"].append("global")),
    ("chart", "stricter minimum", lambda chart: member(chart, "values", "input", "drainSeconds").update(minimum=1)),
    (
        "chart",
        "stricter uniqueItems",
        lambda chart: member(chart, "values", "input", "pods", "tolerations").update(uniqueItems=True),
    ),
]


@pytest.mark.parametrize(("name", "message", "edit"), SCHEMA_BREAKS, ids=[case[1] for case in SCHEMA_BREAKS])
def test_a_break_in_a_schema_is_noticed(name: str, message: str, edit: Callable[[Any], object]) -> None:
    new = copy.deepcopy(current(name))
    edit(new["entries"])
    assert any(message in found for found in interfaces.breaks(current(name), new))


@pytest.mark.parametrize("name", ["mcp", "chart"])
def test_an_addition_to_a_schema_is_no_break(name: str) -> None:
    new = interfaces.current(name)
    for entry in new["entries"].values():
        entry["input"]["required"] = []
        for schema in entry.values():
            schema["properties"]["colour"] = {"type": "string"}
    new["entries"]["paint"] = {}
    assert list(interfaces.breaks(current(name), new)) == []
