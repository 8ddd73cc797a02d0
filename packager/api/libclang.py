"""libclang, which is downloaded when it is first needed, and the few of its functions that its bindings lack."""

import ctypes
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

from packager.compiler.programs import pinned_folder

# The bindings have no type annotations.
Cursor: TypeAlias = Any
Type: TypeAlias = Any
Unit: TypeAlias = Any

_INTEGER, _FLOAT, _TEXT = 1, 2, 4  # CXEvalResultKind
_C_CONVENTION = 1
_DECLARATIONS = {
    "clang_EvalResult_getKind": ctypes.c_int,
    "clang_EvalResult_isUnsignedInt": ctypes.c_uint,
    "clang_EvalResult_getAsLongLong": ctypes.c_longlong,
    "clang_EvalResult_getAsUnsigned": ctypes.c_ulonglong,
    "clang_EvalResult_getAsDouble": ctypes.c_double,
    "clang_EvalResult_getAsStr": ctypes.c_char_p,
    "clang_EvalResult_dispose": None,
}


@cache
def bindings() -> Any:
    """Returns the module clang.cindex."""
    sys.path.insert(0, str(next(pinned_folder("libclang").glob("**/clang/cindex.py")).parents[1]))
    try:
        module = import_module("clang.cindex")
    finally:
        del sys.path[0]
    library = module.conf.lib
    for name, result, argument in (
        *((name, result, ctypes.c_void_p) for name, result in _DECLARATIONS.items()),
        ("clang_Cursor_Evaluate", ctypes.c_void_p, module.Cursor),
        ("clang_Cursor_isAnonymousRecordDecl", ctypes.c_uint, module.Cursor),
        ("clang_getFunctionTypeCallingConv", ctypes.c_int, module.Type),
        ("clang_getCursorKind", ctypes.c_int, module.Cursor),
    ):
        function = getattr(library, name)
        function.restype, function.argtypes = result, [argument]
    return module


def kind_of(item: Cursor | Type) -> str:
    """Returns a name such as FUNCTION_DECL or POINTER. The bindings do not know every kind."""
    try:
        return str(item.kind.name)
    except ValueError:
        return "UNKNOWN"


def value_of(variable: Cursor) -> int | float | bytes | None:
    """Returns the value that the compiler gives a variable, if that is a constant."""
    library = bindings().conf.lib
    result = library.clang_Cursor_Evaluate(variable)
    if not result:
        return None
    kind = library.clang_EvalResult_getKind(result)
    value: int | float | bytes | None = None
    if kind == _INTEGER:
        is_unsigned = library.clang_EvalResult_isUnsignedInt(result)
        value = (library.clang_EvalResult_getAsUnsigned if is_unsigned else library.clang_EvalResult_getAsLongLong)(
            result
        )
    elif kind in (_FLOAT, _TEXT):
        value = (library.clang_EvalResult_getAsDouble if kind == _FLOAT else library.clang_EvalResult_getAsStr)(result)
    library.clang_EvalResult_dispose(result)
    return value


def is_anonymous_member(field: Cursor) -> bool:
    """Tells whether a field is a struct or a union whose own fields count as its parent's."""
    return bool(bindings().conf.lib.clang_Cursor_isAnonymousRecordDecl(field.type.get_canonical().get_declaration()))


def is_called_as_usual(function: Type) -> bool:
    return bool(bindings().conf.lib.clang_getFunctionTypeCallingConv(function) == _C_CONVENTION)


def comment_of(cursor: Cursor) -> str:
    try:
        return str(cursor.raw_comment or "")
    except UnicodeDecodeError:  # an old header may be in Latin-1
        return ""


def file_of(cursor: Cursor) -> str:
    file = cursor.location.file
    return str(file.name) if file else ""


def layers_of(c_type: Type) -> Iterator[Type]:
    """Yields a type as it is written, then what each typedef stands for."""
    while (kind := kind_of(c_type)) in ("ELABORATED", "TYPEDEF"):
        if kind == "TYPEDEF":
            yield c_type
        c_type = c_type.get_named_type() if kind == "ELABORATED" else c_type.get_declaration().underlying_typedef_type
    yield c_type.get_canonical() if kind in ("UNEXPOSED", "AUTO", "UNKNOWN") else c_type


def typedef_names(c_type: Type) -> list[str]:
    return [each.get_declaration().spelling for each in layers_of(c_type) if kind_of(each) == "TYPEDEF"]


def without_typedefs(c_type: Type) -> Type:
    """Unlike the canonical type, this keeps the typedefs of what it points to, and of its parameters."""
    *_, last = layers_of(c_type)
    return last
