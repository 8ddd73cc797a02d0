"""Finds a client's JNI library: in the file that the user gives, in a published release directory, or in a pinned jar.

It lies in a release directory where DJL's own host has it, beside a file with its hash.
It is no part of any bundle's identity.
"""

import hashlib
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from packager.binary import read_library
from packager.errors import DamagedError, MissingError, PackagerError, UsageError
from packager.files import cache
from packager.files.names import matches
from packager.files.resources import decode
from packager.formats.release_directory import PackedBundle, ReleaseDirectory
from packager.linker import fits
from packager.linker.jni import jni_exports
from packager.recipes.bridges import bridge_of
from packager.recipes.clients import Client, JniLibrary
from packager.recipes.recipe import Product
from packager.sources import net
from packager.sources.package import open_package
from packager.systems.platforms import Platform

HASH_SUFFIX = ".sha256"
MAX_SIZE = 64 << 20

log = logging.getLogger(__name__)


def libraries_for(product: Product, clients: Sequence[Client], version: str, platform: Platform) -> list[JniLibrary]:
    """Returns the JNI libraries of these clients, or of the version's usual client if none is named."""
    chosen = clients or filter(None, [product.usual_client(version)])
    return list(dict.fromkeys(each for client in chosen for each in client.jni_libraries(version, platform)))


def _is_built_for_another_version(given: str, client: Client, platform: Platform) -> bool:
    """Tells whether a file is the client's own JNI library, for one of the versions that it asks for."""
    own = (library for version in client.versions for library in client.jni_libraries(version, platform))
    return any(each.jar and from_file(given, each, platform) == (from_pinned_jar(each) or b"") for each in own)


def libraries_to_fetch(
    packed: PackedBundle, product: Product, client: Client | None, version: str, platform: Platform, given: str
) -> list[JniLibrary]:
    """Returns the JNI libraries that a cache folder needs beside the bundle. Raises if the pair cannot work."""
    bundle, label = packed.manifest, packed.directory.label(packed.folder)
    if client is None:
        return libraries_for(product, [], version, platform)
    if bundle and bundle.is_whole_package:
        cause = f"is a whole package, and {client.title} reads flat bundles only"
        raise UsageError(cause, "Leave --client out.", file=label)
    if bundle and bundle.has_jni_library_for(client):
        if given:
            raise UsageError(f"has a JNI library for {client.title} already", "Leave --jni out.", file=label)
        return []
    is_another_version = bool(client.versions) and not client.asks_for(version)
    if is_another_version and (not given or _is_built_for_another_version(given, client, platform)):
        fitting = " or ".join(client.versions)
        again = "bundle this version again, which adds a JNI library that fits" if bridge_of(product.name) else None
        fixes = [f"Fetch {fitting}", again, f"give --jni a library that you built for {version}"]
        raise UsageError(
            f"is version {version}, and the JNI library of {client.title} fits {fitting} only. Nothing was fetched",
            f"{', or '.join(filter(None, fixes))}.",
            file=label,
        )
    return libraries_for(product, [client], version, platform)


def hash_line(library: JniLibrary, data: bytes) -> bytes:
    """Returns a library's hash in the form that sha256sum writes."""
    return f"{hashlib.sha256(data).hexdigest()}  {library.key_in_directory.rpartition('/')[2]}\n".encode()


def parse_hash(data: bytes, label: str) -> str:
    if match := re.match(r"\s*([0-9a-f]{64})\b", decode(data, label).lower()):
        return match[1]
    raise DamagedError("holds no SHA-256", "Delete it, and publish again.", file=label)


def how_to_supply(library: JniLibrary, command: str) -> str:
    return (
        f"Get it from that release's JNI jar, or from {library.key_in_directory} on the client's own host, and run "
        f"`packager {command} --client {library.client_name} --jni FILE`."
    )


def require_one_release(libraries: Sequence[JniLibrary]) -> None:
    names = sorted({library.client_name for library in libraries})
    if len(names) != 1:
        choice = f"Choose one with --client: {', '.join(names)}" if names else "Name its client with --client"
        raise UsageError("--jni is the JNI library of one release of a client, for this platform", f"{choice}.")


def from_file(location: str, library: JniLibrary, platform: Platform) -> bytes | None:
    """`location` is the library, or a jar or folder that holds it. None if it has none for this platform."""
    with cache.scratch() as scratch:
        package = open_package(location, lambda member: matches(member, [library.pattern_in_jar]), scratch)
        for path in map(package.file, package.names):
            found = read_library(path, platform.arch)
            if not found.format:
                raise DamagedError(
                    f"{found.defects[0].reason}", "Give --jni the library itself, or its jar.", file=location
                )
            if not jni_exports(found).is_jni or path.stat().st_size > MAX_SIZE:
                raise UsageError("is not a client's JNI library", "Give --jni that library, or its jar.", file=location)
            if fits(found, platform):
                return path.read_bytes()
    return None


def from_pinned_jar(library: JniLibrary) -> bytes | None:
    if library.jar is None:
        return None
    with cache.scratch() as scratch:
        try:
            package = open_package(library.jar, lambda member: matches(member, [library.pattern_in_jar]), scratch)
        except PackagerError as error:
            log.warning("The jar that holds %s could not be fetched: %s", library.name_in_cache, error)
            return None
        return package.file(package.names[0]).read_bytes() if package.names else None


def from_directory(directory: ReleaseDirectory, library: JniLibrary, installed: Path | None = None) -> bytes | None:
    """Downloads a JNI library that has its hash beside it. If `installed` has that hash, nothing more is downloaded."""
    key = library.key_in_directory
    try:
        expected = parse_hash(directory.read(key + HASH_SUFFIX), directory.label(key + HASH_SUFFIX))
        if installed and installed.is_file() and hashlib.sha256(data := installed.read_bytes()).hexdigest() == expected:
            return data
        data = directory.read(key, MAX_SIZE)
        if hashlib.sha256(data).hexdigest() != expected:
            raise DamagedError(
                "does not have its published SHA-256", "`packager publish` repairs it.", file=directory.label(key)
            )
    except MissingError:
        return None
    except (DamagedError, net.RefusedError) as error:
        log.warning("Not taking %s from there: %s", library.name_in_cache, error)
        return None
    return data


def unhashed_from_directory(directory: ReleaseDirectory, library: JniLibrary, platform: Platform) -> bytes | None:
    """Downloads a JNI library with no hash, as on DJL's own host. It must at least be a library, and not a web page."""
    try:
        data = directory.read(library.key_in_directory, MAX_SIZE)
    except (MissingError, net.RefusedError):
        return None
    with cache.scratch() as scratch:
        (scratch / library.name_in_cache).write_bytes(data)
        return data if fits(read_library(scratch / library.name_in_cache, platform.arch), platform) else None


def _published_or_pinned(
    packed: PackedBundle, library: JniLibrary, installed: Path, *, has_identity: bool
) -> bytes | None:
    """An identity does not cover the JNI library, so whoever insists on one gets the pinned file where there is one."""
    if has_identity and (pinned := from_pinned_jar(library)):
        return pinned
    published = from_directory(packed.directory, library, installed)
    if published and has_identity:
        log.warning("--identity does not cover %s, which is the server's. Give your own with --jni.", installed.name)
    return published or from_pinned_jar(library)


def files_to_install(
    packed: PackedBundle,
    libraries: list[JniLibrary],
    platform: Platform,
    folder: Path,
    given: str,
    *,
    has_identity: bool,
) -> dict[str, bytes]:
    """Returns the clients' JNI libraries that the folder lacks or has wrong, by name."""
    files = {}
    for library in libraries:
        installed = folder / library.name_in_cache
        if given:
            data = from_file(given, library, platform)
            if data is None:
                raise UsageError(
                    f"holds no JNI library for {platform}", "Give --jni the one for that platform.", file=given
                )
        else:
            data = _published_or_pinned(packed, library, installed, has_identity=has_identity)
        if data is None and packed.manifest is None:
            data = unhashed_from_directory(packed.directory, library, platform)
        if data and not (installed.is_file() and installed.read_bytes() == data):
            files[installed.name] = data
    return files


def warn_of_absent(libraries: list[JniLibrary], folder: Path) -> None:
    for library in libraries:
        if not (folder / library.name_in_cache).is_file():
            log.warning(
                "missing-file: %s lacks %s, without which %s cannot start offline or from a read-only cache. %s",
                folder,
                library.name_in_cache,
                library.client_name,
                how_to_supply(library, "fetch ..."),
            )
