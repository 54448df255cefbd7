"""The server's answers, as plain dictionaries. Each has the name and members of a schema in /openapi.json.

In a source's values and in metadata, integers are `int` and other numbers `decimal.Decimal`.
"""

from typing import Any, Literal, NotRequired, Required, TypedDict, final

Freshness = Literal["fresh", "unsourced", "unverified", "stale", "gone"]
Basis = Literal["read", "feed"]
State = Literal["active", "superseded", "retracted", "expired", "quarantined"]
Kind = Literal["observation", "inference", "preference", "instruction", "narrative"]
Volatility = Literal["immutable", "categorical", "slow", "fast", "transient"]
GroundingStatus = Literal["done", "pending", "off"]


class Receipt(TypedDict):
    state: str
    storage: str
    token: str
    embedding: NotRequired[str]


class Problem(TypedDict):
    type: str
    title: str
    status: int
    detail: str
    code: str
    freshness: NotRequired[Freshness]
    reason: NotRequired[str]
    not_fresh: NotRequired[list[str]]
    current: NotRequired[Any]
    latest: NotRequired[str]
    rule: NotRequired[str]
    drop: NotRequired[list[str]]


class Claim(TypedDict):
    field: str
    value: Any


class Condition(TypedDict):
    op: Literal["==", "!=", "<", "<=", ">", ">="]
    value: Any


class Provenance(TypedDict, total=False):
    origin: str
    ref: str
    lineage: list[str]
    user: str
    run: str
    query: str


class NewDependency(TypedDict, total=False):
    entity: str
    field: str
    relation: str
    memory: str
    observed: Any
    watermark: int
    as_of: str
    any_change: bool
    unless: Condition
    where: dict[str, Any]
    fields: list[str]


class Dependency(NewDependency, total=False):
    assumed: bool
    outside: bool


class Change(TypedDict, total=False):
    entity: str
    field: str
    relation: str
    memory: str
    was: Any
    now: Any
    gone: bool
    outside: bool


class Mention(TypedDict):
    entity: str
    field: str
    observed: Any
    words: str


class Memory(TypedDict, total=False):
    id: Required[str]
    text: Required[str]
    freshness: Required[Freshness]
    changes: Required[list[Change]]
    state: Required[State]
    confidence: Required[float]
    rank: Required[float]
    kind: Required[Kind]
    volatility: Required[Volatility]
    depends_on: Required[list[Dependency]]
    author: Required[str]
    created_at: Required[str]
    verified_at: Required[str]
    score: float
    reason: str
    as_of: str
    mentions: list[Mention]
    changed_since: list[str]
    grounding: GroundingStatus
    correction: Claim
    about: str
    claim: Claim
    user_id: str
    agent_id: str
    run_id: str
    provenance: Provenance
    subject: str
    overturned_by: str
    expires_at: str
    ambiguous: bool
    pinned: bool
    metadata: Any
    quarantine: str
    replaces: str
    supersedes: str
    superseded_by: str


class _Verdict(TypedDict):
    freshness: Freshness
    reason: NotRequired[str]
    basis: NotRequired[Basis]
    as_of: NotRequired[str]


class FieldAnswer(_Verdict):
    value: NotRequired[Any]
    watermark: int
    raw: NotRequired[bool]


@final
class Answer(_Verdict):
    entity: str
    merged_from: NotRequired[str]
    fields: dict[str, FieldAnswer]
    memories: list[Memory]
    memories_freshness: Freshness
    exists: NotRequired[bool]
    more_memories: NotRequired[bool]
    memories_withheld: NotRequired[int]
    memories_incomplete: NotRequired[bool]
    refresh_error: NotRequired[str]


@final
class FailedLookup(TypedDict):
    entity: str
    error: Problem


class BatchResults(TypedDict):
    results: list[Answer | FailedLookup]
    consistent: NotRequired[bool]


class FindAnswer(_Verdict):
    results: list[Answer]
    more: bool
    refresh_error: NotRequired[str]


class RelationAnswer(_Verdict):
    entity: str
    merged_from: NotRequired[str]
    relation: str
    where: NotRequired[dict[str, Any]]
    watermark: int
    results: list[Answer]
    next_cursor: str | None
    version: NotRequired[Any]
    count: NotRequired[int]
    refresh_error: NotRequired[str]


class Check(TypedDict, total=False):
    entity: Required[str]
    field: str
    value: Any
    relation: str
    where: dict[str, Any]
    count: int
    op: Literal["==", "!=", "<", "<=", ">", ">="]


class Checked(TypedDict):
    entity: str
    merged_from: NotRequired[str]
    field: str
    relation: NotRequired[str]
    verdict: Literal["holds", "contradicted", "unknown"]
    current: NotRequired[Any]
    as_of: NotRequired[str]
    reason: NotRequired[str]
    refresh_error: NotRequired[str]


class VerifyResults(TypedDict):
    results: list[Checked]
    consistent: NotRequired[bool]


class Brief(TypedDict):
    text: str
    omitted: int
    memories: list[str]
    recheck: list[str]
    consistent: NotRequired[bool]
    degraded: NotRequired[str]


class Confirmation(TypedDict):
    receipt: Receipt


class Saved(Confirmation):
    id: str
    outcome: Literal["created", "duplicate", "quarantined"]
    freshness: Freshness
    changes: list[Change]
    reason: NotRequired[str]
    mentions: NotRequired[list[Mention]]
    grounding: NotRequired[GroundingStatus]


@final
class SavedItem(Saved):
    pass


@final
class FailedWrite(TypedDict):
    error: Problem


class SavedBatch(TypedDict):
    results: list[SavedItem | FailedWrite]


class ExtractedMemory(Saved):
    text: str
    quote: NotRequired[str]


class Extracted(TypedDict):
    results: list[ExtractedMemory]
    extracted: bool
    dropped: int
    refused: list[Problem]
    note: NotRequired[str]


class Reviewed(Confirmation):
    id: str
    state: NotRequired[State]
    confidence: NotRequired[float]
    freshness: NotRequired[Freshness]
    reason: NotRequired[str]
    changes: NotRequired[list[Change]]


class MemoryPage(TypedDict):
    results: list[Memory]
    next_cursor: str | None
    total: NotRequired[int]
    memories_withheld: NotRequired[int]


class Hits(TypedDict):
    results: list[Memory]
    mode: Literal["text", "hybrid"]
    total: NotRequired[int]
    degraded: NotRequired[str]
    embeddings_pending: NotRequired[int]
    memories_withheld: NotRequired[int]


class PastAct(TypedDict):
    memory: str
    action: str
    author: str
    at: str
    counted: bool
    changes: NotRequired[list[Change]]
    note: NotRequired[str]


class History(TypedDict):
    results: list[Memory]
    acts: list[PastAct]


class Remark(TypedDict):
    id: str
    text: str
    problem: str
    other: NotRequired[str]


class Lint(TypedDict):
    results: list[Remark]
    more: bool


class Notice(TypedDict, total=False):
    entity: str
    fields: list[str]
    relation: str
    type: str
    cause: str
    memory: str


class MemoryNotice(TypedDict):
    memory: str
    cause: Change
    about: NotRequired[str]
    user_id: NotRequired[str]
    reason: NotRequired[str]


class Erased(TypedDict):
    memories: int
    revisions: int
    entities: int


class EraseResult(TypedDict):
    erased: Erased
    dry_run: bool
    receipt: NotRequired[Receipt]


class Merged(TypedDict):
    memories: int
    superseded: int


class MergeResult(TypedDict):
    merged: Merged
    dry_run: bool
    receipt: NotRequired[Receipt]


class NewToken(TypedDict):
    token: str
    expires_at: str
