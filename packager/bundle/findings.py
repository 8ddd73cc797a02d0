"""What only bundling can find out, because it alone sees the source and the edits."""

from collections.abc import Iterator

from packager.bundle.collect import Collection
from packager.bundle.relocate import REPLACED_SIGNATURE, Relocation
from packager.findings import Finding
from packager.recipes.keys import NO_LICENSE
from packager.rules import Code
from packager.support.text import some
from packager.verify.checks import links

MOST_NAMED = 6


def of_sources(collection: Collection) -> Iterator[Finding]:
    """Finds the faults that no edit can fix, so that they are reported before anything is edited or compressed."""
    graph = collection.graph
    edges = [edge for edge in graph.edges if edge.status != "unreachable"]
    return links.broken_edges(edges, graph, collection.recipe.target, "new bundle")


def of_edits(relocation: Relocation) -> Iterator[Finding]:
    for file in relocation.files:
        if REPLACED_SIGNATURE in file.edits:
            message = "had to be edited, so its Developer ID signature was replaced with an ad-hoc one"
            fix = "Sign it again before you notarise an application with it. To forbid the edit, set `keep` for it."
            yield Finding(Code.SIGNATURE_REPLACED, file.library.name, message, fix)
        if file.origin.license in ("", NO_LICENSE):
            fix = "Set `license` in the recipe: for the product, for the file's source, or in a component."
            if file.origin.package_url:
                fix = f"It is from {file.origin.source}. Give the recipe a component for it, with its `license`."
            yield Finding(Code.NO_LICENSE, file.library.name, "has no known licence", fix)
        elif file.origin.package_url and not file.origin.texts:
            message = f"is under {file.origin.license}, and no text of that was found in {file.origin.source}"
            fix = "Install the package again, and keep its manager's cache; or give a component with its `texts`."
            yield Finding(Code.NO_LICENSE, file.library.name, message, fix)


def left_out(collection: Collection) -> Iterator[str]:
    if collection.left_out:
        names = [f"{name} ({size / 1e6:,.0f} MB)" for name, size in collection.left_out]
        yield (
            f"Left out, since nothing in the bundle links or declares them: {some(names, MOST_NAMED)}. "
            "To ship one, name it under `roots` or `runtime` in a recipe."
        )
