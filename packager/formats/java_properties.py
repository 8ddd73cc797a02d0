"""Java's properties files, in the plain form that native jars use: one `key=value` a line."""

import re
from collections.abc import Mapping


def _escaped(text: str) -> str:
    """Java reads the file as Latin-1, so other characters go as UTF-16 escapes."""
    units = memoryview(text.encode("utf-16-le")).cast("H")
    return "".join(chr(unit) if chr(unit).isascii() else f"\\u{unit:04x}" for unit in units)


def _unescaped(text: str) -> str:
    units = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def encode(values: Mapping[str, str]) -> bytes:
    return "".join(f"{key}={_escaped(value)}\n" for key, value in values.items()).encode()


def parse(text: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in text.splitlines())
    return {key.strip(): _unescaped(value.strip()) for key, _, value in pairs}
