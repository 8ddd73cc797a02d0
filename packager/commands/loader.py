"""`loader`: generates the Java class that installs and loads a bundle."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from packager.bundle.job import jar_group_for
from packager.bundle.loader import CLASS_NAME, checked_base_url, class_path_loader, downloading_loader, newest_bundles
from packager.commands.requests import Dist, Option, as_function
from packager.errors import UsageError
from packager.files import disk
from packager.files.names import is_plain_name
from packager.formats.java_names import is_identifier
from packager.recipes.products import product_called


@dataclass(frozen=True)
class LoaderRequest:
    package: Annotated[str, Option("the Java package", "NAME")]
    url: Annotated[
        str | None, Option("where the bundles are published (default: load from jars on the class path)")
    ] = None
    _: KW_ONLY
    dist: Dist = "dist"
    product: Annotated[str | None, Option("the product's name; --url needs it only if dist has several", "NAME")] = None
    version: Annotated[str | None, Option("the version (default: the newest of each platform)", "V")] = None
    jar_group: Annotated[str | None, Option("take only the jars of this Maven group (default: any)", "GROUP")] = None
    class_name: Annotated[str, Option(f"the class's name (default: {CLASS_NAME})", "NAME")] = CLASS_NAME


def run(request: LoaderRequest) -> str:
    """Returns Java 8 source. With a `url`, the class downloads the bundles in `dist`, and otherwise it reads jars."""
    for word in (*request.package.split("."), request.class_name):
        if not is_identifier(word):
            raise UsageError(f"{word!r} is not a Java name", "Give a package such as com.example.")
    if request.url is not None:
        base_url, dist = checked_base_url(request.url), disk.user_path(request.dist)
        bundles = newest_bundles(dist, request.product, request.version)
        return downloading_loader(request.package, request.class_name, base_url, bundles)
    if request.version:
        raise UsageError("--version goes with --url", "A loader for the class path takes whichever jar is there.")
    if not request.product or not is_plain_name(request.product):
        raise UsageError(
            "The loader needs to know where its libraries come from",
            "Give --url, to download the bundles of the dist folder; or --product NAME, to take them from its jars.",
        )
    product = product_called(request.product)
    group = jar_group_for(product, request.jar_group) if request.jar_group else None
    return class_path_loader(request.package, request.class_name, product.name, group)


generate_loader = as_function(LoaderRequest, run)
