"""`fetch`: fills or repairs the cache folder that DJL and the generated loader read."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from packager.config.clients import Client, JniLibrary
from packager.config.layouts import Layout, release_words
from packager.config.names import filled_in, is_plain_name
from packager.config.platforms import Platform, host_platform, named_platform
from packager.config.products import product_called
from packager.config.recipe import Product
from packager.config.versions import is_version, release_of
from packager.deliver import client_jni
from packager.deliver.java_home import cache_root
from packager.errors import DamagedError, MissingError, PackagerError, TransientError, UsageError
from packager.formats import manifest
from packager.formats.manifest import Manifest
from packager.formats.tree import INDEX, Item, Packed, Tree, index_bytes, trees_at
from packager.kinds import Os
from packager.support import cache, disk, net
from packager.support.parallel import progress, run_all

DOWNLOADS_AT_ONCE = 4

log = logging.getLogger(__name__)


def _bundles_for(tree: Tree, platform: Platform, layout: Layout) -> Iterator[Packed]:
    """A tree can hold a platform in two layouts. The one that was asked for comes first."""
    lines = tree.index()
    folders = tree.folders(lines)
    if platform not in folders.values():
        listed = ", ".join(map(str, folders.values())) or "nothing else"
        raise MissingError(f"lists no {platform}", f"It has {listed}; choose with --platform.", file=tree.label(INDEX))
    for folder in sorted(folders, key=lambda folder: folder != layout.folder_for(platform)):
        if folders[folder] == platform and (packed := tree.bundle(folder, lines)).lines:
            yield packed


def _serves(bundle: Manifest, version: str, client: Client | None) -> bool:
    """DJL's 0.10 snapshot asks for 2.0.0 as 2.0.0-SNAPSHOT, and its bundle's cache folder says so."""
    asked_for = client.cache_version(version) if client else version
    return bundle.version == version or bundle.cache_folder == f"{asked_for}-{bundle.target.classifier}"


def _find(url: str, product: Product, version: str, platform: Platform, client: Client | None) -> Packed:
    problems: list[MissingError] = []
    for tree in trees_at(url, product, version):
        try:
            for packed in _bundles_for(tree, platform, product.layout_for(client)):
                bundle = packed.manifest
                if bundle and bundle.target != platform:
                    raise DamagedError(f"holds {bundle.platform}", "Publish it again.", file=tree.label(packed.folder))
                if bundle is None or _serves(bundle, version, client):
                    return packed
                cause, fix = (
                    f"holds {bundle.version}, not {version}",
                    f"Ask for that, or publish {version} with --revision.",
                )
                problems.append(MissingError(cause, fix, file=tree.label(packed.folder)))
        except MissingError as error:
            problems.append(error)
    raise (
        problems[0]
        if problems
        else MissingError(f"lists no files for {platform}", "Publish it again.", file=net.redacted(url))
    )


def _require_identity(packed: Packed, identity: str) -> None:
    """A manifest's identity is that of its hashes, and each file is checked against those."""
    place = packed.tree.label(packed.folder)
    if packed.manifest is None:
        raise PackagerError(
            f"serves no {manifest.NAME}, so it has no identity. Nothing was fetched", "Check the address.", file=place
        )
    if packed.manifest.identity.lower() != identity:
        raise PackagerError(
            f"has the identity {packed.manifest.identity}, not {identity}. Nothing was fetched",
            "Check --version and --platform; change --identity only if you trust that bundle.",
            file=place,
        )


def _download(packed: Packed, items: list[Item], staging: Path) -> None:
    total = sum(item.expected.size for item in items if item.expected) or None
    written = 0

    def count(size: int) -> None:
        nonlocal written
        written += size
        advance(size)
        if total is None and written > manifest.MAX_BUNDLE_SIZE:
            raise PackagerError(
                f"expands past {manifest.MAX_BUNDLE_SIZE >> 30} GiB", "Check it.", file=packed.tree.label()
            )

    def download_as(item: Item, suffix: str) -> None:
        worth_retrying = (DamagedError,) if net.is_url(packed.tree.location) else ()
        net.retrying(lambda: packed.unpack(item, suffix, staging / item.name, count), worth_retrying)

    def download(item: Item) -> None:
        if item.expected:  # only a tree with a manifest has .zst files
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
    # Other files stay, such as another client's JNI library. DJL takes a folder that has the main library
    # for complete, so that file is the first to go and the last to come.
    if main:
        if (folder / main).is_file() and not (staging / main).exists():
            disk.link_or_copy(folder / main, staging / main)
        disk.remove(folder / main)
    for path in sorted(staging.iterdir(), key=lambda path: path.name == main):
        if (folder / path.name).is_dir():
            disk.remove(folder / path.name)
        disk.move_into_place(path, folder / path.name)


def _stale(packed: Packed, folder: Path) -> list[Item]:
    items = packed.items()
    intact = run_all(lambda item: item.expected is not None and item.expected.is_at(folder / item.name), items)
    return [item for item, is_intact in zip(items, intact, strict=True) if not is_intact]


def _has_manifest(packed: Packed, folder: Path) -> bool:
    path, wanted = folder / manifest.NAME, packed.manifest_bytes
    return path.is_file() and path.stat().st_size == len(wanted) and path.read_bytes() == wanted


def _main_name(packed: Packed, product: Product, platform: Platform) -> str | None:
    if packed.manifest:
        return packed.manifest.main
    known = {client.main_name(platform.os) for client in product.clients}
    return min(known & {item.name for item in packed.items()}, default=None)


def _published_or_pinned(packed: Packed, library: JniLibrary, installed: Path, *, has_identity: bool) -> bytes | None:
    """An identity does not cover the JNI library, so whoever insists on one gets the pinned file where there is one."""
    if has_identity and (pinned := client_jni.from_pinned_jar(library)):
        return pinned
    published = client_jni.from_tree(packed.tree, library, installed)
    if published and has_identity:
        log.warning("--identity does not cover %s, which is the server's. Give your own with --jni.", installed.name)
    return published or client_jni.from_pinned_jar(library)


def _jni_files(
    packed: Packed, libraries: list[JniLibrary], platform: Platform, folder: Path, given: str, *, has_identity: bool
) -> dict[str, bytes]:
    """The clients' JNI libraries that the folder lacks or has wrong, by name."""
    files = {}
    for library in libraries:
        installed = folder / library.name_in_cache
        if given:
            data = client_jni.from_file(given, library, platform)
            if data is None:
                raise UsageError(
                    f"holds no JNI library for {platform}", "Give --jni the one for that platform.", file=given
                )
        else:
            data = _published_or_pinned(packed, library, installed, has_identity=has_identity)
        if data is None and packed.manifest is None:
            data = client_jni.unhashed_from_tree(packed.tree, library, platform)
        if data and not (installed.is_file() and installed.read_bytes() == data):
            files[installed.name] = data
    return files


def _warn_of_absent(libraries: list[JniLibrary], folder: Path) -> None:
    for library in libraries:
        if not (folder / library.name_in_cache).is_file():
            log.warning(
                "missing-file: %s lacks %s, without which %s cannot start offline or from a read-only cache. %s",
                folder,
                library.name_in_cache,
                library.client_name,
                client_jni.how_to_supply(library, "fetch ..."),
            )


def _update(packed: Packed, folder: Path, staging: Path, main: str | None, jni_files: dict[str, bytes]) -> None:
    """Call it under the folder's lock."""
    if packed.manifest is None and (folder / manifest.NAME).is_file():
        raise PackagerError(
            f"serves no {manifest.NAME}, and {folder} was checked against one, so it was left as it is",
            "Check your access to the server; to take unchecked files, delete that folder.",
            file=packed.tree.label(packed.folder),
        )
    disk.remove(staging)
    stale = _stale(packed, folder)
    if not stale and not jni_files and _has_manifest(packed, folder):
        return
    try:
        staging.mkdir()
        _download(packed, stale, staging)
        for name, data in jni_files.items():
            (staging / name).write_bytes(data)
        if packed.manifest:
            (staging / manifest.NAME).write_bytes(packed.manifest_bytes)
        _install(staging, folder, main if stale else None)
    finally:
        disk.remove(staging)


def _copy_index(tree: Tree, path: Path) -> None:
    """An index that the client got from its own host stays, since it may want other flavors from there."""
    if not path.is_file() or manifest.NOTICES.encode() in path.read_bytes():
        disk.write_file(path, index_bytes(tree.index()))


def _cache_folder(packed: Packed, product: Product, version: str, platform: Platform, client: Client | None) -> Path:
    bundle = packed.manifest
    cache_name = bundle.cache_name if bundle else product.folder_in_cache
    if client:  # DJL names the folder after the version that it asks for, and knows nothing of revisions
        asked_for = release_of(version) if bundle else version
        return Path(cache_name, f"{client.cache_version(asked_for)}-{platform.classifier}")
    return Path(cache_name, bundle.cache_folder if bundle else f"{version}-{platform.classifier}")


@cache.command()
def fetch_bundle(
    url: str | Path,
    version: str,
    *,
    platform: str | None = None,
    client: str | None = None,
    product: str | None = None,
    name: str | None = None,
    cache_dir: str | Path | None = None,
    identity: str | None = None,
    jni: str | Path | None = None,
) -> Path:
    """Makes a cache folder match a published bundle, and returns it. `cache_dir` is DJL's root.

    `name` is another word for `product`. With an `identity`, any other bundle is refused. The folder also gets
    the JNI library of `client`, or of the version's usual client; `jni` is that file, or its jar.
    """
    name = product or name
    if not is_version(version) or (name and not is_plain_name(name)):
        raise UsageError("--version and --product may hold letters, digits and ._- only.")
    if identity is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", identity.strip()):
        raise UsageError("--identity takes all 64 hexadecimal digits of one", "`packager list dist` shows them.")
    target = named_platform(platform) if platform else host_platform()
    wanted = product_called(name)
    profile = wanted.client(client) if client else None
    jni_libraries = client_jni.libraries_for(wanted, [profile] if profile else [], version, target)
    if jni:
        client_jni.require_one_release(jni_libraries)
    packed = _find(str(url), wanted, version, target, profile)
    if identity:
        _require_identity(packed, identity.strip().lower())
    root = disk.user_path(cache_dir or cache_root()).absolute()
    folder = root / _cache_folder(packed, wanted, version, target, profile)
    if target.os == Os.WINDOWS and not str(folder).isascii():
        log.warning("non-ascii-path: the Windows JVM cannot load from %s unless its code page can spell it.", folder)

    jni_files = _jni_files(packed, jni_libraries, target, folder, str(jni or ""), has_identity=bool(identity))

    # The generated Java loader uses the same two names.
    staging, lock = folder.with_name(f".{folder.name}.tmp"), folder.with_name(f".{folder.name}.lock")
    is_complete = (
        not jni_files and _has_manifest(packed, folder) and not staging.exists() and not _stale(packed, folder)
    )
    if not is_complete:  # a complete folder needs no lock, so it may be read-only
        folder.parent.mkdir(parents=True, exist_ok=True)
        with disk.locked(lock), disk.writing(folder):
            _update(packed, folder, staging, _main_name(packed, wanted, target), jni_files)
            if wanted.index_copy:
                index_name = filled_in(wanted.index_copy, release_words(wanted.name, version))
                _copy_index(packed.tree, folder.parent / index_name)
    _warn_of_absent(jni_libraries, folder)
    if packed.manifest is None:
        log.warning("%s has no manifest, so no hashes were available to check.", packed.tree.label(packed.folder))
    return folder
