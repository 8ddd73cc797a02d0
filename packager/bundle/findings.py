"""What only bundling can find out, because it alone sees the source and the edits."""

import posixpath
import re
from collections.abc import Iterator

from packager.bundle.collect import Collection
from packager.bundle.contents import plain_name_of
from packager.bundle.origins import Origin
from packager.bundle.relocate import REPLACED_SIGNATURE, Relocation
from packager.conda.channel import channel_facts
from packager.files import disk
from packager.files.names import matches
from packager.findings import Finding
from packager.formats.manifest import ROOT
from packager.recipes.keys import NO_LICENSE
from packager.recipes.licenses import needs_no_text
from packager.rules import Code
from packager.sources.layout import usual_layout
from packager.support.text import some
from packager.verify.checks import links

MOST_NAMED = 6


def _with_keys_to_add(finding: Finding) -> Finding:
    if finding.code != Code.MISSING_DEPENDENCY or not finding.chain:
        return finding
    name, stem = finding.chain[-1], plain_name_of(finding.chain[-1]).lower()
    known = (package for pattern, package in channel_facts().packages_of_libraries.items() if matches(name, [pattern]))
    package = next(known, "lib{}").format(stem)
    shipped, left = f'packages = ["{package}"]', f'components.host = {{ files = ["{name}"], supplied_by = "driver" }}'
    return finding.changed(
        fix=f"If conda-forge has it, most likely as {package}, put `{shipped}` at the top of the product file. "
        f"To leave it to the machine, put `{left}` there."
    )


def of_sources(collection: Collection) -> Iterator[Finding]:
    """Finds the faults that no edit can fix, so that they are reported before anything is edited or compressed."""
    graph = collection.graph
    edges = [edge for edge in graph.edges if edge.status != "unreachable"]
    return map(_with_keys_to_add, links.broken_edges(edges, graph, collection.recipe.target, "new bundle"))


def _unreachable_data(collection: Collection, relocation: Relocation) -> Iterator[Finding]:
    """Code that has its data's folder compiled in often has a variable for it too."""
    recipe = collection.recipe
    folders = {posixpath.dirname(place) for place in collection.contents.data}
    for file in relocation.files:
        paths = [path for path in file.lost_paths if path not in usual_layout().layout_folders]
        if recipe.shape.has_data:
            lost = [path for path in paths if path in collection.contents or path in folders]
            fix = "If it has a variable for that, set it under [environment], with {root} for the bundle's folder."
        else:
            lost = [
                path
                for path in paths
                if collection.package.files.stat(path).mode and not matches(f"{path}/", usual_layout().not_needed)
            ]
            fix = "Name that under `data`, which makes the bundle a whole package."
        if lost and not recipe.environment:
            message = f"looks for {some(lost)} in the folder that it was installed in, which only the build machine has"
            yield Finding(Code.UNREACHABLE_DATA, file.name, message, fix)


def _variables_without_files(collection: Collection, relocation: Relocation) -> Iterator[Finding]:
    for name, value in relocation.usage.environment.items():
        for path in re.findall(rf"{re.escape(ROOT)}/([^:;]*[^:;/])", value):
            is_in_source = any(f"{place}/".startswith(f"{path}/") for place in collection.pool.places)
            is_shipped = any(f"{file.name}/".startswith(f"{path}/") for file in relocation.files)
            if not is_shipped:
                message = f"is named by the variable {name}, and is not in the bundle"
                fix = "Name it under `data`." if is_in_source else "Correct the path under [environment]."
                yield Finding(Code.MISSING_FILE, path, message, fix)


def _variables_of_kept_files(collection: Collection, relocation: Relocation) -> Iterator[Finding]:
    """Only a file that is edited asks the bundle's own library for variables."""
    for file in relocation.files:
        is_kept = file.library and not file.library.is_run and collection.is_kept(file.library)
        if is_kept and (names := disk.holds(file.path, collection.recipe.environment)):
            message = f"may not be edited, so it does not see the bundle's value of {some(sorted(names))}"
            yield Finding(Code.UNREACHABLE_DATA, file.name, message, "Set that variable where the JVM is started.")


def of_edits(collection: Collection, relocation: Relocation) -> Iterator[Finding]:
    yield from _unreachable_data(collection, relocation)
    yield from _variables_without_files(collection, relocation)
    yield from _variables_of_kept_files(collection, relocation)
    reported = set[Origin]()  # a package's data may be thousands of files
    for file in relocation.files:
        if file.kind == "data" and file.origin in reported:
            continue
        reported.add(file.origin)
        if REPLACED_SIGNATURE in file.edits:
            message = "had to be edited, so its Developer ID signature was replaced with an ad-hoc one"
            fix = "Sign it again before you notarise an application with it. To forbid the edit, set `keep` for it."
            yield Finding(Code.SIGNATURE_REPLACED, file.name, message, fix)
        if file.origin.license in ("", NO_LICENSE):
            fix = "Set `license` in the recipe: for the product, for the file's source, or in a component."
            if file.origin.package_url:
                fix = f"It is from {file.origin.source}. Give the recipe a component for it, with its `license`."
            yield Finding(Code.NO_LICENSE, file.name, "has no known licence", fix)
        elif file.origin.package_url and not (file.origin.texts or needs_no_text(file.origin.license)):
            message = f"is under {file.origin.license}, and no text of that was found in {file.origin.source}"
            fix = "Install the package again, and keep its manager's cache; or give a component with its `texts`."
            if collection.recipe.packages:
                fix = "Give the recipe a component for it, with its `texts`."
            yield Finding(Code.NO_LICENSE, file.name, message, fix)


def notes(collection: Collection) -> Iterator[str]:
    discovery = collection.discovery
    if collection.left_out:
        names = [f"{name} ({size / 1e6:,.0f} MB)" for name, size in collection.left_out]
        yield (
            f"Left out, since nothing in the bundle links or declares them: {some(names, MOST_NAMED)}. "
            "To ship one, name it under `roots` or `runtime` in a recipe."
        )
    declared = [entry.name for entry in collection.recipe.runtime]
    if added := [name for name in (*discovery.opened, *discovery.added_paths) if name not in declared]:
        yield (
            f"Also shipped, since files of the bundle name them: {some(added, MOST_NAMED)}. "
            "To do without one, name it under `leave_out`."
        )
    if lacking := [f"{name} (lacks {needed})" for name, needed in discovery.unusable.items()]:
        yield f"Named by a file of the bundle, and left out since it cannot load: {some(lacking, MOST_NAMED)}."
