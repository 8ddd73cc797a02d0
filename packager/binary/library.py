"""The one description of a native library, and of a change to one."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from packager.rules import Code
from packager.systems.kinds import BinaryFormat, Os

DependencyKind = Literal[
    "link",  # loaded with the library that needs it
    "weak",  # the same, but it may be absent
    "reexport",  # Mach-O: linked, and its exports are passed on
    "delay",  # PE: loaded by name at the first call
    "forward",  # PE: an imported function really lives there
    "preload",  # PE: the helper DLL loads it by path
    "runtime",  # opened by name; only a recipe or a manifest can tell
]


class Dependency(NamedTuple):
    """A library that another asks for, spelled as it asks."""

    name: str
    kind: DependencyKind = "link"
    versions: tuple[str, ...] = ()


class Import(NamedTuple):
    """A symbol that must be found. `library` is empty when any loaded library may supply it."""

    name: str
    library: str = ""
    version: str = ""

    def __str__(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name


class Defect(NamedTuple):
    """Something wrong with a file, whatever else is in the folder."""

    code: Code
    reason: str
    fix: str = "Download or build the file again."
    refused_from: str = ""  # the first version of the OS that refuses it, if earlier ones do not
    accepted_from: str = ""  # the version that accepts it again
    is_fixable: bool = False  # any edit fixes it


@dataclass(frozen=True, eq=False)
class Library:
    """What a dynamic linker reads from a file. Two descriptions are equal only if they are one object.

    Weak imports are left out, since they cannot fail a load. In `exports`, a PE ordinal is `#7`;
    a versioned ELF symbol is `name@version`, and also `name@` if it satisfies unversioned requests.
    """

    path: Path
    name: str
    read_from: Path | None = None  # it stays the same when a simulation gives the library another `path`
    format: BinaryFormat | None = None  # None when the file could not be read
    os: Os | None = None  # None also when it is for another OS
    other_os: str = ""  # such as iOS
    arch: str = ""
    soname: str = ""  # SONAME or install name
    dependencies: tuple[Dependency, ...] = ()
    imports: tuple[Import, ...] = field(default=(), repr=False)
    exports: frozenset[str] = field(default=frozenset(), repr=False)
    defects: tuple[Defect, ...] = ()
    rpath: tuple[str, ...] = ()  # search paths that dependencies inherit
    min_os: str = ""
    forwarders: Mapping[str, Import] = field(default_factory=dict, repr=False)  # exports that live elsewhere
    vendor_signed: bool = False  # Authenticode, or an Apple signature with a certificate
    is_program: bool = False
    is_run: bool = False  # it is started as a process of its own, and is not loaded into a JVM
    # ELF
    runpath: tuple[str, ...] | None = None
    versions: frozenset[str] | None = None  # those it defines; None if it has no version table at all
    interpreter: str = ""  # the dynamic linker that starts it, if it is read as a program
    static_tls: int = 0
    largest_page: int = 0  # the largest page size that its segments are aligned for
    searches_system_folders: bool = True
    # Mach-O
    is_plug_in: bool = False  # MH_BUNDLE: it can be opened, and nothing can link it
    refuses_dlopen: bool = False  # the reverse
    gets_fallback_paths: bool = False  # what it needs is also sought among the system's libraries, by name alone
    # PE
    siblings: frozenset[str] | None = None  # lower-case files of the embedded manifest, if it has one
    searches_own_folder: bool | None = None  # None if it leaves that to whoever loads it
    toolset: tuple[int, int] = (0, 0)

    @property
    def built_for(self) -> str:
        return f"{self.os or self.other_os} on {self.arch}"

    @property
    def search_paths(self) -> tuple[str, ...]:
        return self.rpath + (self.runpath or ())

    @property
    def calls_dlopen(self) -> bool:
        return any(symbol.name in ("dlopen", "_dlopen") for symbol in self.imports)

    @property
    def opens_libraries(self) -> bool:
        return self.calls_dlopen or any(symbol.name.startswith("LoadLibrary") for symbol in self.imports)

    def has_export(self, name: str) -> bool:
        """Tells whether `dlsym` or `GetProcAddress` would find a name in this library."""
        return (
            f"_{name}" if self.format == BinaryFormat.MACH_O else name
        ) in self.exports or f"{name}@" in self.exports

    def has_defect(self, code: Code) -> bool:
        return any(defect.code == code for defect in self.defects)


@dataclass(frozen=True)
class PrivateSymbols:
    """How one ELF file takes part in its bundle's own symbol version. `elf_versions.py` explains why it has one."""

    version: str
    anchor: str  # the library that defines the version
    names: Set[str] = frozenset()  # the symbols that get it
    older: Set[tuple[str, str]] = frozenset()  # the definitions that are not the default ones, with their versions
    private_files: Set[str] = frozenset()  # this file's dependencies whose own versions are renamed
    moved: Mapping[str, str] = field(default_factory=dict)  # versions that it must take from another, private file
    is_private: bool = False  # this file's own versions are renamed
    visible: Set[str] | None = None  # if it is set, other code can find no definition but these


@dataclass(frozen=True)
class Edit:
    """All the changes to one file, which are written at once."""

    soname: str = ""
    rpath: tuple[str, ...] = ()  # replaces every search path
    rename: Mapping[str, str] = field(default_factory=dict)  # of dependencies: the new name for each old one
    link: tuple[Import, ...] = ()  # libraries to add; PE must also name a symbol of each
    protect: Set[str] = frozenset()  # ELF: definitions that no other library may take the place of, for this one
    redirect: Mapping[Import, Import] = field(default_factory=dict)  # ELF and PE: what to import in place of each
    siblings: tuple[str, ...] = ()  # files to list in a DLL's embedded manifest
    clear_executable_stack: bool = False
    preload: tuple[str, ...] = ()  # files for the helper DLL to load
    private_symbols: PrivateSymbols | None = None
    strip: bool = False  # remove debugging data
    forgets_old_paths: bool = False  # also overwrite the text of the search paths that are replaced
