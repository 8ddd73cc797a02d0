"""DJL's native jars, which list their libraries in a properties file."""

import posixpath
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from packager.errors import PackagerError
from packager.files.names import filled_in
from packager.files.tree import FileTree
from packager.formats import java_properties
from packager.recipes.layouts import release_words
from packager.recipes.products import find_product
from packager.recipes.recipe import Product
from packager.systems.platforms import Platform, parse_platform

_PROPERTIES = re.compile(r"native/lib/[^/]+\.properties")


class EngineJar(NamedTuple):
    listing: str  # the path of the properties file
    folder: str  # where the libraries lie in the jar
    libraries: list[str]
    product: Product | None
    platform: Platform | None
    version: str | None


def read_engine_jar(files: FileTree, label: str) -> EngineJar | None:
    """Returns None for any other jar. Some of DJL's have a properties file that lists nothing."""
    for listing in filter(_PROPERTIES.fullmatch, files.paths):
        values = java_properties.parse(files.text_of(listing).removeprefix("\ufeff"))
        if "placeholder" in values:
            raise PackagerError("is a placeholder with no libraries", "Use the jar that has a classifier.", file=label)
        if "libraries" in values:
            product, version = find_product(PurePosixPath(listing).stem), values.get("version")
            platform = parse_platform("-".join(filter(None, (values.get("flavor"), values.get("classifier")))))
            folder = posixpath.dirname(listing)
            if product and platform:
                folder = filled_in(product.jar.folder, release_words(product.name, version or "", platform))
            return EngineJar(listing, folder, values["libraries"].split(","), product, platform, version)
    return None
