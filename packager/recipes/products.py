"""The built-in products, and the reading of any recipe with the defaults and runtimes that every product gets."""

from collections.abc import Sequence
from functools import cache, reduce
from pathlib import Path

import msgspec

from packager.errors import PackagerError, UsageError
from packager.files.names import matches
from packager.files.resources import PLATFORMS
from packager.recipes.includes import RUNTIMES, laid_over, platforms_in, read_layers, version_in
from packager.recipes.keys import Source
from packager.recipes.recipe import WHOLE_PACKAGE_KEYS, Component, Product, Recipe, Smoke
from packager.recipes.syntax import PRODUCT_KEYS, Toml, mistake, only, without
from packager.systems import min_os
from packager.systems.cross_targets import cross_target
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform, named_platform, parse_platform

DEFAULT_PRODUCT = "paddle"
PRODUCT_FILE = "product.toml"
_SMOKE_KEYS = frozenset({"classpath", "smoke", "probe"})


def product_ids() -> list[str]:
    """Returns the folders of the built-in products, with the default one first."""
    ids = (path.parent.name for path in PLATFORMS.glob(f"*/{PRODUCT_FILE}"))
    return sorted(ids, key=lambda product_id: (product_id != DEFAULT_PRODUCT, product_id))


def _product_keys(product_id: str) -> Toml:
    return only(read_layers(PLATFORMS / product_id / PRODUCT_FILE, None), PRODUCT_KEYS)


@cache
def builtin_products() -> dict[str, Product]:
    return {product_id: msgspec.convert(_product_keys(product_id), Product) for product_id in product_ids()}


def product_id_of(name: str) -> str | None:
    """A built-in product answers to its folder's name, to its release directories' and to its cache folder's."""
    for product_id, product in builtin_products().items():
        if name.strip().lower() in (product_id, product.name, product.folder_in_cache):
            return product_id
    return None


@cache
def driver_patterns() -> tuple[str, ...]:
    """Returns the libraries that no product ships, because they belong to the machine's drivers."""
    layers = (read_layers(path, None) for path in sorted(RUNTIMES.glob("*.toml")))
    components = (component for layer in layers for component in layer["components"].values())
    return tuple(file for each in components if each.get("supplied_by") == "driver" for file in each["files"])


def find_product(name: str) -> Product | None:
    product_id = product_id_of(name)
    return builtin_products()[product_id] if product_id else None


def product_called(name: str | None) -> Product:
    """Of a product that is not built in, only the name is known. The rest is in its manifests."""
    return find_product(name or DEFAULT_PRODUCT) or Product(name=name or "")


def is_product(wanted: str | None, name: str) -> bool:
    """Tells whether `--product` picks the product that a manifest calls `name`. Without it, any does."""
    return wanted is None or name in (wanted, product_called(wanted).name)


def _builtin_id(name: str) -> str:
    if product_id := product_id_of(name):
        return product_id
    raise UsageError(
        f"Unknown product {name!r}", f"Built in are {', '.join(product_ids())}; for your own, use --recipe."
    )


def smoke_of_probe(probe: str) -> Smoke:
    """`probe` names the built-in product whose smoke test suits a bundle."""
    if probe not in builtin_products():
        raise PackagerError(f"The manifest asks for the probe {probe}, which this release lacks", "Upgrade packager.")
    return builtin_products()[probe].own_smoke


def smoke_of(product: Product) -> Smoke:
    return smoke_of_probe(product.probe) if product.probe and not product.smoke else product.own_smoke


def _base_layers(own: Toml, platform: Platform, *, is_product_file: bool) -> list[Toml]:
    """Returns what lies under every recipe. A CUDA toolkit's files are special only to a recipe that asks for CUDA."""
    defaults = PLATFORMS / "defaults" / ("product-file.toml" if is_product_file else "one-platform.toml")
    runtimes = sorted(RUNTIMES.glob("*.toml"))
    layers = [read_layers(path, platform) for path in (defaults, *runtimes) if path.stem != "cuda" or "cuda" in own]
    product_id = None if own.get("packages") else product_id_of(own["name"])
    if (
        product_id and builtin_products()[product_id].name == own["name"]
    ):  # it shares that product's release directories
        layers.append(without(_product_keys(product_id), _SMOKE_KEYS))
    return layers


def runtime_for(library: str, platform: Platform) -> tuple[Source, Component | None] | None:
    """Returns the pinned package that every product is offered for a library, and what is known of its licence."""
    layers = (read_layers(path, platform) for path in sorted(RUNTIMES.glob("*.toml")) if path.stem != "cuda")
    raw = reduce(laid_over, layers)
    sources = msgspec.convert(raw.get("sources", {}), dict[str, Source]).values()
    components = msgspec.convert(raw.get("components", {}), dict[str, Component]).values()
    source = next((each for each in sources if matches(library, each.provides)), None)
    component = next((each for each in components if matches(library, each.files)), None)
    return (source, component) if source and not operating_system(platform.os).provides(library) else None


def _check_whole(path: Path, raw: Toml, platform: Platform) -> None:
    if not raw.get("name"):
        raise mistake(path, "name", "This key is required")
    if not any(raw.get(key) for key in ("main", "packages", "libraries", "programs")):
        raise mistake(
            path, "main", "This key is required, unless `compile`, `packages`, `libraries` or `programs` is given"
        )
    if raw.get("probe") and raw["probe"] not in product_ids():
        raise mistake(path, "probe", f"There is no probe {raw['probe']}")
    for minimum in (raw.get("min_os"), *(pin.get("min_os") for pin in raw["versions"].values())):
        if minimum and not min_os.suits(minimum, platform.os):
            raise mistake(
                path, "min_os", f"{minimum} is not a version of {operating_system(platform.os).min_os_names[0]}"
            )


def _completed(own: Toml, platform: Platform, more: Toml, *, is_product_file: bool) -> Recipe:
    is_product_file = is_product_file or any(own.get(key) for key in WHOLE_PACKAGE_KEYS)  # no client reads its jar
    raw = reduce(laid_over, [*_base_layers(own, platform, is_product_file=is_product_file), own])
    whole = without(raw, PRODUCT_KEYS) | {"product": only(raw, PRODUCT_KEYS), "platform": str(platform)}
    return msgspec.convert(whole | more, Recipe)


def _defaults_for_compiling(own: Toml, platform: Platform) -> Toml:
    main = operating_system(platform.os).library_name.format(own.get("name"))
    return {"main": [main], "min_os": cross_target(platform).min_os}


def _recipe(path: Path, platform: Platform, *, is_product_file: bool) -> Recipe:
    own = read_layers(path, platform)
    if is_product_file and platform.cuda:
        own.setdefault("cuda", platform.cuda)
    if own.get("compile"):
        own = _defaults_for_compiling(own, platform) | own
    _check_whole(path, own, platform)
    more = {} if path.is_relative_to(PLATFORMS) else {"file": str(path.absolute()), "version": version_in(path)}
    return _completed(own, platform, more, is_product_file=is_product_file)


def recipe_of_packages(name: str, specs: Sequence[str], platform: Platform) -> Recipe:
    """Returns the recipe that a product file with just `name` and `packages` would give."""
    own = {"name": name, "packages": list(specs)} | ({"cuda": platform.cuda} if platform.cuda else {})
    try:
        return _completed(own, platform, {}, is_product_file=True)
    except msgspec.ValidationError:
        raise UsageError(f"--package {specs[0]!r} does not name a package", 'Write it as proj or "proj 9.*".') from None


def platforms_of(path: Path) -> list[Platform]:
    """Returns the platforms that a file names. A one-platform recipe may name none, and then suits any."""
    if platforms := platforms_in(path):
        return platforms
    name = read_layers(path, None).get("platform")
    if name is None:
        return []
    if platform := parse_platform(name):
        return [platform]
    raise mistake(path, "platform", f"{name!r} is not a platform such as linux-cpu")


def load_recipe(path: Path, platform: str | None = None) -> Recipe:
    """Reads a recipe.

    Without `platform`, it is for the file's first, or else for the one that the file is named after.
    """
    named = platforms_of(path)
    target = named_platform(platform) if platform else next(iter(named), parse_platform(path.stem))
    if target is None:
        raise mistake(path, "platform", "Give this key, tables such as [platforms.linux-cpu], or --platform")
    if named and target not in named:
        raise mistake(path, "platform", f"The recipe is for {', '.join(map(str, named))}, not {target}")
    return _recipe(path, target, is_product_file=bool(platforms_in(path)))


def load_recipes(paths: Sequence[Path], platforms: Sequence[str] = ()) -> list[Recipe]:
    """Reads each file for those of the platforms that it suits, or for all its own if no platform is named."""
    wanted = list(dict.fromkeys(map(named_platform, platforms)))
    recipes = []
    for path in paths:
        named = platforms_of(path)
        suited = [platform for platform in wanted if platform in named] if len(paths) > 1 else []
        targets = suited or wanted or named
        recipes += [load_recipe(path, str(target)) for target in targets] if targets else [load_recipe(path)]
    for target in wanted:
        if all(recipe.target != target for recipe in recipes):
            raise UsageError(f"None of the recipes is for {target}", "Add one, or leave that platform out.")
    return recipes


@cache
def _builtin_files(product_id: str) -> dict[str, Path]:
    """Returns each platform's file. That is the product's file, or a file of its own beside that."""
    product_file = PLATFORMS / product_id / PRODUCT_FILE
    files = {str(platform): product_file for platform in platforms_in(product_file)}
    files |= {path.stem: path for path in product_file.parent.glob("*.toml") if parse_platform(path.stem)}
    return dict(sorted(files.items()))


def known_platforms(product: str = DEFAULT_PRODUCT) -> list[str]:
    return list(_builtin_files(_builtin_id(product)))


@cache
def builtin_recipe(platform: str, product: str = DEFAULT_PRODUCT) -> Recipe:
    files, target = _builtin_files(_builtin_id(product)), str(parse_platform(platform))
    if target not in files:
        raise UsageError(f"Unknown platform {platform!r} of {product}", f"The known ones are: {', '.join(files)}.")
    return load_recipe(files[target], target)


def choose_recipes(product: str | None, files: Sequence[Path], platforms: Sequence[str]) -> list[Recipe]:
    """Returns what `--product`, `--recipe` and `--platform` name together. With no platforms, it is all of them."""
    if not files:
        name = product or DEFAULT_PRODUCT
        recipes = (builtin_recipe(platform, name) for platform in platforms or known_platforms(name))
        return list({recipe.platform: recipe for recipe in recipes}.values())
    if chosen := [each for each in load_recipes(files, platforms) if is_product(product, each.product.name)]:
        return chosen
    raise UsageError(f"None of the recipes is for the product {product}", "Leave --product out.")


def pinning(recipes: Sequence[Recipe], version: str | None) -> list[Recipe]:
    """Returns the recipes that pin this version, or any version."""
    if found := [recipe for recipe in recipes if recipe.takes_version(version)]:
        return found
    wanted = f"the version {version}" if version else "a version"
    raise UsageError(f"No platform pins {wanted}", "`packager list` shows those that are pinned.")
