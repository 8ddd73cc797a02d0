"""The names under which a JVM looks for native methods, by chapter 2 of the JNI specification."""

import re
from collections.abc import Container
from typing import NamedTuple
from weakref import WeakKeyDictionary

from packager.binary import Library
from packager.binary.class_file import Method
from packager.systems.kinds import BinaryFormat

PREFIX = "Java_"
ON_LOAD = "JNI_OnLoad"
_ESCAPES = {"/": "_", "_": "_1", ";": "_2", "[": "_3"}
_UNESCAPED = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPE = re.compile(r"_0[0-9a-f]{4}|_[123]?")
_BEFORE_SIGNATURE = re.compile(r"__(?![01])")  # __1 and __0 are a separator and then an escape
_MANGLED_BY_GCC = re.compile(r"_Z([0-9]{1,5})(Java_.*)")
_MANGLED_BY_MSVC = re.compile(r"\?(Java_\w+)@@")


class JniExports(NamedTuple):
    names: frozenset[str]
    mangled: frozenset[str]  # as they would be with extern "C"
    has_on_load: bool

    @property
    def is_jni(self) -> bool:
        return bool(self.names or self.mangled or self.has_on_load)


def _escaped(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", lambda match: _ESCAPES.get(match[0], f"_0{ord(match[0]):04x}"), text)


def _as_surrogates(text: str) -> str:
    return "".join(map(chr, memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H")))


def symbols_for(class_name: str, method: Method) -> tuple[str, str]:
    """Returns the short name, and the long one that overloaded methods need. `class_name` has slashes."""
    short = f"{PREFIX}{_escaped(_as_surrogates(class_name))}_{_escaped(method.name)}"
    parameters = method.descriptor[1:].partition(")")[0]
    return short, f"{short}__{_escaped(parameters)}"


def binds(class_name: str, method: Method, symbols: Container[str]) -> bool:
    return any(symbol in symbols for symbol in symbols_for(class_name, method))


def class_of(symbol: str) -> str:
    without_signature = _BEFORE_SIGNATURE.split(symbol.removeprefix(PREFIX))[0]
    path = _ESCAPE.sub(
        lambda escape: _UNESCAPED.get(escape[0]) or chr(int(escape[0].removeprefix("_"), 16)), without_signature
    )
    return path.rpartition("/")[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unmangled(symbol: str) -> str | None:
    if by_gcc := _MANGLED_BY_GCC.match(symbol):
        return by_gcc[2][: int(by_gcc[1])]
    by_msvc = _MANGLED_BY_MSVC.match(symbol)
    return by_msvc[1] if by_msvc else None


def _read(library: Library) -> JniExports:
    symbols = [symbol for symbol in library.exports if PREFIX in symbol or ON_LOAD in symbol]
    if library.format == BinaryFormat.MACH_O:
        symbols = [symbol.removeprefix("_") for symbol in symbols]
    elif library.format == BinaryFormat.ELF:
        symbols = [symbol.partition("@")[0] for symbol in symbols]
    return JniExports(
        names=frozenset(symbol for symbol in symbols if symbol.startswith(PREFIX)),
        mangled=frozenset(filter(None, map(_unmangled, symbols))),
        has_on_load=ON_LOAD in symbols,
    )


_known: WeakKeyDictionary[Library, JniExports] = WeakKeyDictionary()


def jni_exports(library: Library) -> JniExports:
    """Remembered, since a library can have 100,000 exports to look through."""
    if library not in _known:
        _known[library] = _read(library)
    return _known[library]
