"""Reads an image or a root folder as an application together with its system."""

import posixpath
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packager.binary import is_library_name
from packager.config.jdk import jdk_facts
from packager.config.jvm_cache import jvm_cache
from packager.errors import PackagerError
from packager.linker.jni import jni_exports
from packager.support.text import some
from packager.verify.model.bundle import Bundle
from packager.verify.model.jar import JAR_SUFFIXES, ClassPathEntry, Disk, Role
from packager.verify.readers import bundle_folders
from packager.verify.readers.class_paths import LINKED_MODULES, is_the_jdks
from packager.verify.readers.reading import Context, Location, Reading
from packager.verify.systems import images, registry
from packager.verify.systems.files import behind_links, has_folder, matching, walk
from packager.verify.systems.own_needs import java_home
from packager.verify.systems.roots import GLIBC_FOLDERS, Root

# Where the class path is the whole image, these hold none of it.
SYSTEM_FOLDERS = ("bin", "dev", "etc", "lib", "lib64", "opt", "proc", "run", "sbin", "sys", "usr", "var")
WITHOUT_APPLICATIONS = ("proc", "sys", "dev", "usr/lib/jvm")


@dataclass(frozen=True)
class _ImageDisk(Disk):
    root: Root

    def _path_of(self, file: Path) -> str:
        return f"/{file.relative_to(self.root.files.top).as_posix()}"

    def place_of(self, path: str) -> tuple[Path, tuple[str, ...] | None] | None:
        files = self.root.files
        real = behind_links(files, path)
        if not files.is_folder(real):
            return (file, None) if (file := files.file(real)) else None
        members = [each for each in walk(files, real, () if real else SYSTEM_FOLDERS) if files.file(each)]
        return (files.top / real, tuple(posixpath.relpath(each, real or ".") for each in members)) if members else None

    def at(self, jar: Path, path: str) -> tuple[Path, tuple[str, ...] | None] | None:
        return self.place_of(posixpath.join(posixpath.dirname(self._path_of(jar)), path))

    def matching(self, jar: Path, pattern: str) -> list[str]:
        return matching(self.root.files, pattern, posixpath.dirname(self._path_of(jar)))

    def entries(self, path: str, role: Role = Role.CLASS_PATH) -> list[ClassPathEntry]:
        """None if there is nothing at that path, and otherwise one."""
        found = self.place_of(path)
        return (
            [ClassPathEntry(found[0], f"{self.root.name}!{path}", role=role, only=found[1], disk=self)] if found else []
        )

    def libraries_in(self, folder: str, names: list[str], role: Role) -> ClassPathEntry:
        real = behind_links(self.root.files, folder)
        present = tuple(name for name in names if self.root.files.file(f"{real}/{name}"))
        return ClassPathEntry(self.root.files.top / real, f"{self.root.name}!{folder}", role=role, only=present)


def _jars_in(root: Root, folder: str) -> list[str]:
    return [path for path in matching(root.files, "*", folder) if path.lower().endswith(".jar")]


def _named_paths(root: Root) -> Iterator[str]:
    """Of a command that names what to start."""
    start, command = root.start, root.start.command
    for path in map(start.absolute, filter(None, command.module_path.split(":"))):
        yield from _jars_in(root, path) or [path]
    usual = start.environment.get("CLASSPATH") or ("" if command.module_path else ".")
    for text in [command.jar] if command.jar else filter(None, (command.class_path or usual).split(":")):
        folder, name = posixpath.split(path := start.absolute(text))
        yield from _jars_in(root, folder) if name == "*" else [path]


def _all_jars(root: Root) -> list[str]:
    """Apart from the JDK's."""
    home = java_home(root)
    paths = walk(root.files, "", (*WITHOUT_APPLICATIONS, *([home.lstrip("/")] if home else [])))
    return [f"/{path}" for path in paths if path.lower().endswith(JAR_SUFFIXES) and root.files.is_file(path)]


def _class_path(disk: _ImageDisk) -> tuple[list[ClassPathEntry], list[str]]:
    """With notes on how it was found."""
    root = disk.root
    start, command = root.start, root.start.command
    if not (command.jar or command.main_class):
        why = f"It starts {start.program}, which names no class path" if start.program else "It names no command"
        note = f"{why}, so all its jars are taken as one application. Options that a script adds are not known."
        unordered = (entry._replace(target=entry.label) for path in _all_jars(root) for entry in disk.entries(path))
        return list(unordered), [note]
    by_path = {path: disk.entries(path) for path in _named_paths(root)}
    absent = [path for path, entries in by_path.items() if not entries and not has_folder(root.files, path)]
    entries = [entry for each in by_path.values() for entry in each]
    if absent and not entries:
        fix = "Copy the application there, or correct the image's command."
        raise PackagerError(f"starts Java with {some(absent)}, and has no such file", fix, file=root.name)
    notes = [f"Java passes over {some(absent)}, which its class path names in vain."] if absent else []
    if posixpath.basename(start.program) != "java":
        notes.append(f"Java is taken to get the options that the image gives it. {start.program} was not run.")
    return entries, notes


def _linked_into_the_jdk(disk: _ImageDisk) -> Iterator[ClassPathEntry]:
    """What jlink has added, where the command starts a module and gives no path."""
    root, command = disk.root, disk.root.start.command
    home = java_home(root)
    if home and any(option.startswith("--add-modules") for option in command.options) and not command.jar:
        yield from disk.entries(f"{home}/{LINKED_MODULES}", Role.RUNTIME_MODULES)
        names = [name for name in root.files.names_in(f"{home}/lib"[1:]) if is_library_name(name)]
        if own := [name for name in names if not is_the_jdks(name)]:
            yield disk.libraries_in(f"{home}/lib", own, Role.RUNTIME_LIBRARIES)


def _loose_libraries(disk: _ImageDisk) -> Iterator[ClassPathEntry]:
    """The folders with JNI libraries that System.loadLibrary searches, apart from the system's and the JDK's."""
    root, settings = disk.root, disk.root.start.settings
    usual = [path for pattern in jdk_facts().jni_folders for path in matching(root.files, pattern)]
    path = settings.get("java.library.path", ":".join([settings.get("$LD_LIBRARY_PATH", ""), *usual]))
    of_the_system = {behind_links(root.files, folder.format(arch=root.arch)) for folder in GLIBC_FOLDERS}
    for folder in map(root.start.absolute, filter(None, path.split(":"))):
        real = behind_links(root.files, folder)
        if real not in of_the_system and not f"/{real}/".startswith(f"{java_home(root)}/"):
            names = [name for name in root.files.names_in(real) if is_library_name(name)]
            libraries = filter(None, (root.library_at(f"{real}/{name}") for name in names))
            if any(jni_exports(library).is_jni for library in libraries):
                yield disk.libraries_in(folder, names, Role.LOOSE_LIBRARIES)


def _cached_bundles(disk: _ImageDisk, context: Context) -> Iterator[Bundle]:
    """Those in the cache that DJL would read there."""
    start, cache = disk.root.start, jvm_cache()
    named = (start.settings.get(key) for name in cache.variables for key in (f"${name}", name))
    folder = start.absolute(next(filter(None, named), f"{start.user.home}/{cache.folder_in_home}"))
    if place := disk.place_of(folder):
        reading = bundle_folders.read_cache(Location(folder, place[0], folder, is_temporary=True), context)
        for bundle in reading.bundles if reading else ():
            label = f"{disk.root.name}!{folder}/{Path(bundle.label).relative_to(place[0])}"
            yield replace(bundle, label=label, is_in_an_application=True)


def read(location: Location, context: Context) -> Reading | None:
    is_in_a_registry = location.text.startswith(registry.SCHEME)
    if not is_in_a_registry and (context.options.is_for_bundles or not images.is_image(location.path)):
        return None
    scratch, platform = Path(tempfile.mkdtemp(dir=context.scratch)), context.options.platform
    arch = platform.arch if platform else None
    path = registry.pull(location.text, arch, scratch / "pulled") if is_in_a_registry else location.path
    disk = _ImageDisk(images.read_system(path, location.label, arch, scratch))
    entries, notes = _class_path(disk)
    return Reading(
        class_path=[*_linked_into_the_jdk(disk), *entries, *_loose_libraries(disk)],
        bundles=_cached_bundles(disk, context),
        command=disk.root.start.command,
        image=disk.root,
        notes=notes,
    )
