"""From what a lookup showed to what a memory rests on."""

from collections.abc import Sequence

from .types import Answer, FieldAnswer, NewDependency, RelationAnswer


def dependency(answer: Answer, field: str, *, any_change: bool = False) -> NewDependency:
    """Pins `field` as the lookup gave it, so that a change between the lookup and the write is not missed."""
    seen = answer["fields"].get(field)
    if seen is None or "value" not in seen:
        verdict = (seen or answer)["freshness"]
        raise ValueError(f"the lookup of {answer['entity']} ({verdict}) gave no value of {field!r} to depend on")
    return _dated({"entity": answer["entity"], "field": field, "observed": seen["value"]}, seen, any_change)


def relation_dependency(
    answer: RelationAnswer, *, fields: Sequence[str] | None = None, any_change: bool = False
) -> NewDependency:
    """Pins the children that `relation` gave. With `fields`, only those of their fields count."""
    entity, relation = answer["entity"], answer["relation"]
    if "version" not in answer:
        raise ValueError(f"the {relation} of {entity} ({answer['freshness']}) are not known, so cannot be depended on")
    pin: NewDependency = {"entity": entity, "relation": relation, "observed": answer["version"]}
    if "where" in answer:
        pin["where"] = answer["where"]
    if fields is not None:
        pin["fields"] = list(fields)
    return _dated(pin, answer, any_change)


def _dated(pin: NewDependency, seen: FieldAnswer | RelationAnswer, any_change: bool) -> NewDependency:
    pin["watermark"] = seen["watermark"]
    if "as_of" in seen:
        pin["as_of"] = seen["as_of"]
    if any_change:
        pin["any_change"] = True
    return pin
