"""Where each loader looks for a library that it is given by name, and whether it finds it there."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from packager.images.class_path import folder_with_library
from packager.images.installed_jvm import library_path
from packager.jvm.jar import NativeFile, Role
from packager.jvm.jar_words import LoaderKind, is_the_jdks, jar_words
from packager.jvm.library_requests import Load
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.verify.planning.plan import LoadPlan

LIBRARY_PATH = "java.library.path"


def search_setting(load: Load) -> str:
    """Returns the property or the variable that adds a folder to a loader's search."""
    return jar_words().search_settings[load.loader][0]


def given_folders(plan: LoadPlan, load: Load) -> list[str]:
    """Returns the folders that the deployment's settings make a loader search."""
    names = jar_words().search_settings[load.loader]
    is_replaced = load.loader == LoaderKind.JAVA and LIBRARY_PATH in plan.settings
    values = (plan.settings.get(name, "") for name in ([LIBRARY_PATH] if is_replaced else names))
    return [folder for value in values for folder in re.split(r";|(?<!\b[A-Za-z]):|:(?![\\/])", value) if folder]


def searched_folders(plan: LoadPlan, load: Load) -> list[str]:
    if plan.root and load.loader == LoaderKind.JAVA and (plan.image or LIBRARY_PATH not in plan.settings):
        return list(dict.fromkeys([*given_folders(plan, load), *library_path(plan.root)]))
    return given_folders(plan, load)


def _names_in(plan: LoadPlan, folder: str) -> Iterator[str]:
    if root := plan.root:
        yield from root.files.names_in(root.files.resolve(plan.start.absolute(folder)))
    if not plan.image and os.path.isdir(folder):  # noqa: PTH112 - never raises
        yield from (each.name for each in Path(folder).iterdir())


def is_a_clean_systems(load: Load, name: str, on: Os) -> bool:
    system, file = operating_system(on), load.file_name(name, on)
    if on == Os.MACOS:
        frameworks = (f"/System/Library/Frameworks/{name}.framework/{name}", name)
        return name in jar_words().in_libsystem or any(map(system.provides, (f"/usr/lib/{file}", *frameworks)))
    return system.provides(file) or any(load.takes(each, name, on) for each in system.libraries)


def _is_the_systems(plan: LoadPlan, load: Load, name: str) -> bool:
    system, on, root = plan.deployment.distribution, plan.platform.os, plan.root
    if load.loader == LoaderKind.JAVA and root:
        return folder_with_library(root, name) is not None
    if on != Os.LINUX:
        return is_a_clean_systems(load, name, on) or system.has_added(load.file_name(name, on))
    known = (*(root.libraries if root else operating_system(on).libraries), *system.has)
    taken = (each for each in known if load.takes(each.rstrip("*"), name, on))
    return any(system.provides(each) or system.has_added(each) for each in taken)


def _is_a_resource_for_jna(plan: LoadPlan, file: NativeFile) -> bool:
    """JNA extracts a library from the root of the class path, or from a folder such as linux-x86-64."""
    folder = posixpath.dirname(file.resource)
    return file.jar.entry.role == Role.CLASS_PATH and folder in (
        "",
        *jar_words().jna_folders.get(plan.platform.os, ()),
        f"linux-{plan.platform.arch}",
    )


def own_files(plan: LoadPlan, load: Load, name: str) -> list[NativeFile]:
    """Returns the application's files of that name, wherever they lie."""
    return [file for file in plan.selection.files.values() if load.takes(file.name, name, plan.platform.os)]


def is_found(plan: LoadPlan, load: Load, name: str) -> bool:
    on, files = plan.platform.os, own_files(plan, load, name)
    if load.loader == LoaderKind.JAVA and is_the_jdks(name):
        return True
    if name in jar_words().loaded_at_start:  # the dynamic linker knows these by their names
        return True
    if name in plan.names_of_own_bundles or any(file.jar.entry.role == Role.RUNTIME_LIBRARIES for file in files):
        return True
    if load.loader == LoaderKind.JNA and any(_is_a_resource_for_jna(plan, file) for file in files):
        return True
    in_folders = (each for folder in given_folders(plan, load) for each in _names_in(plan, folder))
    return any(load.takes(each, name, on) for each in in_folders) or _is_the_systems(plan, load, name)
