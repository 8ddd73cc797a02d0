"""Makes the planned edits, and reads each result back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packager.binary import Edit, Library, read_library, write_edited
from packager.bundle import helper_dll
from packager.bundle.collect import Collection
from packager.bundle.edits import Plan, edit_for, is_kept
from packager.bundle.loads import loads_needed
from packager.bundle.origins import Origin
from packager.errors import PackagerError
from packager.formats import manifest
from packager.linker import AT_LOAD_TIME
from packager.rules import Code
from packager.support.parallel import run_all
from packager.systems.kinds import BinaryFormat, Os
from packager.systems.operating_systems import operating_system

REPLACED_SIGNATURE = "replaced its vendor's signature with an ad-hoc one"
EDITS_AT_ONCE = 2  # each holds a library's symbol tables in memory


@dataclass(frozen=True)
class Relocated:
    library: Library  # under its name in the bundle; read back from the edited copy, if there is one
    origin: Origin
    edits: tuple[str, ...]


@dataclass(frozen=True)
class Relocation:
    main: str
    files: tuple[Relocated, ...]  # dependencies first
    loads: tuple[str, ...]  # the `System.load` calls that the bundle needs


def _describe(edit: Edit, library: Library) -> Iterator[str]:
    """These texts go into a bundle's notices, so rewording one would change the identity of users' bundles."""
    if edit.soname not in ("", library.soname):
        yield f"set its own name to {edit.soname}"
    if edit.rpath:
        yield f"set its search path to {edit.rpath[0]}"
    elif library.search_paths:
        yield "removed its search paths"
    yield from (f"pointed a dependency at {new}" for new in edit.rename.values())
    yield from (f"linked {added.library}" for added in edit.link)
    if edit.siblings:
        yield f"listed {', '.join(edit.siblings)} in its embedded manifest"
    if edit.clear_executable_stack:
        yield "cleared the executable-stack flag"
    if library.has_defect(Code.OVERWRITTEN_HEADERS):
        yield "moved its program headers out of .bss"
    yield from (f"mended: it {defect.reason}" for defect in library.defects if defect.is_fixable)
    if library.format == BinaryFormat.MACH_O:
        yield REPLACED_SIGNATURE if library.vendor_signed else "signed it ad hoc"


def _took_effect(edit: Edit, before: Library, after: Library) -> bool:
    wanted = [*edit.rename.values(), *(added.library for added in edit.link)]
    named = [
        *(dependency.name for dependency in after.dependencies),
        *(target.library for target in after.forwarders.values()),
    ]
    return (
        after.exports == before.exports
        and len(after.imports) >= len(before.imports)
        and not any(defect.is_fixable for defect in after.defects)
        and after.search_paths == edit.rpath
        and set(map(str.lower, wanted)) <= set(map(str.lower, named))
        and set(map(str.lower, edit.siblings)) <= (after.siblings or set())
    )


def _relocate_one(plan: Plan, library: Library, folder: Path) -> Relocated:
    name, origin = plan.names[library], plan.collection.origins[library]
    edit = edit_for(plan, library)
    if edit is None:
        return Relocated(replace(library, name=name), origin, origin.edits)
    write_edited(library, edit, folder / name)
    edited = read_library(folder / name, library.arch)
    if not _took_effect(edit, library, edited):
        raise PackagerError("did not read back as it was edited", "Report this, with the file.", file=library.name)
    return Relocated(edited, origin, tuple(dict.fromkeys([*origin.edits, *_describe(edit, library)])))


def _names_in_bundle(collection: Collection, main_name: str) -> dict[Library, str]:
    names = {library: library.name for library in collection.graph.libraries} | {collection.main: main_name}
    taken = {name.lower() for name in (manifest.NAME, manifest.NOTICES)}
    for name in names.values():
        if name.lower() in taken:
            raise PackagerError(
                f"name-clash: two files of the bundle would be called {name}, or differ only by case",
                "Rename one in its source.",
            )
        taken.add(name.lower())
    return names


def _load_order(collection: Collection) -> list[Library]:
    """Dependencies first. The main library is last, but for roots and plug-ins that link to it."""
    graph, main = collection.graph, collection.main
    linked = graph.dependencies_first(collection.all_roots, AT_LOAD_TIME)
    later = [library for library in graph.dependencies_first(collection.all_roots) if library not in linked]
    plug_ins = [library for library in later if main in graph.dependencies_first([library], AT_LOAD_TIME)]
    position = linked.index(main)
    return [*linked[:position], *(each for each in later if each not in plug_ins), *linked[position:], *plug_ins]


def _helper(names: list[str], arch: str, path: Path) -> Relocated:
    return Relocated(helper_dll.write_helper(names, arch, path), helper_dll.ORIGIN, ())


def relocate(collection: Collection, main_name: str, folder: Path) -> Relocation:
    """Writes the edited copies, and any helper DLLs, into `folder`."""
    recipe, main = collection.recipe, collection.main
    platform, main_is_kept = recipe.target, is_kept(collection, main)
    preloaded = []
    if platform.os == Os.WINDOWS and not main_is_kept:
        preloaded = helper_dll.libraries_to_preload(collection.graph, collection.all_roots, main)
    plan = Plan(collection, _names_in_bundle(collection, main_name), has_helper=bool(preloaded))
    order = _load_order(collection)
    if preloaded:  # a source that is a bundle has a helper already, which is made anew
        order = [library for library in order if library.name != helper_dll.NAME]
    folder.mkdir(parents=True, exist_ok=True)
    files = run_all(lambda library: _relocate_one(plan, library, folder), order, EDITS_AT_ONCE)
    if preloaded:
        helper = _helper([plan.names[library] for library in preloaded], platform.arch, folder / helper_dll.NAME)
        files.insert(order.index(main), helper)
    roots = [plan.names[root] for root in collection.roots]
    cpp_runtime = [
        library.name for library in order if library.name.lower() in operating_system(platform.os).jdk_runtime
    ]
    if recipe.runtime_preloader and cpp_runtime:
        files.insert(0, _helper(cpp_runtime, platform.arch, folder / recipe.runtime_preloader))
        roots.append(recipe.runtime_preloader)
    libraries = [file.library for file in files]
    loads = loads_needed(platform, libraries, main_name, roots, collection.runtime, may_use_jdk=not main_is_kept)
    return Relocation(main_name, tuple(files), loads)
