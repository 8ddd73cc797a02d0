"""Describes the bundles that a bucket, a folder or a URL holds."""

from collections.abc import Iterator

from msgspec import Struct

from packager.formats.release_directory import PackedBundle, ReleaseDirectory, platform_of_folder
from packager.inputs.release_directories import named_by_directory, read_index
from packager.linker.minimum_versions import MinimumVersion
from packager.publish.catalog import REQUESTS_AT_ONCE, directories_published_at
from packager.recipes.products import is_product
from packager.support.parallel import run_all
from packager.support.versions import oldest_first


class Published(Struct, frozen=True, kw_only=True):
    """These fields are the keys of `--json`. Without a manifest, those that may be None are not known."""

    product: str
    version: str
    platform: str
    location: str
    files: int
    size: int | None = None  # unpacked
    identity: str | None = None
    oldest_os: tuple[MinimumVersion, ...] = ()
    host_requirements: tuple[str, ...] = ()


def _described(packed: PackedBundle) -> Published:
    location = packed.directory.label(packed.folder)
    if bundle := packed.manifest:
        return Published(
            product=bundle.name,
            version=bundle.version,
            platform=bundle.platform,
            location=location,
            files=len(bundle.files),
            size=sum(file.size for file in bundle.files),
            identity=bundle.identity,
            oldest_os=bundle.oldest_os,
            host_requirements=bundle.host_requirements,
        )
    product, version = named_by_directory(packed.directory)
    return Published(
        product=product.name if product else packed.directory.names()[0].removesuffix(f"-{version}"),
        version=version or "",
        platform=str(platform_of_folder(packed.folder)),
        location=location,
        files=len(packed.lines),
    )


def _bundles_in(directory: ReleaseDirectory) -> Iterator[tuple[Published, PackedBundle]]:
    _, lines = read_index(directory)
    for folder in directory.folders(lines):
        packed = directory.bundle(folder, lines)
        yield _described(packed), packed


def bundles_at(location: str, product: str | None) -> list[tuple[Published, PackedBundle]]:
    """Returns the bundles at a location, by product and newest first."""
    by_directory = run_all(
        lambda directory: list(_bundles_in(directory)), directories_published_at(location), REQUESTS_AT_ONCE
    )
    found = [pair for pairs in by_directory for pair in pairs if is_product(product, pair[0].product)]
    newest_first = sorted(found, key=lambda pair: oldest_first(pair[0].version), reverse=True)
    return sorted(newest_first, key=lambda pair: pair[0].product)
