"""A root folder or a container image, as the system that libraries will run on."""

import posixpath
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from packager.binary import Library, read_library
from packager.errors import UsageError
from packager.files.resources import read_small_file
from packager.files.tree import FileTree
from packager.images.start import ImageSettings, Start, read_start
from packager.linker.elf import MARKER, ORIGIN
from packager.support.versions import numbers
from packager.systems.conditions import Conditions
from packager.systems.cpus import CPUS
from packager.systems.distributions import Distribution, distribution_names, find_distribution, is_musl
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import Symbols, linux_symbols, musl_symbols, operating_system

GLIBC_FOLDERS = ("lib/{arch}-linux-gnu", "usr/lib/{arch}-linux-gnu", "lib64", "usr/lib64", "lib", "usr/lib")
MUSL_FOLDERS = ("lib", "usr/local/lib", "usr/lib")
# The library that defines each family of symbol versions.
VERSIONED_LIBRARIES = ("libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1", "libz.so.1")
JVM = "libjvm.so"
_KINDS = {"amzn": "amazonlinux", "rocky": "rockylinux"}  # where os-release has another name than --system
MAX_INCLUDE_DEPTH = 3
CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HEADER = struct.Struct("<20sI24x")  # the magic, and the count of entries
_CACHE_ENTRY = struct.Struct("<4x2I4xQ")  # the offsets of a name and a path, and the CPU's features that it needs


def _configured_folders(files: FileTree, path: str = "etc/ld.so.conf", depth: int = 0) -> Iterator[str]:
    for line in files.text_of(path).splitlines():
        match line.partition("#")[0].split():
            case ["include", pattern] if depth < MAX_INCLUDE_DEPTH:
                folder, name_pattern = posixpath.split(posixpath.join(posixpath.dirname(path), pattern))
                for name in files.names_in(files.resolve(folder)):
                    if fnmatchcase(name, name_pattern):
                        yield from _configured_folders(files, f"{folder}/{name}", depth + 1)
            case [folder]:
                yield folder


def _cached_libraries(files: FileTree) -> Iterator[tuple[str, str]]:
    """Yields the name and the path of each that ld.so.cache lists for any CPU of its kind. See glibc's dl-cache.h."""
    file = files.file_at("etc/ld.so.cache")
    data = read_small_file(file) if file else b""
    data = data[max(data.find(CACHE_MAGIC), 0) :]  # a table in an older format may come first
    with suppress(struct.error, ValueError):  # glibc too does without a damaged cache
        magic, count = _CACHE_HEADER.unpack_from(data)
        for index in range(count if magic == CACHE_MAGIC else 0):
            *offsets, needs_features = _CACHE_ENTRY.unpack_from(data, _CACHE_HEADER.size + index * _CACHE_ENTRY.size)
            name, path = (data[at : data.index(0, at)].decode(errors="replace") for at in offsets)
            if not needs_features:
                yield name, path


def _libraries_in(files: FileTree, folders: Iterable[str]) -> Iterator[tuple[str, str]]:
    """A file of any name can be asked for."""
    for folder in dict.fromkeys(files.resolve(folder) for folder in folders if folder):
        yield from ((name, f"/{folder}/{name}") for name in files.names_in(folder))


@dataclass(frozen=True, eq=False, kw_only=True)
class Root(Distribution):
    """It has what its files say."""

    arch: str = field()
    files: FileTree
    start: Start
    dynamic_linker: str
    libraries: dict[str, list[str]]  # their paths by name, in the order that its dynamic linker searches
    uncached: dict[str, str]  # the paths of those in the folders of ld.so.conf
    _read: dict[str, Library | None] = field(default_factory=dict)
    _symbols: dict[str, Symbols] = field(default_factory=dict)

    def library_at(self, path: str) -> Library | None:
        """Reads a library. Returns None unless it is a valid file for this CPU."""
        if path not in self._read:
            library = read_library(file) if (file := self.files.file_at(path)) else None
            self._read[path] = library if library and library.arch == self.arch and library.format else None
        return self._read[path]

    def path_of(self, name: str) -> str | None:
        paths = [self.dynamic_linker] if self.libc == Libc.MUSL and is_musl(name) else self.libraries.get(name, ())
        return next(filter(self.library_at, [name] if name.startswith("/") else paths), None)

    def library(self, name: str) -> Library | None:
        path = self.path_of(name)
        return self.library_at(path) if path else None

    def provides(self, name: str) -> bool:
        return name == JVM or self.library(name) is not None

    def has_library_at(self, path: str, asking: Path) -> bool:
        if asking.is_relative_to(self.files.top):
            folder = asking.parent.relative_to(self.files.top).as_posix()
            path = ORIGIN.sub(lambda _: f"/{folder}", path)
        return path.startswith("/") and self.library_at(path) is not None

    def uncached_path(self, name: str) -> str | None:
        return None if self.library(name) else self.uncached.get(name)

    def brought_by(self, name: str) -> tuple[str, ...]:
        names = [name]
        for known in names:
            library = self.library(known)
            names += [
                dependency.name
                for dependency in (library.dependencies if library else ())
                if dependency.name not in names
            ]
        return tuple(names[1:])

    def symbols_of(self, name: str, arch: str) -> Symbols:
        if name == JVM:
            return linux_symbols(arch)[JVM]
        if name not in self._symbols:
            library, symbols = self.library(name), dict[str, list[str]]()
            for symbol, _, version in (export.partition("@") for export in (library.exports if library else ())):
                symbols.setdefault(symbol, []).append(version)
            self._symbols[name] = symbols
            if self.libc == Libc.MUSL and is_musl(
                name
            ):  # it also binds names such as fopen64, which it does not export
                unexported = {each: versions for each, versions in musl_symbols().items() if "64" in each}
                self._symbols[name] = unexported | symbols
        return self._symbols[name]


def _newest_versions(root: Root) -> dict[str, str]:
    libraries = filter(None, map(root.library, VERSIONED_LIBRARIES))
    pairs = (version.rpartition("_")[::2] for library in libraries for version in library.versions or ())
    families = operating_system(Os.LINUX).version_families
    return dict(sorted((pair for pair in pairs if pair[0] in families), key=lambda pair: numbers(pair[1])))


def _same_as_named(files: FileTree) -> Distribution | None:
    """Returns the named system that its os-release names, or else the latest of that kind."""
    text = files.text_of("etc/os-release") or files.text_of("usr/lib/os-release")
    values = dict(re.findall(r'^(\w+)="?([^"\n]*)', text, re.MULTILINE))
    version = values.get("VERSION_ID", "")
    for kind in (_KINDS.get(each, each) for each in (values.get("ID", ""), *values.get("ID_LIKE", "").split())):
        of_its_kind = [name for name in distribution_names() if name.partition("-")[0] == kind]
        names = (f"{kind}-{version}", f"{kind}-{version.partition('.')[0]}", *reversed(of_its_kind))
        if name := next((name for name in names if name in of_its_kind), None):
            return find_distribution(name)
    return None


def _installer(files: FileTree, like: Distribution | None) -> str:
    """A minimal image of Red Hat's kin has only the smallest of their package managers."""
    present = (name for name in ("dnf", "microdnf", "yum") if files.has_file(f"usr/bin/{name}"))
    return next(present, like.installer if like else "")


def _markers(root: Root) -> tuple[str, ...]:
    library = root.library("libc.so.6")
    return tuple(sorted(each for each in (library.versions or () if library else ()) if each.startswith(MARKER)))


def _dynamic_linkers(files: FileTree, arches: Iterable[str]) -> dict[tuple[str, Libc], str]:
    paths = {(arch, Libc.GLIBC): CPUS[arch].glibc_linker for arch in arches}
    paths |= {(arch, Libc.MUSL): f"lib/ld-musl-{arch}.so.1" for arch, _ in paths}
    return {kind: path for kind, path in paths.items() if files.has_file(path)}


def has_dynamic_linker(files: FileTree) -> bool:
    return bool(_dynamic_linkers(files, CPUS))


def _preferred_libc(files: FileTree, start: Start) -> Libc:
    """Where a system has both, that of its JVM counts."""
    java = files.file_at(start.java) if start.java else None
    if java and (dependencies := read_library(java).dependencies):
        return Libc.GLIBC if any(dependency.name == "libc.so.6" for dependency in dependencies) else Libc.MUSL
    return Libc.MUSL if files.text_of("etc/alpine-release") else Libc.GLIBC


def _found_by_search(files: FileTree, start: Start, arch: str, libc: Libc) -> Iterator[tuple[str, str]]:
    """Yields each name with a path, in the dynamic linker's order."""
    preloaded = re.findall(r"[^:\s]*/[^:\s]+", start.environment.get("LD_PRELOAD", ""))
    yield from ((posixpath.basename(path), path) for path in preloaded)
    library_path = start.environment.get("LD_LIBRARY_PATH", "").split(":")
    yield from _libraries_in(files, map(start.absolute, filter(None, library_path)))
    if libc == Libc.MUSL:
        configured = re.findall(r"[^:\s]+", files.text_of(f"etc/ld-musl-{arch}.path"))
        yield from _libraries_in(files, configured or MUSL_FOLDERS)
    else:
        yield from _cached_libraries(files)
        yield from _libraries_in(files, (folder.format(arch=arch) for folder in GLIBC_FOLDERS))


def read_root(files: FileTree, label: str, arch: str | None, start: Start | None = None) -> Root:
    start = start or read_start(files, ImageSettings(), Conditions())
    linkers, preferred = _dynamic_linkers(files, [arch] if arch else CPUS), _preferred_libc(files, start)
    if not linkers:
        cause = f"has no dynamic linker of glibc or musl for {arch or 'any known CPU'}, so no JVM can run there"
        raise UsageError(cause, "Name the top of a root folder, or an image with a C library.", file=label)
    arch, libc = min(linkers, key=lambda kind: kind[1] != preferred)
    libraries: dict[str, list[str]] = {}
    for name, path in _found_by_search(files, start, arch, libc):
        libraries.setdefault(name, []).append(path)
    configured = _libraries_in(files, _configured_folders(files)) if libc == Libc.GLIBC else ()
    like = _same_as_named(files)
    root = Root(
        title=label,
        name=label,
        arch=arch,
        libc=libc,
        installer=_installer(files, like),
        renamed_packages=like.renamed_packages if like else "",
        preloaded=tuple(map(posixpath.basename, re.findall(r"[^:\s]+", start.environment.get("LD_PRELOAD", "")))),
        files=files,
        start=start,
        dynamic_linker=linkers[arch, libc],
        libraries=libraries,
        uncached={name: path for name, path in configured if files.has_file(path)},
    )
    return root if libc == Libc.MUSL else replace(root, versions=_newest_versions(root), markers=_markers(root))
