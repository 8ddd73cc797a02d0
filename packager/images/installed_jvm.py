"""What the JVM of an image says about itself: its version, its modules and its own library path."""

import mmap
import re
from typing import NamedTuple
from weakref import WeakKeyDictionary

from packager.images.dependencies import java_home, jdk_library
from packager.images.roots import Root
from packager.jvm.jdk import jdk_facts

CPU_FOLDERS = {"x86_64": "amd64"}  # of Java 8, where they are not the CPU's name


class InstalledJvm(NamedTuple):
    version: int | None = None
    modules: frozenset[str] | None = None  # None if they are not known
    library_path: tuple[str, ...] = ()  # what follows LD_LIBRARY_PATH in java.library.path, unless that is set


_read: WeakKeyDictionary[Root, InstalledJvm] = WeakKeyDictionary()


def _library_path(root: Root) -> tuple[str, ...]:
    usual = jdk_facts().usual_library_path
    machine = next(filter(None, (jdk_library(root, name) for name in jdk_facts().virtual_machines)), None)
    path = root.files.file_at(machine) if machine else None
    if path is None:
        return usual
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        found = re.search(re.escape(usual[0].encode()) + rb"[/%s]*:[\w/:.-]+", content)
        text = found[0].decode() if found else ""
        del found  # it holds on to the mapping
    return tuple(text.replace("%s", CPU_FOLDERS.get(root.arch, root.arch)).split(":")) if text else usual


def installed_jvm(root: Root) -> InstalledJvm:
    if root not in _read:
        home = java_home(root)
        text = root.files.text_of(f"{home}/release") or root.files.text_of(f"{home}/../release") if home else ""
        values = dict(re.findall(r'^(\w+)="(.*)"', text, re.MULTILINE))
        version = re.match(r"(?:1\.)?(\d{1,3})", values.get("JAVA_VERSION", ""))
        modules = frozenset(values.get("MODULES", "").split()) or None
        _read[root] = InstalledJvm(int(version[1]) if version else None, modules, _library_path(root))
    return _read[root]


def library_path(root: Root) -> list[str]:
    """Returns the folders that System.loadLibrary searches after the JDK's own."""
    settings = root.start.settings
    usual = ":".join(filter(None, [settings.get("$LD_LIBRARY_PATH"), *installed_jvm(root).library_path]))
    return [root.start.absolute(folder) for folder in settings.get("java.library.path", usual).split(":") if folder]
