"""Chooses the symbols that get a Linux bundle's own version. `binary/elf_versions.py` explains what that does."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from packager.binary import Library, PrivateSymbols
from packager.binary.constants import constant_data
from packager.binary.elf_versions import Definition, definitions
from packager.bundle.collect import Collection
from packager.bundle.places import Places, private_name
from packager.linker.minimum_versions import too_new_versions
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import linux_symbols, operating_system

ANCHOR = "libpackager.so"
FOUND_BY_THE_JVM = ("Java_", "JNI_On")
LOOKUP_FUNCTIONS = ("dlsym", "dlvsym", "g_module_symbol", "lt_dlsym", "SDL_LoadFunction")


@dataclass(frozen=True)
class Isolation:
    anchor_path: str
    of_anchor: PrivateSymbols
    of: Mapping[Library, PrivateSymbols]
    second_unwinder: Library | None  # it is shipped again under a private name, for its newer functions


def _has_symbols(library: Library) -> bool:
    return bool(library.dependencies or not library.is_run)


def _system_names(collection: Collection, places: Places) -> set[str]:
    """A library that replaces `malloc`, or defines what an older glibc lacks, must share that with the system."""
    replaced = {library.soname for library in places.private}
    tables = linux_symbols(collection.recipe.target.arch)
    return {name for library, symbols in tables.items() if library not in replaced for name in symbols}


def _contested(defined: Iterable[Definition]) -> Iterator[str]:
    """Yields the names that two libraries define under different versions, and so mean different things by."""
    versions = defaultdict[str, set[str]](set)
    for name, version, is_default in defined:
        if is_default and version:
            versions[name].add(version)
    return (name for name, different in versions.items() if len(different) > 1)


def _looked_up(collection: Collection, names: set[str]) -> set[str]:
    """Returns the names that are found with no version: by `dlsym`, by the JVM, or by a file that is not edited."""
    found = {name for name in names if name.startswith(FOUND_BY_THE_JVM)}
    for library in collection.graph.libraries:
        if collection.is_kept(library):
            found.update(symbol.name for symbol in library.imports)
        if any(symbol.name in LOOKUP_FUNCTIONS for symbol in library.imports):
            found.update(names.intersection(constant_data(library).decode("latin-1").split("\0")))
    return found


def _unwinder(collection: Collection, places: Places) -> tuple[Library | None, dict[str, str]]:
    """Returns the bundle's libgcc, and its private copy's name by each version that the system's libgcc may lack."""
    recipe, graph, name = collection.recipe, collection.graph, operating_system(Os.LINUX).unwinder
    unwinder = next((library for library in graph.libraries if library.soname == name), None)
    if unwinder is None or collection.is_kept(unwinder):
        return unwinder, {}
    too_new = too_new_versions(name, recipe.target, graph, recipe.min_os)
    return unwinder, dict.fromkeys(too_new, private_name(name, places.tag))


def isolation_for(collection: Collection, places: Places) -> Isolation | None:
    """musl has no symbol versions. Windows and macOS look for each symbol in one named library."""
    platform, graph, contents = collection.recipe.target, collection.graph, collection.contents
    if platform.os != Os.LINUX or platform.libc != Libc.GLIBC:
        return None
    unwinder, moved = _unwinder(collection, places)
    if not places.private and not moved:
        return None
    defined = {library: definitions(library) for library in graph.libraries if _has_symbols(library)}
    private = [each for library in defined if library in places.private for each in defined[library]]
    names = {each.name for each in private if each.is_default}
    names -= {each.name for library in places.shared for each in defined.get(library, ())}
    names -= {*_system_names(collection, places), *_contested(each for own in defined.values() for each in own)}
    anchor = private_name(ANCHOR, places.tag)
    older = {(each.name, each.version) for each in private if not each.is_default}
    older -= {(each.name, each.version) for each in private if each.is_default}
    common = PrivateSymbols(f"PACKAGER_{places.tag}", anchor, names, older)
    # JNA makes all that it loads global. What is only linked stays out of the sight of libraries that come later.
    public = {
        *collection.all_roots,
        *collection.opened().values(),
        *contents.plugins.values(),
        *contents.programs.values(),
    }
    looked_up = _looked_up(collection, names)
    by_library = {
        library: replace(
            common,
            private_files={dependency.name for dependency, target in graph.links(library) if target in places.private},
            moved={
                version: moved[version]
                for each in library.dependencies
                for version in each.versions
                if version in moved
            },
            is_private=library in places.private,
            visible=looked_up if library in places.private and library not in public else None,
        )
        for library in defined
        if not collection.is_kept(library) and library is not unwinder
    }
    return Isolation(posixpath.join(places.library_folder, anchor), common, by_library, unwinder if moved else None)
