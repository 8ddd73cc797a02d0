"""Reads what a library's headers declare on one platform, and compares it with what the library exports."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from os.path import normpath
from pathlib import Path

from msgspec import structs

from packager.api import macros
from packager.api.c_types import TypeReader, spelled
from packager.api.headers import MAIN_FILE, Headers
from packager.api.libclang import Cursor, Unit, comment_of, file_of, kind_of
from packager.api.passing import UnsupportedError
from packager.binary import Library
from packager.files.names import matches
from packager.formats.api_model import Api, Constant, Field
from packager.recipes.recipe import Recipe
from packager.systems.kinds import Os

_ERROR = 3  # a diagnostic's severity
IS_INLINE = "it is inline, so no library has it"
IS_A_MACRO = "it is a macro with arguments"
IS_NOT_EXPORTED = "no library exports it"


class _Reader:
    def __init__(self, recipe: Recipe, headers: Headers, libraries: Mapping[str, Library]) -> None:
        self._recipe, self._headers, self._libraries = recipe, headers, libraries
        self._own_files = headers.choose()
        self._is_own_file = cache(lambda file: Path(normpath(file)) in self._own_files)
        self.api = Api(headers=list(map(headers.name_of, headers.chosen)))
        self._types = TypeReader(self.api, headers, lambda cursor: self._is_own_file(file_of(cursor)), recipe.target)

    def _is_wanted(self, name: str) -> bool:
        return not matches(name, self._recipe.api_leave_out)

    def _exported(self, cursor: Cursor) -> dict[str, str] | None:
        """Returns its library and its symbol, which a declaration may have renamed."""
        symbol = cursor.mangled_name.removeprefix("_") if self._recipe.target.os == Os.MACOS else cursor.mangled_name
        is_static = cursor.linkage.name != "EXTERNAL"
        library = next((name for name, each in self._libraries.items() if each.has_export(symbol)), None)
        if library is None or is_static:
            self.api.not_exported[cursor.spelling] = IS_INLINE if is_static else IS_NOT_EXPORTED
            return None
        return {"library": library, "symbol": symbol}

    def _add_function(self, cursor: Cursor) -> None:
        name, place = cursor.spelling, self._exported(cursor)
        if place and name not in self.api.functions:
            function = self._types.function(cursor.type, name, cursor)
            self.api.functions[name] = structs.replace(
                function, keeps_errno=matches(name, self._recipe.api_errno), **place
            )
            self.api.unbound.pop(name, None)

    def _add_variable(self, cursor: Cursor) -> None:
        name, is_constant = cursor.spelling, cursor.type.get_canonical().is_const_qualified()
        text, comment = spelled(cursor.type, name), comment_of(cursor)
        if is_constant and cursor.linkage.name != "EXTERNAL":
            if found := macros.value_with_type(cursor, self._types, cursor, None):
                self.api.constants[name] = Constant(type=found[0], value=found[1], declaration=text, comment=comment)
        elif place := self._exported(cursor):
            if cursor.tls_kind.name != "NONE":
                raise UnsupportedError("each thread has its own")
            c_type = self._types.read(cursor.type, name, cursor)
            self.api.variables[name] = Field(
                type=c_type, bits=c_type.bits, is_constant=is_constant, declaration=text, comment=comment,
                library=place["library"], symbol=place["symbol"],
            )  # fmt: skip

    def _add_type(self, cursor: Cursor) -> None:
        """A variadic function, or a `void *`, may take a type that no declaration uses."""
        if kind_of(cursor) == "ENUM_DECL":
            self._types.add_enum(cursor)
        elif kind_of(cursor) == "TYPEDEF_DECL":
            with suppress(UnsupportedError):
                self._types.passed(cursor.type, cursor.spelling, cursor)
        elif cursor.spelling.isidentifier():
            self._types.record_name(cursor.type, cursor.spelling)
        for inner in cursor.get_children() if kind_of(cursor) in ("STRUCT_DECL", "UNION_DECL") else ():
            if kind_of(inner) == "ENUM_DECL":
                self._types.add_enum(inner)

    def _add(self, cursor: Cursor) -> None:
        kind = kind_of(cursor)
        try:
            if kind == "FUNCTION_DECL":
                self._add_function(cursor)
            elif kind == "VAR_DECL":
                self._add_variable(cursor)
            elif kind in ("ENUM_DECL", "TYPEDEF_DECL", "STRUCT_DECL", "UNION_DECL"):
                self._add_type(cursor)
        except UnsupportedError as reason:
            self.api.unbound[cursor.spelling] = str(reason)

    def _without_faulty(self, names: list[str], unit: Unit) -> list[str]:
        """Only the first two lines of a probe's declarations must compile."""
        errors = (each.location for each in unit.diagnostics if each.severity >= _ERROR)
        lines = (
            each.line - self._headers.first_free_line for each in errors if each.file and each.file.name == MAIN_FILE
        )
        faulty = {index for index, line in (divmod(each, macros.LINES_OF_A_PROBE) for each in lines) if line in (1, 2)}
        return [name for index, name in enumerate(names) if index not in faulty]

    def read(self) -> Api:
        defined = macros.macros_in(sorted(self._own_files, key=self._headers.name_of))
        names = list(filter(self._is_wanted, macros.probed_names(defined)))
        unit = self._headers.parse("".join(map(macros.probe_for, names)))
        by_file = [(file_of(cursor), cursor) for cursor in unit.cursor.get_children()]
        own = [cursor for file, cursor in by_file if self._is_own_file(file)]
        self._types.learn_typedefs([cursor for cursor in own if kind_of(cursor) == "TYPEDEF_DECL"])
        for cursor in own:
            if self._is_wanted(cursor.spelling):
                self._add(cursor)
        probes = {cursor.spelling: cursor for file, cursor in by_file if file == MAIN_FILE}
        for name, constant in macros.constants_of(self._without_faulty(names, unit), defined, probes, self._types):
            same = self.api.constants.get(name)
            self.api.constants[name] = same if same and same.value == constant.value else constant
        self.api.constants = {name: each for name, each in self.api.constants.items() if self._is_wanted(name)}
        with_arguments = (name for name, each in defined.items() if all(one.takes_arguments for one in each))
        self.api.not_exported |= {name: IS_A_MACRO for name in with_arguments if name not in self.api.functions}
        return self.api


def read_api(recipe: Recipe, headers: Headers, libraries: Mapping[str, Library]) -> Api:
    """`libraries` are those that Java loads, by their plain names."""
    return _Reader(recipe, headers, libraries).read()
