"""Finds the macros that are constants, by having the compiler give each one's value to a variable."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from packager.api.c_types import POINTER, TypeReader
from packager.api.headers import text_of
from packager.api.libclang import Cursor, kind_of, value_of
from packager.formats.api_model import Constant, CType

_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+([A-Za-z_]\w*)(\(?)((?:.*\\\n)*.*)", re.MULTILINE | re.ASCII)
_COMMENT_OR_TEXT = re.compile(r"""/\*.*?(\*/|\Z)|//.*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", re.DOTALL)
_DEPENDS_ON_ITS_PLACE = ("__FILE__", "__LINE__", "__COUNTER__", "_Pragma", "__BASE_FILE__", "__FILE_NAME__")
PROBE = "packager_probe_"
LINES_OF_A_PROBE = 5


class Macro(NamedTuple):
    line: str  # with any comment after it
    code: str  # without comments, and with 0 in place of each text
    takes_arguments: bool
    comment: str


def _comment_above(text: str, line_start: int) -> str:
    """Returns the comment that fills the lines above a line. The compiler keeps none for a macro."""
    start = line_start
    while start:
        above = text.rfind("\n", 0, start - 1) + 1
        if text[above:start].rstrip().endswith("*/"):
            above = text.rfind("\n", 0, max(text.rfind("/*", 0, start), 0)) + 1
        if not text[above:start].lstrip().startswith(("/*", "//")):
            break
        start = above
    return text[start:line_start].strip()


def macros_in(headers: Iterable[Path]) -> dict[str, list[Macro]]:
    """Returns every definition of each name. Only the compiler knows which one counts."""
    macros: dict[str, list[Macro]] = {}
    for header in headers:
        text = text_of(header)
        for match in _DEFINITION.finditer(text):
            code = _COMMENT_OR_TEXT.sub(lambda part: "" if part[0].startswith("/") else " 0 ", match[3])
            macro = Macro(match[0].strip(), match[2] + code, bool(match[2]), _comment_above(text, match.start()))
            macros.setdefault(match[1], []).append(macro)
    return macros


def _would_spoil_later_probes(code: str) -> bool:
    is_balanced = code.count("(") == code.count(")") and code.count("[") == code.count("]")
    return not is_balanced or any(sign in code for sign in ("{", "}", ";", '"', "'", *_DEPENDS_ON_ITS_PLACE))


def probed_names(macros: Mapping[str, list[Macro]]) -> list[str]:
    unsafe = {name for name, each in macros.items() if any(_would_spoil_later_probes(one.code) for one in each)}
    words = {name: {word for one in each for word in re.findall(r"\w+", one.code)} for name, each in macros.items()}
    while more := {name for name in macros if name not in unsafe and not unsafe.isdisjoint(words[name])}:
        unsafe |= more
    with_a_value = (
        name for name, each in macros.items() if any(one.code.strip() and not one.takes_arguments for one in each)
    )
    return [name for name in with_a_value if name not in unsafe]


def probe_for(name: str) -> str:
    """The variables have the macro's value, its own type, and its value as an address."""
    return (
        f"#ifdef {name}\n"
        f"static const __auto_type {PROBE}value_{name} = {name};\n"
        f"extern __typeof__({name}) {PROBE}type_{name};\n"
        f"static const long long {PROBE}address_{name} = (long long)({name});\n"
        "#endif\n"
    )


def _text_constant(value: bytes, size: int) -> tuple[CType, str] | None:
    """A text with a NUL in it, or with bytes that are no UTF-8, has no String."""
    text = value.decode(errors="replace")
    return (
        (CType("pointer", POINTER.bits, is_text=True), text)
        if len(text.encode()) + 1 == size and text.encode() == value
        else None
    )


def value_with_type(
    variable: Cursor, types: TypeReader, own_type: Cursor, address: Cursor | None
) -> tuple[CType, str] | None:
    value = value_of(variable)
    if isinstance(value, bytes):
        return _text_constant(value, own_type.type.get_size())
    if kind_of(own_type.type.get_canonical()) == "POINTER":
        value = value_of(address) if address else None
    if value is None or isinstance(value, bytes):
        return None
    written = next((each.type for each in variable.get_children() if each.kind.is_expression()), variable.type)
    c_type = types.read(written, own_type.spelling.removeprefix(f"{PROBE}type_"))
    return (c_type, repr(value)) if c_type.kind in ("integer", "bool", "float", "pointer") else None


def constants_of(
    names: Iterable[str], macros: Mapping[str, list[Macro]], probes: Mapping[str, Cursor], types: TypeReader
) -> Iterator[tuple[str, Constant]]:
    for name in names:
        variable, own_type, address = (probes.get(f"{PROBE}{part}_{name}") for part in ("value", "type", "address"))
        if (
            variable is not None
            and own_type is not None
            and (found := value_with_type(variable, types, own_type, address))
        ):
            first, *others = macros[name]
            line = f"#define {name}" if others else first.line
            yield name, Constant(type=found[0], value=found[1], declaration=line, comment=first.comment)
