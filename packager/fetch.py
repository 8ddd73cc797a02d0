"""`fetch`: fills or repairs the cache folder that DJL and the generated loader read."""

import logging
import re
from pathlib import Path

from packager import disk, manifest, net
from packager.clients import Client, Layout, cache_root, djl, load_client
from packager.errors import DamagedError, MissingError, PackagerError, UsageError
from packager.manifest import Manifest
from packager.parallel import progress, run_all
from packager.recipe import VERSION, known_platform
from packager.target import Platform, host_platform
from packager.tree import INDEX, Item, Packed, tree_at

DOWNLOADS = 4

log = logging.getLogger(__name__)


def _find(url: str, name: str, version: str, platform: Platform, client: Client | None) -> Packed:
    tree = tree_at(url, name, version)
    lines = tree.index()
    folders = tree.folders(lines)
    usual = (client.layout if client else Layout()).folder.format(flavor=platform.flavor, system=platform.system)
    for folder in sorted(folders, key=lambda folder: folder != usual):
        if folders[folder] == platform and (packed := tree.bundle(folder, lines)).lines:
            if packed.manifest and packed.manifest.target != platform:
                raise DamagedError(f"{tree.label(folder)} holds {packed.manifest.platform}. Publish it again.")
            return packed
    listed = ", ".join(str(other) for other in folders.values() if other != platform) or "nothing else"
    raise MissingError(f"{tree.label(INDEX)} lists no {platform}. It has {listed}; choose with --platform.")


def _download(packed: Packed, items: list[Item], staging: Path) -> None:
    total = sum(item.expected.size for item in items if item.expected) or None
    written = 0

    def count(size: int) -> None:
        nonlocal written
        written += size
        advance(size)
        if total is None and written > manifest.MAX_BUNDLE_SIZE:
            raise PackagerError(f"{packed.tree.label()} expands past {manifest.MAX_BUNDLE_SIZE >> 30} GiB. Check it.")

    def attempt(item: Item, suffix: str) -> None:
        again = (DamagedError,) if net.is_url(packed.tree.location) else ()
        net.retrying(lambda: packed.unpack(item, suffix, staging / item.name, count), again)

    def one(item: Item) -> None:
        if item.expected:
            try:
                return attempt(item, ".zst")
            except (DamagedError, MissingError) as error:
                log.warning("Trying the .gz instead: %s", error)
        try:
            return attempt(item, ".gz")
        except DamagedError as error:
            raise DamagedError(f"{error}. The cache is unchanged; `packager publish` repairs the server.") from None

    with progress("Fetching", total) as advance:
        run_all(one, items, DOWNLOADS)


def _install(staging: Path, folder: Path, main: str | None) -> None:
    if not folder.is_dir():
        disk.remove(folder)
        staging.rename(folder)
        return
    # Other files stay, such as DJL's JNI library. DJL takes a folder that has the main library
    # for complete, so that file is the first to go and the last to come.
    if main and (folder / main).is_file() and not (staging / main).exists():
        disk.link_or_copy(folder / main, staging / main)
    if main:
        disk.remove(folder / main)
    for path in sorted(staging.iterdir(), key=lambda path: path.name == main):
        if (folder / path.name).is_dir():
            disk.remove(folder / path.name)
        path.replace(folder / path.name)


def _stale(packed: Packed, folder: Path) -> list[Item]:
    items = packed.items()
    intact = run_all(lambda item: item.expected is not None and item.expected.is_at(folder / item.name), items)
    return [item for item, good in zip(items, intact, strict=True) if not good]


def _has_manifest(packed: Packed, folder: Path) -> bool:
    path = folder / manifest.NAME
    return (
        path.is_file()
        and path.stat().st_size == len(packed.manifest_bytes)
        and path.read_bytes() == packed.manifest_bytes
    )


def _cache_folder(bundle: Manifest | None, name: str | None, version: str, platform: Platform) -> Path:
    """DJL names the folder after the version that it asks for, which may be longer than the published one."""
    if bundle and bundle.version == version:
        return Path(bundle.cache_name, bundle.cache_folder)
    return Path(bundle.cache_name if bundle else name or djl().cache_name, f"{version}-{platform.classifier}")


def fetch_bundle(
    url: str | Path,
    version: str,
    *,
    platform: str | None = None,
    client: str | None = None,
    name: str | None = None,
    cache_dir: str | Path | None = None,
) -> Path:
    """Makes a cache folder match a published bundle, and returns it. `cache_dir` is DJL's root."""
    if not re.fullmatch(VERSION, version) or not manifest.is_plain_name(name or "_"):
        raise UsageError("--version and --name may hold letters, digits and ._- only.")
    target = known_platform(platform) if platform else host_platform()
    profile = load_client(client) if client else None
    packed = _find(str(url), name or djl().product, version, target, profile)
    bundle = packed.manifest
    if bundle is None:
        log.warning("%s has no manifest, so no hashes were available to check.", packed.tree.label(packed.folder))
    root = Path(cache_dir or cache_root()).expanduser().absolute()
    folder = root / _cache_folder(bundle, name, profile.cache_version(version) if profile else version, target)
    if target.os == "win" and not str(folder).isascii():
        log.warning("non-ascii-path: the Windows JVM cannot load from %s unless its code page can spell it.", folder)
    staging = folder.with_name(f".{folder.name}.tmp")
    if _has_manifest(packed, folder) and not staging.exists() and not _stale(packed, folder):
        return folder  # without the lock, so that a read-only cache works

    # The generated Java loader uses the same two names.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with disk.locked(folder.with_name(f".{folder.name}.lock")), disk.writing(folder):
        disk.remove(staging)
        stale = _stale(packed, folder)
        if stale or not _has_manifest(packed, folder):
            try:
                staging.mkdir()
                _download(packed, stale, staging)
                if bundle:
                    (staging / manifest.NAME).write_bytes(packed.manifest_bytes)
                elif folder.is_dir():
                    disk.remove(folder / manifest.NAME)
                known = {each.main_name(target.os) for each in djl().clients} & {item.name for item in stale}
                _install(staging, folder, bundle.main if bundle and stale else min(known, default=None))
            finally:
                disk.remove(staging)
    return folder
