"""Each OS's dynamic linker as a pure function: libraries in, resolved graph out."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace

from packager.binary import Dependency, Import, Library
from packager.errors import PackagerError
from packager.linker.elf import ElfProcess, relative_to_origin
from packager.linker.graph import AT_LOAD_TIME, Edge, Graph, base_name
from packager.linker.macho import MachoProcess, relative_to_loader
from packager.linker.musl import MuslProcess
from packager.linker.pe import PeProcess
from packager.linker.process import Files, Process, fits
from packager.systems.distributions import Distribution, clean_system
from packager.systems.kinds import BinaryFormat, Libc, Os
from packager.systems.platforms import Platform

__all__ = ["AT_LOAD_TIME", "Edge", "Files", "Graph", "base_name", "fits", "link", "relative_part"]

_PROCESSES: dict[Os, type[Process]] = {Os.LINUX: ElfProcess, Os.WINDOWS: PeProcess, Os.MACOS: MachoProcess}


def relative_part(search_path: str) -> str | None:
    """Returns a search path relative to its library's folder, or None if it depends on the machine."""
    found = relative_to_origin(search_path)
    return relative_to_loader(search_path) if found is None else found


def _nothing(_name: str) -> bool:
    return False


def _without_global_symbols(graph: Graph, at_start: Container[Library], plugins: Container[Library]) -> Graph:
    """Leaves out the unbound symbols that another file may well supply through the global scope.

    Code that opens several libraries by name can make each one's symbols global for the next, as MKL does. And all
    that a program exports is global for its plug-ins.
    """
    by_name = [edge.target for edge in graph.edges if edge.dependency.kind == "runtime" and edge.target]
    opened = graph.dependencies_first(by_name)
    programs = [library for library in graph.libraries if library.is_run]

    def may_be_global(library: Library, symbol: Import) -> bool:
        if library.format != BinaryFormat.ELF and symbol.library:
            return False
        is_opened = library in opened and library not in at_start
        suppliers = [*opened, *programs] if is_opened else programs if library in plugins else []
        return any(not each.exports.isdisjoint((symbol.name, f"{symbol.name}@{symbol.version}")) for each in suppliers)

    return replace(graph, unbound=tuple(each for each in graph.unbound if not may_be_global(*each)))


def link(
    platform: Platform,
    files: Files,
    main: Library,
    *,
    before: Sequence[Library] = (),
    after: Sequence[Library] = (),
    runtime: Iterable[str] = (),
    plugins: Sequence[Library] = (),
    programs: Sequence[Library] = (),
    on_host: Callable[[str], bool] = _nothing,
    distribution: Distribution | None = None,
) -> Graph:
    """Simulates one `System.load` each of `before`, `main` and `after`, then a `dlopen` of each of `runtime`.

    Then each of `plugins` is opened by its path. Each of `programs` is started in a process of its own, and `main`
    may be one of them.
    """
    distribution = distribution or clean_system(platform)
    process_type = MuslProcess if distribution.libc == Libc.MUSL else _PROCESSES[platform.os]
    process = process_type(platform, files, on_host, distribution)
    try:
        for library in (*before, main, *after):
            if library.is_run:
                process.start(library)
            else:
                process.load(library, None)
        at_start = set(process.loaded)
        for name in runtime:
            for caller in process.callers(main):
                process.open_later(caller, Dependency(name, "runtime"))
        for plugin in plugins:
            process.load(plugin, None)
        for program in programs:
            process.run(program)
        return _without_global_symbols(process.finish(), at_start, plugins)
    except RecursionError:
        raise PackagerError(
            "has a chain of dependencies hundreds deep, which is past the limit", "Shorten it.", file=main.name
        ) from None
