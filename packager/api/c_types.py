"""Turns libclang's types into the model's, and adds each record and callback that they need to the API."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec import structs

from packager.api import passing
from packager.api.headers import Headers
from packager.api.libclang import (
    Cursor,
    Type,
    comment_of,
    file_of,
    is_anonymous_member,
    is_called_as_usual,
    kind_of,
    typedef_names,
    without_typedefs,
)
from packager.api.passing import UnsupportedError
from packager.formats.api_model import Api, Constant, CType, Field, Function, Record, Signature
from packager.systems.platforms import Platform

POINTER = CType("pointer", 64)
_SIGNED = ("CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG")
_UNSIGNED = ("CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG")
_FUNCTIONS = ("FUNCTIONPROTO", "FUNCTIONNOPROTO")
_ARRAYS = ("CONSTANTARRAY", "INCOMPLETEARRAY", "VARIABLEARRAY")
# A typedef of void, or of a pointer to it, is a handle unless its name says that it is just memory.
_NAMES_OF_MEMORY = re.compile(r"void|ptr|pointer|addr|data|buf|mem", re.IGNORECASE)
_UNNAMED = re.compile(r"\((unnamed|anonymous)[^()]* at .*?:\d+:\d+\)")


def spelled(c_type: Type, name: str = "") -> str:
    """Returns a declaration as C writes it, with no path of this machine."""
    text = _UNNAMED.sub("{...}", c_type.spelling)
    before, bracket, after = text.partition(")" if "(*" in text else "[")
    return f"{before}{'' if before.endswith('*') or not name else ' '}{name}{bracket}{after}"


def _tag_of(declaration: Cursor) -> str:
    is_tagged = declaration.type.spelling.startswith(("struct ", "union ")) and declaration.spelling.isidentifier()
    return str(declaration.spelling) if is_tagged else ""


class TypeReader:
    def __init__(self, api: Api, headers: Headers, is_own: Callable[[Cursor], bool], platform: Platform) -> None:
        self._api, self._headers, self._is_own, self._platform = api, headers, is_own, platform
        self._typedef_of_record: dict[int, Cursor] = {}  # by the hash of its first declaration
        self._typedef_of_function: dict[str, Cursor] = {}  # by its type, as that is written
        self._own_typedefs: dict[str, Cursor] = {}
        self._names: dict[int, str] = {}
        self._enums: set[int] = set()

    def learn_typedefs(self, typedefs: Sequence[Cursor]) -> None:
        """A record is named after its first typedef. An opaque one may have a typedef for its pointer only."""
        self._own_typedefs = {each.spelling: each for each in typedefs}
        for pointers in (False, True):
            for typedef in sorted(typedefs, key=lambda each: each.spelling.startswith("_")):
                target = without_typedefs(typedef.underlying_typedef_type)
                if pointers and kind_of(target) == "POINTER":
                    target = without_typedefs(target.get_pointee())
                if kind_of(target) == "RECORD" and (not pointers or target.get_size() < 0):
                    self._typedef_of_record.setdefault(target.get_declaration().canonical.hash, typedef)
                elif kind_of(target) in _FUNCTIONS:
                    self._typedef_of_function.setdefault(target.spelling, typedef)

    def _unused(self, name: str) -> str:
        while name in self._api.records or name in self._api.callbacks:
            name += "_"
        return name

    def add_enum(self, declaration: Cursor) -> None:
        if declaration.hash not in self._enums:
            self._enums.add(declaration.hash)
            for each in (each for each in declaration.get_children() if kind_of(each) == "ENUM_CONSTANT_DECL"):
                own_type = self.read(each.type, each.spelling)
                text = f"enum {{ {each.spelling} }}"
                constant = Constant(
                    type=own_type, value=str(each.enum_value), declaration=text, comment=comment_of(each)
                )
                self._api.constants[each.spelling] = constant

    def _fields(self, record: Type, owner: str, start: int, *, is_own: bool) -> Iterator[tuple[str, Field]]:
        for field in record.get_fields():
            offset = start + field.get_field_offsetof()
            if is_anonymous_member(field):
                yield from self._fields(field.type.get_canonical(), owner, offset, is_own=is_own)
            elif name := field.spelling:
                # Following every pointer of another library's struct would bring in all of that library.
                is_followed = is_own or kind_of(field.type.get_canonical()) != "POINTER"
                c_type = self.read(field.type, f"{owner}_{name}", field) if is_followed else POINTER
                bits = field.get_bitfield_width() if field.is_bitfield() else c_type.bits
                text = spelled(field.type, name) + (f" : {bits}" if field.is_bitfield() else "")
                yield name, Field(type=c_type, offset=offset, bits=bits, declaration=text, comment=comment_of(field))

    def record_name(self, written: Type, place: str) -> str:
        """Adds a struct or a union. One with no name is named after the `place` where it is used."""
        record = written.get_canonical()
        declaration = record.get_declaration()
        key, tag = declaration.canonical.hash, _tag_of(declaration)
        if key in self._names:
            return self._names[key]
        typedef = self._typedef_of_record.get(key)
        # Each system has its own tag for a type such as FILE, and private fields.
        public = [name for name in (tag, *reversed(typedef_names(written))) if name and not name.startswith("_")]
        name = self._names[key] = self._unused(typedef.spelling if typedef else next(iter(public), tag or place))
        text = _UNNAMED.sub("{...}", declaration.type.spelling)
        comment = comment_of(declaration) or (comment_of(typedef) if typedef else "")
        self._api.records[name] = Record(declaration=text, comment=comment)
        if record.get_size() >= 0:
            is_private = tag.startswith("_") and self._headers.is_the_systems(file_of(declaration))
            fields = {} if is_private else dict(self._fields(record, name, 0, is_own=self._is_own(declaration)))
            layout = {"size": record.get_size(), "alignment": record.get_align(), "fields": fields}
            self._api.records[name] = structs.replace(self._api.records[name], **layout)
        return name

    def _handle(self, name: str) -> CType:
        self._api.records.setdefault(name, Record(declaration=name))
        return structs.replace(POINTER, name=name)

    def _callback(self, function: Type, typedefs: Sequence[str], place: str, declaration: Cursor | None) -> CType:
        """One that cannot be bound stays a plain pointer."""
        typedef = self._own_typedefs.get(typedefs[-1]) if typedefs else self._typedef_of_function.get(function.spelling)
        name = typedefs[-1] if typedefs else typedef.spelling if typedef else place
        key = hash(("callback", name, function.get_canonical().spelling))
        if key not in self._names:
            name = self._names[key] = self._unused(name)
            self._api.callbacks[name] = Function(signature=Signature(POINTER))  # its parameters may lead back to it
            try:
                self._api.callbacks[name] = self.function(function, name, typedef or declaration)
            except UnsupportedError:
                del self._api.callbacks[name]
            if name in self._api.callbacks and self._api.callbacks[name].signature.is_variadic:
                del self._api.callbacks[name]
        return structs.replace(POINTER, name=self._names[key])

    def _pointer(self, target: Type, typedefs: Sequence[str], place: str, declaration: Cursor | None) -> CType:
        """`typedefs` are the names of the pointer itself."""
        kind, names = kind_of(target.get_canonical()), [*typedefs, *typedef_names(target)]
        if kind == "RECORD":
            return structs.replace(POINTER, name=self.record_name(target, next(iter(typedefs), place)))
        if kind in _FUNCTIONS:
            return self._callback(without_typedefs(target), names, place, declaration)
        if kind == "VOID" and names and not _NAMES_OF_MEMORY.search(names[0]):
            return self._handle(names[0])
        if kind == "ENUM":
            self.add_enum(target.get_canonical().get_declaration())
        is_text = kind in ("CHAR_S", "CHAR_U") and target.get_canonical().is_const_qualified()
        return structs.replace(POINTER, is_text=is_text)

    def read(self, written: Type, place: str, declaration: Cursor | None = None) -> CType:
        c_type = without_typedefs(written)
        kind, bits = kind_of(c_type), max(8 * c_type.get_size(), 0)
        if kind == "ENUM" and bits:
            self.add_enum(c_type.get_declaration())
            return self.read(c_type.get_declaration().enum_type, place)
        if kind in (*_SIGNED, *_UNSIGNED):
            return CType("integer", bits, is_signed=kind in _SIGNED)
        if kind in ("FLOAT", "DOUBLE"):
            return CType("float", bits)
        if kind in ("VOID", "BOOL"):
            return CType("void") if kind == "VOID" else CType("bool", bits)
        if "__builtin_va_list" in typedef_names(written):
            return CType("bytes", bits)
        if kind == "POINTER":
            return self._pointer(c_type.get_pointee(), typedef_names(written), place, declaration)
        if kind == "RECORD":
            return CType("record", bits, name=self.record_name(written, place))
        if kind in _ARRAYS:
            self.read(c_type.element_type, place)
        return CType("bytes", bits)

    def passed(self, written: Type, place: str, declaration: Cursor | None = None) -> tuple[CType, str]:
        """Returns the type of a parameter or a result, and its code."""
        c_type = without_typedefs(written)
        if "__builtin_va_list" in typedef_names(written):  # on all these platforms, that passes an address
            passed = self._handle("va_list")
        elif kind_of(c_type) in _ARRAYS:
            passed = self._pointer(c_type.element_type, (), place, declaration)
        elif kind_of(c_type) in _FUNCTIONS:
            passed = self._pointer(written, (), place, declaration)
        else:
            passed = self.read(written, place, declaration)
        if passed.kind == "bytes":
            raise UnsupportedError(f"Java cannot pass a {written.get_canonical().spelling}")
        if passed.kind == "record":
            return passed, passing.code_of_record(written.get_canonical(), self._platform)
        return passed, passing.code_of_scalar(passed)

    def function(self, written: Type, name: str, declaration: Cursor | None) -> Function:
        function = without_typedefs(written)
        if kind_of(function) != "FUNCTIONPROTO":
            raise UnsupportedError("its declaration does not list its parameters")
        if not is_called_as_usual(function):
            raise UnsupportedError("it has a calling convention of its own")
        types, is_variadic = list(function.argument_types()), function.is_function_variadic()
        children = declaration.get_children() if declaration else ()
        cursors = [each for each in children if kind_of(each) == "PARM_DECL"][-len(types) :] if types else []
        cursors = cursors if len(cursors) == len(types) else [None] * len(types)
        names = [each.spelling if each else "" for each in cursors]
        result, result_code = self.passed(function.get_result(), f"{name}_result")
        passed = [
            self.passed(c_type, f"{name}_{names[index] or f'arg{index + 1}'}", cursors[index])
            for index, c_type in enumerate(types)
        ]
        codes = passing.with_bytes_on_the_stack([code for _, code in passed], self._platform)
        listed = ", ".join([*map(spelled, types, names), *(["..."] if is_variadic else [])]) or "void"
        return Function(
            signature=Signature(result, tuple(c_type for c_type, _ in passed), is_variadic, (result_code, *codes)),
            parameter_names=tuple(names),
            declaration=spelled(function.get_result(), f"{name}({listed})"),
            comment=comment_of(declaration) if declaration else "",
        )
