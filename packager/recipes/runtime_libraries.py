"""Which libraries a build opens by name. Reading a binary cannot tell, so its recipe declares them."""

from collections.abc import Callable, Mapping, Sequence

from packager.files.names import matches
from packager.linker import Graph, base_name
from packager.recipes.recipe import Recipe, Runtime


def runtime_names(
    recipe: Recipe,
    linked: Graph,
    facts: Mapping[str, str],
    present: Callable[[str], object],
    recorded: Sequence[str] | None = None,
) -> tuple[str, ...]:
    """`recorded` are the names in the build's manifest, if it has been bundled before."""
    needed = {base_name(edge.dependency.name) for edge in linked.edges}

    def is_opened(entry: Runtime) -> bool:
        if not entry.if_needs and not entry.if_fact:
            return True
        if entry.if_fact in facts or any(matches(name, entry.if_needs) for name in needed):
            return True
        return f"no_{entry.if_fact}" not in facts and bool(present(entry.name))

    declared = [entry.name for entry in recipe.runtime if is_opened(entry)]
    if recorded is None:
        return (*declared, *recipe.cuda_names(tuple(facts)))
    return tuple(dict.fromkeys([*recorded, *declared]))
