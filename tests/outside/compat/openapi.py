"""What in a new OpenAPI document would break a program that was written against an old one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Schema = dict[str, Any]

LOWER_BOUNDS = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"]
UPPER_BOUNDS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"]


def breaks(old: Schema, new: Schema) -> list[str]:
    requests, answers = Comparison(old, new, is_request=True), Comparison(old, new, is_request=False)
    found = []
    for path, operations in old["paths"].items():
        for method, was in operations.items():
            place = f"{method.upper()} {path}"
            if (now := new["paths"].get(path, {}).get(method)) is None:
                found.append(f"{place} is gone")
                continue
            found += requests.parameters(was, now, place)
            found += requests.content(was.get("requestBody", {}), now.get("requestBody", {}), f"{place} body")
            for status, answer in was["responses"].items():
                if status in now["responses"]:
                    found += answers.content(answer, now["responses"][status], f"{place} {status}")
                else:
                    found.append(f"{place} {status} is gone")
    return found


@dataclass
class Comparison:
    """A request may accept more than it did. An answer may gain members and enum values, but no new type."""

    old: Schema
    new: Schema
    is_request: bool
    # The pairs of references being compared, so that a recursive schema ends.
    entered: list[tuple[str, str]] = field(default_factory=list)

    def parameters(self, was: Schema, now: Schema, place: str) -> Iterator[str]:
        def as_object(operation: Schema) -> Schema:
            named = {f"{p['in']}:{p['name']}": p for p in operation.get("parameters", [])}
            required = [name for name, parameter in named.items() if parameter.get("required")]
            return {"properties": {name: p["schema"] for name, p in named.items()}, "required": required}

        return self._members(as_object(was), as_object(now), f"{place} parameters")

    def content(self, was: Schema, now: Schema, place: str) -> Iterator[str]:
        if now.get("required") and not was.get("required"):
            yield f"{place} is now required"
        for media, body in was.get("content", {}).items():
            if media in now.get("content", {}):
                yield from self.schema(body.get("schema", {}), now["content"][media].get("schema", {}), place)
            else:
                yield f"{place} is no longer {media}"

    def schema(self, was: Schema, now: Schema, place: str) -> list[str]:
        pair = (was.get("$ref"), now.get("$ref"))
        if all(pair) and pair in self.entered:
            return []
        self.entered.append(pair)
        before, after = _forms(was, self.old), _forms(now, self.new)
        found = []
        for form in before:
            matches = [other for other in after if self._same_type(form, other)]
            attempts = [list(self._form(form, other, place)) for other in matches]
            found += min(attempts, key=len, default=[f"{place} is no longer {form.get('type', 'any JSON')}"])
        if not self.is_request and all("type" in form for form in before):
            added = {form.get("type", "any JSON") for form in after} - {form["type"] for form in before}
            found += [f"{place} may now be {kind}" for kind in sorted(added)]
        self.entered.pop()
        return found

    def _same_type(self, was: Schema, now: Schema) -> bool:
        wider = "type" not in now or (was.get("type"), now["type"]) == ("integer", "number")
        return was.get("type") == now.get("type") or (self.is_request and wider)

    def _form(self, was: Schema, now: Schema, place: str) -> Iterator[str]:
        if "enum" in now:
            yield from (f"{place} has lost {value!r}" for value in was.get("enum", []) if value not in now["enum"])
        if self.is_request:
            yield from (f"{place} has a stricter {keyword}" for keyword in _tightened(was, now))
        elif "format" in was and was["format"] != now.get("format"):
            yield f"{place} is no longer {was['format']}"
        for keyword in ["items", "additionalProperties"]:
            if isinstance(was.get(keyword), dict) and isinstance(now.get(keyword, {}), dict):
                yield from self.schema(was[keyword], now.get(keyword, {}), f"{place}[]")
        yield from self._members(was, now, place)

    def _members(self, was: Schema, now: Schema, place: str) -> Iterator[str]:
        for name, member in was.get("properties", {}).items():
            if name in now.get("properties", {}):
                yield from self.schema(member, now["properties"][name], f"{place}.{name}")
            else:
                yield f"{place}.{name} is gone"
        before, after = set(was.get("required", [])), set(now.get("required", []))
        if self.is_request:
            yield from (f"{place}.{name} is now required" for name in sorted(after - before))
        else:
            yield from (f"{place}.{name} may now be missing" for name in sorted(before - after))


def _tightened(was: Schema, now: Schema) -> Iterator[str]:
    yield from (bound for bound in LOWER_BOUNDS if bound in now and (bound not in was or now[bound] > was[bound]))
    yield from (bound for bound in UPPER_BOUNDS if bound in now and (bound not in was or now[bound] < was[bound]))
    if "enum" in now and "enum" not in was:
        yield "enum"
    if now.get("uniqueItems") and not was.get("uniqueItems"):
        yield "uniqueItems"
    if "pattern" in now and now["pattern"] != was.get("pattern"):
        yield "pattern"
    if now.get("additionalProperties") is False and was.get("additionalProperties") is not False:
        yield "additionalProperties"


def _forms(schema: Schema, document: Schema) -> list[Schema]:
    """The schema's alternatives, each with at most one type and no reference at its top."""
    if "$ref" in schema:
        return _forms(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], document)
    if alternatives := schema.get("oneOf") or schema.get("anyOf"):
        return [form for alternative in alternatives for form in _forms(alternative, document)]
    if "allOf" in schema:
        merged: list[Schema] = [{}]
        for part in schema["allOf"]:
            merged = [_both(one, other) for one in merged for other in _forms(part, document)]
        return merged
    if isinstance(schema.get("type"), list):
        return [schema | {"type": kind} for kind in schema["type"]]
    return [schema]


def _both(one: Schema, other: Schema) -> Schema:
    properties = one.get("properties", {}) | other.get("properties", {})
    return one | other | {"properties": properties, "required": one.get("required", []) + other.get("required", [])}
