"""What the changes stream gives. Branch on `event`."""

from typing import Literal, TypedDict

from .types import MemoryNotice, Notice


class StaleEvent(TypedDict):
    """Something may have changed in the source, or a memory was superseded or retracted."""

    event: Literal["stale"]
    data: Notice


class MemoryEvent(TypedDict):
    """Something that a memory rests on has changed. Read the memory for its verdict."""

    event: Literal["memory"]
    data: MemoryNotice


class ResetEvent(TypedDict):
    """The log no longer reaches the stream's place, so anything may have changed. The stream goes on from now."""

    event: Literal["reset"]


ChangeEvent = StaleEvent | MemoryEvent | ResetEvent
