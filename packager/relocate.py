"""Edits collected libraries so that, in one flat folder, loading the main library finds them all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.binary import Edit, Import, Library, read_library, write_edited
from packager.collect import Collection
from packager.errors import PackagerError
from packager.linker import relative_part
from packager.parallel import run_all


@dataclass(frozen=True)
class Relocated:
    original: Library
    library: Library  # as read back from the edited copy, or the original if there was nothing to do
    edits: tuple[str, ...]


@dataclass(frozen=True)
class _Plan:
    collection: Collection
    names: Mapping[Library, str]
    preloads: Sequence[str]

    def is_kept(self, library: Library) -> bool:
        """Whether a licence or a vendor's signature forbids any change."""
        return library.vendor_signed or self.collection.recipe.component(library.name).keep

    def renames(self, library: Library, prefix: str = "") -> dict[str, str]:
        return {
            need.name: prefix + self.names[target]
            for need, target in self.collection.graph.links(library)
            if need.kind != "runtime" and need.name != prefix + self.names[target]
        }


def _looks_beside_itself(library: Library) -> bool:
    return any(relative_part(path) in ("", "/", "/.") for path in library.search_paths)


def _has_tidy_paths(library: Library, has_siblings: bool) -> bool:
    if has_siblings or library.search_paths:
        return len(library.search_paths) == 1 and _looks_beside_itself(library) and library.runpath is None
    return True


def _elf(plan: _Plan, library: Library) -> Edit | None:
    graph, main = plan.collection.graph, plan.collection.main
    has_siblings = library is main or bool(graph.links(library))
    clear = plan.collection.recipe.component(library.name).clear_executable_stack
    edit = Edit(rpath=("$ORIGIN",) * has_siblings, rename=plan.renames(library), clear_executable_stack=clear)
    if library is not main:
        return edit if edit.rename or clear or not _has_tidy_paths(library, has_siblings) else None
    # A kept library that is opened later, or that has a RUNPATH, inherits no search path.
    # What it needs must be in the process by then.
    linked = graph.dependencies_first([main], at_run_time=False)
    early = [
        target.name
        for source in graph.libraries
        if plan.is_kept(source) and not _looks_beside_itself(source)
        for _, target in graph.links(source)
        if source.runpath is not None or not (source in linked or target in linked)
    ]
    names = dict.fromkeys([*plan.collection.added, *early])
    return replace(edit, own_name=plan.names[main], link=tuple(Import("", name) for name in names))


def _macho(plan: _Plan, library: Library) -> Edit | None:
    rename = plan.renames(library, "@loader_path/")
    if library is not plan.collection.main:
        foreign = any(relative_part(path) is None for path in library.rpath)
        return Edit(f"@rpath/{library.name}", rename=rename) if rename or foreign else None
    # The rpath serves kept libraries and `dlopen`; JNI libraries ask for the @rpath/ install name.
    added = tuple(Import("", rename.pop(name)) for name in plan.collection.added if name in rename)
    return Edit(f"@rpath/{plan.names[library]}", ("@loader_path",), rename, added)


def _first_imports(plan: _Plan, library: Library) -> list[Library]:
    """DLLs that this one must load up front, since no manifest will be in force when they are wanted."""
    graph, main = plan.collection.graph, plan.collection.main
    preloaded = [lib for name in plan.preloads for lib in graph.libraries if lib.name.lower() == name.lower()]
    if library is main:
        served = list(graph.libraries)
    elif library is next((lib for lib in preloaded if not plan.is_kept(lib)), None):
        served = graph.dependencies_first(preloaded[preloaded.index(library) + 1 :])
    else:
        return []
    stranded = {
        target
        for source in served
        for need, target in graph.links(source)
        if plan.is_kept(source) or need.kind != "link"
    }
    return [lib for lib in graph.dependencies_first([main]) if lib in stranded and lib is not library]


def _any_export(library: Library) -> Import:
    if symbol := min(library.exports - library.forwarders.keys(), key=lambda s: (s[0] == "#", s), default=None):
        return Import(symbol, library.name)
    raise PackagerError(f"{library.name} exports nothing, so no DLL can import it. Give it an export.")


def _pe(plan: _Plan, library: Library) -> Edit | None:
    first = _first_imports(plan, library)
    needed = [*first, *(target for _, target in plan.collection.graph.links(library))]
    rename = {old: new for old, new in plan.renames(library).items() if old.lower() != new.lower()}
    siblings = tuple(sorted({plan.names[target] for target in needed}))
    return Edit(rename=rename, link=tuple(map(_any_export, first)), siblings=siblings) if siblings else None


_PLANNERS: dict[str, Callable[[_Plan, Library], Edit | None]] = {"linux": _elf, "win": _pe, "osx": _macho}


def _describe(edit: Edit, library: Library) -> Iterator[str]:
    if edit.own_name not in ("", library.own_name):
        yield f"set its own name to {edit.own_name}"
    if edit.rpath or library.search_paths:
        yield f"set its search path to {edit.rpath[0]}" if edit.rpath else "removed its search paths"
    yield from (f"pointed a dependency at {new}" for new in edit.rename.values())
    yield from (f"linked {item.library}" for item in edit.link)
    if edit.siblings:
        yield f"listed {', '.join(edit.siblings)} in its embedded manifest"
    if edit.clear_executable_stack:
        yield "cleared the executable-stack flag"
    if library.os == "osx":
        yield "signed it ad hoc"


def _took_effect(edit: Edit, before: Library, after: Library) -> bool:
    wanted = {*edit.rename.values(), *(item.library for item in edit.link)}
    return (
        after.exports == before.exports
        and len(after.imports) >= len(before.imports)
        and after.search_paths == edit.rpath
        and {name.lower() for name in wanted} <= {need.name.lower() for need in after.needs}
        and {name.lower() for name in edit.siblings} <= (after.siblings or set())
    )


def relocate(collection: Collection, main_name: str, preloads: Sequence[str], folder: Path) -> list[Relocated]:
    """Writes the edited copies into `folder`. `preloads` are the files that a client loads first."""
    names = {library: library.name for library in collection.graph.libraries} | {collection.main: main_name}
    if len({name.lower() for name in names.values()}) < len(names):
        raise PackagerError(
            f"name-clash: two of {', '.join(sorted(names.values()))} have one name, or differ only by case. "
            "Rename one in its source."
        )
    plan = _Plan(collection, names, preloads)
    folder.mkdir(parents=True, exist_ok=True)

    def one(library: Library) -> Relocated:
        edit = None if plan.is_kept(library) else _PLANNERS[library.os](plan, library)
        if edit is None:
            return Relocated(library, replace(library, name=names[library]), ())
        write_edited(library, edit, folder / names[library])
        edited = read_library(folder / names[library], library.arch)
        if not _took_effect(edit, library, edited):
            raise PackagerError(f"{library.name} did not read back as it was edited. Report this, with the file.")
        return Relocated(library, edited, tuple(_describe(edit, library)))

    return run_all(one, collection.graph.dependencies_first([collection.main]), workers=2)
