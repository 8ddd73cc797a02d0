"""Plans the edits after which each file of a bundle finds the others, wherever the bundle lies."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from packager.binary import Edit, Import, Library
from packager.bundle import helper_dll
from packager.bundle.collect import Collection
from packager.bundle.isolation import Isolation
from packager.bundle.places import Places
from packager.bundle.variables import LIB_SYSTEM, Variables
from packager.linker import AT_LOAD_TIME, relative_part
from packager.recipes.shapes import Shape
from packager.rules import Code
from packager.systems.kinds import BinaryFormat, Libc

SPLITS_A_PATH = "_ZNSt10filesystem7__cxx114path14_M_split_cmptsEv"


@dataclass(frozen=True)
class Plan:
    collection: Collection
    places: Places
    isolation: Isolation | None
    variables: Variables | None
    has_helper: bool = False  # the DLL that preloads

    @property
    def shape(self) -> Shape:
        return self.collection.recipe.shape

    def is_kept(self, library: Library) -> bool:
        return self.collection.is_kept(library)

    def renames(self, library: Library, prefix: str = "") -> dict[str, str]:
        """Returns the new name for each reference by which a library asks for the bundle's other files."""

        def reference(target: Library) -> str:
            folder = self.places.folder_from(library, self.places.of[target])
            return f"{prefix}{folder}/{self.places.name_of(target)}" if prefix else self.places.name_of(target)

        return {
            dependency.name: reference(target)
            for dependency, target in self.collection.graph.links(library)
            if dependency.kind != "runtime" and dependency.name != reference(target)
        }

    def search_paths(self, library: Library, paths: Iterable[str], start: str) -> tuple[str, ...]:
        """Returns the search paths that lead to these files, and to all that the library may open by name."""
        opens = library.calls_dlopen or library is self.collection.main
        opened = [self.places.of[each] for each in self.collection.opened().values()] if opens else []
        opened += self.places.aliases if opened else []
        return tuple(dict.fromkeys(start + self.places.folder_from(library, path) for path in (*paths, *opened)))

    def may_open_siblings(self, library: Library) -> bool:
        """Tells whether it may be the one to call `dlopen` for a file of the bundle."""
        edges = self.collection.graph.edges
        return library.calls_dlopen and any(edge.dependency.kind == "runtime" and edge.target for edge in edges)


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
    opened = list(plan.collection.opened())
    for_musl = (
        [name for name in opened if name not in already] if plan.collection.recipe.target.libc == Libc.MUSL else []
    )
    return for_musl + [
        plan.places.name_of(target)
        for source in graph.libraries
        if plan.is_kept(source) and not _looks_beside_itself(source)
        for dependency, target in graph.links(source)
        if target not in plan.places.private and not (plan.shape.has_private_names and dependency.kind == "runtime")
        if source.runpath is not None or not (source in linked or target in linked)
        if target is not main and target.name not in already
    ]


def _with_isolation(edit: Edit, plan: Plan, library: Library) -> Edit:
    places, isolation = plan.places, plan.isolation
    paths = [places.of[target] for _, target in plan.collection.graph.links(library)]
    if isolation and library in isolation.of:
        paths.append(isolation.anchor_path)
        private = isolation.of[library]
        added = (Import("", name) for name in (*sorted(set(private.moved.values())), private.anchor))
        edit = replace(edit, link=(*edit.link, *added), private_symbols=private)
    is_renamed = library in places.private and library.soname and not library.is_run
    return replace(
        edit,
        soname=places.name_of(library) if is_renamed else edit.soname,
        rpath=plan.search_paths(library, [*paths, *([places.of[library]] if library.calls_dlopen else [])], "$ORIGIN"),
        strip=plan.shape.has_private_names and plan.collection.recipe.strip,
        forgets_old_paths=True,
    )


def _own_filesystem(library: Library) -> frozenset[str]:
    """Returns the functions of GCC 8's std::filesystem, which was linked into each library that used it.

    A JDK may have loaded a later libstdc++, whose functions have the same names and expect another layout of a path.
    """
    if not library.has_export(SPLITS_A_PATH) or library.soname.startswith("libstdc++"):
        return frozenset()
    return frozenset(name.partition("@")[0] for name in library.exports if "St10filesystem" in name)


def _elf_edit(plan: Plan, library: Library) -> Edit | None:
    if library.is_run and not library.dependencies:  # it is linked statically
        return None
    is_main = library is plan.collection.main and bool(plan.collection.recipe.main)
    needs_siblings = is_main or bool(plan.collection.graph.links(library)) or plan.may_open_siblings(library)
    may_clear_stack = plan.collection.recipe.component(library.name).clear_executable_stack
    edit = Edit(
        rpath=("$ORIGIN",) if needs_siblings else (),
        rename=plan.renames(library),
        protect=_own_filesystem(library),
        clear_executable_stack=may_clear_stack and library.has_defect(Code.EXECUTABLE_STACK),
    )
    if library is plan.collection.main:
        added = dict.fromkeys([*(edit.rename.get(name, name) for name in plan.collection.added), *_needed_early(plan)])
        soname = plan.places.name_of(library) if is_main else ""
        edit = replace(edit, soname=soname, link=tuple(Import("", name) for name in added))
    if plan.shape.has_private_names or plan.places.private or plan.isolation:
        return _with_isolation(edit, plan, library)
    is_needed = (
        edit.rename
        or edit.link
        or edit.protect
        or edit.clear_executable_stack
        or edit.soname not in ("", library.soname)
        or not _has_tidy_paths(library, needs_siblings=needs_siblings)
        or library.has_defect(Code.OVERWRITTEN_HEADERS)  # any edit moves them to a safe place
    )
    return edit if is_needed else None


def _macho_works_as_it_is(plan: Plan, library: Library, edit: Edit) -> bool:
    """Tells whether the edit would only tidy. That is not worth the loss of a vendor's signature."""
    if (
        edit.link
        or plan.places.name_of(library) != library.name
        or (plan.may_open_siblings(library) and not library.rpath)
    ):
        return False
    by_rpath = plan.renames(library, "@rpath")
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
    rename = plan.renames(library, "@loader_path") | {edge.dependency.name: edge.system_path for edge in in_system}
    # JNI libraries ask for the @rpath/ install name. dyld gives `dlopen` the rpaths of its caller alone.
    soname = f"@rpath/{plan.places.name_of(library)}"
    if plan.shape.keeps_folders:
        added = tuple(Import("", rename.pop(name)) for name in plan.collection.added if name in rename)
        rpath = plan.search_paths(library, [], "@loader_path")
        return Edit("" if library.is_run else soname, rpath, rename, added if library is plan.collection.main else ())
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
    if plan.shape.has_private_names:  # its loader loads each DLL by path, so that all answer to their names
        renamed = {old: new for old, new in plan.renames(library).items() if old.lower() != new.lower()}
        return Edit(rename=renamed) if renamed else None
    main_name = plan.places.name_of(main)
    # A DLL without a manifest is loaded under this one, so it lists the dependencies of its dependencies too.
    imported = graph.dependencies_first([library], AT_LOAD_TIME)
    siblings = {plan.places.name_of(other) for other in imported if other is not library}
    references = {dependency.name for dependency in library.dependencies} | {
        target.library for target in library.forwarders.values()
    }
    is_renamed = main_name.lower() != main.name.lower()
    rename = {name: main_name for name in references if is_renamed and name.lower() == main.name.lower()}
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


def _with_variables(edit: Edit, plan: Plan, variables: Variables, library: Library) -> Edit:
    """Makes a library ask the bundle's own library for variables."""
    folder = plan.places.folder_from(library, variables.path)
    if library.format == BinaryFormat.MACH_O:  # that library passes on all else that libSystem has
        rename = {**edit.rename, LIB_SYSTEM: f"@loader_path{folder}/{variables.name}"}
        return replace(edit, rename=rename, link=(*edit.link, Import("", LIB_SYSTEM)))
    edit = replace(edit, redirect=variables.redirections(library))
    if library.format == BinaryFormat.PE:
        return edit
    rpath = tuple(dict.fromkeys([*edit.rpath, f"$ORIGIN{folder}"]))
    return replace(edit, rpath=rpath, link=(*edit.link, Import("", variables.name)))


def edit_for(plan: Plan, library: Library) -> Edit | None:
    """Returns the edit for a library, or None if it must not or need not change.

    So bundling a bundle changes nothing.
    """
    if plan.is_kept(library):
        return None
    edit = _PLANNERS[library.format](plan, library)
    if plan.variables and plan.variables.redirections(library):
        return _with_variables(edit or Edit(), plan, plan.variables, library)
    return edit
