"""Merges each platform's declarations into one, whose Java types are wide enough for all of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

from packager.formats.api_model import Api, Constant, CType, Declared, Field, Function, Record

T = TypeVar("T", bound=Declared)
INTEGERS = {8: "byte", 16: "short", 32: "int", 64: "long"}
FLOATS = {32: "float", 64: "double"}
IS_NOT_DECLARED = "the headers do not declare it"
DIFFERS = "its declaration there is too different"


class JavaType(NamedTuple):
    kind: Literal["primitive", "pointer", "record", "bytes"]
    name: str = ""  # of a primitive type; or the C name of a record or a callback, if it has a class
    is_text: bool = False


@dataclass(frozen=True)
class Merged(Generic[T]):
    on: Sequence[T | None]  # for each platform
    types: tuple[JavaType, ...]  # a function's are its result's, and then its parameters'
    lacking: Mapping[str, str]  # the reason for each platform that has none

    @property
    def first(self) -> T:
        return next(each for each in self.on if each)


def _types_of(item: Declared) -> tuple[CType, ...]:
    if isinstance(item, Function):
        return item.signature.result, *item.signature.parameters
    assert isinstance(item, Field | Constant)
    return (item.type,)


class MergedApi:
    def __init__(self, apis: Mapping[str, Api]) -> None:
        self.platforms, self.apis = list(apis), list(apis.values())
        records = {name for api in self.apis for name in api.records}
        callbacks = {name for api in self.apis for name in api.callbacks}
        self._with_a_class = records ^ callbacks
        self.callbacks = self._table(lambda api: api.callbacks)
        self.callbacks = {name: each for name, each in self.callbacks.items() if name in self._with_a_class}
        self.functions = self._table(lambda api: api.functions)
        self.variables = self._table(lambda api: api.variables)
        self.constants = self._table(lambda api: api.constants)
        self.records: dict[str, list[Record | None]] = {
            name: [api.records.get(name) for api in self.apis] for name in sorted(records & self._with_a_class)
        }

    def _java_type(self, types: Sequence[CType]) -> JavaType | None:
        kinds, names, bits = {each.kind for each in types}, {each.name for each in types}, {each.bits for each in types}
        name = min(names) if len(names) == 1 and names <= self._with_a_class else ""
        if kinds == {"pointer"}:
            return JavaType("pointer", name, all(each.is_text for each in types))
        if kinds == {"record"} and name:
            return JavaType("record", name)
        if kinds in ({"void"}, {"bool"}):
            return JavaType("primitive", "void" if kinds == {"void"} else "boolean")
        if kinds <= {"integer", "bool", "pointer"}:  # a handle may be a number on one system and a pointer on another
            return JavaType("primitive", INTEGERS[max(bits)])
        if kinds == {"float"} and len(bits) == 1:
            return JavaType("primitive", FLOATS[max(bits)])
        return None

    def _java_types(self, items: Sequence[Declared]) -> tuple[JavaType, ...] | None:
        rows = list(map(_types_of, items))
        variadic = {item.signature.is_variadic for item in items if isinstance(item, Function)}
        texts = {item.type.is_text for item in items if isinstance(item, Constant)}
        if len(set(map(len, rows))) > 1 or len(variadic) > 1 or len(texts) > 1:
            return None
        types = [self._java_type(column) for column in zip(*rows, strict=True)]
        if isinstance(items[0], Field):  # its bytes can always be reached
            return (types[0] or JavaType("bytes"),)
        return tuple(filter(None, types)) if all(types) else None

    def merged(self, name: str, items: Sequence[T | None]) -> Merged[T] | None:
        """A platform that does not fit with the earlier ones goes without."""
        kept: list[T | None] = []
        types, lacking = None, {}
        for platform, api, item in zip(self.platforms, self.apis, items, strict=True):
            wider = self._java_types([*filter(None, kept), item]) if item else None
            kept.append(item if wider else None)
            types = wider or types
            if not wider:
                lacking[platform] = (
                    DIFFERS if item else api.unbound.get(name) or api.not_exported.get(name, IS_NOT_DECLARED)
                )
        return Merged(kept, types, lacking) if types else None

    def _table(self, of: Callable[[Api], Mapping[str, T]]) -> dict[str, Merged[T]]:
        names = sorted({name for api in self.apis for name in of(api)})
        found = ((name, self.merged(name, [of(api).get(name) for api in self.apis])) for name in names)
        return {name: each for name, each in found if each}

    def fields_of(self, record: str) -> dict[str, Merged[Field]]:
        tables = [each.fields if each else {} for each in self.records[record]]
        names = dict.fromkeys(name for table in tables for name in table)
        found = ((name, self.merged("", [table.get(name) for table in tables])) for name in names)
        return {name: each for name, each in found if each}

    def not_bound(self) -> dict[str, str]:
        """Returns the reason for each name that no platform has."""
        reasons = {name: DIFFERS for api in self.apis for name in api.functions}
        reasons |= {name: reason for api in reversed(self.apis) for name, reason in api.not_exported.items()}
        reasons |= {name: reason for api in reversed(self.apis) for name, reason in api.unbound.items()}
        bound = {*self.functions, *self.variables, *self.constants}
        return {name: reason for name, reason in sorted(reasons.items()) if name not in bound}
