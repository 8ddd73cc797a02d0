"""What a clean system provides, from `platforms/systems/`."""

import posixpath
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache

from msgspec import Struct

from packager.files.names import matches
from packager.files.resources import PLATFORMS, load_data, read_text
from packager.systems.cpus import CPUS
from packager.systems.kinds import Libc, Os

# The versions of each symbol that a library exports, oldest first.
Symbols = Mapping[str, list[str]]


class OperatingSystem(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys are explained in the data files."""

    title: str
    library_name: str
    plain_name_pattern: str
    library_folder: str
    ignore_case: bool = False
    sorts_folders: bool = False
    libraries: dict[str, tuple[str, ...]] = {}
    library_list: str = ""
    library_patterns: tuple[str, ...] = ()
    in_jvm: tuple[str, ...] = ()
    in_jdk: tuple[str, ...] = ()
    usual_installer: str = ""
    cpp_runtime: tuple[str, ...] = ()
    openmp: tuple[str, ...] = ()
    incidental: tuple[str, ...] = ()
    runners: dict[str, str] = {}
    baseline: dict[str, str] = {}
    min_os_names: tuple[str, ...]
    min_os_pattern: str
    # Linux
    unwinder: str = ""
    loaded_by_jdks: tuple[str, ...] = ()
    version_families: dict[str, str] = {}
    named_versions: dict[str, str] = {}
    ceilings: dict[str, dict[str, str]] = {}
    c_library_data: tuple[str, ...] = ()
    driver_helpers: tuple[str, ...] = ()
    driver_devices: tuple[str, ...] = ()
    musl_names: tuple[str, ...] = ()
    musl_others: tuple[str, ...] = ()
    gcompat_names: tuple[str, ...] = ()
    gcompat_stubs: tuple[str, ...] = ()
    first_without_executable_stack: str = ""
    unlinked_by_vendor: dict[str, tuple[str, ...]] = {}
    host_exports: dict[str, tuple[str, ...]] = {}
    # macOS
    in_every_process: tuple[str, ...] = ()
    system_folders: tuple[str, ...] = ()
    libraries_added: dict[str, tuple[str, ...]] = {}
    symbols_added: dict[str, tuple[str, ...]] = {}
    # Windows
    jdk_runtime: tuple[str, ...] = ()
    delay_only_patterns: tuple[str, ...] = ()
    ignored_delay_loads: tuple[str, ...] = ()
    wine_environment: dict[str, str] = {}
    hidden_in_wine: tuple[str, ...] = ()
    newest_safe_toolset: tuple[int, int] = (0, 0)

    def fold(self, name: str) -> str:
        return name.lower() if self.ignore_case else name

    def provides(self, name: str) -> bool:
        name = self.fold(name)
        folder, ending, _ = name.partition(".framework/")
        as_listed = f"{folder}.framework" if ending else name
        return name in self.libraries or as_listed in _lines(self.library_list) or matches(name, self.library_patterns)

    def is_system_folder(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{folder}/") for folder in self.system_folders)

    def may_export(self, host_library: str, symbol: str) -> bool:
        """Tells whether a library that only the host has could supply a symbol. Of most, nothing is known."""
        for name_pattern, symbol_patterns in self.host_exports.items():
            if matches(host_library, [name_pattern]):
                return any(fnmatchcase(symbol, pattern) for pattern in symbol_patterns)
        return True


@cache
def _lines(file: str) -> frozenset[str]:
    text = read_text(PLATFORMS / "systems" / file) if file else ""
    return frozenset(line for line in text.splitlines() if not line.startswith("#"))


@cache
def operating_system(os: Os) -> OperatingSystem:
    system = load_data(f"systems/{os}.toml", OperatingSystem)
    if os == Os.LINUX:  # the C library brings the dynamic linker into scope
        linkers = tuple(posixpath.basename(cpu.glibc_linker) for cpu in CPUS.values())
        system.libraries.update(dict.fromkeys(linkers, ()) | {"libc.so.6": linkers})
    return system


@cache
def linux_symbols(arch: str) -> Mapping[str, Symbols]:
    """Returns the symbols of each system library. There is a list for each CPU, and for musl and gcompat on any."""
    found: dict[str, dict[str, list[str]]] = {}
    symbols: dict[str, list[str]] = {}
    for line in read_text(PLATFORMS / "systems" / f"linux-{arch}.symbols").splitlines():
        if line.startswith("["):
            symbols = found.setdefault(line[1:-1], {})
        elif not line.startswith("#"):
            name, *versions = line.split()
            symbols[name] = versions
    return found


def musl_symbols() -> Symbols:
    return linux_symbols(Libc.MUSL)[Libc.MUSL]


def gcompat_symbols() -> Symbols:
    return linux_symbols("gcompat")["gcompat"]
