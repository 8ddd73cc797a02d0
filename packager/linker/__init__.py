"""Each OS's dynamic linker as a pure function: libraries in, resolved graph out."""

from collections.abc import Callable, Iterable, Sequence

from packager.binary import Dependency, Library
from packager.errors import PackagerError
from packager.linker.elf import ElfProcess, relative_to_origin
from packager.linker.graph import AT_LOAD_TIME, Edge, Graph, base_name
from packager.linker.macho import MachoProcess, relative_to_loader
from packager.linker.musl import MuslProcess
from packager.linker.pe import PeProcess
from packager.linker.process import Files, Process, fits
from packager.systems.distributions import Distribution, clean_system
from packager.systems.kinds import Libc, Os
from packager.systems.platforms import Platform

__all__ = ["AT_LOAD_TIME", "Edge", "Files", "Graph", "base_name", "fits", "link", "relative_part"]

_PROCESSES: dict[Os, type[Process]] = {Os.LINUX: ElfProcess, Os.WINDOWS: PeProcess, Os.MACOS: MachoProcess}


def relative_part(search_path: str) -> str | None:
    """Returns a search path relative to its library's folder, or None if it depends on the machine."""
    found = relative_to_origin(search_path)
    return relative_to_loader(search_path) if found is None else found


def _nothing(_name: str) -> bool:
    return False


def link(
    platform: Platform,
    files: Files,
    main: Library,
    *,
    before: Sequence[Library] = (),
    after: Sequence[Library] = (),
    runtime: Iterable[str] = (),
    on_host: Callable[[str], bool] = _nothing,
    distribution: Distribution | None = None,
) -> Graph:
    """Simulates one `System.load` each of `before`, `main` and `after`, then a `dlopen` of each of `runtime`."""
    distribution = distribution or clean_system(platform)
    process_type = MuslProcess if distribution.libc == Libc.MUSL else _PROCESSES[platform.os]
    process = process_type(platform, files, on_host, distribution)
    try:
        for library in (*before, main, *after):
            process.load(library, None)
        for name in runtime:
            for caller in process.callers(main):
                process.open_later(caller, Dependency(name, "runtime"))
        return process.finish()
    except RecursionError:
        raise PackagerError(
            "has a chain of dependencies hundreds deep, which is past the limit", "Shorten it.", file=main.name
        ) from None
