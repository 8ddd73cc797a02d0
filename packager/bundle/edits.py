"""Plans the edits after which, in one flat folder, loading the main library finds all the others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from packager.binary import Edit, Import, Library
from packager.bundle import helper_dll
from packager.bundle.collect import Collection
from packager.linker import AT_LOAD_TIME, relative_part
from packager.rules import Code
from packager.systems.kinds import BinaryFormat, Libc


@dataclass(frozen=True)
class Plan:
    collection: Collection
    names: Mapping[Library, str]  # in the bundle
    has_helper: bool

    def is_kept(self, library: Library) -> bool:
        return is_kept(self.collection, library)

    def renames(self, library: Library, prefix: str = "") -> dict[str, str]:
        """Returns the new name for each reference by which a library asks for the bundle's other files."""
        return {
            dependency.name: prefix + self.names[target]
            for dependency, target in self.collection.graph.links(library)
            if dependency.kind != "runtime" and dependency.name != prefix + self.names[target]
        }

    def may_open_siblings(self, library: Library) -> bool:
        """Tells whether it may be the one to call `dlopen` for a file of the bundle."""
        edges = self.collection.graph.edges
        return library.calls_dlopen and any(edge.dependency.kind == "runtime" and edge.target for edge in edges)


def is_kept(collection: Collection, library: Library) -> bool:
    """Tells whether a licence or an Authenticode signature forbids any change."""
    return collection.recipe.component(library.name).keep or (
        library.format == BinaryFormat.PE and library.vendor_signed
    )


def _looks_beside_itself(library: Library) -> bool:
    return any(relative_part(path) in ("", "/", "/.") for path in library.search_paths)


def _has_tidy_paths(library: Library, *, needs_siblings: bool) -> bool:
    if not needs_siblings and not library.search_paths:
        return True
    return len(library.search_paths) == 1 and _looks_beside_itself(library) and library.runpath is None


def _needed_early(plan: Plan) -> list[str]:
    """A kept library that is opened later, or that has a RUNPATH, inherits no search path.

    What it needs must be in the process by then, so the main library is linked to it.
    """
    graph, main = plan.collection.graph, plan.collection.main
    linked = graph.dependencies_first(plan.collection.all_roots, AT_LOAD_TIME)
    already = {dependency.name for dependency in main.dependencies}
    # musl's dlopen searches no path of its caller's, so there the same goes for all that is opened by name.
    opened = [edge.target.name for edge in graph.edges if edge.dependency.kind == "runtime" and edge.target]
    for_musl = (
        [name for name in opened if name not in already] if plan.collection.recipe.target.libc == Libc.MUSL else []
    )
    return for_musl + [
        target.name
        for source in graph.libraries
        if plan.is_kept(source) and not _looks_beside_itself(source)
        for _, target in graph.links(source)
        if source.runpath is not None or not (source in linked or target in linked)
        if target is not main and target.name not in already
    ]


def _elf_edit(plan: Plan, library: Library) -> Edit | None:
    is_main = library is plan.collection.main
    needs_siblings = is_main or bool(plan.collection.graph.links(library)) or plan.may_open_siblings(library)
    may_clear_stack = plan.collection.recipe.component(library.name).clear_executable_stack
    edit = Edit(
        rpath=("$ORIGIN",) if needs_siblings else (),
        rename=plan.renames(library),
        clear_executable_stack=may_clear_stack and library.has_defect(Code.EXECUTABLE_STACK),
    )
    if is_main:
        added = dict.fromkeys([*plan.collection.added, *_needed_early(plan)])
        edit = replace(edit, soname=plan.names[library], link=tuple(Import("", name) for name in added))
    is_needed = (
        edit.rename
        or edit.link
        or edit.clear_executable_stack
        or edit.soname not in ("", library.soname)
        or not _has_tidy_paths(library, needs_siblings=needs_siblings)
        or library.has_defect(Code.OVERWRITTEN_HEADERS)  # any edit moves them to a safe place
    )
    return edit if is_needed else None


def _macho_works_as_it_is(plan: Plan, library: Library, edit: Edit) -> bool:
    """Tells whether the edit would only tidy. That is not worth the loss of a vendor's signature."""
    if edit.link or plan.names[library] != library.name or (plan.may_open_siblings(library) and not library.rpath):
        return False
    by_rpath = plan.renames(library, "@rpath/")
    if edit.rename.keys() & by_rpath.keys():  # a reference of neither form
        return False
    needs_rpath = bool(edit.rename) or plan.may_open_siblings(library)
    inherits_rpath = library is not plan.collection.main and not plan.may_open_siblings(library)
    main = plan.collection.main
    main_has_rpath = _looks_beside_itself(main) or not (main.vendor_signed or plan.is_kept(main))
    return not needs_rpath or _looks_beside_itself(library) or (inherits_rpath and main_has_rpath)


def _macho_edit(plan: Plan, library: Library) -> Edit | None:
    # What it finds in the system through an rpath gets its full path, since the rpaths are replaced.
    edges = plan.collection.graph.edges_from(library)
    in_system = [
        edge
        for edge in edges
        if edge.status == "system" and edge.system_path and edge.dependency in library.dependencies
    ]
    rename = plan.renames(library, "@loader_path/") | {edge.dependency.name: edge.system_path for edge in in_system}
    # JNI libraries ask for the @rpath/ install name. dyld gives `dlopen` the rpaths of its caller alone.
    soname = f"@rpath/{plan.names[library]}"
    if library is plan.collection.main:
        added = tuple(Import("", rename.pop(name)) for name in plan.collection.added if name in rename)
        edit = Edit(soname, ("@loader_path",), rename, added)
        is_tidy = library.soname in (soname, "") and library.rpath == edit.rpath
    elif plan.may_open_siblings(library):
        edit = Edit(soname, ("@loader_path",), rename)
        is_tidy = library.rpath == edit.rpath
    else:
        edit = Edit(soname, rename=rename)
        is_tidy = all(relative_part(path) is not None for path in library.rpath)
    if any(defect.is_fixable for defect in library.defects):
        return edit
    if library.has_defect(Code.BAD_SIGNATURE):
        return edit if library is plan.collection.main or edit.rename or not is_tidy else None
    if library.vendor_signed and _macho_works_as_it_is(plan, library, edit):
        return None
    return None if is_tidy and not edit.rename and not edit.link else edit


def _pe_edit(plan: Plan, library: Library) -> Edit | None:
    graph, main = plan.collection.graph, plan.collection.main
    # A DLL without a manifest is loaded under this one, so it lists the dependencies of its dependencies too.
    imported = graph.dependencies_first([library], AT_LOAD_TIME)
    siblings = {plan.names[other] for other in imported if other is not library}
    references = {dependency.name for dependency in library.dependencies} | {
        target.library for target in library.forwarders.values()
    }
    is_renamed = plan.names[main].lower() != main.name.lower()
    rename = {name: plan.names[main] for name in references if is_renamed and name.lower() == main.name.lower()}
    link: tuple[Import, ...] = ()
    if library is main and plan.has_helper and helper_dll.NAME not in siblings:
        link = (helper_dll.IMPORT,)
        siblings.add(helper_dll.NAME)
    if not rename and not link and {name.lower() for name in siblings} <= (library.siblings or set()):
        return None
    return Edit(rename=dict(sorted(rename.items())), link=link, siblings=tuple(sorted(siblings)))


_PLANNERS: dict[BinaryFormat | None, Callable[[Plan, Library], Edit | None]] = {
    BinaryFormat.ELF: _elf_edit,
    BinaryFormat.PE: _pe_edit,
    BinaryFormat.MACH_O: _macho_edit,
}


def edit_for(plan: Plan, library: Library) -> Edit | None:
    """Returns the edit for a library, or None if it must not or need not change.

    So bundling a bundle changes nothing.
    """
    return None if plan.is_kept(library) else _PLANNERS[library.format](plan, library)
