"""The hand-written types, against the live server's OpenAPI document."""

from importlib.resources import files
from typing import Any, get_args, is_typeddict

import httpx
import pytest
from servers import Server

from driftline import options, types

WITHOUT_A_SCHEMA = ["_Verdict", "FailedLookup", "SavedItem", "FailedWrite"]
ANSWERS = [name for name, kind in vars(types).items() if is_typeddict(kind) and name not in WITHOUT_A_SCHEMA]


@pytest.fixture(scope="module")
def api(server: Server) -> Any:
    return httpx.get(f"{server.url}/openapi.json").json()


def parts_of(schemas: Any, name: str) -> list[Any]:
    parts = schemas[name].get("allOf", [schemas[name]])
    return [schemas[part["$ref"].rpartition("/")[2]] if "$ref" in part else part for part in parts]


@pytest.mark.parametrize("name", ANSWERS)
def test_an_answer_has_the_members_of_its_schema(api: Any, name: str) -> None:
    kind = getattr(types, name)
    parts = parts_of(api["components"]["schemas"], name)
    required = {member for part in parts for member in part.get("required", ())}
    assert set(kind.__annotations__) == {member for part in parts for member in part["properties"]}
    assert kind.__required_keys__ - {"next_cursor"} == required - {"next_cursor"}


@pytest.mark.parametrize("name", ["Freshness", "Basis", "State", "Kind", "Volatility", "GroundingStatus"])
def test_a_choice_has_the_values_of_its_schema(api: Any, name: str) -> None:
    assert set(get_args(getattr(types, name))) == set(api["components"]["schemas"][name]["enum"])


@pytest.mark.parametrize(
    ("kind", "schema", "positional"),
    [
        (options.AddOptions, "NewMemory", {"text"}),
        (options.NewMemory, "NewMemory", set()),
        (options.ExtractOptions, "ExtractRequest", {"messages"}),
        (options.SearchOptions, "SearchRequest", {"query"}),
        (options.ContextOptions, "ContextRequest", {"entities"}),
        (options.FindOptions, "FindRequest", {"type", "where"}),
        (options.ReadOptions, "VerifyRequest", {"claims"}),
        (options.BatchLookup, "BatchLookup", set()),
        (options.Testimony, "Testimony", set()),
        (options.Erasure, "Erasure", set()),
        (options.TokenOptions, "TokenRequest", {"entity"}),
    ],
)
def test_options_cover_a_body(api: Any, kind: type, schema: str, positional: set[str]) -> None:
    assert set(kind.__annotations__) | positional == set(api["components"]["schemas"][schema]["properties"])


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        (options.LookupOptions, "/v1/knowledge/{type}/{id}"),
        (options.RelationOptions, "/v1/knowledge/{type}/{id}/{relation}"),
        (options.ListOptions, "/v1/memories"),
        (options.LintOptions, "/v1/memories/lint"),
        (options.ChangesOptions, "/v1/changes"),
    ],
)
def test_options_cover_a_query(api: Any, kind: type, path: str) -> None:
    parameters = api["paths"][path]["get"]["parameters"]
    assert set(kind.__annotations__) == {item["name"] for item in parameters if item["in"] == "query"}


def test_the_package_says_that_it_is_typed() -> None:
    assert files("driftline").joinpath("py.typed").is_file()
