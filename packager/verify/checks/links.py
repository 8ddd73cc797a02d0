"""Findings of a simulated load: libraries and symbols that are not found."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from packager.binary import Import, Library
from packager.files.names import matches
from packager.findings import NOT_FOR_MUSL, Finding, WarningReason
from packager.jvm.jar_words import jar_words
from packager.linker import Edge, Graph, base_name, fits
from packager.recipes.products import runtime_for
from packager.rules import Code
from packager.support.text import some
from packager.systems.distributions import is_musl
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform
from packager.verify.planning.plan import JarSubject, LoadPlan, Loads, Provenance
from packager.verify.planning.selection import Selection

_VERBS = {
    "runtime": "opens {} at run time",
    "delay": "delay-loads {}",
    "forward": "uses a function forwarded to {}",
    "weak": "can use {}",
}
_WHY_UNREACHABLE = {
    Os.LINUX: "no RPATH or RUNPATH leads the dynamic linker to it",
    Os.WINDOWS: "the JVM does not search a DLL's own folder",
    Os.MACOS: "neither that path nor an rpath leads dyld to it",
}
_WHY_REDIRECTED = "an embedded manifest has loaded it, and on Windows such a DLL does not answer to its bare name"
_HOW_TO_REACH = {
    Os.LINUX: "put it beside {source} and give that file the RPATH $ORIGIN",
    Os.WINDOWS: "call System.load on {name} before {first}",
    Os.MACOS: "put it beside {source} and change the reference to @loader_path/{name}",
}
_HOW_TO_BUNDLE: dict[Provenance, str] = {
    "loose files": 'Either {by_hand}, or let `packager bundle` do it with a recipe that has main = ["{first}"].',
    "earlier bundle": "Bundle it again with this release (with --revision, if it is published), or {by_hand}.",
    "new bundle": "Let {source} be edited (it is signed, or kept by the recipe), or {by_hand}.",
}
_FIX_FOR_SIGNED = "{source} is signed and must not be edited, so {by_hand}. A bundle's manifest records such loads."


def unusable(library: Library, platform: Platform, chain: tuple[str, ...]) -> Finding:
    if not library.format:
        defect = library.defects[0]
        return Finding(defect.code, library.name, defect.reason, defect.fix, chain)
    if library.is_plug_in and fits(library, platform):
        message = "is a plug-in (MH_BUNDLE), which dyld can open, and refuses as a dependency"
        return Finding(Code.MALFORMED_BINARY, library.name, message, "Link it with -dynamiclib.", chain)
    message = f"is built for {library.built_for}, not for {platform.os} on {platform.arch}"
    return Finding(Code.WRONG_ARCHITECTURE, library.name, message, f"Replace it with a build for {platform}.", chain)


def _unreachable(edge: Edge, wants: str, graph: Graph, platform: Platform, provenance: Provenance) -> Finding:
    source, name = edge.source.name, base_name(edge.dependency.name)
    chain = (*graph.chain(edge.source), name)
    if name.lower() in operating_system(platform.os).jdk_runtime:
        message = f"{wants}, and gets the JDK's copy and not the one beside it. Most JDKs ship that file"
        fix = f"With a JDK that lacks it, call System.load on {name} first, as the generated loader does."
        return Finding(Code.JDK_RUNTIME, source, message, fix, chain)
    if graph.distribution.libc == Libc.MUSL and edge.dependency.kind == "runtime":
        message = f"{wants}. The file is there, but musl's dlopen searches no path of its caller's"
        return Finding(
            Code.UNREACHABLE_DEPENDENCY, source, message, f"Link {name} to {chain[0]}; `bundle` does.", chain
        )
    why = _WHY_REDIRECTED if edge.target in graph.redirected else _WHY_UNREACHABLE[platform.os]
    by_hand = _HOW_TO_REACH[platform.os].format(source=source, name=name, first=chain[0])
    is_signed_root = edge.source.os == Os.WINDOWS and edge.source.vendor_signed and chain[0] == source
    fix = _FIX_FOR_SIGNED if is_signed_root and provenance == "loose files" else _HOW_TO_BUNDLE[provenance]
    message = f"{wants}. The file is there, but {why}"
    if edge.system_path:
        message += f", so it gets macOS's own {edge.system_path}"
    return Finding(
        Code.UNREACHABLE_DEPENDENCY, source, message, fix.format(source=source, by_hand=by_hand, first=chain[0]), chain
    )


def _unreachable_in_jar(edge: Edge, wants: str, graph: Graph) -> Finding:
    """The jar's loader has loaded the dependency first, and that was not enough."""
    name = base_name(edge.dependency.name)
    chain = (*graph.chain(edge.source), name)
    if graph.distribution.libc == Libc.MUSL:
        message = f"{wants}. The application has it, but musl does not take a library for one that was loaded by path"
        fix = NOT_FOR_MUSL
        return Finding(Code.UNREACHABLE_DEPENDENCY, edge.source.name, message, fix, chain)
    message = f"{wants}. The application has that file, but loading it first does not make it answer to that name"
    fix = "It works only if the jar's loader puts it on the search path. Check that with --smoke."
    return Finding(Code.UNREACHABLE_DEPENDENCY, edge.source.name, message, fix, chain, WarningReason.UNPROVEN)


def how_to_install(name: str, graph: Graph) -> str:
    if command := graph.distribution.install_command(name):
        what = "the Visual C++ redistributable" if "VCRedist" in command else "it"
        return f"Install {what} where the application runs: `{command}`."
    if (
        graph.distribution.libc == Libc.GLIBC
        and graph.distribution.os == Os.LINUX
        and runtime_for(name, Platform(Os.LINUX))
    ):
        return f"Add {name} to the image. `packager extract` can supply it."
    return (
        f"Install {name} where the application runs, add the jar that ships it, or take a build that does not need it."
    )


def _broken(edges: list[Edge], graph: Graph, platform: Platform, provenance: Provenance) -> Finding:
    """Returns one finding for all the files that fail to get one library."""
    edge, *others = edges
    name = base_name(edge.dependency.name)
    chain = (*graph.chain(edge.source), name)
    wants = _VERBS.get(edge.dependency.kind, "needs {}").format(edge.dependency.name)
    if others:
        wants += f" (as does {some([other.source.name for other in others])})"
    if edge.status == "unusable" and edge.target:
        return unusable(edge.target, platform, chain)
    if edge.status == "missing" and (path := graph.distribution.uncached_path(name)):
        message = f"{wants}. {graph.distribution.title} has {path}, but its ld.so.cache does not list that"
        fix = "Run `ldconfig` there, after the library is copied in. glibc reads ld.so.cache, and not ld.so.conf."
        return Finding(Code.UNREACHABLE_DEPENDENCY, edge.source.name, message, fix, chain)
    if edge.status == "missing":
        message = f"{wants}, which {graph.distribution.title} lacks"
        fix = how_to_install(name, graph) if provenance == "jar" else f"Add a source that ships {name}, and bundle it."
        if provenance == "loose files":
            command = graph.distribution.install_command(name)
            fix = (
                f"{how_to_install(name, graph)} Or ship it with them."
                if command
                else f"Ship {name} with these files, or install it where they run."
            )
        install = graph.distribution.install_command(name) if provenance == "jar" else None
        return Finding(Code.MISSING_DEPENDENCY, edge.source.name, message, fix, chain, install=install)
    if provenance == "jar":
        finding = _unreachable_in_jar(edge, wants, graph)
    else:
        finding = _unreachable(edge, wants, graph, platform, provenance)
    return finding.as_warning(WarningReason.NOT_LOADED, when=all(map(graph.may_not_matter, edges)))


def _from_the_jdk(edges: list[Edge], graph: Graph) -> Finding:
    names = list({edge.dependency.name.lower(): edge.dependency.name for edge in edges}.values())
    source, *others = dict.fromkeys(edge.source for edge in edges)
    message = f"needs {', '.join(names)}, which Windows lacks and most JDKs ship"
    if others:
        message += f" (as does {some([other.name for other in others])})"
    fix = "Use a JDK that has these files in its bin folder, or install the Visual C++ redistributable."
    return Finding(Code.JDK_RUNTIME, source.name, message, fix, (*graph.chain(source), names[0]))


def broken_edges(
    edges: Iterable[Edge], graph: Graph, platform: Platform, provenance: Provenance = "loose files"
) -> Iterator[Finding]:
    system = operating_system(platform.os)
    may_use_jdk = system.jdk_runtime if provenance in ("loose files", "jar") else ()
    groups, from_the_jdk = defaultdict[tuple[str, str], list[Edge]](list), []
    for edge in edges:
        name = system.fold(base_name(edge.dependency.name))
        if edge.status == "missing" and name in may_use_jdk:
            from_the_jdk.append(edge)
        elif edge.is_broken:
            groups[edge.status, name].append(edge)
    yield from (_broken(group, graph, platform, provenance) for group in groups.values())
    if from_the_jdk:
        yield _from_the_jdk(from_the_jdk, graph)


def _symbol_fix(symbols: list[Import], graph: Graph) -> str:
    names = [symbol.name for symbol in symbols]
    if graph.distribution.libc == Libc.MUSL and any(symbol.version.startswith("GLIBC_") for symbol in symbols):
        return NOT_FOR_MUSL
    if any(name.lstrip("_").startswith("Py") for name in names):
        return "It is a Python extension, so it must be linked to libpython. `packager bundle` does that."
    # In mangled names, the std::string of libstdc++'s new ABI shows as "cxx11", and the old one as "Ss".
    providers = [library for library in graph.libraries if symbols[0] not in library.imports]
    offers_new_abi = any("cxx11" in name for library in providers for name in library.exports)
    wants_new_abi = any("cxx11" in name for name in names)
    wants_old_abi = not wants_new_abi and any("Ss" in name for name in names)
    if (wants_new_abi and not offers_new_abi) or (wants_old_abi and offers_new_abi):
        return "The two sides seem to differ in C++ ABI. Build both with the same _GLIBCXX_USE_CXX11_ABI."
    return "Use the version of the library that this file was built against."


def _why_harmless(library: Library, symbol: Import, selection: Selection) -> str:
    """Says why a missing symbol does not matter. The text is empty if nothing is known."""
    owner = selection.owner_of(library)
    for harmless in (jar_words().harmless_imports, owner and owner.library.harmless_imports):
        if harmless and matches(symbol.name, harmless.names):
            return harmless.reason
    return ""


def _is_as_released(library: Library, symbols: Iterable[Import]) -> bool:
    known = operating_system(Os.LINUX).unlinked_by_vendor
    patterns = [pattern for file, patterns in known.items() if matches(library.name, [file]) for pattern in patterns]
    return all(matches(symbol.name, patterns) for symbol in symbols)


def missing_symbols(graph: Graph, of_jars: Selection | None = None) -> Iterator[Finding]:
    groups = defaultdict[tuple[Library, str, str], list[Import]](list)
    for library, symbol in graph.unbound:
        is_put_off = (library, symbol) in graph.put_off if of_jars else False
        why_harmless = _why_harmless(library, symbol, of_jars) if of_jars and is_put_off else ""
        groups[library, symbol.library, why_harmless].append(symbol)
    refused = {each.library for each in graph.unbound if each not in graph.put_off}
    for (library, provider, why_harmless), symbols in groups.items():
        names = sorted(str(symbol) for symbol in symbols if symbol.name)
        versions = [f"version {symbol.version}" for symbol in symbols if not symbol.name]
        provider_name = "musl" if graph.distribution.libc == Libc.MUSL and is_musl(provider) else base_name(provider)
        lacking = f"{provider_name} does not export" if provider else "no loaded library exports"
        message, fix = f"imports {some(names or versions)}, which {lacking}", _symbol_fix(symbols, graph)
        if library in refused:
            message += ", so it does not load"
        elif not graph.failures():
            message += f". It loads, and a call that reaches {'one' if len(names) > 1 else 'it'} kills the JVM"
        if why_harmless:
            fix = (
                f"Ordinary use does not reach that: {why_harmless}. A later version of the jar may link what it needs."
            )
        finding = Finding(Code.MISSING_SYMBOL, library.name, message, fix, graph.chain(library))
        if library not in refused and _is_as_released(library, symbols):
            finding = finding.changed(fix="Its vendor releases it so.", warning_reason=WarningReason.AS_RELEASED)
        yield finding.as_warning(WarningReason.AS_RELEASED, when=bool(why_harmless))


def unchecked_imports(_plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    graph = subject.graph
    groups = defaultdict[Library, list[str]](list)
    for library, symbol in graph.unchecked:
        groups[library].append(symbol.name)
    for library, names in groups.items():
        count = "1 import" if len(names) == 1 else f"{len(names):,} imports"
        message = f"has {count} that only a library of the host can supply, left unchecked: {some(sorted(names))}"
        fix = "Run verify-load on a machine that has the host's libraries; a bundle's load test binds every import."
        yield Finding(Code.UNCHECKED_IMPORTS, library.name, message, fix, graph.chain(library))


def unusable_loads(plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    return (unusable(library, plan.platform, ()) for library in subject.loads if not fits(library, plan.platform))


def dependencies(plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    return broken_edges(subject.graph.edges, subject.graph, plan.platform, subject.provenance)


def symbols(plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    return missing_symbols(subject.graph, plan.selection if isinstance(subject, JarSubject) else None)
