"""Regenerates the lists in platforms/systems/.

Run it on Debian 12 for x86_64, with a JDK and with the `bench` extra (for delvewheel). With the names of CPUs as
arguments, it makes only their lists of symbols.
"""

import shutil
import sys
from pathlib import Path

from packager.binary import read_library
from packager.files import cache
from packager.files.resources import PLATFORMS
from packager.sources import debian
from packager.support.versions import numbers
from packager.systems.cpus import CPUS, Cpu
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system

OWN_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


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


def write_symbols_of(cpu: Cpu) -> None:
    """Debian builds the C and C++ runtimes of every CPU for its cross compilers."""
    java_home = Path(shutil.which("java") or "java").resolve().parents[1]
    # These export the same names on every CPU, and Debian has no cross build of them.
    portable = {"libz.so.1": OWN_LIBRARIES / "libz.so.1", "libjvm.so": java_home / "lib/server/libjvm.so"}
    lines = ["# Symbols and their versions on Debian 12. Made by scripts/make_system_lists.py."]
    with cache.scratch() as root:
        names = tuple(f"{name}-{cpu.debian}-cross" for name in ("libc6", "libstdc++6", "libgcc-s1"))
        debian.unpack(debian.Packages(suite="bookworm", architecture="amd64", names=names), root)
        for name in sorted(operating_system(Os.LINUX).libraries):
            if path := portable.get(name) or next(root.glob(f"usr/*/lib/{name}"), None):
                lines += [f"[{name}]", *symbol_lines(path)]
    (PLATFORMS / "systems" / f"linux-{cpu.name}.symbols").write_text("\n".join(lines) + "\n")


def main(cpu_names: list[str]) -> None:
    for name in cpu_names or CPUS:
        write_symbols_of(CPUS[name])
    if cpu_names:
        return
    from delvewheel import _dll_list

    (PLATFORMS / "systems" / "linux-musl.symbols").write_text("\n".join(musl_lines()) + "\n")
    lines = [
        "# DLLs on every fresh x64 Windows from 7 SP1 to 11, as measured by the delvewheel project",
        "# (Aohan Dang, MIT licence). Made by scripts/make_system_lists.py.",
        *sorted(_dll_list.ignore_names_x64),
    ]
    (PLATFORMS / "systems" / "win-dlls.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
