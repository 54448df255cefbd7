"""Each method of the clients, written once as a plan."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any, Unpack
from urllib.parse import quote

from . import options as o
from . import types as t
from ._session import Plan, Session, given

_LARGEST_PAGE = 1000


def lookup(session: Session, entity: str, **options: Unpack[o.LookupOptions]) -> Plan[t.Answer]:
    """The fields of an entity such as `customer:42`, and the memories about it, each with a verdict."""
    return session.get(_entity_path(entity), options)


def batch(
    session: Session,
    lookups: Sequence[str | o.BatchLookup],
    *,
    consistent: bool | None = None,
    **options: Unpack[o.LookupOptions],
) -> Plan[t.BatchResults]:
    """Many lookups, in order. `options` are defaults for each, and one that fails has an `error`."""
    items = [
        session.carrying({**options, **({"entity": item} if isinstance(item, str) else item)})
        for item in _many("lookups", lookups)
    ]
    body = given({"lookups": items, "consistent": consistent})
    answer: t.BatchResults = yield from session.ask("/v1/knowledge/batch", body)
    for item, result in zip(items, answer["results"], strict=True):
        if "error" in result:
            session.notice(result["error"], item.get("after"))
    return answer


def find(session: Session, type: str, where: Mapping[str, Any], **options: Unpack[o.FindOptions]) -> Plan[t.FindAnswer]:
    """The entities with these values in one of the type's `find_by` lists, with a verdict on the set."""
    return _query(session, "/v1/knowledge/find", {"type": type, "where": where, **options})


def relation(session: Session, entity: str, name: str, **options: Unpack[o.RelationOptions]) -> Plan[t.RelationAnswer]:
    """A page of an entity's children, with a verdict on the set."""
    return session.get(f"{_entity_path(entity)}/{_segment(name)}", options)


def verify(session: Session, claims: Sequence[t.Check], **options: Unpack[o.ReadOptions]) -> Plan[t.VerifyResults]:
    """Checks claims against the source, before speaking or acting."""
    return _query(session, "/v1/verify", {"claims": claims, **options})


def invalidate(session: Session, entities: Sequence[str]) -> Plan[t.Confirmation]:
    """Reports your own committed write to the source, so as not to wait for its event."""
    return session.write("/v1/invalidate", {"entities": _many("entities", entities)})


def context(session: Session, entities: Sequence[str] = (), **options: Unpack[o.ContextOptions]) -> Plan[t.Brief]:
    """A brief for a prompt, about these entities and what `query` finds."""
    return _query(session, "/v1/context", {"entities": _many("entities", entities), **options})


def add(
    session: Session, text: str, *, idempotency_key: str | None = None, **options: Unpack[o.AddOptions]
) -> Plan[t.Saved]:
    """Saves `text`, and watches the values it states. Check the `outcome`: a `quarantined` one is not recalled."""
    return session.write("/v1/memories", {"text": text, **options}, _or_new(idempotency_key))


def add_many(
    session: Session,
    memories: Sequence[str | o.NewMemory],
    *,
    idempotency_key: str | None = None,
    **options: Unpack[o.AddOptions],
) -> Plan[t.SavedBatch]:
    """Saves up to 100 memories, in order. `options` are defaults for each, and one that is refused has an `error`."""
    items = [
        given({**options, **({"text": item} if isinstance(item, str) else item)})
        for item in _many("memories", memories)
    ]
    return session.write_many("/v1/memories/batch", {"memories": items}, _or_new(idempotency_key))


def extract(
    session: Session, messages: Sequence[Mapping[str, Any]], **options: Unpack[o.ExtractOptions]
) -> Plan[t.Extracted]:
    """Saves what the user said in these chat messages, each with a `role` and `content`.

    If the server has no model for that, it saves the user's messages as they are, and `extracted` is false.
    """
    return session.write_extracted("/v1/memories/extract", {"messages": _many("messages", messages), **options})


def get(session: Session, memory_id: str, **options: Unpack[o.ReadOptions]) -> Plan[t.Memory]:
    """A memory in any state, with its verdict."""
    return session.get(_memory_path(memory_id), options)


def list_page(session: Session, **options: Unpack[o.ListOptions]) -> Plan[t.MemoryPage]:
    """A page of memories, the newest first."""
    return session.get("/v1/memories", options)


def get_all(session: Session, **options: Unpack[o.FilterOptions]) -> Plan[t.MemoryPage]:
    """Every memory that matches, the newest first, from as many pages as that takes."""
    whole: t.MemoryPage = {"results": [], "next_cursor": None}
    cursor = None
    while True:
        page = yield from list_page(session, **options, limit=_LARGEST_PAGE, cursor=cursor)
        whole["results"] += page["results"]
        if "total" in page:
            whole["total"] = page["total"]
        if "memories_withheld" in page:
            whole["memories_withheld"] = whole.get("memories_withheld", 0) + page["memories_withheld"]
        if (cursor := page["next_cursor"]) is None:
            return whole


def history(session: Session, memory_id: str, **options: Unpack[o.ReadOptions]) -> Plan[t.History]:
    """A memory's revisions, the oldest first, and what was done to them."""
    return session.get(f"{_memory_path(memory_id)}/history", options)


def search(session: Session, query: str, **options: Unpack[o.SearchOptions]) -> Plan[t.Hits]:
    """The best matches among shared memories and those of `user_id`, each with a verdict."""
    return _query(session, "/v1/memories/search", {"query": query, **options})


def lint(session: Session, **options: Unpack[o.LintOptions]) -> Plan[t.Lint]:
    """The memories that need review, and why."""
    return session.get_as_is("/v1/memories/lint", options)


def confirm(session: Session, memory_id: str, **testimony: Unpack[o.Testimony]) -> Plan[t.Reviewed]:
    """Gives evidence for a memory, and pins its dependencies to their present values.

    With `observed`, such as the memory's `changes`, it is refused if the source has moved on from what you saw.
    """
    return session.write(f"{_memory_path(memory_id)}/confirm", testimony)


def dispute(session: Session, memory_id: str, **testimony: Unpack[o.Testimony]) -> Plan[t.Reviewed]:
    """Gives evidence against a memory."""
    return session.write(f"{_memory_path(memory_id)}/dispute", testimony)


def retract(session: Session, memory_id: str, **testimony: Unpack[o.Testimony]) -> Plan[t.Reviewed]:
    """Withdraws a memory. Its history stays."""
    return session.write(f"{_memory_path(memory_id)}/retract", testimony)


def erase(session: Session, **erasure: Unpack[o.Erasure]) -> Plan[t.EraseResult]:
    """Removes for good a `memory`, or what is held about an `entity` or a `user_id`. Needs the `admin` scope."""
    return session.ask("/v1/erase", given(erasure)) if erasure.get("dry_run") else session.write("/v1/erase", erasure)


def merge(session: Session, loser: str, into: str, *, dry_run: bool = False) -> Plan[t.MergeResult]:
    """Makes two entities one. The loser's memories move, and its id leads to the survivor. Needs `admin`."""
    return _merge(session, {"from": loser, "into": into, "dry_run": dry_run})


def merge_users(session: Session, loser: str, into: str, *, dry_run: bool = False) -> Plan[t.MergeResult]:
    """Gives one user's memories to another. Needs `admin`."""
    return _merge(session, {"from_user": loser, "into_user": into, "dry_run": dry_run})


def create_token(session: Session, entity: str, **options: Unpack[o.TokenOptions]) -> Plan[t.NewToken]:
    """A token that is held to this entity, for another process to use as its key."""
    return session.ask("/v1/tokens", given({"entity": entity, **options}))


def _query(session: Session, path: str, options: Mapping[str, Any]) -> Plan[Any]:
    body = session.carrying(options)
    return session.ask(path, body, body.get("after"))


def _merge(session: Session, body: Mapping[str, Any]) -> Plan[Any]:
    return session.ask("/v1/merge", body) if body["dry_run"] else session.write("/v1/merge", body)


def _or_new(idempotency_key: str | None) -> str:
    return str(uuid.uuid4()) if idempotency_key is None else idempotency_key


def _many(name: str, items: Sequence[Any]) -> list[Any]:
    if isinstance(items, str):
        raise TypeError(f"{name} must be a list, as in [{items!r}]")
    return list(items)


def _segment(text: str) -> str:
    # Bare, "." and ".." would be resolved as steps in the path.
    return "%2E" * len(text) if text in (".", "..") else quote(text, safe="")


def _entity_path(entity: str) -> str:
    kind, _, id = entity.partition(":")
    if not (kind and id):
        raise ValueError(f"{entity!r} is not an entity; write it as type:id, such as customer:42")
    return f"/v1/knowledge/{_segment(kind)}/{_segment(id)}"


def _memory_path(memory_id: str) -> str:
    # Other text, such as "lint", could name another route.
    try:
        return f"/v1/memories/{uuid.UUID(memory_id)}"
    except ValueError:
        raise ValueError(f"{memory_id!r} is not a memory's id, which is a UUID") from None
