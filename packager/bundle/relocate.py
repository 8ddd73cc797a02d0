"""Makes the planned edits, and reads each result back."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.binary import Edit, Library, read_library, write_edited
from packager.bundle import added_libraries, helper_dll
from packager.bundle.collect import Collection
from packager.bundle.edits import Plan, edit_for
from packager.bundle.install_prefix import names_its_prefix, paths_below_prefix, replace_prefix
from packager.bundle.isolation import isolation_for
from packager.bundle.loads import loads_needed
from packager.bundle.origins import OUR_OWN
from packager.bundle.places import places_for
from packager.bundle.pool import Member
from packager.bundle.shipped import Shipped
from packager.bundle.variables import variables_for
from packager.bundle.windows_top import WindowsTop
from packager.errors import PackagerError
from packager.formats import manifest
from packager.formats.manifest import Kind, Usage
from packager.linker import AT_LOAD_TIME
from packager.linker.graph import base_name
from packager.rules import Code
from packager.support.parallel import run_all
from packager.systems.kinds import BinaryFormat, Os
from packager.systems.operating_systems import operating_system

REPLACED_SIGNATURE = "replaced its vendor's signature with an ad-hoc one"
EDITS_AT_ONCE = 2  # each holds a library's symbol tables in memory


@dataclass(frozen=True)
class Relocation:
    main: str
    files: tuple[Shipped, ...]  # dependencies first
    usage: Usage  # its loads are the `System.load` calls that the bundle needs


def _describe_symbols(edit: Edit) -> Iterator[str]:
    if edit.private_symbols:
        yield "gave its symbols the bundle's own version"
    if edit.redirect:
        yield f"took {', '.join(sorted(symbol.name for symbol in edit.redirect))} from the bundle's own library"
    if edit.protect:
        yield "made it use its own std::filesystem"


def _describe(edit: Edit, library: Library) -> Iterator[str]:
    """These texts go into a bundle's notices, so rewording one would change the identity of users' bundles."""
    if edit.soname not in ("", library.soname):
        yield f"set its own name to {edit.soname}"
    if edit.rpath:
        yield f"set its search path to {':'.join(edit.rpath)}"
    elif library.search_paths:
        yield "removed its search paths"
    yield from (f"pointed a dependency at {new}" for new in edit.rename.values())
    yield from (f"linked {added.library}" for added in edit.link)
    if edit.siblings:
        yield f"listed {', '.join(edit.siblings)} in its embedded manifest"
    yield from _describe_symbols(edit)
    if edit.strip:
        yield "removed any debugging data"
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
        (edit.private_symbols is not None or after.exports == before.exports)
        and len(after.imports) >= len(before.imports)
        and not any(defect.is_fixable for defect in after.defects)
        and after.search_paths == edit.rpath
        and set(map(str.lower, wanted)) <= set(map(str.lower, named))
        and set(map(str.lower, edit.siblings)) <= (after.siblings or set())
    )


def _without_prefix(file: Shipped, member: Member, folder: Path) -> Shipped:
    """Puts slots for the bundle's root where a file has its package's folder compiled in."""
    copy = folder / file.name
    if file.path != copy:
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file.path, copy)
    is_mach_o = file.library is not None and file.library.format == BinaryFormat.MACH_O
    slots, has_all = replace_prefix(member, copy, is_mach_o=is_mach_o)
    edits = (*file.edits, "replaced the folder that it was installed in")
    lost_paths = () if has_all else tuple(paths_below_prefix(member))
    return replace(file, path=copy, edits=edits, slots=slots, lost_paths=lost_paths)


def _relocate_one(plan: Plan, library: Library, folder: Path) -> Shipped:
    collection, place = plan.collection, plan.places.of[library]
    origin, member = collection.origins[library], collection.pool.members[library]
    kind: Kind = "program" if library.is_run else "plugin" if place in collection.contents.plugins else "library"
    file = Shipped(place, library.path, origin, replace(library, name=base_name(place)), kind, origin.edits)
    if edit := edit_for(plan, library):
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        write_edited(library, edit, folder / place)
        edited = read_library(folder / place, library.arch, as_program=library.is_run)
        if not _took_effect(edit, library, edited):
            raise PackagerError("did not read back as it was edited", "Report this, with the file.", file=library.name)
        edits = tuple(dict.fromkeys([*origin.edits, *_describe(edit, library)]))
        file = replace(file, path=edited.path, library=edited, edits=edits)
    if not (plan.shape.has_data or member.package.is_conda_prefix) or not names_its_prefix(member):
        return file
    if plan.shape.has_data and not plan.is_kept(library):
        return _without_prefix(file, member, folder)
    return replace(file, lost_paths=tuple(paths_below_prefix(member)))


def _data_file(collection: Collection, place: str, folder: Path) -> Shipped:
    member = collection.contents.data[place]
    is_executable = member.package.files.is_executable(member.name)
    path, origin = member.package.file(member.name), collection.data_origins[place]
    file = Shipped(place, path, origin, kind="data", is_executable=is_executable)
    return _without_prefix(file, member, folder) if names_its_prefix(member) else file


def _refuse_name_clash(paths: Iterable[str]) -> None:
    if clash := manifest.name_clash([manifest.NAME, manifest.NOTICES, manifest.FILE_LIST, *paths]):
        raise PackagerError(
            f"name-clash: two files of the bundle would be called {clash}, or differ only by case",
            "Rename one in its source, or name it under `leave_out`.",
        )


def _load_order(collection: Collection) -> list[Library]:
    """Dependencies first. The main library is last, but for roots and plug-ins that link to it."""
    graph, main = collection.graph, collection.main
    linked = graph.dependencies_first(collection.all_roots, AT_LOAD_TIME)
    later = [library for library in graph.dependencies_first(collection.all_roots) if library not in linked]
    plug_ins = [library for library in later if main in graph.dependencies_first([library], AT_LOAD_TIME)]
    position = linked.index(main)
    return [*linked[:position], *(each for each in later if each not in plug_ins), *linked[position:], *plug_ins]


def _preloader(names: list[str], arch: str, path: Path) -> Shipped:
    return Shipped(path.name, path, OUR_OWN, helper_dll.write_helper(names, arch, path))


def _relocate_all(plan: Plan, order: Sequence[Library], folder: Path) -> list[Shipped]:
    files = run_all(lambda library: _relocate_one(plan, library, folder), order, EDITS_AT_ONCE)
    files = [plan.variables.write(folder), *files] if plan.variables else files
    return [*added_libraries.for_isolation(plan, folder), *files, *added_libraries.aliases(plan, files, folder)]


def _flat(plan: Plan, folder: Path) -> Relocation:
    collection, places = plan.collection, plan.places
    recipe, main = collection.recipe, collection.main
    platform, main_is_kept = recipe.target, collection.is_kept(main)
    preloaded = []
    if platform.os == Os.WINDOWS and not main_is_kept:
        preloaded = helper_dll.libraries_to_preload(collection.graph, collection.all_roots, main)
    order = _load_order(collection)
    if preloaded:  # a source that is a bundle has a helper already, which is made anew
        order = [library for library in order if library.name != helper_dll.NAME]
    files = _relocate_all(replace(plan, has_helper=bool(preloaded)), order, folder)
    if preloaded:
        helper = _preloader([places.of[library] for library in preloaded], platform.arch, folder / helper_dll.NAME)
        files.insert(order.index(main), helper)
    roots = [places.of[root] for root in collection.roots]
    cpp_runtime = [
        library.name for library in order if library.name.lower() in operating_system(platform.os).jdk_runtime
    ]
    if recipe.runtime_preloader and cpp_runtime:
        files.insert(0, _preloader(cpp_runtime, platform.arch, folder / recipe.runtime_preloader))
        roots.append(recipe.runtime_preloader)
    libraries = [replace(file.library, name=file.name) for file in files if file.library]
    loads = loads_needed(platform, libraries, places.of[main], roots, collection.runtime, may_use_jdk=not main_is_kept)
    files += filter(None, [added_libraries.helper(plan)])
    return Relocation(places.of[main], tuple(files), Usage(loads=loads))


def _loads_of_whole_package(plan: Plan) -> list[str]:
    """Windows finds a DLL only if it is loaded already, so there each one is loaded by its path."""
    collection, places = plan.collection, plan.places
    graph, roots = collection.graph, collection.all_roots
    if collection.recipe.target.os == Os.WINDOWS:
        plugins = list(collection.contents.plugins.values()) if roots else []
        needed = [each for each in graph.dependencies_first([*roots, *plugins]) if each not in plugins]
        return [
            *([plan.variables.path] if plan.variables and needed else []),
            *(places.of[each] for each in needed),
            *(path for path, each in places.aliases.items() if each in needed),
        ]
    return [places.of[root] for root in roots]


def _below(top: WindowsTop, main: str, files: Sequence[Shipped], usage: Usage) -> Relocation:
    moved = Usage(
        loads=tuple(map(top.path_of, usage.loads)),
        plain_names={name: top.path_of(path) for name, path in usage.plain_names.items()},
        programs={name: top.path_of(path) for name, path in usage.programs.items()},
        environment=top.from_the_root(usage.environment),
        helper=usage.helper and top.path_of(usage.helper),
    )
    return Relocation(top.path_of(main), tuple(replace(file, name=top.path_of(file.name)) for file in files), moved)


def _whole_package(plan: Plan, folder: Path) -> Relocation:
    collection, places, contents = plan.collection, plan.places, plan.collection.contents
    files = _relocate_all(plan, collection.graph.dependencies_first(collection.graph.libraries), folder)
    files += [_data_file(collection, place, folder) for place in contents.data]
    helper = added_libraries.helper(plan)
    usage = Usage(
        loads=(*([helper.name] if helper else []), *_loads_of_whole_package(plan)),
        plain_names=dict(places.plain_names),
        programs={name: places.of[contents.programs[path]] for name, path in contents.program_paths.items()},
        environment=collection.recipe.environment,
        helper=helper.name if helper else "",
    )
    return _below(WindowsTop.of(collection), places.of[collection.main], [*filter(None, [helper]), *files], usage)


def relocate(collection: Collection, main_name: str, version: str, folder: Path) -> Relocation:
    """Writes the edited copies, and the libraries that the bundle needs beside them, into `folder`."""
    places = places_for(collection, main_name, version)
    _refuse_name_clash([*places.of.values(), *places.aliases, *collection.contents.data])
    plan = Plan(collection, places, isolation_for(collection, places), variables_for(collection, places))
    folder.mkdir(parents=True, exist_ok=True)
    return _whole_package(plan, folder) if plan.shape.keeps_folders else _flat(plan, folder)
