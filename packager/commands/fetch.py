"""`fetch`: fills or repairs the cache folder that a client or the generated loader reads."""

import logging
import re
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from packager.commands.requests import Option, PathText, as_function
from packager.djl import client_jni
from packager.djl.cache import cache_folder_for, cache_root
from packager.errors import UsageError
from packager.files import cache, disk
from packager.files.names import is_plain_name
from packager.formats import root_slots
from packager.publish.download import fill_cache_folder, find_bundle, is_installed_for_another_path, require_identity
from packager.recipes.products import product_called
from packager.support.versions import is_version
from packager.systems.kinds import Os
from packager.systems.platforms import host_platform, named_platform

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FetchRequest:
    url: Annotated[PathText, Option("where the bundles were published; or a folder", "URL", is_positional=True)]
    version: Annotated[str, Option("the version to fetch", "V")]
    _: KW_ONLY
    platform: Annotated[str | None, Option("the platform (default: this machine's, without CUDA)", "P")] = None
    product: Annotated[str | None, Option("a built-in product, or a recipe's name (default: paddle)", "NAME")] = None
    client: Annotated[str | None, Option("fill the folder that this client reads, with its JNI library", "C")] = None
    jni: Annotated[
        PathText | None, Option("the client's JNI library or its jar, if none is published or pinned", "FILE")
    ] = None
    identity: Annotated[str | None, Option("refuse any bundle but this one; `packager list dist` shows it", "HASH")] = (
        None
    )
    cache_dir: Annotated[PathText | None, Option("the cache's root (default: where the JVM will look)", "DIR")] = None
    at: Annotated[str | None, Option("that root's path where the JVM runs, if it is copied there", "PATH")] = None

    def __post_init__(self) -> None:
        if not is_version(self.version) or (self.product and not is_plain_name(self.product)):
            raise UsageError("--version and --product may hold letters, digits and ._- only.")
        if self.at is not None and not re.match(r"/|[A-Za-z]:[/\\]", self.at):
            raise UsageError(f"--at {self.at} is not an absolute path", "Give one such as /opt/natives.")
        if self.identity is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", self.identity.strip()):
            raise UsageError("--identity takes all 64 hexadecimal digits of one", "`packager list dist` shows them.")


def _require_fit(folder: Path, jni_files: dict[str, bytes]) -> None:
    from packager.inputs.bundle_folders import bundle_in
    from packager.publish.publishable import require_passing

    bundle = bundle_in(folder, f"{folder} with the file of --jni")
    require_passing(bundle, "that file was not installed", jni_files)


@cache.command()
def run(request: FetchRequest) -> Path:
    """Makes a cache folder match a published bundle, adds the client's JNI library, and returns the folder."""
    platform = named_platform(request.platform) if request.platform else host_platform()
    product, version = product_called(request.product), request.version
    client = product.client(request.client) if request.client else None
    if request.jni:
        client_jni.require_one_release(client_jni.libraries_for(product, [client] if client else [], version, platform))
    packed = find_bundle(str(request.url), product, version, platform, client)
    jni_libraries = client_jni.libraries_to_fetch(packed, product, client, version, platform, str(request.jni or ""))
    if request.identity:
        require_identity(packed, request.identity.strip().lower())
    root = disk.user_path(request.cache_dir or cache_root()).absolute()
    folder = root / cache_folder_for(packed, product, version, platform, client)
    place = f"{request.at.rstrip('/')}/{folder.relative_to(root).as_posix()}" if request.at else str(folder.resolve())
    if is_installed_for_another_path(packed, folder, place):  # a JVM may be using it through that path
        suffix = root_slots.suffix_for(place)
        folder, place = folder.with_name(folder.name + suffix), place + suffix
    if platform.os == Os.WINDOWS and not str(folder).isascii():
        log.warning("non-ascii-path: the Windows JVM cannot load from %s unless its code page can spell it.", folder)
    jni_files = client_jni.files_to_install(
        packed, jni_libraries, platform, folder, str(request.jni or ""), has_identity=bool(request.identity)
    )
    if request.jni and jni_files:  # it is checked against the installed bundle before it joins that
        fill_cache_folder(packed, product, version, folder, place, {})
        _require_fit(folder, jni_files)
    fill_cache_folder(packed, product, version, folder, place, jni_files)
    client_jni.warn_of_absent(jni_libraries, folder)
    if packed.manifest is None:
        log.warning("%s has no manifest, so no hashes were available to check.", packed.directory.label(packed.folder))
    return folder


fetch_bundle = as_function(FetchRequest, run)
