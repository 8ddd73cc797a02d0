"""How a release of DJL loads a bundle, and whether the two suit each other."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from packager.files.names import matches
from packager.findings import Finding, WarningReason
from packager.recipes.clients import Client
from packager.rules import Code
from packager.systems.platforms import Platform


def client_loads(client: Client, platform: Platform, main: str, listing: Sequence[str]) -> list[str]:
    """Returns the files that a client loads, in order. Its JNI libraries come last, its own if the folder has them."""
    own = client.jni_names(platform)
    present = sorted(name for name in listing if matches(name, [client.jni_in_cache]))
    return [*client.preloads(platform.os, listing), main, *([name for name in present if name in own] or present)]


def mismatches(client: Client, version: str | None, platform: Platform, names: Iterable[str]) -> Iterator[Finding]:
    """Checks that a client can use a bundle with these file names."""
    main, present = client.main_name(platform.os), set(map(str.lower, names))
    uses_own_jni = not client.is_served_by(present, platform)
    if uses_own_jni and client.systems and platform.system not in client.systems:
        message = f"is for {platform.system}, and {client.title} has a JNI library only for {', '.join(client.systems)}"
        yield Finding(Code.CLIENT_MISMATCH, main, message, "Load it with `packager loader` and your own JNI library.")
    if platform.cuda and not client.cuda:
        message = f"is a CUDA build, and {client.title} always falls back to the CPU"
        yield Finding(Code.CLIENT_MISMATCH, main, message, "Use a CPU platform, or a later client.")
    if uses_own_jni and version and client.versions and not client.asks_for(version):
        fitting = " or ".join(client.versions)
        message = (
            f"is version {version}, and the JNI library of {client.title} fits {fitting} only; "
            "with another version it may load and then corrupt memory"
        )
        yield Finding(
            Code.CLIENT_MISMATCH,
            main,
            message,
            f"Use {fitting}, or build the JNI library for {version}.",
            warning_reason=WarningReason.UNPROVEN,
        )
    for name in client.preloads(platform.os, ()):
        if name in client.required and name.lower() not in present:
            message = f"is always loaded first by {client.title}, and is not in the bundle"
            yield Finding(Code.MISSING_DEPENDENCY, name, message, "Use a build that has it, or a later client.")


def absent_jni_libraries(client: Client, version: str, platform: Platform, folder: Path) -> Iterator[Finding]:
    """Checks that a cache folder has the client's own JNI library."""
    for library in client.jni_libraries(version, platform):
        if not (folder / library.name_in_cache).is_file():
            message = f"is not in the cache, so {library.client_name} cannot start offline or if the cache is read-only"
            fix = f"Run `packager fetch` with --client {library.client_name}."
            yield Finding(Code.MISSING_FILE, library.name_in_cache, message, fix)
