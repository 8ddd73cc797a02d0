"""The pinned programs that compile and read C, for this machine. Each is downloaded when it is first needed."""

import os
from pathlib import Path

from msgspec import structs

from packager.errors import PackagerError
from packager.files.resources import load_data
from packager.recipes.keys import Source
from packager.sources import tools
from packager.systems.platforms import host_platform

# The parts of each wheel that are unpacked. The compiler's has headers for a hundred other systems too.
_WANTED = {
    "zig": (
        "ziglang/zig*",
        "ziglang/LICENSE",
        "ziglang/lib/[!l]*",
        "ziglang/lib/lib[!c]*",
        "ziglang/lib/libcxx*",
        *(f"ziglang/lib/libc/{name}/*" for name in ("darwin", "glibc", "mingw", "musl")),
        *(f"ziglang/lib/libc/include/{name}/*" for name in ("any-*", "generic-glibc", "generic-musl")),
        *(f"ziglang/lib/libc/include/{cpu}-linux-*" for cpu in ("x86", "x86_64", "aarch64")),
    ),
    "cmake": ("cmake/data/bin/cmake*", "cmake/data/share/cmake-*/Modules/*", "cmake/data/share/cmake-*/Templates/*"),
}


def pinned_folder(name: str) -> Path:
    """Returns the folder in the cache that holds the unpacked wheel of zig, cmake, ninja or libclang."""
    by_machine, machine = (
        load_data("systems/compilers.toml", dict[str, dict[str, Source]])[name],
        host_platform().system,
    )
    if machine not in by_machine:
        raise PackagerError(
            f"No {name} is pinned for this machine ({machine})", f"Use one of: {', '.join(by_machine)}."
        )
    return tools.install(name, [structs.replace(by_machine[machine], provides=_WANTED.get(name, ("*",)))])


def program_in(folder: Path, pattern: str) -> Path:
    return next(folder.glob(pattern + (".exe" if os.name == "nt" else "")))
