"""The small libraries that `bundle` adds: aliases, the anchor of a bundle's symbol version, and the JVM's helper."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packager.binary import Edit, Import, read_library, write_edited
from packager.binary.elf_blank import write_blank_library
from packager.binary.library import Library, PrivateSymbols
from packager.bundle.edits import Plan
from packager.bundle.origins import OUR_OWN
from packager.bundle.places import private_name, relative_folder
from packager.bundle.shipped import Shipped
from packager.errors import PackagerError
from packager.files.resources import TEMPLATES
from packager.formats.manifest import helper_name
from packager.linker import base_name
from packager.linker.jni import jni_exports
from packager.systems.kinds import Os


def _without_code(plan: Plan, place: str, edit: Edit, folder: Path) -> Shipped:
    blank, target = folder / ".blank", folder / place
    write_blank_library(plan.collection.main, blank)
    target.parent.mkdir(parents=True, exist_ok=True)
    write_edited(read_library(blank), edit, target)
    return Shipped(place, target, OUR_OWN, read_library(target))


def _leading_to(plan: Plan, place: str, soname: str, targets: Sequence[str], folder: Path) -> Shipped:
    """A symbol that is looked up in a library is also looked up in its dependencies, so this one serves for them."""
    opened = [plan.places.of[library] for library in plan.collection.opened().values()]
    rpath = dict.fromkeys(f"$ORIGIN{relative_folder(place, path)}" for path in (*targets, *opened, place))
    edit = Edit(soname, tuple(rpath), link=tuple(Import("", base_name(target)) for target in targets))
    return _without_code(plan, place, edit, folder)


def aliases(plan: Plan, files: Sequence[Shipped], folder: Path) -> Iterator[Shipped]:
    """Yields the files under the other paths at which the bundle's own code looks for a library."""
    places, by_path = plan.places, {file.name: file for file in files}
    for path, library in places.aliases.items():
        if library.os == Os.LINUX:
            yield _leading_to(plan, path, base_name(path), [places.of[library]], folder)
        else:
            yield replace(by_path[places.of[library]], name=path)


def _second_unwinder(plan: Plan, library: Library, private: PrivateSymbols, folder: Path) -> Shipped:
    name = private_name(library.soname, plan.places.tag)
    path = folder / plan.places.library_folder / name
    symbols, link = replace(private, is_private=True), (Import("", private.anchor),)
    edit = Edit(name, ("$ORIGIN",), link=link, private_symbols=symbols, strip=True, forgets_old_paths=True)
    write_edited(library, edit, path)
    edits = ("gave this copy a private name and private symbol versions", "removed any debugging data")
    place = posixpath.join(plan.places.library_folder, name)
    return Shipped(place, path, plan.collection.origins[library], read_library(path), edits=edits)


def for_isolation(plan: Plan, folder: Path) -> Iterator[Shipped]:
    if isolation := plan.isolation:
        edit = Edit(isolation.of_anchor.anchor, private_symbols=isolation.of_anchor)
        yield _without_code(plan, isolation.anchor_path, edit, folder)
        if isolation.second_unwinder:
            yield _second_unwinder(plan, isolation.second_unwinder, isolation.of_anchor, folder)


def _is_opened_by_name(plan: Plan) -> bool:
    """A client loads its bundles by path. So does JNA, most likely, in the jar of a one-platform recipe."""
    recipe = plan.collection.recipe
    if recipe.shape.has_private_names:
        return bool(plan.places.plain_names)
    is_for_bindings = jni_exports(plan.collection.main).is_jni or not recipe.product.jar.properties_file
    return is_for_bindings and not recipe.product.clients


def helper(plan: Plan) -> Shipped | None:
    """Returns the library that makes the others answer to their plain names in a JVM. See `templates/helper/`."""
    platform = plan.collection.recipe.target
    path = TEMPLATES / "helper" / f"{platform.os}-{platform.arch}"
    if not path.is_file() and plan.shape.has_private_names:
        raise PackagerError(f"A whole package cannot be made for {platform}", "Use `main` alone, for a flat bundle.")
    if not (path.is_file() and _is_opened_by_name(plan)):
        return None
    name = helper_name(platform.os)
    library = replace(read_library(path, platform.arch), name=name)
    return Shipped(
        posixpath.join(plan.places.library_folder, name),
        path,
        OUR_OWN,
        library,
        kind="library" if plan.shape.keeps_folders else "plugin",
    )
