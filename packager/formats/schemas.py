"""JSON Schemas of recipes and manifests, made from the classes that read them."""

from typing import Any

import msgspec

from packager.formats.manifest import Manifest
from packager.recipes.recipe import Pin, Product, Settings
from packager.recipes.syntax import FILE_KEYS, PIN_KEYS

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def _fields(table: type[msgspec.Struct]) -> list[Any]:
    return [(field.name, field.type, None) for field in msgspec.structs.fields(table)]


def _recipe_file() -> type[msgspec.Struct]:
    """A file has the keys of several classes, all optional, since it may get any of them from another file."""
    pin = [field for field in _fields(Pin) if field[0] in PIN_KEYS]
    platform_table = msgspec.defstruct("PlatformTable", [*_fields(Settings), *pin], forbid_unknown_fields=True)
    tables = dict.fromkeys(("platforms", "systems"), dict[str, platform_table])  # type: ignore[valid-type]
    own = [(key, key_type, None) for key, key_type in (FILE_KEYS | tables).items()]
    return msgspec.defstruct("Recipe", [*own, *_fields(Product), *_fields(Settings)], forbid_unknown_fields=True)


def schemas() -> dict[str, Any]:
    """Returns each schema, by file name."""
    types = {"recipe.schema.json": _recipe_file(), "manifest.schema.json": Manifest}
    by_name = {name: DIALECT | msgspec.json.schema(each) for name, each in types.items()}
    return dict(msgspec.json.decode(msgspec.json.encode(by_name)))
