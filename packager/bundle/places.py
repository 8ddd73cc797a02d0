"""Gives each library its path in a bundle, and a private name where another library could have the same one."""

import hashlib
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass

from packager.binary import Library
from packager.bundle.collect import Collection
from packager.bundle.pool import Member
from packager.files import disk
from packager.formats.manifest import is_plain_library_name, java_name_of
from packager.linker import base_name
from packager.support.parallel import run_all
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system

TAG_DIGITS = 8
_ENDING = re.compile(r"\.so(\.[\d.]+)?$|\.\w+$|$")


@dataclass(frozen=True)
class Places:
    """Paths are relative to the bundle's root."""

    of: Mapping[Library, str]
    tag: str  # it is in each private name
    private: frozenset[Library]  # no code outside the bundle can get these by their names in the source
    shared: frozenset[Library]  # glibc, or a file that may not be edited, asks for these, so they must answer as before
    aliases: Mapping[str, Library]  # the other paths at which a library must be found
    plain_names: Mapping[str, str]
    library_folder: str

    def name_of(self, library: Library) -> str:
        return base_name(self.of[library])

    def folder_from(self, library: Library, path: str) -> str:
        """Returns what leads from a library's folder to a file's, such as `/../lib`. It is empty if they are one."""
        return relative_folder(self.of[library], path)


def relative_folder(source: str, target: str) -> str:
    steps = posixpath.relpath(posixpath.dirname(f"/{target}"), posixpath.dirname(f"/{source}"))
    return "" if steps == "." else f"/{steps}"


def private_name(name: str, tag: str, separator: str = "-") -> str:
    return _ENDING.sub(lambda ending: f"{separator}{tag}{ending[0]}", name, count=1)


def _looks_for_itself(library: Library) -> bool:
    """Tells whether a library may find its folder by searching the loaded files for a text such as `/libgvc.`."""
    return bool(disk.holds(library.path, [f"/{library.name.partition('.')[0]}."]))


def _tag(collection: Collection, version: str) -> str:
    """It differs between any two bundles that would behave differently, and is the same on every build machine."""
    recipe, libraries = collection.recipe, sorted(collection.graph.libraries, key=lambda library: library.name)
    files: object
    if recipe.shape.has_private_names:
        data = collection.contents.data
        sizes_of_data = sorted((place, each.package.files.stat(each.name).size) for place, each in data.items())
        hashes = sorted(run_all(lambda library: disk.sha256(library.path), libraries))
        files = hashes, sizes_of_data, recipe.environment
    else:  # only a C++ runtime gets a private name there, and the others may be gigabytes
        files = sorted((library.name, library.path.stat().st_size) for library in libraries)
    return hashlib.sha256(ascii((recipe.product.name, version, files)).encode()).hexdigest()[:TAG_DIGITS]


def _shared(collection: Collection) -> frozenset[Library]:
    """A kept file takes the system's copy of any library that the system has."""
    system, graph = operating_system(collection.recipe.target.os), collection.graph
    kept = [library for library in graph.libraries if collection.is_kept(library)]
    linked = (
        target
        for library in kept
        for dependency, target in graph.links(library)
        if dependency.kind != "runtime" and not system.provides(dependency.name)
    )
    # A DLL does not hold its own name, so it can get another without an edit. JDKs load an older one of this.
    is_renamable = {
        library for library in kept if library.os == Os.WINDOWS and library.name.lower() in system.cpp_runtime
    }
    unwinders = [library for library in graph.libraries if system.unwinder and library.soname == system.unwinder]
    return frozenset({*(set(kept) - is_renamable), *linked, *unwinders})


def _private(collection: Collection, shared: frozenset[Library]) -> frozenset[Library]:
    recipe, libraries = collection.recipe, set(collection.graph.libraries) - shared
    if recipe.shape.has_private_names:
        return frozenset(libraries)
    names = operating_system(recipe.target.os).loaded_by_jdks
    return frozenset(library for library in libraries if library.soname in names and library is not collection.main)


class _Placer:
    def __init__(self, collection: Collection, main_name: str, version: str) -> None:
        self.collection, self.system = collection, operating_system(collection.recipe.target.os)
        self.os = collection.recipe.target.os
        self.keeps_folders = collection.recipe.shape.keeps_folders
        self.tag, self.shared = _tag(collection, version), _shared(collection)
        self.private = _private(collection, self.shared)
        # Such a library still finds itself as libgvc.TAG.so, but would not as libgvc-TAG.so.
        self._tagged_after_a_dot = set(filter(_looks_for_itself, self.private))
        self.library_folder = self.system.library_folder if self.keeps_folders else ""
        self._folders = {member: posixpath.dirname(place) for place, member in self._places_in_source().items()}
        contents = collection.contents
        # The libraries whose paths are settled.
        by_path = (contents.plugins | contents.programs).items()
        # Symbolic links give a plug-in several paths. It lies at the one that other files would link.
        in_order = sorted(by_path, key=lambda pair: base_name(pair[0]) == base_name(pair[1].soname))
        self.settled = {library: place for place, library in in_order}
        self.aliases = {place: library for place, library in contents.plugins.items() if self.settled[library] != place}
        if self.os == Os.WINDOWS:  # a program finds DLLs in its own folder only
            self.settled |= {each: f"{self.library_folder}/{each.name}" for each in contents.programs.values()}
        if collection.recipe.main:
            self.settled[collection.main] = posixpath.join(self._folder_of(collection.main), main_name)

    def _places_in_source(self) -> Mapping[str, Member]:
        return self.collection.pool.places if self.keeps_folders else {}

    def _folder_of(self, library: Library) -> str:
        if self.os == Os.WINDOWS:
            return self.library_folder
        return self._folders.get(self.collection.pool.members[library], self.library_folder)

    def place_of(self, library: Library) -> str:
        separator = "." if library in self._tagged_after_a_dot else "-"
        name = private_name(library.name, self.tag, separator) if library in self.private else library.name
        return self.settled.get(library) or posixpath.join(self._folder_of(library), name)

    def make_findable(self, library: Library, path: str) -> None:
        """On Linux a library keeps its private name, and an alias leads to it. Elsewhere it takes the name itself."""
        has_that_name = self.system.fold(base_name(self.place_of(library))) == self.system.fold(base_name(path))
        may_be_renamed = self.os != Os.LINUX and library in self.private
        if self.place_of(library) == path:
            return
        if (has_that_name and library not in self.collection.contents.plugins.values()) or (
            may_be_renamed and library not in self.settled
        ):
            self.settled[library] = path
        else:
            self.aliases[path] = library

    def plain_names(self) -> dict[str, str]:
        """Returns each library that Java may ask for by name. The loader leads that name to its private one."""
        collection = self.collection
        libraries = dict(collection.contents.libraries)
        if self.keeps_folders and collection.recipe.main and not collection.main.is_run:
            libraries.setdefault(java_name_of(base_name(self.place_of(collection.main)), self.os), collection.main)
        if self.os == Os.WINDOWS:  # bindings ask for libsodium.dll by that name
            by_real_name = {each.name.removesuffix(".dll"): each for each in collection.contents.libraries.values()}
            libraries |= {name: library for name, library in by_real_name.items() if name not in libraries}
        return {name: self.place_of(library) for name, library in libraries.items() if is_plain_library_name(name)}


def places_for(collection: Collection, main_name: str, version: str) -> Places:
    placer = _Placer(collection, main_name, version)
    for name, library in collection.opened().items():
        is_found_as_it_is = placer.system.fold(base_name(placer.place_of(library))) == placer.system.fold(name)
        is_renamed_main = library is collection.main and not placer.keeps_folders
        if not (is_found_as_it_is or is_renamed_main):
            placer.make_findable(library, posixpath.join(posixpath.dirname(placer.place_of(library)), name))
    for library in filter(collection.is_kept, collection.graph.libraries) if placer.os == Os.LINUX else ():
        for dependency, target in collection.graph.links(library):
            if dependency.kind == "link" and target in placer.shared and "/" not in dependency.name:
                placer.make_findable(
                    target, posixpath.join(posixpath.dirname(placer.place_of(target)), dependency.name)
                )
    return Places(
        of={library: placer.place_of(library) for library in collection.graph.libraries},
        tag=placer.tag,
        private=placer.private,
        shared=placer.shared,
        aliases=placer.aliases,
        plain_names=placer.plain_names(),
        library_folder=placer.library_folder,
    )
