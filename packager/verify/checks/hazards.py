"""Findings of single files and about the company they keep."""

from collections.abc import Callable, Iterable, Iterator

from packager.binary import Defect, Library
from packager.files import disk
from packager.files.names import matches
from packager.findings import NOT_FOR_MUSL, Finding, WarningReason
from packager.linker import relative_part
from packager.linker.elf import PRIVATE
from packager.rules import Code
from packager.support.text import some
from packager.support.versions import numbers
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import operating_system
from packager.verify.planning.plan import BundleSubject, JarSubject, LoadPlan, Loads, loaded_name


def _is_allowed(defect: Defect, subject: Loads) -> bool:
    """Tells whether the system allows a defect. A named macOS stands for all the releases with its first number."""
    system = subject.graph.distribution
    if defect.code == Code.EXECUTABLE_STACK:
        refusing = numbers(operating_system(Os.LINUX).first_without_executable_stack)
        is_older = "GLIBC" in system.versions and numbers(system.versions["GLIBC"]) < refusing
        # Unlike a bundle, a jar is not meant for every glibc to come.
        return is_older or system.libc == Libc.MUSL or (isinstance(subject, JarSubject) and system.name is None)
    if "macOS" not in system.versions:
        return False
    major = numbers(system.versions["macOS"])[:1]
    is_accepted_again = bool(defect.accepted_from) and major >= numbers(defect.accepted_from)[:1]
    return major < numbers(defect.refused_from)[:1] or is_accepted_again


def _faults(library: Library, plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    name = library.name
    for defect in library.defects:
        finding = Finding(defect.code, name, defect.reason, defect.fix)
        yield finding.as_warning(WarningReason.ALLOWED_HERE, when=_is_allowed(defect, subject))
    if library.refuses_dlopen and library in subject.loads:
        yield Finding(
            Code.NO_DLOPEN, name, "was linked so that it cannot be opened at run time", "Link it without that."
        )
    if private := [str(symbol) for symbol in library.imports if symbol.version == PRIVATE]:
        message = f"imports {some(private)}, which glibc may drop in any release"
        yield Finding(Code.PRIVATE_SYSTEM_SYMBOL, name, message, "Use a build that does not import it.")
    outside = [path for path in library.search_paths if relative_part(path) is None]
    system = operating_system(plan.platform.os)
    if foreign := [path or "the working folder" for path in outside if not system.is_system_folder(path)]:
        message = f"searches {some(foreign)}, so what it loads depends on the machine"
        yield Finding(Code.FOREIGN_SEARCH_PATH, name, message, "Remove these paths; `packager bundle` does.")
    if library.soname.endswith("/"):
        message = f"has the folder {library.soname} as its install name, so nothing can link to it"
        yield Finding(Code.FOREIGN_SEARCH_PATH, name, message, f"Set its install name to @rpath/{name}.")
    if library.static_tls and plan.platform.libc == Libc.MUSL:
        message = "uses initial-exec TLS, which musl refuses in any library that is loaded after the start"
        yield Finding(Code.STATIC_TLS, name, message, NOT_FOR_MUSL)
    elif library.static_tls:
        message = f"needs {library.static_tls} bytes of static TLS, of which a running process has only a small reserve"
        fix = "If loading fails with 'static TLS', load the bundle before other native libraries."
        yield Finding(Code.STATIC_TLS, name, message, fix, warning_reason=WarningReason.ALLOWED_HERE)


def own_faults(plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    for library in subject.graph.libraries:
        chain = subject.graph.chain(library)
        yield from (finding.changed(chain=chain) for finding in _faults(library, plan, subject))


def _runtime_generation(library: Library) -> tuple[int, int]:
    """Toolsets 14.40 to 14.49 share one runtime, and so on."""
    major, minor = library.toolset
    return major, minor // 10


def old_runtimes(plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    graph, system, is_said = subject.graph, operating_system(plan.platform.os), False
    for source, dependency, _, runtime, _ in graph.edges:
        if plan.platform.os != Os.WINDOWS or not matches(dependency.name, system.cpp_runtime):
            continue
        major, minor = source.toolset
        built = f"was built with MSVC toolset {major}.{minor}"
        if runtime and _runtime_generation(source) > _runtime_generation(runtime):
            message = f"{built}, which is newer than the {runtime.name} beside it"
            yield Finding(Code.OLD_JDK_RUNTIME, source.name, message, "Ship a newer runtime.", graph.chain(source))
        elif source.toolset > system.newest_safe_toolset and not is_said:
            is_said = isinstance(subject, JarSubject)  # its reader cannot build any of them again
            message = f"{built}, and can crash with the older {dependency.name} that many JDKs load first"
            fix = "Use a JDK with a 14.40 or later runtime, or build with _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR."
            yield Finding(Code.OLD_JDK_RUNTIME, source.name, message, fix, graph.chain(source))


def barred_from_system(_plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    graph = subject.graph
    for source, dependency, status, *_ in graph.edges:
        if (
            status == "system"
            and not source.searches_system_folders
            and dependency.name not in operating_system(Os.LINUX).in_jvm
        ):
            message = f"needs {dependency.name}, but was linked with -z nodefaultlib, so no system folder is searched"
            fix = "Take a build that was linked without -z nodefaultlib."
            yield Finding(Code.UNREACHABLE_DEPENDENCY, source.name, message, fix, graph.chain(source))


def _same_bytes(first: Library, second: Library) -> bool:
    return disk.sha256(first.path) == disk.sha256(second.path)


def _grouped(libraries: Iterable[Library], key: Callable[[Library], object]) -> dict[object, list[Library]]:
    groups: dict[object, list[Library]] = {}
    for library in libraries:
        groups.setdefault(key(library), []).append(library)
    return groups


def _place_ignoring_case(library: Library) -> object:
    return library.path.parent, library.name.lower()


def name_clashes(_plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    """Finds two files with one name in a bundle. A jar is exempt, since it may hold several builds of one library."""
    graph = subject.graph
    for first, *rest in _grouped(
        sorted([*graph.libraries, *subject.unused], key=lambda each: each.path), _place_ignoring_case
    ).values():
        if rest:
            message = f"and {rest[0].name} differ only by case, so Windows and macOS keep just one of them"
            yield Finding(Code.NAME_CLASH, first.name, message, "Remove or rename one.")
    by_loaded_name = _grouped((each for each in graph.libraries if not each.is_run), loaded_name)
    asked_for_by_name = {edge.target for edge in graph.edges}  # the others are opened by their paths
    for name, (first, *rest) in by_loaded_name.items():
        if not first.soname and asked_for_by_name.isdisjoint([first, *rest]):
            continue
        for other in rest:
            is_reported = _place_ignoring_case(other) == _place_ignoring_case(first)
            if not is_reported and not _same_bytes(first, other):
                message = f"is not the same file as {first.name}, yet both are loaded as {name}"
                yield Finding(Code.NAME_CLASH, other.name, message, "Ship only one.", graph.chain(other))


def unused_copies(_plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    """Yields files that nothing loads, and that answer to the name of a loaded one."""
    unused = (library for library in subject.unused if library.soname)
    by_soname = _grouped(unused, lambda library: library.soname)
    for loaded in subject.graph.libraries:
        copies = [other.name for other in by_soname.get(loaded.soname, ()) if not other.path.samefile(loaded.path)]
        if copies:
            message = f"is there again as {some(copies)}, which nothing loads"
            yield Finding(Code.DUPLICATE_LIBRARY, loaded.name, message, "Leave the copies out.")


def second_openmp(plan: LoadPlan, subject: Loads) -> Iterator[Finding]:
    graph = subject.graph
    runtimes = [
        library for library in graph.libraries if matches(library.name, operating_system(plan.platform.os).openmp)
    ]
    if len(runtimes) > 1:
        first, second, *_ = runtimes
        message = f"is a second OpenMP runtime, beside {first.name}; their threads can compete for cores"
        fix = "If it runs slowly, use a build with one runtime."
        yield Finding(Code.MULTIPLE_OPENMP, second.name, message, fix, graph.chain(second))
