"""JSON Schemas of recipes and manifests, made from the classes that read them."""

from typing import Any

import msgspec

from packager.config.recipe import Recipe
from packager.formats.manifest import Manifest


def schemas() -> dict[str, Any]:
    """By file name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    made = {
        f"{shape.__name__.lower()}.schema.json": dialect | msgspec.json.schema(shape) for shape in (Recipe, Manifest)
    }
    return dict(msgspec.json.decode(msgspec.json.encode(made)))
