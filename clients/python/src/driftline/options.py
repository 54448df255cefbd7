"""The keyword arguments of the clients. They have the API's names, and `None` is the same as leaving one out."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Required, TypedDict

from .types import Claim, Kind, NewDependency, Provenance, State, Volatility

OnStale = Literal["refresh", "flag", "background", "refuse"]


class ReadOptions(TypedDict, total=False):
    max_age: str | None
    on_stale: OnStale | None
    after: str | None


class LookupOptions(ReadOptions, total=False):
    fields: Sequence[str] | None
    user_id: str | None


class BatchLookup(LookupOptions, total=False):
    entity: Required[str]


class FindOptions(LookupOptions, total=False):
    limit: int | None


class RelationOptions(FindOptions, total=False):
    where: Mapping[str, Any] | None
    cursor: str | None


class ContextOptions(LookupOptions, total=False):
    relations: Sequence[str] | None
    query: str | None
    max_chars: int | None
    consistent: bool | None
    ids: Literal["none", "doubtful", "all"] | None


class Scope(TypedDict, total=False):
    about: str | None
    user_id: str | None
    agent_id: str | None
    run_id: str | None


class SearchOptions(ReadOptions, Scope, total=False):
    metadata: Mapping[str, Any] | None
    state: State | None
    freshness: Literal["stale"] | None
    shared: bool | None
    top_k: int | None


class FilterOptions(ReadOptions, Scope, total=False):
    metadata: Mapping[str, Any] | None
    state: State | Literal["all"] | None
    freshness: Literal["stale"] | None
    depends_on: str | None
    mentions: str | None
    as_of: str | datetime | None


class ListOptions(FilterOptions, total=False):
    limit: int | None
    cursor: str | None


class AddOptions(Scope, total=False):
    depends_on: Sequence[NewDependency] | None
    ground: bool | None
    claim: Claim | None
    kind: Kind | None
    confidence: float | None
    provenance: Provenance | None
    metadata: Any
    subject: str | None
    supersedes: str | None
    overturned_by: str | None
    overturned_when: str | None
    expires_at: str | datetime | None
    ambiguous: bool | None
    volatility: Volatility | None
    pinned: bool | None
    turn_id: str | None
    automatic: bool | None


class NewMemory(AddOptions, total=False):
    text: Required[str]


class ExtractOptions(Scope, total=False):
    turn_id: str | None
    provenance: Provenance | None
    expires_at: str | datetime | None
    metadata: Any
    ground: bool | None


class LintOptions(TypedDict, total=False):
    about: str | None
    user_id: str | None


class ChangesOptions(TypedDict, total=False):
    about: str | None
    user_id: str | None
    after: str | None


class Testimony(TypedDict, total=False):
    reason: str | None
    provenance: Provenance | None
    observed: Sequence[Mapping[str, Any]] | None
    replaces: str | None


class Erasure(TypedDict, total=False):
    entity: str | None
    user_id: str | None
    memory: str | None
    cascade: bool | None
    dry_run: bool | None


class TokenOptions(TypedDict, total=False):
    scopes: Sequence[Literal["read", "write"]] | None
    ttl: str | None
    user_id: str | None
