"""Writes the Java sources of an API. The templates are in `templates/api/`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from packager.api import java_text
from packager.api.merging import JavaType, Merged, MergedApi
from packager.api.passing import code_of_scalar
from packager.files.resources import TEMPLATES, template
from packager.formats.api_model import Constant, Field, Function
from packager.systems.platforms import named_platform

SUPPORT = TEMPLATES / "api/support"
SUPPORT_PACKAGE, SUPPORT_LOADER = "dev.packager.api", "dev.packager.loader"
# A class file has room for 65,535 constants, and for 64 KB of code that sets its fields.
MEMBERS_OF_A_CLASS = 3000
SEGMENT = "MemorySegment"
ABSENT = "-"


class Value(NamedTuple):
    """A result, a parameter or a field, as the templates need it."""

    name: str
    type: str  # as the user sees it
    raw: str  # as a method handle takes it
    kind: str
    is_text: bool

    def to_c(self, expression: str) -> str:
        if self.kind == "primitive":
            return expression
        return f"Link.{'struct' if self.kind == 'record' else 'address'}({expression})"

    def from_c(self, expression: str) -> str:
        if self.kind == "primitive":
            return expression
        if self.kind == "record":
            return f"new {self.type}({expression})"
        if self.type == SEGMENT:
            return f"Link.unbounded({expression})"
        return f"{self.type}.wrap$({expression})"


@dataclass(frozen=True)
class Call:
    """A function or a callback."""

    name: str
    c_name: str
    holder: str  # the class that links it when it is first called
    doc: str
    result: Value
    parameters: Sequence[Value]
    table: str
    is_variadic: bool
    keeps_errno: bool


def _table(merged: Merged[Any], describe: Callable[[Any], str]) -> str:
    """Returns a literal with an entry for each platform, or with one for all."""
    entries = [describe(each) if each else ABSENT for each in merged.on]
    return java_text.string("|".join(entries if len(set(entries)) > 1 else entries[:1]))


def _place_of(field: Field) -> str:
    is_number = field.type.kind in ("integer", "bool", "pointer")
    return f"{field.offset} {field.bits} {code_of_scalar(field.type) if is_number else 'v'}"


class _Writer:
    def __init__(self, api: MergedApi, package: str) -> None:
        self._api, self._package = api, package
        self._classes = java_text.class_names([*api.records, *api.callbacks], api.constants)
        self._members = java_text.member_names(dict.fromkeys([*api.functions, *api.variables, *api.constants]))
        self._calls: list[tuple[Call, bool]] = []  # with whether it is called through a pointer

    def _value(self, name: str, java_type: JavaType) -> Value:
        if java_type.kind == "primitive":
            return Value(name, java_type.name, java_type.name, java_type.kind, is_text=False)
        return Value(name, self._classes.get(java_type.name, SEGMENT), SEGMENT, java_type.kind, java_type.is_text)

    def _call(self, name: str, c_name: str, function: Merged[Function]) -> Call:
        def describe(each: Function) -> str:
            codes = list(each.signature.codes)
            for index, java_type in enumerate(function.types):
                if java_type.kind == "primitive" and java_type.name != "boolean":  # other platforms have a number
                    codes[index] = {"Z": "B", "p": "J"}.get(codes[index], codes[index])
            return " ".join([each.library or ABSENT, ABSENT if each.symbol in ("", c_name) else each.symbol, *codes])

        first, number = function.first, len(self._calls)
        classes = {self._classes.get(each.name) for each in function.types[: 1 if first.library else None]}
        names = ["", *java_text.parameter_names(first.parameter_names, classes)]
        result, *parameters = map(self._value, names, function.types)
        more = ["{@link Errno#last} has the <code>errno</code> that it leaves."] if first.keeps_errno else []
        call = Call(
            name=name,
            c_name=java_text.string(c_name),
            holder=f"Calls{number // MEMBERS_OF_A_CLASS}.F{number}",
            doc=java_text.javadoc(first, function.lacking, *more),
            result=result,
            parameters=parameters,
            table=_table(function, describe),
            is_variadic=first.signature.is_variadic,
            keeps_errno=first.keeps_errno,
        )
        self._calls.append((call, not first.library))
        return call

    def _field(self, name: str, c_name: str, field: Merged[Field]) -> dict[str, object]:
        return {
            "value": self._value(name, field.types[0]),
            "c_name": java_text.string(c_name),
            "doc": java_text.javadoc(field.first, field.lacking),
            "table": _table(field, _place_of),
            "symbols": _table(field, lambda each: f"{each.library} {each.symbol}"),
            "can_be_set": not any(each.is_constant for each in field.on if each),
        }

    def _constant(self, c_name: str, constant: Merged[Constant]) -> dict[str, object]:
        value = self._value(self._members[c_name], constant.types[0])
        java_type = "String" if value.is_text else value.type
        number_type = value.raw if value.kind == "primitive" else "long"

        def literal(each: Constant) -> str:
            return java_text.string(each.value) if value.is_text else java_text.number(each.value, number_type)

        expression, name = literal(constant.first), java_text.string(c_name)
        if constant.lacking or len({each.value for each in constant.on if each}) > 1:
            if number_type in ("int", "long") and not value.is_text:
                table = _table(constant, lambda each: literal(each).removesuffix("L"))
                expression = f"{'(int) ' if number_type == 'int' else ''}Link.number({name}, {table})"
            else:
                literals = ", ".join(literal(each or constant.first) for each in constant.on)
                presence = _table(constant, lambda _: "+")
                array = f"new {'String' if value.is_text else number_type}[] {{{literals}}}"
                expression = f"({array})[Link.index({name}, {presence})]"
        if value.kind == "pointer" and not value.is_text:
            expression = value.from_c(f"MemorySegment.ofAddress({expression})")
        doc = java_text.javadoc(constant.first, constant.lacking)
        return {
            "name": value.name,
            "type": java_type,
            "expression": expression,
            "doc": doc,
            "is_a_method": bool(constant.lacking),
        }

    def _file(self, kind: str, name: str, **values: object) -> tuple[str, str]:
        return name, template(f"api/{kind}.java.j2").render(package=self._package, name=name, **values)

    def _records(self) -> Iterator[tuple[str, str]]:
        for c_name, records in self._api.records.items():
            fields, first = self._api.fields_of(c_name), next(each for each in records if each)
            names = java_text.field_names(fields)
            sizes = [f"{each.size} {each.alignment}" if each and each.size is not None else ABSENT for each in records]
            yield self._file(
                "record",
                self._classes[c_name],
                doc=java_text.javadoc(first, {}),
                sizes=java_text.string("|".join(sizes)) if set(sizes) != {ABSENT} else None,
                fields=[self._field(names[name], f"{c_name}.{name}", each) for name, each in fields.items()],
            )

    def _main_classes(self) -> Iterator[tuple[str, str]]:
        """C inherits what it has no room for."""
        api, names = self._api, self._members
        taken = {*api.functions, *api.variables}
        constants = {name: each for name, each in api.constants.items() if not (each.lacking and name in taken)}
        members = [
            *(("function", self._call(names[name], name, each)) for name, each in api.functions.items()),
            *(
                ("variable", self._field(names[name], name, each))
                for name, each in api.variables.items()
                if name not in api.functions
            ),
            *(("constant", self._constant(name, each)) for name, each in constants.items()),
        ]
        parts = [members[start : start + MEMBERS_OF_A_CLASS] for start in range(0, len(members), MEMBERS_OF_A_CLASS)]
        headers = java_text.as_html(", ".join(api.apis[0].headers))
        for index, part in enumerate(parts):
            parent = f"C{index + 2}" if index + 1 < len(parts) else None
            yield self._file("main", f"C{index + 1}" if index else "C", members=part, parent=parent, headers=headers)

    def files(self) -> Iterator[tuple[str, str]]:
        """Yields each class's name and source."""
        yield from self._main_classes()
        yield from self._records()
        for c_name, callback in self._api.callbacks.items():
            yield self._file("callback", self._classes[c_name], call=self._call("invoke", c_name, callback))
        for start in range(0, len(self._calls), MEMBERS_OF_A_CLASS):
            calls = self._calls[start : start + MEMBERS_OF_A_CLASS]
            yield self._file(
                "calls", f"Calls{start // MEMBERS_OF_A_CLASS}", calls=calls, has_callbacks=bool(self._api.callbacks)
            )
        not_bound = {java_text.as_html(name): java_text.as_html(why) for name, why in self._api.not_bound().items()}
        yield self._file("package", "package-info", platforms=self._api.platforms, not_bound=not_bound)


def java_sources(api: MergedApi, package: str, loader_package: str) -> dict[str, str]:
    """Returns each source by its path."""
    classifiers = " ".join(named_platform(platform).classifier for platform in api.platforms)
    sources = dict(_Writer(api, package).files())
    for path in sorted(SUPPORT.glob("*.java")):
        text = path.read_text("utf-8").replace(SUPPORT_PACKAGE, package).replace(SUPPORT_LOADER, loader_package)
        sources[path.stem] = text.replace("@platforms@", classifiers)
    return {f"{package.replace('.', '/')}/{name}.java": text for name, text in sorted(sources.items())}
