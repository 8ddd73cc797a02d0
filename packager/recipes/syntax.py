"""Parses one recipe file, and names the key of any mistake in it."""

import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from packager.errors import DamagedError, RecipeError
from packager.files.names import is_plain_name
from packager.files.resources import read_text
from packager.recipes.keys import FORMS, Name, OneLine, Source
from packager.recipes.recipe import Component, Pin, Product, Settings
from packager.recipes.verify_table import VerifyTable
from packager.support.versions import is_version
from packager.systems.platforms import parse_platform

Toml = dict[str, Any]

PRODUCT_KEYS = frozenset(Product.__struct_fields__)
# In a platform's table, these name the package of the file's `version`.
PIN_KEYS = frozenset(Pin.__struct_fields__) - {"min_os"}
# Keys that only a file has, and that are gone once it has been read for one platform.
FILE_KEYS: dict[str, Any] = {
    "platform": str,
    "include": tuple[str, ...],
    "version": str,
    "platforms": dict[str, dict[str, Any]],
    "systems": dict[str, dict[str, Any]],
    "verify": VerifyTable,
}
# msgspec does not name the keys of a table in its errors, so each entry of these is checked alone.
_ENTRY_TYPES: dict[str, Any] = {
    "versions": Pin,
    "sources": Source,
    "components": Component,
    "cmake": str,
    "environment": OneLine,
    "facts": tuple[str, ...],
    "library_up_to": Name,
}
_OWN_CLIENT_KEYS = frozenset({"title", "default", "releases", "jni"})


class _ClientNames(msgspec.Struct):
    names: tuple[str, ...]
    like: str = ""


def mistake(path: Path, key: str, problem: str) -> RecipeError:
    page = "configuration" if key.startswith("verify") else "recipes"
    return RecipeError(
        f"{key}: {problem}" if key else problem, f"See docs/reference/{page}.md for the keys.", file=path
    )


def only(table: Toml, keys: frozenset[str]) -> Toml:
    return {key: value for key, value in table.items() if key in keys}


def without(table: Toml, keys: frozenset[str]) -> Toml:
    return {key: value for key, value in table.items() if key not in keys}


def _check_type(path: Path, key: str, value: object, expected: Any) -> None:
    try:
        msgspec.convert(value, expected)
    except msgspec.ValidationError as error:
        # As in: Expected `str` matching regex '...' - at `$.runtime[0].name`
        problem, _, location = str(error).partition(" - at ")
        inner_key = location.strip("`").rpartition("$")[2]
        if form := FORMS.get(problem.partition(" matching regex ")[2]):
            problem = f"Expected {form}"
        if re.search(r'versions\."\d+"$', key):
            problem += ' (a version needs quotes, as in [versions."1.2.3"])'
        raise mistake(path, (key + inner_key).strip("."), problem) from None


def _check_version(path: Path, key: str, version: object) -> None:
    if not isinstance(version, str) or not is_version(version) or not is_plain_name(version):
        raise mistake(path, key, "A version is text that names a folder, in letters, digits and ._- only")


def _check_patterns(path: Path, key: str, patterns: list[str]) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise mistake(path, key, f"Not a regular expression ({error})") from None


def _check_settings(path: Path, prefix: str, settings: Toml) -> None:
    for table, entry_type in _ENTRY_TYPES.items():
        if isinstance(settings.get(table), dict):
            for name, entry in settings[table].items():
                _check_type(path, f'{prefix}.{table}."{name}"', entry, entry_type)
    _check_type(path, prefix, settings, Settings)
    for version in settings.get("versions", ()):
        _check_version(path, f'{prefix}.versions."{version}"'.strip("."), version)
    for fact, patterns in settings.get("facts", {}).items():
        _check_patterns(path, f'{prefix}.facts."{fact}"'.strip("."), patterns)
    _check_patterns(path, "build.checks", [check["pattern"] for check in settings.get("build", {}).get("checks", ())])


def _check_platform_tables(path: Path, raw: Toml, group: str) -> None:
    seen = set()
    for name, table in raw.get(group, {}).items():
        key, platform = f"{group}.{name}", parse_platform(name)
        if platform is None:
            raise mistake(path, key, f"{name!r} is not a platform such as linux-cpu")
        if platform in seen:
            raise mistake(path, key, f"Another table is for {platform} too")
        seen.add(platform)
        if pin := only(table, PIN_KEYS):
            _check_type(path, key, pin, Pin)
            if "version" not in raw:
                raise mistake(path, "version", f"This key is required, to say which version {key} holds")
        _check_settings(path, key, without(table, PIN_KEYS))


def _holds_nul(value: object) -> bool:
    if isinstance(value, dict):
        return _holds_nul(list(value.values()))
    if isinstance(value, list):
        return any(map(_holds_nul, value))
    return isinstance(value, str) and "\0" in value


def _check(path: Path, raw: Toml) -> None:
    for key in FILE_KEYS.keys() & raw.keys():
        _check_type(path, key, raw[key], FILE_KEYS[key])
    if "version" in raw:
        _check_version(path, "version", raw["version"])
    _check_type(path, "", only(raw, PRODUCT_KEYS), Product)
    for key in ("name", "cache_name"):
        if key in raw and not is_plain_name(raw[key]):
            raise mistake(path, key, f"{raw[key]!r} cannot name a folder on every OS")
    _check_settings(path, "", without(raw, PRODUCT_KEYS.union(FILE_KEYS)))
    _check_platform_tables(path, raw, "platforms")
    _check_platform_tables(path, raw, "systems")
    if _holds_nul(raw):
        raise mistake(path, "", "A value holds a NUL character")


def read_recipe_text(path: Path) -> str:
    try:
        return read_text(path)
    except OSError as error:
        raise RecipeError(str(error.strerror), "Check the path of the recipe.", file=path) from None
    except DamagedError as error:
        raise RecipeError(error.cause, error.fix, file=error.file) from None


def _with_inherited_keys(path: Path, clients: list[Any]) -> list[Any]:
    """A client that is `like` an earlier one takes from it every key that it does not give itself."""
    by_name: dict[str, Toml] = {}
    complete = []
    for client in clients:
        _check_type(path, "clients", client, _ClientNames)
        like = client.get("like")
        if like and like not in by_name:
            raise mistake(path, "clients", f"`like` names {like}, which is no earlier client of this file")
        complete.append(without(by_name[like], _OWN_CLIENT_KEYS) | client if like else client)
        by_name |= dict.fromkeys(client["names"], complete[-1])
    return complete


def _toml(path: Path) -> Toml:
    try:
        return tomllib.loads(read_recipe_text(path))
    except (ValueError, RecursionError) as error:  # an integer of thousands of digits is a plain ValueError
        raise mistake(path, "", f"Not valid TOML: {error}") from None


def _refuse_keys_outside_their_table(path: Path, raw: Toml) -> None:
    known = PRODUCT_KEYS.union(FILE_KEYS, Settings.__struct_encode_fields__)
    is_a_product = bool({"name", "main", "include"} & raw.keys())
    for key, value in raw.items():
        is_also_a_products_key = key in known and is_a_product and not (key == "systems" and isinstance(value, list))
        if key in VerifyTable.__struct_fields__ and not is_also_a_products_key:
            raise mistake(path, "verify", f"This table should hold `{key}`, which stands outside it")
        if key not in known:
            raise mistake(path, "verify", f"This table should hold `{key}`, or that key is mistyped")


def _checked(path: Path, raw: Toml) -> Toml:
    if isinstance(raw.get("clients"), list):
        raw["clients"] = _with_inherited_keys(path, raw["clients"])
    _check(path, raw)
    return raw


def read_verify_keys(path: Path) -> Toml:
    """Returns the keys of the table [verify].

    The whole file is checked, since such a key may have landed in another table.
    """
    raw = _toml(path)
    _refuse_keys_outside_their_table(path, raw)
    return dict(_checked(path, raw).get("verify", {}))


def parse(path: Path) -> Toml:
    return without(_checked(path, _toml(path)), frozenset({"verify"}))  # that is for verify-load
