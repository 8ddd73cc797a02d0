"""Names, literals and Javadoc for generated Java. Whatever a header holds stays text in them."""

import html
import json
import math
import re
import textwrap
from collections.abc import Callable, Container, Iterable, Mapping

from packager.formats.api_model import Declared
from packager.formats.java_names import as_identifier

# The generated code names these classes in expressions, where a variable of that name would hide them.
_IN_EXPRESSIONS = re.compile(r"Arena|Calls\d+|Callbacks|Double|Field|Link|Long|MemorySegment|MethodHandles|MethodType")
_OTHER_CLASSES = re.compile(
    r"C\d*|CLong|Errno|Function|FunctionalInterface|MethodHandle|NativeLoader|Object|Pointer|Record|SegmentAllocator|String"
    r"|SuppressWarnings|Throwable|Variadic|java|permits|record|sealed|var|yield|segment|value|slot"
)
# Our own files, and those that Windows forbids.
_FILES = re.compile(r"c\d*|calls\d+|callbacks|clong|errno|field|link|pointer|variadic|con|prn|aux|nul", re.IGNORECASE)
_OF_EVERY_OBJECT = (
    "clone",
    "equals",
    "finalize",
    "getClass",
    "hashCode",
    "notify",
    "notifyAll",
    "toString",
    "wait",
    "yield",
)
_OF_EVERY_STRUCT = ("allocate", "at", "pointedToBy", "segment", "sizeof")
_COMMENT_SIGNS = re.compile(r"^[ \t]*(/\*+[!<]*|//+[!<]*|\*+(?!/))|\*+/[ \t]*$", re.MULTILINE)


def _distinct(
    names: Iterable[str], is_reserved: Callable[[str], object], fold: Callable[[str], str] = str
) -> dict[str, str]:
    """Returns the Java name for each. Where Java cannot take the C name, it gets an underscore."""
    names, taken, java = list(names), set[str](), {}
    own = set(names)
    for name in names:
        candidate = as_identifier(name)
        while is_reserved(candidate) or fold(candidate) in taken or (candidate != name and candidate in own):
            candidate += "_"
        taken.add(fold(candidate))
        java[name] = candidate
    return java


def class_names(names: Iterable[str], constants: Container[str]) -> dict[str, str]:
    """They differ in more than case, since each names a file. Of two such, the one in small letters keeps its name.

    A constant would hide a class of its name.
    """

    def is_reserved(name: str) -> object:
        return (
            _IN_EXPRESSIONS.fullmatch(name)
            or _OTHER_CLASSES.fullmatch(name)
            or _FILES.fullmatch(name)
            or name in constants
        )

    return _distinct(sorted(names, key=lambda name: not name.islower()), is_reserved, str.lower)


def member_names(names: Iterable[str]) -> dict[str, str]:
    return _distinct(names, lambda name: name in _OF_EVERY_OBJECT or _IN_EXPRESSIONS.fullmatch(name))


def field_names(names: Iterable[str]) -> dict[str, str]:
    return _distinct(names, lambda name: name in (*_OF_EVERY_OBJECT, *_OF_EVERY_STRUCT))


def parameter_names(names: Iterable[str], classes: Container[str | None]) -> list[str]:
    """They must not hide these classes."""
    given = list(names)
    filled = [name or f"arg{index + 1}{'_' * (f'arg{index + 1}' in given)}" for index, name in enumerate(given)]
    return list(
        _distinct(
            filled, lambda name: _IN_EXPRESSIONS.fullmatch(name) or name in ("allocator", "more") or name in classes
        ).values()
    )


def string(text: str) -> str:
    """JSON's escapes are Java's too."""
    return json.dumps(text)


def number(value: str, java_type: str) -> str:
    """An unsigned value keeps its bits."""
    if java_type == "boolean":
        return "false" if value == "0" else "true"
    if java_type in ("float", "double"):
        real = float(value)
        special = {"inf": "1.0 / 0.0", "-inf": "-1.0 / 0.0"}.get(repr(real), "0.0 / 0.0")
        as_double = repr(real) if math.isfinite(real) else special
        return as_double if java_type == "double" else f"(float) ({as_double})"
    bits = {"byte": 8, "short": 16, "int": 32, "long": 64}[java_type]
    signed = (int(value) + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
    return f"{signed}L" if java_type == "long" else str(signed)


def as_html(text: str) -> str:
    """Java reads `\\u`, `*/` and `@` even in a comment."""
    return re.sub(
        r"[^\n -~]|[\\@]|(?<=\*)/", lambda sign: f"&#{ord(sign[0])};", html.escape(text.expandtabs(4), quote=False)
    )


def javadoc(item: Declared, lacking: Mapping[str, str], *more: str) -> str:
    comment = textwrap.dedent(_COMMENT_SIGNS.sub("", item.comment.replace("\r", ""))).strip()
    lines = [f"<code>{as_html(item.declaration)}</code>.", *(f"<p>{each}" for each in more)]
    lines += [f"<pre>{as_html(comment)}</pre>"] if comment else []
    for reason in dict.fromkeys(lacking.values()):
        platforms = ", ".join(platform for platform in lacking if lacking[platform] == reason)
        lines.append(f"<p>Not on {platforms}, where {as_html(reason)}. It throws UnsupportedOperationException there.")
    return "\n * ".join(["/**", *"\n".join(lines).split("\n")]) + "\n */"
