"""Plans a jar's loads. A jar brings its own loader, which is assumed to load dependencies first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packager.binary import Library
from packager.files import disk
from packager.files.names import matches
from packager.jvm.class_path import ClassPath
from packager.jvm.jar import Jar, NativeFile, Role
from packager.jvm.jar_words import claim_of
from packager.jvm.own_bundles import own_bundles
from packager.linker import AT_LOAD_TIME, Graph, base_name, fits, link
from packager.linker.jni import jni_exports
from packager.linker.minimum_versions import oldest_os, too_new_for
from packager.recipes.products import driver_patterns
from packager.support.text import some
from packager.systems.deployment import Deployment
from packager.systems.operating_systems import operating_system
from packager.verify.options import Options
from packager.verify.planning.plan import Evidence, JarSubject
from packager.verify.planning.selection import FilesNear, Selection


def is_ignored(file: NativeFile, options: Options) -> bool:
    return options.ignores(file.jar.origin) or options.ignores(f"{file.jar.origin}!/{file.path_in_jar}")


def _has_the_same_functions(first: Library, second: Library) -> bool:
    """A second build is named after the first, as libhidapi-libusb.so is, and may export a little more."""
    shorter, longer = sorted((first, second), key=lambda each: len(each.name))
    is_named_after_it = longer.name.startswith(shorter.name.partition(".")[0]) and longer.name != shorter.name
    functions = {name for name in shorter.exports if not name.startswith("_")}
    return is_named_after_it and bool(functions) and functions <= set(longer.exports)


def alternatives(entries: Sequence[Library]) -> list[list[Library]]:
    """Returns groups of builds of one library, such as those for the CPU and for CUDA. A loader takes one of each."""
    groups: list[list[Library]] = []
    by_exports: dict[frozenset[str], list[Library]] = {}
    by_name: dict[str, list[list[Library]]] = {}
    for library in entries:
        names = jni_exports(library).names
        namesakes = by_name.setdefault(library.name.lower(), [])
        group = by_exports.get(names) if names else None
        for other in namesakes:
            other_names = jni_exports(other[0]).names
            if names == other_names or names & other_names:
                group = other
        if group is None and not names and library.exports:
            group = next((each for each in groups if _has_the_same_functions(each[0], library)), None)
        if group is None:
            group = []
            groups.append(group)
            namesakes.append(group)
        group.append(library)
        by_exports[names] = group
    return groups


@dataclass(frozen=True)
class _Loader:
    selection: Selection
    deployment: Deployment
    named: set[str]  # the resources that classes ask for
    loads_dependencies: bool

    def evidence(self, library: Library) -> Evidence:
        if self.selection.files[library].resource in self.named:
            return Evidence.CLASS
        return Evidence.EXPORTS if jni_exports(library).is_jni else Evidence.ASSUMPTION

    def _graph(self, entries: Sequence[Library], loads: Sequence[Library]) -> Graph:
        platform, distribution, *_ = self.deployment
        files, elsewhere = (
            FilesNear(self.selection, entries),
            (*operating_system(platform.os).in_jdk, *driver_patterns()),
        )

        def on_host(name: str) -> bool:
            return matches(name, elsewhere) and files.named(name) is None

        if not loads:
            return Graph({}, (), (), distribution)
        return link(platform, files, loads[-1], before=loads[:-1], on_host=on_host, distribution=distribution)

    def load(self, entries: Sequence[Library]) -> tuple[Sequence[Library], Graph]:
        """Returns the loads that the entries take, and their outcome."""
        graph = self._graph(entries, entries)
        out_of_reach = [edge.target for edge in graph.edges if edge.status == "unreachable" and edge.target]
        # The system may have a library of that name too. The jar's loader still takes its own.
        also_the_systems = (edge.dependency.name for edge in graph.edges if edge.status == "host")
        own_copies = list(filter(None, map(FilesNear(self.selection, entries).named, also_the_systems)))
        if own_copies and self.loads_dependencies and not set(own_copies) <= set(entries):
            return self.load(list(dict.fromkeys([*own_copies, *entries])))
        if not out_of_reach or not self.loads_dependencies:
            return entries, graph
        by_path = {*entries, *graph.dependencies_first(out_of_reach)}
        loads = [each for each in graph.dependencies_first([*entries, *out_of_reach], AT_LOAD_TIME) if each in by_path]
        return loads, self._graph(entries, loads)

    def _rank(self, library: Library) -> tuple[bool, int, bool, int]:
        """Ranks a build, lowest first: named by a class, the fewest obstacles, a path with the CPU, a short path."""
        (_, graph), member = self.load([library]), self.selection.files[library].member
        too_new = list(too_new_for(graph.distribution, oldest_os(self.deployment.platform, graph)))
        obstacles = len(graph.failures()) + len(graph.unbound) + len(too_new)
        return self.evidence(library) != Evidence.CLASS, obstacles, claim_of(member).arch is None, len(member)

    def one_of_each(self, builds: Sequence[Library]) -> list[Library]:
        groups: dict[object, list[Library]] = {}
        for group in alternatives(builds):
            owner = self.selection.owner_of(group[0])
            is_one_of_several = owner and matches(group[0].name, owner.library.one_of)
            groups.setdefault(owner if is_one_of_several else group[0], []).extend(group)
        return [group[0] if len(group) == 1 else min(group, key=self._rank) for group in groups.values()]

    def awaits_a_download(self, library: Library) -> bool:
        """Tells whether it links a library that its loader gets from elsewhere than the class path."""
        owner = self.selection.owner_of(library)
        if owner is None or owner.jar is None or not owner.library.downloads:
            return False
        return any(edge.status == "missing" for edge in self.load([library])[1].edges_from(library))

    def is_optional(self, library: Library) -> bool:
        owner = self.selection.owner_of(library)
        return owner is not None and matches(library.name, owner.library.optional)


def _with_program(graph: Graph, programs: Sequence[NativeFile]) -> tuple[Graph, str]:
    """A jar may hold a program, such as an interpreter, with plug-ins that take symbols from it."""
    from_any = [each for each in graph.unbound if not each.symbol.library and not jni_exports(each.library).is_jni]
    for program in programs if from_any else ():
        if held := disk.holds(program.jar.unpack(program.member), (each.symbol.name for each in from_any)):
            bound = {each for each in from_any if each.symbol.name in held}
            return replace(graph, unbound=tuple(each for each in graph.unbound if each not in bound)), program.name
    return graph, ""


def _of_whole_packages(
    jar: Jar, selection: Selection, usable: Sequence[Library]
) -> tuple[list[Library], list[Library]]:
    """Returns the libraries of the jar's whole packages, and those of them that their listings say to load."""
    by_member = {selection.files[library].member: library for library in usable}
    packages = [each for each in own_bundles(jar) if each.listing.is_whole_package and each.is_for(selection.platform)]
    folders = tuple(f"{package.folder}/" for package in packages)
    opened = (by_member.get(f"{package.folder}/{path}") for package in packages for path in package.listing.loads)
    return [library for member, library in by_member.items() if member.startswith(folders)], list(filter(None, opened))


def subject_of_jar(
    jar: Jar, class_path: ClassPath, selection: Selection, deployment: Deployment, options: Options
) -> JarSubject:
    def path_of(library: Library) -> str:
        file = selection.files[library]
        return file.member if file.jar is jar else f"{file.jar.name}!/{file.member}"

    loader = _Loader(selection, deployment, class_path.named_resources, jar.entry.role != Role.LOOSE_LIBRARIES)
    offered = [library for library in selection.libraries.get(jar, ()) if not selection.is_surely_hidden(library)]
    switches = dict.fromkeys(filter(None, (selection.switched_off.get(selection.files[each]) for each in offered)))
    offered = [library for library in offered if selection.files[library] not in selection.switched_off]
    ignored = [library for library in offered if is_ignored(selection.files[library], options)]
    usable = [library for library in offered if fits(library, deployment.platform) and library not in ignored]
    unusable = [library for library in offered if not fits(library, deployment.platform) and library not in ignored]
    optional, waiting = (list(filter(test, usable)) for test in (loader.is_optional, loader.awaits_a_download))
    in_packages, opened = _of_whole_packages(jar, selection, usable)
    usable = [library for library in usable if library not in (*optional, *waiting, *in_packages)]
    jni_libraries = [library for library in usable if jni_exports(library).is_jni]
    entries = loader.one_of_each(jni_libraries)

    # A plain library beside a JNI library is a plug-in of that. Elsewhere, JNA or java.lang.foreign calls it.
    needed_names = {
        base_name(dependency.name) for library in (*usable, *in_packages) for dependency in library.dependencies
    }
    needed = {library for name in needed_names for library in selection.all_named(name)}
    unneeded = [library for library in usable if library not in needed and not jni_exports(library).is_jni]
    used_folders, jni_folders = ({each.path.parent for each in group} for group in (entries, jni_libraries))
    plug_ins = [*optional, *(library for library in unneeded if library.path.parent in used_folders)]
    called_directly = [library for library in unneeded if library.path.parent not in jni_folders]
    entries = [*entries, *loader.one_of_each(called_directly)] or usable  # else they all need each other
    entries = [*entries, *opened]
    plug_ins += [library for library in in_packages if library not in needed and library not in opened]

    loads, graph = loader.load(entries)
    chosen = set(entries)
    passed_over = [path_of(library) for library in (*jni_libraries, *called_directly) if library not in chosen]
    is_all_ignored = not offered and any(is_ignored(file, options) for file in jar.native_files)
    graph, program = _with_program(graph, selection.programs.get(jar, ()))
    notes = [f"Ignored: {some([library.name for library in ignored])}."] if ignored else []
    if stubs := [file.member for file in selection.stubs.get(jar, ())]:
        notes.append(f"Not checked, assumed to be a link or a linker script: {some(stubs)}.")
    notes += (f"-D{switch} switches its native code off." for switch in switches)
    if waiting:
        notes.append(f"{waiting[0].name} is loaded after libraries from a download or a cache. Check that cache too.")
    if jar.packed_code:
        notes.append(f"Only the platform of the native code in {some(sorted(jar.packed_code))} was checked.")
    if passed_over:
        notes.append(f"Not checked, assumed unused: {some(passed_over)}.")
    return JarSubject(
        jar=jar,
        loads={each: loader.evidence(each) for each in loads},
        entries=entries,
        unused=[*unusable, *plug_ins],
        ignored=[jar.name] if is_all_ignored else [library.name for library in ignored],
        program=program,
        graph=graph,
        minimum_versions=oldest_os(deployment.platform, graph) if entries else (),
        min_os=options.min_os.get(deployment.platform.os),
        provenance="loose files" if jar.entry.role == Role.LOOSE_LIBRARIES else "jar",
        link=lambda others: loader.load(others)[1],
        paths={each.name: path_of(each) for each in reversed([*entries, *graph.libraries, *unusable, *plug_ins])},
        notes=notes,
    )
