"""The bundles of a tree, as targets."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packager.config.platforms import Platform
from packager.config.products import builtin_products, is_product, product_called
from packager.config.recipe import Product
from packager.errors import DamagedError, MissingError
from packager.formats.tree import INDEX, Packed, Tree, index_lines, platform_of_folder, trees_at
from packager.support import cache, net
from packager.verify.inputs import integrity
from packager.verify.inputs.target import Target
from packager.verify.results import error


@dataclass(frozen=True)
class Wanted:
    """Which of several bundles to judge. None means any."""

    platform: Platform | None = None
    version: str | None = None
    product: str | None = None
    from_jar: Platform | None = None  # the one to take from a jar of several platforms


def named_by_tree(tree: Tree) -> tuple[Product | None, str | None]:
    """The built-in product and the version that a tree's name stands for."""
    match = re.search(r"[-/](\d[\w.-]*)$", tree.names()[1])
    if match is None:
        return None, None
    version = match[1]
    products = builtin_products().values()
    return next((each for each in products if each.layout.tree_for(each.name, version) in tree.names()), None), version


def packed_target(packed: Packed, index: bytes | None, folder: Path) -> Target:
    """Unpacks a bundle into `folder`."""
    bundle = packed.manifest
    product, version = named_by_tree(packed.tree)
    return Target(
        label=packed.tree.label(packed.folder),
        folder=folder,
        platform=bundle.target if bundle else platform_of_folder(packed.folder),
        version=bundle.version if bundle else version,
        manifest=bundle,
        findings=(*integrity.check_index(packed, index), *integrity.unpack(packed, folder)),
        temporary=True,
        product=product,
    )


def read_index(tree: Tree) -> tuple[bytes | None, list[str]]:
    try:
        index = tree.read(INDEX)
    except MissingError:
        if net.is_url(tree.location):
            raise MissingError(
                f"{tree.label(INDEX)} is not served. Give the URL of one version's folder, or add --version."
            ) from None
        return None, []
    return index, index_lines(index, tree.label(INDEX))


def _is_wanted(packed: Packed, wanted: Wanted) -> bool:
    bundle = packed.manifest
    if bundle and not is_product(wanted.product, bundle.name):
        return False
    if wanted.version is None or (bundle and bundle.version == wanted.version):
        return True
    # Otherwise the tree's name decides, unless a manifest that is in its right place says another version.
    is_named_so = packed.tree.names()[1].endswith((f"-{wanted.version}", f"/{wanted.version}"))
    is_asked_for = is_named_so or net.is_url(packed.tree.location)
    return is_asked_for and (bundle is None or packed.misplacement(any_tree_name=True) is not None)


def targets_in_tree(tree: Tree, wanted: Wanted, only_folder: str | None = None) -> Iterator[Target]:
    index, lines = read_index(tree)
    for folder, platform in tree.folders(lines).items():
        if wanted.platform not in (None, platform) or only_folder not in (None, folder):
            continue
        with cache.scratch() as scratch:
            try:
                packed = tree.bundle(folder, lines)
                target = packed_target(packed, index, scratch) if _is_wanted(packed, wanted) else None
            except DamagedError as problem:
                finding = error("checksum-mismatch", folder, f"cannot be read: {problem}", integrity.REBUILD)
                target = Target(tree.label(folder), scratch, platform, findings=(finding,))
            if target:
                yield target


def targets_at_url(url: str, wanted: Wanted) -> Iterator[Target]:
    trees = trees_at(url, product_called(wanted.product), wanted.version)
    for tree in trees[:-1] if len(trees) > 1 else ():
        with suppress(MissingError):
            read_index(tree)
            return targets_in_tree(tree, wanted)
    return targets_in_tree(trees[-1], wanted)
