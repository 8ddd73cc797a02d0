"""Finds the few files of this machine that a sandbox must show, so that its JDK and its system libraries work."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from packager.files import cache, disk
from packager.files.folders import RootFolder
from packager.files.names import matches
from packager.images.dependencies import loaded_with
from packager.images.roots import read_root
from packager.jvm.jdk import jdk_facts
from packager.recipes.products import driver_patterns
from packager.sandbox.confinement import with_linked_files
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system

LINKER_CACHE = Path("/etc/ld.so.cache")


def _search(files: Sequence[Path], patterns: Sequence[str]) -> list[str]:
    host = read_root(RootFolder(Path("/")), "this machine", None)
    named = filter(None, (host.path_of(name) for name in host.libraries if matches(name, patterns)))
    paths = loaded_with(host, [*map(str, files), *named], inherited=tuple({str(file.parent) for file in files}))
    return [f"/{host.dynamic_linker}", *paths]


def libraries_for(files: Sequence[Path] = (), patterns: Sequence[str] = ()) -> list[Path]:
    """These programs or libraries, the system's libraries that match a pattern, and all that any of them links."""
    key = ("host libraries", [disk.stamp(path) for path in (LINKER_CACHE, *files) if path.exists()], patterns)
    paths = cache.recall(key, list[str]) if LINKER_CACHE.exists() else None
    if paths is None:
        paths = _search(files, patterns)
        cache.remember(key, paths)
    return [LINKER_CACHE, *map(Path, paths)]


def _existing(patterns: Iterable[str]) -> Iterator[Path]:
    return (path for pattern in patterns for path in Path("/").glob(pattern.lstrip("/")))


def of_a_clean_system(installed: Sequence[str]) -> list[Path]:
    """Returns the libraries that every Linux has, and those that match `installed`."""
    linux = operating_system(Os.LINUX)
    of_drivers = linux.driver_helpers if driver_devices(installed) else ()
    return [*libraries_for(patterns=[*linux.libraries, *installed, *of_drivers]), *_existing(linux.c_library_data)]


def driver_devices(installed: Sequence[str]) -> list[Path]:
    """Returns the devices of a GPU, if the code needs its driver."""
    needs_a_driver = any(matches(name, driver_patterns()) for name in installed)
    return list(_existing(operating_system(Os.LINUX).driver_devices)) if needs_a_driver else []


def of_a_jdk(home: Path, *, with_desktop: bool) -> list[Path]:
    """Returns a JDK's folder, and what its libraries link. Fonts, X11 and sound come only `with_desktop`."""
    facts = jdk_facts()
    names = ("*.so", *facts.virtual_machines) if with_desktop else (*facts.core_libraries, *facts.virtual_machines)
    own = sorted(path for folder in facts.library_folders for name in names for path in (home / folder).glob(name))
    files = [
        *with_linked_files(home),
        *libraries_for([home / "bin/java", *own], [facts.fontconfig] if with_desktop else []),
    ]
    font_folders = (facts.fontconfig_folder, *facts.usual_font_folders) if with_desktop else ()
    return [*files, *(path for folder in font_folders for path in with_linked_files(Path(folder)))]
