"""Reads the bundles of a release directory, in a folder or behind a URL."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packager.binary import is_library_name
from packager.errors import DamagedError, ForbiddenError, MissingError
from packager.files import cache, journal
from packager.findings import Finding
from packager.formats.release_directory import (
    INDEX,
    PackedBundle,
    ReleaseDirectory,
    index_lines,
    platform_of_folder,
    release_directories_at,
    release_directories_in,
)
from packager.inputs import integrity
from packager.inputs.bundle import Bundle
from packager.inputs.kinds import Bundles, Context, Input, InputOptions, Location
from packager.recipes.products import builtin_products, is_product, product_called
from packager.recipes.recipe import Product
from packager.rules import Code
from packager.sources import net
from packager.sources.package import files_in


def named_by_directory(directory: ReleaseDirectory) -> tuple[Product | None, str | None]:
    """Returns the built-in product and the version that a release directory's name stands for."""
    match = re.search(r"[-/](\d[\w.-]*)$", directory.names()[1])
    if match is None:
        return None, None
    version = match[1]
    products = builtin_products().values()
    return next(
        (each for each in products if each.layout.directory_for(each.name, version) in directory.names()), None
    ), version


def unpacked(packed: PackedBundle, index: bytes | None, folder: Path) -> Bundle:
    """Unpacks a bundle into `folder`."""
    bundle = packed.manifest
    product, version = named_by_directory(packed.directory)
    return Bundle(
        label=packed.directory.label(packed.folder),
        folder=folder,
        platform=bundle.target if bundle else platform_of_folder(packed.folder),
        version=bundle.version if bundle else version,
        manifest=bundle,
        findings=(*integrity.check_index(packed, index), *integrity.unpack(packed, folder)),
        temporary=True,
        product=product,
        is_our_copy=True,
    )


def read_index(directory: ReleaseDirectory) -> tuple[bytes | None, list[str]]:
    try:
        index = directory.read(INDEX)
    except ForbiddenError:
        raise MissingError(
            "may not be read: the server answered HTTP 403, as a bucket does for a private file and for an absent one",
            "Make the bucket or its CDN public. Otherwise give the URL of one version's folder, or add --version.",
            file=directory.label(INDEX),
        ) from None
    except MissingError:
        if net.is_url(directory.location):
            raise MissingError(
                "was not found on the server",
                "Give the URL of one version's folder, or add --version.",
                file=directory.label(INDEX),
            ) from None
        return None, []
    return index, index_lines(index, directory.label(INDEX))


def _is_wanted(packed: PackedBundle, wanted: InputOptions) -> bool:
    bundle = packed.manifest
    if bundle and not is_product(wanted.product, bundle.name):
        return False
    if wanted.version is None or (bundle and bundle.version == wanted.version):
        return True
    # Otherwise the release directory's name decides, unless a manifest that is in its right place says another version.
    is_named_so = packed.directory.names()[1].endswith((f"-{wanted.version}", f"/{wanted.version}"))
    is_asked_for = is_named_so or net.is_url(packed.directory.location)
    return is_asked_for and (bundle is None or packed.misplacement(any_directory_name=True) is not None)


def _bundles_in(directory: ReleaseDirectory, wanted: InputOptions, only_folder: str | None = None) -> Iterator[Bundle]:
    index, lines = read_index(directory)
    for folder, platform in directory.folders(lines).items():
        if wanted.platform not in (None, platform) or only_folder not in (None, folder):
            continue
        with cache.scratch() as scratch:
            try:
                packed = directory.bundle(folder, lines)
                bundle = unpacked(packed, index, scratch) if _is_wanted(packed, wanted) else None
            except DamagedError as error:
                finding = Finding(Code.CHECKSUM_MISMATCH, folder, f"cannot be read: {error}", integrity.REBUILD)
                bundle = Bundle(directory.label(folder), scratch, platform, findings=(finding,))
            if bundle:
                yield bundle


def _bundles_at_url(url: str, wanted: InputOptions) -> Iterator[Bundle]:
    *first_choices, directory = release_directories_at(url, product_called(wanted.product), wanted.version)
    for choice in first_choices:
        with suppress(MissingError):
            read_index(choice)
            directory = choice
            break
    yield from _bundles_in(directory, wanted)


def read_url(location: Location, context: Context) -> Input | None:
    if not net.is_url(location.text):
        return None
    return Bundles(location.label, _bundles_at_url(location.text, context.options), are_in_release_directories=True)


def read_folder(location: Location, context: Context) -> Input | None:
    """Reads a dist folder, a release directory, or one platform's folder in a release directory."""
    folder, wanted = location.path, context.options
    if not location.is_folder:
        return None
    journal.recover(folder)
    if directories := release_directories_in(folder):
        return Bundles(
            location.label,
            (bundle for directory in directories for bundle in _bundles_in(directory, wanted)),
            are_in_release_directories=True,
        )
    for place in (Path(os.path.abspath(folder)), folder.resolve()):  # noqa: PTH100 - keeps links
        if (place.parent.parent / INDEX).is_file() and not files_in(folder, is_library_name):
            own_folder = f"{place.parent.name}/{place.name}"
            return Bundles(location.label, _bundles_in(ReleaseDirectory(str(place.parent.parent)), wanted, own_folder))
    return None
