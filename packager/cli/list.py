"""`packager list`."""

import logging
from dataclasses import dataclass
from typing import Annotated

from packager.cli.help import Help
from packager.cli.printing import JsonOption, as_json
from packager.commands import listing
from packager.commands.requests import Option, optional_paths
from packager.recipes.products import choose_recipes, product_ids
from packager.support.text import in_columns, size_text

log = logging.getLogger(__name__)

HELP = Help(
    "Shows a product's platforms and their pinned versions. Given a location, it shows what is published there.",
    examples=("packager list", "packager list s3://my-bucket/engines"),
    headings={
        "What to list": ("location", "product", "recipe"),
    },
)


@dataclass(frozen=True, kw_only=True)
class Arguments(listing.ListPlatformsRequest, JsonOption):
    location: Annotated[
        str | None, Option("a bucket, folder or URL: list what is published there", "LOCATION", is_positional=True)
    ] = None


def _print_published(arguments: Arguments, location: str) -> None:
    recipes = optional_paths(arguments.recipe)
    product = choose_recipes(arguments.product, recipes, ())[0].product.name if recipes else arguments.product
    bundles = listing.published(listing.ListPublishedRequest(location, product=product))
    rows = [["product", "version", "platform", "size", "oldest OS", "identity"]]
    for each in bundles:
        oldest = f"{each.oldest_os[0].name} {each.oldest_os[0].version}" if each.oldest_os else "-"
        size = "-" if each.size is None else size_text(each.size)
        rows.append([each.product, each.version, each.platform, size, oldest, each.identity or "(no manifest)"])
    text = "\n".join(in_columns(rows)) if bundles else "No bundle is there."
    print(as_json(bundles) if arguments.json else text)


def main(arguments: Arguments) -> int:
    if arguments.location:
        _print_published(arguments, arguments.location)
        return 0
    platforms = listing.platforms(arguments)
    rows = [[name, ", ".join(versions) or "(--from only)"] for name, versions in platforms.items()]
    print(as_json(platforms) if arguments.json else "\n".join(in_columns(rows)))
    if not (arguments.json or arguments.product or arguments.recipe):
        default, *others = product_ids()
        log.info("These are %s's. For another product, add --product: %s.", default, ", ".join(others))
    return 0
