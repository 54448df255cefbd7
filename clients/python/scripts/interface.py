"""Prints the package's public interface, in the form that tests/outside/compat/interfaces.py compares."""

import importlib
import inspect
import json
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import Parameter
from types import ModuleType, NoneType, UnionType
from typing import Any, Literal, Self, Union, Unpack, get_args, get_origin, get_type_hints, is_typeddict

import driftline
from driftline._session import Plan, Session

Schema = dict[str, Any]

JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
PROTOCOLS = {"__enter__", "__exit__", "__aenter__", "__aexit__"}
PROTOCOLS |= {"__iter__", "__next__", "__aiter__", "__anext__"}


class Interface:
    def __init__(self) -> None:
        self.entries: dict[str, Schema] = {}
        self.schemas: dict[str, Schema] = {}

    def add_module(self, module: ModuleType) -> None:
        for name in exports(module):
            value = getattr(module, name)
            path = f"{module.__name__}.{name}"
            self.entries[path] = self._call(value) if inspect.isfunction(value) else {}
            if inspect.isclass(value) and not is_typeddict(value):
                self._add_class(path, value)

    def _add_class(self, path: str, kind: type) -> None:
        for base in kind.__mro__[1:-1]:
            if not base.__name__.startswith("_"):
                self.entries[f"{path} as a {base.__name__}"] = {}
        for owner in filter(is_ours, reversed(kind.__mro__)):
            for name in re.findall(r"self\.([a-z]\w*)(?::.*)? = ", inspect.getsource(owner)):
                self.entries[f"{path}.{name}"] = {}
            for name, member in vars(owner).items():
                if is_public(name, member):
                    self.entries[f"{path}.{name}"] = self._member(member)

    def _member(self, member: object) -> Schema:
        if isinstance(member, property):
            return {"output": self._schema(get_type_hints(member.fget)["return"])}
        return self._call(member, is_method=True) if inspect.isfunction(member) else {}

    def _call(self, function: Callable[..., Any], is_method: bool = False) -> Schema:
        hints = get_type_hints(function)
        parameters = list(inspect.signature(function).parameters.values())
        result = hints["return"]
        # A client's method has the signature of its plan, and gives what the plan returns.
        if get_origin(result) is get_origin(Plan):
            result = get_args(result)[-1]
        output = self._schema(result)
        if inspect.iscoroutinefunction(function):
            output = {"type": "awaitable", "items": output}
        return {"input": self._arguments(parameters[is_method:], hints), "output": output}

    def _arguments(self, parameters: list[Parameter], hints: dict[str, Any]) -> Schema:
        properties: Schema = {}
        required = []
        for place, parameter in enumerate(parameters):
            name = parameter.name
            if get_origin(hints[name]) is Unpack:
                options = self._members(get_args(hints[name])[0])
                properties |= options["properties"]
                required += options["required"]
            elif parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
                properties[name] = self._schema(hints[name])
                if parameter.default is Parameter.empty:
                    required.append(name)
                if parameter.kind is not Parameter.KEYWORD_ONLY:
                    properties[f"{name} at {place}"] = {}
        return {"type": "object", "properties": properties, "required": sorted(required)}

    def _members(self, kind: Any) -> Schema:
        properties = {name: self._schema(hint) for name, hint in get_type_hints(kind).items()}
        return {"type": "object", "properties": properties, "required": sorted(kind.__required_keys__)}

    def _schema(self, hint: Any) -> Schema:
        origin = get_origin(hint)
        arguments = get_args(hint)
        if hint in (Any, object):
            return {}
        if hint is Self:
            return {"type": "Self"}
        if origin is Literal:
            return {"type": JSON_TYPES[type(arguments[0])], "enum": list(arguments)}
        if origin in (Union, UnionType):
            return {"anyOf": [self._schema(argument) for argument in arguments]}
        if is_typeddict(hint):
            name = f"{hint.__module__}.{hint.__name__}"
            if name not in self.schemas:
                self.schemas[name] = {}
                self.schemas[name] = self._members(hint)
            return {"$ref": f"#/components/schemas/{name}"}
        # An abstract collection takes the concrete one and more, so going back to that is stricter.
        if origin in (list, Sequence):
            array = {"type": "array", "items": self._schema(arguments[0])}
            return array if origin is list else {"anyOf": [array, {"type": "Sequence"}]}
        if origin in (dict, Mapping):
            mapping = {"type": "object", "additionalProperties": self._schema(arguments[1])}
            return mapping if origin is dict else {"anyOf": [mapping, {"type": "Mapping"}]}
        return {"type": JSON_TYPES.get(hint) or (origin or hint).__name__}


def public_modules() -> Iterator[ModuleType]:
    yield driftline
    for found in pkgutil.iter_modules(driftline.__path__):
        if not found.name.startswith("_"):
            yield importlib.import_module(f"driftline.{found.name}")


def exports(module: ModuleType) -> list[str]:
    """Those in `__all__`, or else the public names that the module itself defines."""
    defined = re.findall(r"(?m)^(?:(?:class|def) (?=\w)|(?=\w+ = ))([A-Za-z]\w*)", inspect.getsource(module))
    return list(getattr(module, "__all__", defined))


def is_public(name: str, member: object) -> bool:
    if name == "__init__":
        # Only a client can make what takes its session.
        return Session not in get_type_hints(member).values()
    return name in PROTOCOLS or not name.startswith("_")


def is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "driftline"


if __name__ == "__main__":
    interface = Interface()
    for module in public_modules():
        interface.add_module(module)
    print(json.dumps({"entries": interface.entries, "components": {"schemas": interface.schemas}}))
