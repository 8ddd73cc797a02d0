"""What the summary of a whole package says about it, and the product file that would give the same bundle."""

from collections import Counter
from collections.abc import Iterator, Sequence

from packager.bundle.collect import Collection
from packager.bundle.licensing import shipped_packages
from packager.bundle.relocate import Relocation
from packager.conda.channel import min_os_of
from packager.conda.environment import Environment
from packager.conda.specs import name_in
from packager.linker.minimum_versions import oldest_os
from packager.recipes.recipe import Recipe
from packager.support.text import size_text
from packager.support.versions import numbers
from packager.systems.operating_systems import operating_system

MOST_PARTS = 5
_KEYS = ("packages", "libraries", "programs", "plugins", "data", "environment", "headers")


def _largest_parts(collection: Collection, relocation: Relocation) -> str:
    sizes = Counter[str]()
    for file in relocation.files:
        part = f"{file.origin.package_name}'s data" if file.kind == "data" else file.origin.package_name
        sizes[part] += file.path.stat().st_size
    chains = {each.chain[-1]: each.chain[:-1] for each in shipped_packages(collection)}
    through = {name: f" (through {' -> '.join(chain)})" for name, chain in chains.items() if chain}
    parts = ", ".join(
        f"{part} {size_text(size)}{through.get(part, '')}" for part, size in sizes.most_common(MOST_PARTS)
    )
    return f"It unpacks to {size_text(sizes.total())}. The largest parts: {parts}."


def notes(collection: Collection, relocation: Relocation, version: str) -> Iterator[str]:
    yield _largest_parts(collection, relocation)
    environment, recipe = collection.pool.own_packages[-1], collection.recipe
    if recipe.packages and not recipe.min_os:
        usual, title = min_os_of(recipe), operating_system(recipe.target.os).min_os_names[0]
        for each in oldest_os(recipe.target, collection.graph):
            if each.name == title and numbers(each.version) > numbers(usual):
                yield f"It needs {title} {each.version}, for {each.file}, but the packages were chosen for {usual}."
    shipped = {file.origin.source for file in relocation.files}
    for package in environment.packages if isinstance(environment, Environment) else ():
        name, own_version = package.locked.name, package.locked.version
        if name == name_in(recipe.packages[0]) and own_version != version and not recipe.main:
            yield f"It is released as {version}, and holds {name} {own_version}."
        if package.has_post_link_script and package.locked.label in shipped:
            yield f"{name} has a post-link script, which was not run. Whatever that would write is not in the bundle."


def product_file(recipes: Sequence[Recipe], group: str | None) -> str:
    """A key stands at the top if all platforms agree on it. The recipes must have their defaults filled in."""
    import tomlkit

    def keys_of(recipe: Recipe) -> dict[str, object]:
        return {key: getattr(recipe, key) for key in _KEYS if getattr(recipe, key)}

    first = recipes[0]
    shared = {
        key: value for key, value in keys_of(first).items() if all(getattr(each, key) == value for each in recipes)
    }
    platforms = {
        each.platform: {key: value for key, value in keys_of(each).items() if key not in shared} for each in recipes
    }
    maven = {"maven": {"group": group}} if group else {}
    return tomlkit.dumps({"name": first.product.name, **shared, **maven, "platforms": platforms})
