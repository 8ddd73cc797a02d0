"""All the code that an image's JVM gets: its class path, agents, web applications and loose libraries."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from packager.binary import is_library_name
from packager.errors import DamagedError, PackagerError
from packager.files.archives import Zip
from packager.images.dependencies import java_home, jdk_folders
from packager.images.installed_jvm import library_path
from packager.images.roots import GLIBC_FOLDERS, Root
from packager.images.secrets import Secrets
from packager.jvm.class_path import entry_in_image
from packager.jvm.jar import JAR_SUFFIXES, MAX_JAR_ENTRIES, ClassPathEntry, Role, manifest_in
from packager.jvm.jar_words import is_the_jdks, jar_words
from packager.jvm.java_command import values_of
from packager.jvm.linked_modules import LINKED_MODULES
from packager.linker.jni import jni_exports
from packager.support.text import some
from packager.systems.conditions import Content

JAVA_AGENT, NATIVE_AGENT = "-javaagent:", "-agentpath:"
WITHOUT_APPLICATIONS = ("proc", "sys", "dev", "usr/lib/jvm")


def entries_at(root: Root, path: str, role: Role = Role.CLASS_PATH) -> list[ClassPathEntry]:
    """Returns one entry, or none if nothing is at that path."""
    entry = entry_in_image(root.files, path, f"{root.name}!{path}")
    return [entry._replace(role=role)] if entry else []


def _libraries_in(root: Root, folder: str, names: list[str], role: Role) -> ClassPathEntry:
    real = root.files.resolve(folder)
    present = tuple(name for name in names if root.files.unpacked(f"{real}/{name}"))
    return ClassPathEntry(root.files.top / real, f"{root.name}!{folder}", role=role, only=present)


def _jars_in(root: Root, folder: str) -> list[str]:
    return [path for path in root.files.matching("*", folder) if path.lower().endswith(".jar")]


def named_paths(root: Root) -> Iterator[str]:
    """Yields the class path and the module path of a command that names what to start."""
    start, command = root.start, root.start.command
    for path in map(start.absolute, filter(None, command.module_path.split(":"))):
        yield from _jars_in(root, path) or [path]
    usual = start.environment.get("CLASSPATH") or ("" if command.module_path else ".")
    for text in [command.jar] if command.jar else filter(None, (command.class_path or usual).split(":")):
        folder, name = posixpath.split(path := start.absolute(text))
        yield from _jars_in(root, folder) if name == "*" else [path]


def all_jars(root: Root) -> list[str]:
    """Lists all jars of an image, apart from the JDK's."""
    home = java_home(root)
    paths = root.files.walk("", (*WITHOUT_APPLICATIONS, *([home.lstrip("/")] if home else [])))
    return [f"/{path}" for path in paths if path.lower().endswith(JAR_SUFFIXES) and not root.files.link_target(path)]


def manifest_of_the_started_jar(root: Root) -> dict[str, str]:
    file = root.files.file_at(root.start.absolute(root.start.command.jar)) if root.start.command.jar else None
    with suppress(DamagedError):  # reading the class path reports that
        return manifest_in(Zip(file, root.name or "", MAX_JAR_ENTRIES)) if file else {}
    return {}


def main_class_of(root: Root) -> str:
    return root.start.command.main_class or manifest_of_the_started_jar(root).get("main-class", "")


def _on_loader_path(root: Root) -> Iterator[str]:
    """Yields what Spring Boot's PropertiesLauncher adds: jars, and folders with the jars in them."""
    settings, own = root.start.settings, manifest_of_the_started_jar(root).get("loader-path", "")
    home = settings.get("loader.home") or settings.get("$LOADER_HOME", "")
    for text in filter(
        None, map(str.strip, (settings.get("loader.path") or settings.get("$LOADER_PATH", own)).split(","))
    ):
        yield root.start.absolute(posixpath.join(home, text.removeprefix("file:")))


def _of_a_server(root: Root, patterns: tuple[str, ...]) -> Iterator[str]:
    settings = root.start.settings
    for pattern in patterns:
        name, rest = pattern[1:].split("}")
        folder = root.start.absolute(settings.get(name) or settings.get(name.replace(".base", ".home"), ""))
        for path in root.files.matching(rest, folder):
            if path.lower().endswith(JAR_SUFFIXES) or root.files.has_folder(f"{path}/WEB-INF"):
                yield path


def agent_paths(root: Root, option: str) -> list[str]:
    return [root.start.absolute(value.partition("=")[0]) for value in values_of(option, root.start.jvm_options)]


def _added_paths(root: Root) -> Iterator[str]:
    main_class = main_class_of(root)
    yield from agent_paths(root, JAVA_AGENT)
    yield from _on_loader_path(root) if main_class.endswith(".PropertiesLauncher") else ()
    yield from _of_a_server(root, jar_words().servers.get(main_class, ()))


def paths_of_unknown_content(root: Root) -> list[str]:
    """Returns where the JVM takes code from a volume that something else fills."""
    start = root.start
    paths = [*named_paths(root), *_added_paths(root), *agent_paths(root, NATIVE_AGENT)]
    paths += (
        posixpath.dirname(start.absolute(each)) for each in start.command.class_path.split(":") if each.endswith("*")
    )
    mounts = {path: start.mount_at(f"/{root.files.resolve(path)}") for path in paths}
    return [path for path, mount in mounts.items() if mount and mount.content == Content.UNKNOWN]


def _class_path(root: Root, *, is_command_known: bool) -> tuple[list[ClassPathEntry], list[str]]:
    """Returns an image's class path, with notes on how it was found."""
    command = root.start.command
    if not (command.jar or command.main_class) or not (
        is_command_known or any(map(root.files.has_file, named_paths(root)))
    ):
        unordered = (entry._replace(target=entry.label) for path in all_jars(root) for entry in entries_at(root, path))
        return list(unordered), ["Its class path is not known, so all its jars are taken as one application."]
    by_path = {path: entries_at(root, path) for path in named_paths(root)}
    absent = [path for path, entries in by_path.items() if not entries and not root.files.has_folder(path)]
    absent = list(map(Secrets(root).unless_part_of_one, absent)) if absent else []
    entries = [entry for each in by_path.values() for entry in each]
    if absent and not entries:
        fix = "Copy the application there, or correct the image's command."
        raise PackagerError(f"starts Java with {some(absent)}, and has no such file", fix, file=root.name)
    notes = [f"Class path entry {some(absent)} does not exist. Java ignores it."] if absent else []
    return [*entries, *(entry for path in _added_paths(root) for entry in entries_at(root, path))], notes


def _linked_into_the_jdk(root: Root) -> Iterator[ClassPathEntry]:
    """Yields what jlink has added, where the command starts a module and gives no path."""
    command = root.start.command
    home = java_home(root)
    if home and any(option.startswith("--add-modules") for option in command.options) and not command.jar:
        yield from entries_at(root, f"{home}/{LINKED_MODULES}", Role.RUNTIME_MODULES)
        names = [name for name in root.files.names_in(f"{home}/lib"[1:]) if is_library_name(name)]
        if own := [name for name in names if not is_the_jdks(name)]:
            yield _libraries_in(root, f"{home}/lib", own, Role.RUNTIME_LIBRARIES)


def _is_the_systems_folder(root: Root, folder: str) -> bool:
    real = root.files.resolve(folder)
    return any(real == root.files.resolve(each.format(arch=root.arch)) for each in GLIBC_FOLDERS)


def _loose_libraries(root: Root) -> Iterator[ClassPathEntry]:
    """Yields the native agents, and the library path's folders with JNI libraries, apart from the system's."""
    for folder, name in map(posixpath.split, filter(root.files.has_file, agent_paths(root, NATIVE_AGENT))):
        yield _libraries_in(root, folder, [name], Role.LOOSE_LIBRARIES)
    for folder in library_path(root):
        real = root.files.resolve(folder)
        if not _is_the_systems_folder(root, folder) and not f"/{real}/".startswith(f"{java_home(root)}/"):
            names = [name for name in root.files.names_in(real) if is_library_name(name)]
            libraries = filter(None, (root.library_at(f"{real}/{name}") for name in names))
            if any(jni_exports(library).is_jni for library in libraries):
                yield _libraries_in(root, folder, names, Role.LOOSE_LIBRARIES)


def folder_with_library(root: Root, name: str) -> str | None:
    """Returns where System.loadLibrary finds a name."""
    folders = (*jdk_folders(root), *library_path(root))
    return next((folder for folder in folders if root.files.has_file(f"{folder}/lib{name}.so")), None)


def in_the_systems_folders(root: Root, name: str) -> ClassPathEntry | None:
    """Of all the libraries there, only one that a class asks for is the application's."""
    folder = folder_with_library(root, name)
    if folder is None or not _is_the_systems_folder(root, folder):
        return None
    library = root.library_at(f"{folder}/lib{name}.so")
    out_of_reach = (each.name for each in (library.dependencies if library else ()) if not root.provides(each.name))
    names = [f"lib{name}.so", *(each for each in out_of_reach if "/" not in each)]
    return _libraries_in(root, folder, names, Role.LOOSE_LIBRARIES)._replace(target=root.name or "")


def entries_of_image(root: Root, *, is_command_known: bool) -> tuple[list[ClassPathEntry], list[str]]:
    """Also returns notes on how they were found."""
    entries, notes = _class_path(root, is_command_known=is_command_known)
    return [*_linked_into_the_jdk(root), *entries, *_loose_libraries(root)], notes
