"""Changes a user's TOML file, and keeps its comments, its line ends and its BOM."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from packager.errors import PackagerError
from packager.files import output
from packager.recipes.syntax import mistake, read_recipe_text


def load(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(read_recipe_text(path).replace("\r\n", "\n"))
    except (TOMLKitError, ValueError, RecursionError) as error:
        raise mistake(path, "", f"Not valid TOML: {error}") from None


def save(text: str, path: Path, expected: dict[str, Any]) -> None:
    """Replaces the file only if the edited text is TOML with exactly the `expected` keys and values."""
    try:
        is_right = tomllib.loads(text) == expected
    except tomllib.TOMLDecodeError:
        is_right = False
    if not is_right:
        cause = "cannot be edited without changing its meaning, so it was left as it is"
        raise PackagerError(cause, "Write its tables as [table] headers, and run this again.", file=path)
    old = path.read_bytes() if path.exists() else b""
    text = text.replace("\n", "\r\n" if b"\r\n" in old else "\n")
    output.write(path, text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"))
