"""Regenerates the lists in platforms/systems/.

Run it on Debian 12 for x86_64, with libc6-arm64-cross, libstdc++6-arm64-cross and a JDK installed,
and with the `bench` extra (for delvewheel).
"""

import shutil
from pathlib import Path

from delvewheel import _dll_list

from packager.binary import read_library
from packager.config.systems import load_system
from packager.config.versions import numbers
from packager.sources import debian
from packager.support import cache
from packager.support.resources import PLATFORMS

FOLDERS = {"x86_64": Path("/usr/lib/x86_64-linux-gnu"), "aarch64": Path("/usr/aarch64-linux-gnu/lib")}


def symbol_lines(path: Path) -> list[str]:
    found: dict[str, set[str]] = {}
    for export in read_library(path).exports:
        name, _, version = export.partition("@")
        if version != "GLIBC_PRIVATE" and not export.endswith("@"):
            found.setdefault(name, set()).update([version] if version else [])
    return [" ".join([name, *sorted(found[name], key=numbers)]) for name in sorted(found)]


def musl_lines() -> list[str]:
    """musl 1.2.4 stopped exporting names such as fopen64, but its loader still binds them. So two releases are read."""
    names: set[str] = set()
    for suite in ("bookworm", "trixie"):
        with cache.scratch() as root:
            debian.unpack(debian.Packages(suite=suite, architecture="amd64", names=("musl",)), root)
            names.update(symbol_lines(next(root.rglob("libc.so"))))
    return ["# The symbols of musl 1.2.3 and 1.2.5. Made by scripts/make_system_lists.py.", "[musl]", *sorted(names)]


def main() -> None:
    (PLATFORMS / "systems" / "linux-musl.symbols").write_text("\n".join(musl_lines()) + "\n")
    java_home = Path(shutil.which("java") or "java").resolve().parents[1]
    # These export the same names on both architectures, and Debian has no cross build of them.
    portable = {"libz.so.1": FOLDERS["x86_64"] / "libz.so.1", "libjvm.so": java_home / "lib/server/libjvm.so"}
    for arch, folder in FOLDERS.items():
        lines = ["# Symbols and their versions on Debian 12. Made by scripts/make_system_lists.py."]
        for name in load_system("linux").libraries:
            if (path := portable.get(name, folder / name)).exists():
                lines += [f"[{name}]", *symbol_lines(path)]
        (PLATFORMS / "systems" / f"linux-{arch}.symbols").write_text("\n".join(lines) + "\n")
    lines = [
        "# DLLs on every fresh x64 Windows from 7 SP1 to 11, as measured by the delvewheel project",
        "# (Aohan Dang, MIT licence). Made by scripts/make_system_lists.py.",
        *sorted(_dll_list.ignore_names_x64),
    ]
    (PLATFORMS / "systems" / "win-dlls.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
