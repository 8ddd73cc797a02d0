"""Works out which `System.load` calls a relocated bundle needs. Nearly always it is one, of the main library."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packager.binary import Library
from packager.linker import link
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform

_FOLDER = Path("/bundle")


class _FlatFolder:
    """The libraries as they will lie in a cache, side by side."""

    def __init__(self, platform: Platform, libraries: Sequence[Library]) -> None:
        self._fold = operating_system(platform.os).fold
        self.libraries = [replace(library, path=_FOLDER / library.name) for library in libraries]
        self._by_name = {self._fold(library.name): library for library in self.libraries}

    def at(self, path: Path, /) -> Library | None:
        return self.named(path.name) if path.parent == _FOLDER else None

    def named(self, name: str) -> Library | None:
        return self._by_name.get(self._fold(name))


def loads_needed(
    platform: Platform,
    libraries: Sequence[Library],
    main_name: str,
    roots: Sequence[str],
    runtime: Sequence[str],
    *,
    may_use_jdk: bool,
) -> tuple[str, ...]:
    """A file that no edit can lead the dynamic linker to is loaded by path. `libraries` has dependencies first.

    With `may_use_jdk`, the Visual C++ runtime that most JDKs ship is not worth a second load.
    """
    folder = _FlatFolder(platform, libraries)
    main = folder.named(main_name)
    assert main
    from_jdk = operating_system(platform.os).jdk_runtime if may_use_jdk else ()
    chosen = {main, *(library for library in folder.libraries if library.name in roots)}
    while True:
        loads = [library for library in folder.libraries if library in chosen]
        position = loads.index(main)
        graph = link(platform, folder, main, before=loads[:position], after=loads[position + 1 :], runtime=runtime)
        unreachable = {
            edge.target
            for edge in graph.failures()
            if edge.status == "unreachable" and edge.target and edge.target.name.lower() not in from_jdk
        }
        if unreachable <= chosen:  # if any are left, loading by path does not help, and verification says so
            return tuple(library.name for library in loads)
        chosen |= unreachable
