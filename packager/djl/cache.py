"""DJL's cache, which the downloading loader shares: where its root is, and what its folders are called."""

import functools
import logging
import os
import re
import sys
import tempfile
from pathlib import Path

from msgspec import structs

from packager.files import disk
from packager.files.names import matches
from packager.files.resources import Table, load_data
from packager.formats import manifest
from packager.formats.manifest import Manifest
from packager.formats.release_directory import PackedBundle, ReleaseDirectory, index_bytes
from packager.jvm import java_command
from packager.jvm.java_command import JavaCommand, Settings
from packager.recipes.clients import Client
from packager.recipes.recipe import Product
from packager.support.versions import oldest_first, release_of
from packager.systems.platforms import Platform, parse_platform

# <version>-<flavor>-<os>-<arch>. The oldest DJL leaves the first hyphen out.
_CACHE_FOLDER = re.compile(
    r"(.*?)-?((?:cpu|mkl|cu\d+)(?:-\w+)*?-(?:linux|linux-musl|win|osx)-(?:x86_64|aarch64))(?:-at[0-9a-f]+)?",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


class JvmCache(Table, frozen=True, kw_only=True):
    """The keys are explained in the data file."""

    variables: tuple[str, ...]
    folder_in_home: str
    offline_variable: str
    offline_properties: tuple[str, ...]


@functools.cache
def jvm_cache() -> JvmCache:
    return load_data("defaults/jvm-cache.toml", JvmCache)


def _settings_here() -> Settings:
    return java_command.settings_of(os.environ, JavaCommand())


def _user_home() -> Path | None:
    """Java's `user.home`. On Linux and macOS it comes from the user's passwd entry, whatever $HOME says."""
    if chosen := _settings_here().get("user.home"):
        return Path(chosen)
    if sys.platform == "win32":
        return Path.home()
    import pwd

    try:
        return Path(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        log.warning(
            "This user has no passwd entry, so where Java looks depends on its version. "
            "Set DJL_CACHE_DIR, for this command and for the application."
        )
        return None


def _temporary_folder() -> Path:
    """Java's `java.io.tmpdir`, which on Linux does not follow $TMPDIR."""
    default = "/tmp" if sys.platform == "linux" else tempfile.gettempdir()
    return Path(_settings_here().get("java.io.tmpdir") or default)


def chosen_root(settings: Settings) -> str | None:
    """Returns the root that an environment variable or a system property names."""
    return next(filter(None, (settings.get(key) for name in jvm_cache().variables for key in (f"${name}", name))), None)


def cache_root() -> Path:
    """Returns the root that a JVM on this machine would use."""
    if chosen := chosen_root(_settings_here()):
        return Path(chosen)
    home = _user_home()
    return (home if home and os.access(home, os.W_OK) else _temporary_folder()) / jvm_cache().folder_in_home


def parse_cache_folder_name(folder: Path) -> tuple[str, Platform] | None:
    match = _CACHE_FOLDER.fullmatch(folder.name)
    platform = parse_platform(match[2]) if match else None
    return (match[1], platform) if match and platform else None


def cache_folder_for(
    packed: PackedBundle, product: Product, version: str, platform: Platform, client: Client | None
) -> Path:
    bundle = packed.manifest
    cache_name = bundle.cache_name if bundle else product.folder_in_cache
    if client:  # DJL names the folder after the version that it asks for, and knows nothing of revisions
        asked_for = release_of(version) if bundle else version
        if bundle and bundle.has_jni_library_for(client) and not client.asks_for(version):
            asked_for = client.versions[0]  # it looks nowhere else, and the bundle brings a JNI library that fits
        return Path(cache_name, f"{client.cache_version(asked_for)}-{platform.classifier}")
    return Path(cache_name, bundle.cache_folder if bundle else f"{version}-{platform.classifier}")


def is_version_for(bundle: Manifest, version: str, client: Client | None) -> bool:
    """DJL's 0.10 snapshot asks for 2.0.0 as 2.0.0-SNAPSHOT, and its bundle's cache folder says so."""
    asked_for = client.cache_version(version) if client else version
    return bundle.version == version or bundle.cache_folder == f"{asked_for}-{bundle.target.classifier}"


def copy_index(directory: ReleaseDirectory, path: Path) -> None:
    """An index that the client got from its own host stays, since it may want other flavors from there."""
    if not path.is_file() or manifest.NOTICES.encode() in path.read_bytes():
        disk.write_file(path, index_bytes(directory.index()))


def client_of_folder(folder: Path, product: Product, version: str, *, has_manifest: bool) -> Client | None:
    """Returns the client that will load a folder in a product's cache."""
    clients = product.clients
    # A client's JNI library has a name that starts with the client's release.
    names = [path.name for path in folder.iterdir() if matches(path.name, [each.jni_in_cache for each in clients])]
    releases = [match[0] for name in names if (match := re.match(r"[0-9]+\.[0-9]+\.[0-9]+(-SNAPSHOT)?", name))]
    for release in sorted(releases, key=oldest_first, reverse=True):
        if client := next((each for each in clients if release in each.releases), None):
            return client.only(release)
    usual = product.usual_client(version)
    default = next((client.only() for client in clients if client.default), None)
    if releases and default:  # a release that is not described here has put in the JNI library for this very version
        return structs.replace(default, title=f"DJL {max(releases, key=oldest_first)}", versions=())
    if not has_manifest:
        return usual or default
    # A bundle of ours may be there for the generated loader, unless the product is meant for its client.
    return usual if default else None
