"""The names under which Paddle opens CUDA libraries, from `platforms/shared/cuda-names.toml`."""

from packager.config.recipe import Recipe
from packager.errors import RecipeError
from packager.support.resources import load_data


def cuda_names(recipe: Recipe, *, for_pip: bool = False) -> tuple[str, ...]:
    if recipe.cuda is None:
        return ()
    table = load_data("paddle/shared/cuda-names.toml", dict[str, dict[str, tuple[str, ...]]])
    os = recipe.target.os
    if os not in table.get(recipe.cuda, ()):
        known = ", ".join(version for version, names in table.items() if os in names)
        raise RecipeError(f"Recipe {recipe.platform}: cuda: {recipe.cuda} is unknown. Use one of: {known}.")
    names = table[recipe.cuda]
    return names.get(f"{os}_pip", names[os]) if for_pip else names[os]
