"""`list`: shows a product's platforms, or the bundles that are published at some place."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from packager.commands.requests import Option, PathText, RecipeFile, as_function, optional_paths
from packager.publish.listing import Published, bundles_at
from packager.recipes.products import choose_recipes


@dataclass(frozen=True)
class ListPlatformsRequest:
    product: Annotated[str | None, Option("a built-in product (default: paddle), or the one to list", "NAME")] = None
    _: KW_ONLY
    recipe: RecipeFile = None


@dataclass(frozen=True)
class ListPublishedRequest:
    location: PathText
    _: KW_ONLY
    product: str | None = None


def platforms(request: ListPlatformsRequest) -> dict[str, list[str]]:
    """Returns each platform of a built-in product or of a recipe file, with its pinned versions, newest first."""
    return {each.platform: each.pinned for each in choose_recipes(request.product, optional_paths(request.recipe), ())}


def published(request: ListPublishedRequest) -> list[Published]:
    """Reads indexes and manifests only. To learn whether the files are intact, call `verify_load`."""
    return [bundle for bundle, _ in bundles_at(str(request.location), request.product)]


list_platforms = as_function(ListPlatformsRequest, platforms)
list_published = as_function(ListPublishedRequest, published)
