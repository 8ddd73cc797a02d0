"""The compiled `NativeLoader` that the jar of a whole package holds.

`scripts/build_helper.py` compiles it once. Only its package, group and product are changed here, so making a jar
takes no JDK, and gives the same bytes on every machine.
"""

import re
import zipfile
from collections.abc import Iterator

from packager.binary.class_file import with_texts_replaced
from packager.files.resources import TEMPLATES
from packager.formats.java_names import as_identifier
from packager.formats.manifest import Manifest

CLASSES = TEMPLATES / "loader" / "classes.zip"
# What it was compiled with.
PACKAGE, PRODUCT, GROUP = "dev.packager.loader", "@product@", "@group@"
BESIDE_AN_API = "natives"
CLASS_FILE = re.compile(r".*/NativeLoader(\$[\w$]+)?\.class|module-info\.class")


def package_for(group: str, product: str) -> str:
    return ".".join(map(as_identifier, [*group.split("."), product]))


def loader_package(group: str, bundle: Manifest) -> str:
    """An API takes the product's package, and two modules cannot share one."""
    return package_for(group, bundle.name) + (f".{BESIDE_AN_API}" if bundle.has_api else "")


def loader_classes(group: str, bundle: Manifest) -> Iterator[tuple[str, bytes]]:
    """Yields each class, with its path in the jar."""
    package = loader_package(group, bundle)
    folder = package.replace(".", "/")
    new_texts = {PACKAGE: package, PACKAGE.replace(".", "/"): folder, PRODUCT: bundle.name, GROUP: group}
    with zipfile.ZipFile(CLASSES) as classes:
        for name in classes.namelist():
            yield f"{folder}/{name}", with_texts_replaced(classes.read(name), new_texts)
