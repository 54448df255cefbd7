"""LangGraph's four operations, as calls of the client."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any, Unpack

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp

from .._client import Driftline
from ..errors import ConflictError, NotFoundError, QuarantinedError
from ..options import FilterOptions
from ..types import Memory
from . import _items
from ._items import Namespace
from ._matching import fits, matcher

_MAX_HITS = 100
_PAGE = 200


class DriftlineStore(BaseStore):
    """A store whose values come back with a verdict, under `_driftline`.

    Items belong to `user_id`, so that they stay out of other users' searches and briefs. With `user_at=1`, the label at
    that place in a namespace is the user instead: ("memories", "ana") is Ana's, for recall and for erasure.
    An item goes stale when a value that it states changes: one of its user's entity (`memory.user_entity`), or of an
    entity that it names. `max_age` replaces the trust budget of the items' mentions and dependencies.
    """

    def __init__(
        self, client: Driftline, *, user_id: str = "langgraph", user_at: int | None = None, max_age: str | None = None
    ) -> None:
        if not isinstance(client, Driftline):
            raise TypeError("DriftlineStore takes a Driftline, which serves async graphs too")
        if user_at is not None and user_at < 0:
            raise ValueError("user_at counts from the start of a namespace, so it cannot be negative")
        self._client = client
        self._user_id = user_id
        self._user_at = user_at
        self._max_age = max_age

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._apply(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        # A store outlives event loops, and a pool of async connections cannot.
        return await asyncio.to_thread(self.batch, list(ops))

    def _apply(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(op)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        if op.value is None:
            self._delete(op)
        else:
            self._put(op)
        return None

    def _user_under(self, prefix: Namespace) -> str | None:
        """The user of every item under this prefix, if they have just one."""
        if self._user_at is None:
            return self._user_id
        return prefix[self._user_at] if self._user_at < len(prefix) else None

    def _user_of(self, namespace: Namespace) -> str:
        return self._user_under(namespace) or self._user_id

    def _memories(self, **options: Unpack[FilterOptions]) -> Iterator[Memory]:
        cursor = None
        while True:
            page = self._client.list(**options, limit=_PAGE, cursor=cursor)
            yield from page["results"]
            if (cursor := page["next_cursor"]) is None:
                return

    def _get(self, op: GetOp) -> Item | None:
        user, metadata = self._user_of(op.namespace), _items.at(op.namespace, op.key)
        memory = next(self._memories(user_id=user, metadata=metadata, max_age=self._max_age), None)
        return None if memory is None else _items.to_item(memory)

    def _put(self, op: PutOp) -> None:
        if op.ttl is not None:
            raise NotImplementedError(f"DriftlineStore has no TTL; declare expires_at in {_items.DRIFTLINE}")
        text, options = _items.to_memory(op)
        options["user_id"] = self._user_of(op.namespace)
        saved = self._client.add(text, **options)
        if saved["outcome"] == "quarantined":
            raise QuarantinedError(saved)

    def _delete(self, op: PutOp) -> None:
        user, metadata = self._user_of(op.namespace), _items.at(op.namespace, op.key)
        # A put that is left in quarantine could be approved later, and bring the item back.
        for state in ("quarantined", "active"):
            for memory in list(self._memories(user_id=user, metadata=metadata, state=state, on_stale="flag")):
                # If it has been replaced or erased meanwhile, that is as if the delete came first.
                with suppress(ConflictError, NotFoundError):
                    self._client.retract(memory["id"], reason="deleted from the LangGraph store")

    def _search(self, op: SearchOp) -> list[SearchItem]:
        matches = matcher(_items.plain(op.filter or {}))
        user, metadata = self._user_under(op.namespace_prefix), _items.under(op.namespace_prefix, op.filter)
        end = op.offset + op.limit
        memories: Iterable[Memory]
        if op.query:
            memories = self._hits(op.query, user, metadata, max(end, _MAX_HITS if op.filter else 1))
        else:
            memories = self._memories(user_id=user, metadata=metadata, max_age=self._max_age)
        items = (item for item in map(_items.to_item, memories) if matches(item.value))
        return list(islice(items, op.offset, end))

    def _hits(self, query: str, user: str | None, metadata: dict[str, Any], top_k: int) -> list[Memory]:
        if user is None:
            raise ValueError(f"a query searches one user, so its prefix must reach label {self._user_at} (user_at)")
        if top_k > _MAX_HITS:
            raise ValueError(f"with a query, offset + limit can be at most {_MAX_HITS}")
        metadata = {**metadata, "langgraph_indexed": True}
        hits = self._client.search(
            query, user_id=user, shared=False, metadata=metadata, top_k=top_k, max_age=self._max_age
        )
        return hits["results"]

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        pattern = next((condition.path for condition in conditions if condition.match_type == "prefix"), ())
        prefix = tuple(takewhile(lambda label: label != "*", pattern))
        memories = self._memories(user_id=self._user_under(prefix), metadata=_items.under(prefix), on_stale="flag")
        found = {tuple(memory["metadata"]["namespace"]) for memory in memories}
        kept = {name[: op.max_depth] for name in found if all(fits(name, condition) for condition in conditions)}
        return sorted(kept)[op.offset : op.offset + op.limit]
