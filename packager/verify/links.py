"""Findings about a simulated load: libraries and symbols that are not found."""

from collections import defaultdict
from collections.abc import Iterator

from packager.binary import Import, Library
from packager.linker import Edge, Graph, base_name
from packager.systems import load_system
from packager.target import Platform
from packager.verify.results import Finding, error, some

_VERBS = {"runtime": "opens {} at run time", "delay": "delay-loads {}", "forward": "uses a function forwarded to {}"}
_WHY_UNREACHABLE = {
    "linux": "no RPATH or RUNPATH leads the loader to it",
    "win": "the JVM does not search a DLL's own folder",
    "osx": "neither that path nor an rpath leads dyld to it",
}
_HOW_TO_REACH = {
    "linux": "put it beside {source} and give that file the RPATH $ORIGIN",
    "win": "call System.load on {name} before {source}",
    "osx": "put it beside {source} and change the reference to @loader_path/{name}",
}
DEFECT_FIXES = {
    "malformed-binary": "Download or build the file again.",
    "executable-stack": "Link it with -z noexecstack, or set clear_executable_stack for it in the recipe.",
    "bad-signature": "Sign it again, with `codesign --force --sign -`.",
}


def _wants(edge: Edge) -> str:
    return _VERBS.get(edge.need.kind, "needs {}").format(edge.need.name)


def unusable(library: Library, platform: Platform, chain: tuple[str, ...]) -> Finding:
    if not library.os:
        return error(
            "malformed-binary", library.name, library.defects[0].reason, DEFECT_FIXES["malformed-binary"], chain
        )
    message = f"is built for {library.os} on {library.arch}, not for {platform.os} on {platform.arch}"
    return error("wrong-architecture", library.name, message, f"Replace it with a build for {platform}.", chain)


def _broken(edges: list[Edge], graph: Graph, platform: Platform) -> Finding:
    """One finding for all the files that fail to get one library."""
    edge = edges[0]
    source, name = edge.source.name, base_name(edge.need.name)
    chain = (*graph.chain(edge.source), name)
    others = f" (as does {some([other.source.name for other in edges[1:]])})" if edges[1:] else ""
    if edge.status == "unusable" and edge.target:
        return unusable(edge.target, platform, chain)
    if edge.status == "missing":
        message = f"{_wants(edge)}{others}, which a clean {load_system(platform.os).title} lacks"
        return error("missing-dependency", source, message, f"Add a source that ships {name}, and bundle it.", chain)
    message = f"{_wants(edge)}{others}. The file is there, but {_WHY_UNREACHABLE[platform.os]}"
    by_hand = _HOW_TO_REACH[platform.os].format(source=source, name=name)
    return error(
        "unreachable-dependency", source, message, f"Run `packager bundle` on these files, or {by_hand}.", chain
    )


def broken_edges(edges: list[Edge], graph: Graph, platform: Platform) -> Iterator[Finding]:
    groups = defaultdict[tuple[str, str], list[Edge]](list)
    for edge in edges:
        if edge.status in ("missing", "unreachable", "unusable"):
            groups[edge.status, load_system(platform.os).fold(base_name(edge.need.name))].append(edge)
    return (_broken(group, graph, platform) for group in groups.values())


def _symbol_fix(symbols: list[Import], graph: Graph) -> str:
    names = [symbol.name for symbol in symbols]
    if any(name.lstrip("_").startswith("Py") for name in names):
        return "It is a Python extension, so it must be linked to libpython. `packager bundle` does that."
    wants_new = any("cxx11" in name for name in names)
    others = [lib for lib in graph.libraries if not any(symbol in lib.imports for symbol in symbols[:1])]
    has_new = any("cxx11" in name for library in others for name in library.exports)
    if wants_new != has_new and (wants_new or any("Ss" in name for name in names)):
        return "The two sides seem to differ in C++ ABI. Build both with the same _GLIBCXX_USE_CXX11_ABI."
    return "Use the version of the library that this file was built against."


def missing_symbols(graph: Graph) -> Iterator[Finding]:
    groups = defaultdict[tuple[Library, str], list[Import]](list)
    for library, symbol in graph.unbound:
        groups[library, symbol.library].append(symbol)
    for (library, provider), symbols in groups.items():
        names = sorted(str(symbol) for symbol in symbols if symbol.name)
        versions = [f"version {symbol.version}" for symbol in symbols if not symbol.name]
        lacking = f"{base_name(provider)} does not export" if provider else "no loaded library exports"
        message = f"imports {some(names or versions)}, which {lacking}"
        yield error("missing-symbol", library.name, message, _symbol_fix(symbols, graph), graph.chain(library))
