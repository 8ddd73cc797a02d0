"""Downloads a published bundle into a cache folder, or repairs that folder."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from packager.djl.cache import copy_index, is_version_for
from packager.errors import DamagedError, MissingError, PackagerError, TransientError
from packager.files import disk
from packager.files.names import filled_in
from packager.formats import manifest
from packager.formats.release_directory import INDEX, PackedBundle, PackedFile, ReleaseDirectory, release_directories_at
from packager.recipes.clients import Client
from packager.recipes.layouts import Layout, release_words
from packager.recipes.recipe import Product
from packager.sources import net
from packager.support.parallel import progress, run_all
from packager.systems.kinds import Os
from packager.systems.platforms import Platform

DOWNLOADS_AT_ONCE = 4

log = logging.getLogger(__name__)


def _bundles_for(directory: ReleaseDirectory, platform: Platform, layout: Layout) -> Iterator[PackedBundle]:
    """A release directory can hold a platform in two layouts. The one that was asked for comes first."""
    lines = directory.index()
    folders = directory.folders(lines)
    if platform not in folders.values():
        listed = ", ".join(map(str, folders.values())) or "nothing else"
        raise MissingError(
            f"lists no {platform}", f"It has {listed}; choose with --platform.", file=directory.label(INDEX)
        )
    for folder in sorted(folders, key=lambda folder: folder != layout.folder_for(platform)):
        if folders[folder] == platform and (packed := directory.bundle(folder, lines)).lines:
            yield packed


def find_bundle(url: str, product: Product, version: str, platform: Platform, client: Client | None) -> PackedBundle:
    problems: list[MissingError] = []
    for directory in release_directories_at(url, product, version):
        try:
            for packed in _bundles_for(directory, platform, product.layout_for(client)):
                bundle = packed.manifest
                if bundle and bundle.target != platform:
                    raise DamagedError(
                        f"holds {bundle.platform}", "Publish it again.", file=directory.label(packed.folder)
                    )
                if bundle is None or is_version_for(bundle, version, client):
                    return packed
                cause, fix = (
                    f"holds {bundle.version}, not {version}",
                    f"Ask for that, or publish {version} with --revision.",
                )
                problems.append(MissingError(cause, fix, file=directory.label(packed.folder)))
        except MissingError as error:
            problems.append(error)
    raise (
        problems[0]
        if problems
        else MissingError(f"lists no files for {platform}", "Publish it again.", file=net.redacted(url))
    )


def require_identity(packed: PackedBundle, identity: str) -> None:
    """A manifest's identity is that of its hashes, and each file is checked against those."""
    place = packed.directory.label(packed.folder)
    if packed.manifest is None:
        raise PackagerError(
            f"has no {manifest.NAME}, so it has no identity. Nothing was fetched", "Check the address.", file=place
        )
    if packed.manifest.identity.lower() != identity:
        raise PackagerError(
            f"has the identity {packed.manifest.identity}, not {identity}. Nothing was fetched",
            "Check --version and --platform; change --identity only if you trust that bundle.",
            file=place,
        )


def _download(packed: PackedBundle, items: list[PackedFile], staging: Path) -> None:
    total = sum(item.expected.size for item in items if item.expected) or None
    written = 0

    def count(size: int) -> None:
        nonlocal written
        written += size
        advance(size)
        if total is None and written > manifest.MAX_BUNDLE_SIZE:
            raise PackagerError(
                f"expands past {manifest.MAX_BUNDLE_SIZE >> 30} GiB", "Check it.", file=packed.directory.label()
            )

    def download_as(item: PackedFile, suffix: str) -> None:
        worth_retrying = (DamagedError,) if net.is_url(packed.directory.location) else ()
        net.retrying(lambda: packed.unpack(item, suffix, staging / item.name, count), worth_retrying)

    def download(item: PackedFile) -> None:
        if item.expected:  # only a release directory with a manifest has .zst files
            try:
                return download_as(item, ".zst")
            except (DamagedError, MissingError, TransientError, net.RefusedError) as error:
                log.warning("Trying the .gz instead: %s", error)
        try:
            return download_as(item, ".gz")
        except DamagedError as error:
            raise DamagedError(
                error.cause, "The cache is unchanged; `packager publish` repairs the server.", file=error.file
            ) from None

    with progress("Fetching", total) as advance:
        run_all(download, items, DOWNLOADS_AT_ONCE)


def _install(staging: Path, folder: Path, main: str | None) -> None:
    if not folder.is_dir():
        disk.remove(folder)
        staging.rename(folder)
        return
    # Other files stay, such as another client's JNI library. A client takes a folder that has the main library
    # for complete, so that file is the first to go and the last to come.
    if main:
        if (folder / main).is_file() and not (staging / main).exists():
            disk.link_or_copy(folder / main, staging / main)
        disk.remove(folder / main)
    for name in sorted(disk.walk(staging), key=lambda name: name == main):
        for parent in (folder / each for each in reversed(Path(name).parents[:-1])):
            if parent.is_symlink() or not parent.is_dir():  # a link would lead out of the bundle
                disk.remove(parent)
                parent.mkdir()
        if (folder / name).is_dir():
            disk.remove(folder / name)
        disk.move_into_place(staging / name, folder / name)


def _stale(packed: PackedBundle, folder: Path, root: str) -> list[PackedFile]:
    def is_intact(item: PackedFile) -> bool:
        file, paths = item.expected, (folder / name for name in (item.name, *other_names[item.name]))
        return file is not None and all(file.is_at(path, root) and file.has_its_mode(path) for path in paths)

    other_names = defaultdict[str, list[str]](list)
    for each in packed.manifest.files if packed.manifest else ():
        other_names[each.same_as].append(each.name)
    items = packed.items()
    return [item for item, intact in zip(items, run_all(is_intact, items), strict=True) if not intact]


def is_installed_for_another_path(packed: PackedBundle, folder: Path, root: str) -> bool:
    """Tells whether the root slots in a folder's undamaged files name some other folder than `root`."""
    files = [file for file in packed.manifest.files if file.root_slots] if packed.manifest else []
    if any(file.is_at(folder / file.name, root) for file in files):
        return False
    return any(file.is_at(folder / file.name) for file in files)


def _has_manifest(packed: PackedBundle, folder: Path) -> bool:
    path, wanted = folder / manifest.NAME, packed.manifest_bytes
    return path.is_file() and path.stat().st_size == len(wanted) and path.read_bytes() == wanted


def _main_name(packed: PackedBundle, product: Product) -> str | None:
    if packed.manifest:
        return packed.manifest.main
    known = {client.main_name(os) for client in product.clients for os in Os}
    return min(known & {item.name for item in packed.items()}, default=None)


def _update(
    packed: PackedBundle, folder: Path, root: str, staging: Path, main: str | None, jni_files: dict[str, bytes]
) -> None:
    """Call it under the folder's lock."""
    if packed.manifest is None and (folder / manifest.NAME).is_file():
        raise PackagerError(
            f"has no {manifest.NAME}, and {folder} was checked against one, so it was left as it is",
            "Check your access to the server; to take unchecked files, delete that folder.",
            file=packed.directory.label(packed.folder),
        )
    disk.remove(staging)
    stale = _stale(packed, folder, root)
    if not stale and not jni_files and _has_manifest(packed, folder):
        return
    try:
        staging.mkdir()
        _download(packed, stale, staging)
        for file in filter(None, (item.expected for item in stale)):
            file.slots.fill(staging / file.name, root)
        for name, data in jni_files.items():
            (staging / name).write_bytes(data)
        if packed.manifest:
            packed.manifest.link_equal_files(staging)
            (staging / manifest.NAME).write_bytes(packed.manifest_bytes)
        _install(staging, folder, main if stale else None)
    finally:
        disk.remove(staging)


def fill_cache_folder(
    packed: PackedBundle, product: Product, version: str, folder: Path, root: str, jni_files: dict[str, bytes]
) -> None:
    """`root` is the path of the folder on the machine that will load it."""
    # The generated Java loader uses the same two names.
    staging, lock = folder.with_name(f".{folder.name}.tmp"), folder.with_name(f".{folder.name}.lock")
    if not jni_files and _has_manifest(packed, folder) and not staging.exists() and not _stale(packed, folder, root):
        return  # a complete folder needs no lock, so it may be read-only
    folder.parent.mkdir(parents=True, exist_ok=True)
    with disk.locked(lock), disk.writing(folder):
        _update(packed, folder, root, staging, _main_name(packed, product), jni_files)
        if product.index_copy:
            copy_index(
                packed.directory, folder.parent / filled_in(product.index_copy, release_words(product.name, version))
            )
