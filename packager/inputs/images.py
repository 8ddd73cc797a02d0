"""Reads an image or a root folder as an application together with its system."""

import posixpath
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packager.binary import is_library_name
from packager.djl.cache import chosen_root, jvm_cache
from packager.errors import PackagerError
from packager.images import registry
from packager.images.dependencies import java_home
from packager.images.reading import is_image, read_system
from packager.images.roots import GLIBC_FOLDERS, Root
from packager.inputs import bundle_folders
from packager.inputs.bundle import Bundle
from packager.inputs.class_paths import LINKED_MODULES
from packager.inputs.kinds import Context, Image, Input, Location
from packager.jvm.application import Application
from packager.jvm.class_path import entry_in_image
from packager.jvm.jar import JAR_SUFFIXES, ClassPathEntry, Role
from packager.jvm.jar_words import is_the_jdks
from packager.jvm.jdk import jdk_facts
from packager.linker.jni import jni_exports
from packager.support.text import some

WITHOUT_APPLICATIONS = ("proc", "sys", "dev", "usr/lib/jvm")


def _entries(root: Root, path: str, role: Role = Role.CLASS_PATH) -> list[ClassPathEntry]:
    """Returns one entry, or none if nothing is at that path."""
    entry = entry_in_image(root.files, path, f"{root.name}!{path}")
    return [entry._replace(role=role)] if entry else []


def _libraries_in(root: Root, folder: str, names: list[str], role: Role) -> ClassPathEntry:
    real = root.files.resolve(folder)
    present = tuple(name for name in names if root.files.unpacked(f"{real}/{name}"))
    return ClassPathEntry(root.files.top / real, f"{root.name}!{folder}", role=role, only=present)


def _jars_in(root: Root, folder: str) -> list[str]:
    return [path for path in root.files.matching("*", folder) if path.lower().endswith(".jar")]


def _named_paths(root: Root) -> Iterator[str]:
    """Yields the class path and the module path of a command that names what to start."""
    start, command = root.start, root.start.command
    for path in map(start.absolute, filter(None, command.module_path.split(":"))):
        yield from _jars_in(root, path) or [path]
    usual = start.environment.get("CLASSPATH") or ("" if command.module_path else ".")
    for text in [command.jar] if command.jar else filter(None, (command.class_path or usual).split(":")):
        folder, name = posixpath.split(path := start.absolute(text))
        yield from _jars_in(root, folder) if name == "*" else [path]


def _all_jars(root: Root) -> list[str]:
    """Lists all jars of an image, apart from the JDK's."""
    home = java_home(root)
    paths = root.files.walk("", (*WITHOUT_APPLICATIONS, *([home.lstrip("/")] if home else [])))
    return [f"/{path}" for path in paths if path.lower().endswith(JAR_SUFFIXES) and not root.files.link_target(path)]


def _class_path(root: Root) -> tuple[list[ClassPathEntry], list[str]]:
    """Returns an image's class path, with notes on how it was found."""
    start, command = root.start, root.start.command
    if not (command.jar or command.main_class):
        why = f"It starts {start.program}, which names no class path" if start.program else "It names no command"
        note = f"{why}, so all its jars are taken as one application. Options that a script adds are not known."
        unordered = (entry._replace(target=entry.label) for path in _all_jars(root) for entry in _entries(root, path))
        return list(unordered), [note]
    by_path = {path: _entries(root, path) for path in _named_paths(root)}
    absent = [path for path, entries in by_path.items() if not entries and not root.files.has_folder(path)]
    entries = [entry for each in by_path.values() for entry in each]
    if absent and not entries:
        fix = "Copy the application there, or correct the image's command."
        raise PackagerError(f"starts Java with {some(absent)}, and has no such file", fix, file=root.name)
    notes = [f"Class path entry {some(absent)} does not exist. Java ignores it."] if absent else []
    if posixpath.basename(start.program) != "java":
        notes.append(f"Assumed: Java gets the options that the image gives it. {start.program} was not run.")
    return entries, notes


def _linked_into_the_jdk(root: Root) -> Iterator[ClassPathEntry]:
    """Yields what jlink has added, where the command starts a module and gives no path."""
    command = root.start.command
    home = java_home(root)
    if home and any(option.startswith("--add-modules") for option in command.options) and not command.jar:
        yield from _entries(root, f"{home}/{LINKED_MODULES}", Role.RUNTIME_MODULES)
        names = [name for name in root.files.names_in(f"{home}/lib"[1:]) if is_library_name(name)]
        if own := [name for name in names if not is_the_jdks(name)]:
            yield _libraries_in(root, f"{home}/lib", own, Role.RUNTIME_LIBRARIES)


def _loose_libraries(root: Root) -> Iterator[ClassPathEntry]:
    """Yields the folders with JNI libraries that System.loadLibrary searches, apart from the system's and the JDK's."""
    settings = root.start.settings
    usual = [path for pattern in jdk_facts().jni_folders for path in root.files.matching(pattern)]
    path = settings.get("java.library.path", ":".join([settings.get("$LD_LIBRARY_PATH", ""), *usual]))
    of_the_system = {root.files.resolve(folder.format(arch=root.arch)) for folder in GLIBC_FOLDERS}
    for folder in map(root.start.absolute, filter(None, path.split(":"))):
        real = root.files.resolve(folder)
        if real not in of_the_system and not f"/{real}/".startswith(f"{java_home(root)}/"):
            names = [name for name in root.files.names_in(real) if is_library_name(name)]
            libraries = filter(None, (root.library_at(f"{real}/{name}") for name in names))
            if any(jni_exports(library).is_jni for library in libraries):
                yield _libraries_in(root, folder, names, Role.LOOSE_LIBRARIES)


def _cached_bundles(root: Root, context: Context) -> Iterator[Bundle]:
    """Yields the bundles in the cache that a JVM in the image would read."""
    start = root.start
    folder = start.absolute(chosen_root(start.settings) or f"{start.user.home}/{jvm_cache().folder_in_home}")
    for entry in _entries(root, folder):
        cached = bundle_folders.read_cache(Location(folder, entry.path, folder, is_temporary=True), context)
        for bundle in cached.bundles if cached else ():
            label = f"{root.name}!{folder}/{Path(bundle.label).relative_to(entry.path)}"
            yield replace(bundle, label=label, is_in_an_application=True)


def read(location: Location, context: Context) -> Input | None:
    is_in_a_registry = location.text.startswith(registry.SCHEME)
    if not is_in_a_registry and (context.options.as_bundles or not is_image(location.path)):
        return None
    scratch, platform = Path(tempfile.mkdtemp(dir=context.scratch)), context.options.platform
    arch = platform.arch if platform else None
    path = registry.pull(location.text, arch, scratch / "pulled") if is_in_a_registry else location.path
    root = read_system(path, location.label, arch, scratch)
    entries, notes = _class_path(root)
    entries = [*_linked_into_the_jdk(root), *entries, *_loose_libraries(root)]
    application = Application(
        root.title,
        context.scratch,
        [entry._replace(target=entry.target or location.label) for entry in entries],
        main_class=root.start.command.main_class,
        settings=root.start.settings,
        notes=tuple(notes),
        is_an_image=True,
    )
    return Image(location.label, root, application, _cached_bundles(root, context))
