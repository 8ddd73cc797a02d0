"""Gives a whole package's code its variables and the machine's certificates. `templates/variables/` explains how."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packager.binary import Edit, Import, Library, read_library, write_edited
from packager.bundle.collect import Collection
from packager.bundle.origins import OUR_OWN
from packager.bundle.places import Places, private_name
from packager.bundle.shipped import Shipped
from packager.bundle.windows_top import WindowsTop
from packager.errors import PackagerError
from packager.files.names import matches
from packager.files.resources import TEMPLATES
from packager.formats.manifest import ROOT
from packager.sources.layout import usual_layout
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import operating_system

# As in templates/variables/table.h and unix.c.
EMPTY_TABLE, TABLE_SIZE, ROOT_MARK = b"packager's table of variables", 16384, "\1"
UNTAGGED = "packager_00000000_"

LIB_SYSTEM = "/usr/lib/libSystem.B.dylib"
# The functions that the library has, by the names under which code imports them.
_ON_LINUX = {"getenv": "getenv", "secure_getenv": "secure_getenv", "__secure_getenv": "secure_getenv"}
_FOR_CERTIFICATES = {"fopen": "fopen", "fopen64": "fopen"}
_OF_MSVCRT = ("getenv", "_wgetenv")
_OF_UCRT = (*_OF_MSVCRT, "getenv_s", "_wgetenv_s", "_dupenv_s", "_wdupenv_s")
_OF_KERNEL = ("GetEnvironmentVariableA", "GetEnvironmentVariableW", "GetEnvironmentStringsW", "FreeEnvironmentStringsW")


def _on_windows(symbol: Import) -> str | None:
    if symbol.library.lower() == "msvcrt.dll":
        return f"packager_msvcrt_{symbol.name}" if symbol.name in _OF_MSVCRT else None
    is_the_systems = matches(symbol.library, ("api-ms-win-*", "ucrtbase.dll", "kernel32.dll"))
    return f"packager_{symbol.name}" if is_the_systems and symbol.name in (*_OF_UCRT, *_OF_KERNEL) else None


@dataclass(frozen=True)
class Variables:
    """The library that answers a bundle's code when it asks for a variable."""

    collection: Collection
    path: str
    tag: str
    certificates: tuple[str, ...]  # the bundle's files of trusted authorities that the machine's replace

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    def _function_for(self, symbol: Import) -> str | None:
        recipe = self.collection.recipe
        if recipe.target.os == Os.WINDOWS:
            return _on_windows(symbol)
        if recipe.target.os == Os.MACOS:
            return symbol.name if symbol == Import("_getenv", LIB_SYSTEM) else None
        functions = (_ON_LINUX if recipe.environment else {}) | (_FOR_CERTIFICATES if self.certificates else {})
        return f"packager_{self.tag}_{functions[symbol.name]}" if symbol.name in functions else None

    def redirections(self, library: Library) -> dict[Import, Import]:
        """Returns the function of this library that takes the place of each import."""
        functions = ((symbol, self._function_for(symbol)) for symbol in library.imports)
        return {symbol: Import(function, self.name) for symbol, function in functions if function}

    def _entries(self) -> Iterator[str]:
        environment = WindowsTop.of(self.collection).from_the_code(self.collection.recipe.environment)
        yield from (f"V{name}={value}" for name, value in sorted(environment.items()))
        yield from (f"B{ROOT}/{path}" for path in self.certificates)
        yield from (f"M{path}" for path in usual_layout().machine_certificates if self.certificates)

    def _edit(self) -> Edit:
        platform = self.collection.recipe.target
        if platform.os == Os.MACOS:
            return Edit(f"@rpath/{self.name}")
        is_glibc = platform.os == Os.LINUX and platform.libc == Libc.GLIBC
        return Edit(self.name, link=tuple(Import("", name) for name in ("libdl.so.2", "libc.so.6") if is_glibc))

    def write(self, folder: Path) -> Shipped:
        platform = self.collection.recipe.target
        table = "".join(f"{entry}\0" for entry in self._entries()).replace(ROOT, ROOT_MARK).encode()
        if len(table) >= TABLE_SIZE:
            raise PackagerError(f"[environment] is above the limit of {TABLE_SIZE:,} bytes", "Shorten its values.")
        content = bytearray((TEMPLATES / "variables" / f"{platform.os}-{platform.arch}").read_bytes())
        start = content.index(EMPTY_TABLE)
        content[start : start + TABLE_SIZE] = table.ljust(TABLE_SIZE, b"\0")
        filled, target = folder / ".variables", folder / self.path
        filled.write_bytes(content.replace(UNTAGGED.encode(), f"packager_{self.tag}_".encode()))
        target.parent.mkdir(parents=True, exist_ok=True)
        write_edited(read_library(filled, platform.arch), self._edit(), target)
        return Shipped(self.path, target, OUR_OWN, replace(read_library(target, platform.arch), name=self.name))


def variables_for(collection: Collection, places: Places) -> Variables | None:
    """Returns None if no code of the bundle would call the library."""
    os = collection.recipe.target.os
    bundled = usual_layout().bundled_certificates if os == Os.LINUX else ()
    certificates = tuple(path for path in bundled if path in collection.contents.data)
    if not (collection.recipe.environment or certificates):
        return None
    name = private_name(operating_system(os).library_name.format("packager_variables"), places.tag)
    variables = Variables(collection, posixpath.join(places.library_folder, name), places.tag, certificates)
    editable = (library for library in collection.graph.libraries if not collection.is_kept(library))
    return variables if any(map(variables.redirections, editable)) else None
